// SPDX-License-Identifier: GPL-2.0
#include <linux/err.h>

#include "support.h"
#include "tables/sites.h"

KUNIT_DEFINE_ACTION_WRAPPER(destroy_sites, ks_sites_destroy, struct ks_sites *);

static struct ks_sites *new_sites(struct kunit *test, u32 buckets)
{
	struct ks_budget *budget = ks_test_budget(test);
	struct ks_sites *sites = ks_test_new(test, struct ks_sites, 1);

	ks_test_defer(test, destroy_sites, sites);
	KUNIT_ASSERT_EQ(test, ks_sites_init(sites, budget, buckets), 0);
	return sites;
}

/* The table compares the pointers in a key, and never follows them. */
static struct ks_site *site_of(struct ks_sites *sites, u32 n)
{
	struct ks_site_key key = { .context = (void *)(n / 4 * 96UL), .kind = n % 4 };

	return ks_sites_intern(sites, &key);
}

static struct ks_site *need_site(struct kunit *test, struct ks_sites *sites, u32 n)
{
	struct ks_site *site = in_hook(site_of(sites, n));

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, site);
	return site;
}

/* Positive @bytes are an allocation, and negative ones a free. */
static void record(struct ks_sites *sites, struct ks_site *site, s64 bytes)
{
	guard(irqsave)();
	s64 *counters = ks_site_pcp_counters(sites, site);

	counters[bytes > 0 ? KS_ALLOCS : KS_FREES + -bytes % KS_AGES]++;
	counters[KS_BYTES] += bytes;
}

static struct ks_reading flushed(struct ks_sites *sites, struct ks_site *site)
{
	struct ks_reading reading;

	ks_sites_flush(sites);
	ks_site_read(site, &reading);
	return reading;
}

static struct ks_table_stats stats_of(struct ks_sites *sites)
{
	struct ks_table_stats stats;

	ks_sites_stats(sites, &stats);
	return stats;
}

static void every_part_of_the_key_tells_sites_apart(struct kunit *test)
{
	static const struct ks_site_key keys[] = {
		{}, { .context = (void *)8 }, { .cache = (void *)8 }, { .owner = (void *)8 },
		{ .unit = 8 }, { .sample = 8 }, { .kind = 1 }, { .reclaimable = true },
	};
	struct ks_sites *sites = new_sites(test, 1);
	unsigned int i;

	for (i = 0; i < 2 * ARRAY_SIZE(keys); i++) {
		const struct ks_site_key *key = &keys[i % ARRAY_SIZE(keys)];
		struct ks_site *site = in_hook(ks_sites_intern(sites, key));

		KUNIT_ASSERT_NOT_ERR_OR_NULL(test, site);
		KUNIT_EXPECT_EQ(test, site->handle, 1 + key - keys);
		KUNIT_EXPECT_PTR_EQ(test, ks_site(sites, site->handle), site);
	}
	KUNIT_EXPECT_EQ(test, ks_sites_end(sites), 1 + ARRAY_SIZE(keys));
}

static void a_chain_overflows_at_its_bound(struct kunit *test)
{
	struct ks_sites *sites = new_sites(test, 1);
	u32 n;

	for (n = 0; n < KS_MAX_CHAIN; n++)
		need_site(test, sites, n);
	KUNIT_EXPECT_EQ(test, PTR_ERR(in_hook(site_of(sites, n))), -EOVERFLOW);
	KUNIT_EXPECT_EQ(test, need_site(test, sites, n - 1)->handle, KS_MAX_CHAIN);
	KUNIT_EXPECT_EQ(test, ks_sites_end(sites), KS_MAX_CHAIN + 1);
	KUNIT_EXPECT_EQ(test, stats_of(sites).probe_max, KS_MAX_CHAIN);
	KUNIT_EXPECT_EQ(test, stats_of(sites).probe_total, KS_MAX_CHAIN * (KS_MAX_CHAIN + 1) / 2);
}

static void says_when_memory_is_out_and_recovers(struct kunit *test)
{
	struct ks_sites *sites = new_sites(test, 16);
	struct ks_budget *budget = sites->arena.budget;
	struct ks_site *site = need_site(test, sites, 0);

	ks_test_exhaust(&sites->arena);
	ks_test_starve(budget);
	KUNIT_EXPECT_EQ(test, ks_arena_maintain(&sites->arena), -ENOMEM);
	KUNIT_EXPECT_EQ(test, PTR_ERR(in_hook(site_of(sites, 1))), -ENOMEM);
	KUNIT_EXPECT_PTR_EQ(test, need_site(test, sites, 0), site);
	ks_test_feed(budget);
	KUNIT_EXPECT_EQ(test, ks_arena_maintain(&sites->arena), 0);
	need_site(test, sites, 1);
}

static void its_memory_is_in_the_budget_and_hooks_take_none(struct kunit *test)
{
	struct ks_sites *sites = new_sites(test, 1024);
	long used = atomic_long_read(&sites->arena.budget->used);
	u32 n;

	KUNIT_EXPECT_GE(test, used, sites->arena.ready * sizeof(struct ks_site) + 1024 * sizeof(u32) +
			num_possible_cpus() * KS_PCP_SLOTS * sizeof(struct ks_site_pcp));
	for (n = 0; n < 2000; n++)
		record(sites, need_site(test, sites, n), 8);
	KUNIT_EXPECT_EQ(test, atomic_long_read(&sites->arena.budget->used), used);
}

static int set_up_sites(struct ks_budget *budget)
{
	struct ks_sites sites;
	int err = ks_sites_init(&sites, budget, 16);

	ks_sites_destroy(&sites);
	return err;
}

static void survives_each_failed_allocation(struct kunit *test)
{
	struct ks_sites zeroed = {};

	ks_sites_destroy(&zeroed);
	KUNIT_EXPECT_GE(test, ks_test_each_failure(test, set_up_sites), 4);
}

static int count_down(struct ks_site *site, void *left)
{
	return --*(int *)left ? 0 : -EINTR;
}

static void a_walker_may_stop_early(struct kunit *test)
{
	struct ks_sites *sites = new_sites(test, 4);
	int n, left = 21;

	for (n = 0; n < 20; n++)
		need_site(test, sites, n);
	KUNIT_EXPECT_EQ(test, ks_sites_walk(sites, count_down, &left), 0);
	KUNIT_EXPECT_EQ(test, left, 1);
	left = 7;
	KUNIT_EXPECT_EQ(test, ks_sites_walk(sites, count_down, &left), -EINTR);
	KUNIT_EXPECT_EQ(test, left, 0);
}

static void a_hook_does_not_write_to_the_site(struct kunit *test)
{
	struct ks_sites *sites = new_sites(test, 4);
	struct ks_site *site = need_site(test, sites, 0);

	record(sites, site, 64);
	record(sites, site, 64);
	KUNIT_EXPECT_EQ(test, atomic64_read(&site->counters[KS_BYTES]), 0);
	KUNIT_EXPECT_EQ(test, flushed(sites, site).counters[KS_BYTES], 128);
	KUNIT_EXPECT_EQ(test, flushed(sites, site).objects, 2);
}

static void a_free_ahead_of_its_allocation_reads_as_zero(struct kunit *test)
{
	struct ks_sites *sites = new_sites(test, 4);
	struct ks_site *site = need_site(test, sites, 0);

	record(sites, site, -64);
	KUNIT_EXPECT_EQ(test, flushed(sites, site).counters[KS_BYTES], 0);
	KUNIT_EXPECT_EQ(test, flushed(sites, site).objects, 0);
	record(sites, site, 64);
	KUNIT_EXPECT_EQ(test, flushed(sites, site).counters[KS_BYTES], 0);
	KUNIT_EXPECT_EQ(test, flushed(sites, site).frees, 1);
}

static void growth_is_the_difference_from_the_baseline(struct kunit *test)
{
	struct ks_sites *sites = new_sites(test, 4);
	struct ks_site *old = need_site(test, sites, 0), *new;

	record(sites, old, 100);
	record(sites, old, 30);
	ks_sites_baseline(sites);
	new = need_site(test, sites, 1);
	record(sites, old, -100);
	record(sites, new, 8);
	ks_sites_end_interval(sites, 1);
	record(sites, new, 8);
	ks_sites_end_interval(sites, 2);
	ks_sites_end_interval(sites, 3);

	KUNIT_EXPECT_EQ(test, flushed(sites, old).grown_bytes, -100);
	KUNIT_EXPECT_EQ(test, flushed(sites, old).grown_objects, -1);
	KUNIT_EXPECT_EQ(test, old->history.peak, 130);
	KUNIT_EXPECT_EQ(test, old->history.rising, 0);
	KUNIT_EXPECT_EQ(test, flushed(sites, new).grown_bytes, 16);
	KUNIT_EXPECT_EQ(test, new->history.rising, 2);
	ks_sites_baseline(sites);
	KUNIT_EXPECT_EQ(test, flushed(sites, new).grown_bytes, 0);
	KUNIT_EXPECT_EQ(test, new->history.rising, 0);
}

static void only_growth_that_goes_on_is_steady(struct kunit *test)
{
	struct ks_sites *sites = new_sites(test, 4);
	struct ks_site *even = need_site(test, sites, 0), *slow = need_site(test, sites, 1);
	struct ks_site *twice = need_site(test, sites, 2), *burst = need_site(test, sites, 3);
	u32 number;

#define STEADY(site) ks_site_grew_steadily(site, flushed(sites, site).grown_bytes, number)
	for (number = 1; number <= 200; number++) {
		record(sites, even, 100);
		if (!(number % 10))
			record(sites, slow, 8);
		if (number == 5 || number == 50)
			record(sites, twice, 1000);
		/* A trickle does not make a burst steady. */
		record(sites, burst, number > 20 && number < 28 ? 10000 : 1);
		ks_sites_end_interval(sites, number);

		KUNIT_ASSERT_EQ(test, STEADY(even), number >= 3);
		KUNIT_ASSERT_FALSE(test, STEADY(twice));
		KUNIT_ASSERT_EQ(test, STEADY(burst), number >= 3 && number <= 20);
		if (number > 50)
			KUNIT_ASSERT_TRUE(test, STEADY(slow));
	}
#undef STEADY
}

static void counters_and_history_move_or_are_reset(struct kunit *test)
{
	struct ks_sites *sites = new_sites(test, 4);
	struct ks_site *from = need_site(test, sites, 0), *to = need_site(test, sites, 1);
	struct ks_reading reading;

	record(sites, from, 100);
	record(sites, to, 20);
	ks_sites_baseline(sites);
	record(sites, from, 3);
	ks_sites_flush(sites);
	ks_site_move(from, to);
	reading = flushed(sites, from);
	KUNIT_EXPECT_NULL(test, memchr_inv(&reading, 0, sizeof(reading)));
	reading = flushed(sites, to);
	KUNIT_EXPECT_EQ(test, reading.counters[KS_BYTES], 123);
	KUNIT_EXPECT_EQ(test, reading.objects, 3);
	KUNIT_EXPECT_EQ(test, reading.grown_bytes, 3);

	ks_site_move(to, NULL);
	reading = flushed(sites, to);
	KUNIT_EXPECT_NULL(test, memchr_inv(&reading, 0, sizeof(reading)));
	KUNIT_EXPECT_EQ(test, to->history.peak, 0);
}

static const void *intern_site(void *sites, u32 n)
{
	struct ks_site *site = site_of(sites, n);

	return IS_ERR(site) ? NULL : site;
}

static int refill(void *table)
{
	struct ks_sites *sites = table;

	return ks_arena_maintain(&sites->arena);
}

static void keys_agree_with_the_model(struct kunit *test)
{
	struct ks_interner interner = { new_sites(test, 512), intern_site, refill };

	ks_test_intern_randomly(test, &interner, 5000);
}

static void racers_agree_and_losers_leave_no_site(struct kunit *test)
{
	struct ks_interner interner = { new_sites(test, 2048), intern_site, refill };

	ks_test_intern_racing(test, &interner, 10000);
	KUNIT_EXPECT_EQ(test, stats_of(interner.table).entries, 10000);
}

/* More sites than a CPU has counters for, so that they evict each other. */
#define BUSY_SITES (3 * KS_PCP_SLOTS)
#define RECORDS 5000

struct profile {
	struct ks_sites *sites;
	atomic64_t bytes[BUSY_SITES];
	atomic64_t objects[BUSY_SITES];
	struct ks_site cleared;
	unsigned int walk, walked[BUSY_SITES + KS_RACERS * RECORDS];
	bool shut;
};

static struct profile *new_profile(struct kunit *test)
{
	struct ks_sites *sites = new_sites(test, 256);
	struct profile *profile = ks_test_new(test, struct profile, 1);

	profile->sites = sites;
	return profile;
}

static bool record_randomly(struct ks_racer *racer, void *arg)
{
	u32 n = ks_below(&racer->random, BUSY_SITES), bytes = 1 + ks_below(&racer->random, 4096);
	struct profile *profile = arg;
	struct ks_site *site;

	if (READ_ONCE(profile->shut))
		return false;
	site = site_of(profile->sites, n);
	if (IS_ERR(site)) {
		racer->fault = "no site";
		return false;
	}
	record(profile->sites, site, bytes);
	if (bytes % 2) {
		record(profile->sites, site, -(s64)bytes);
	} else {
		atomic64_add(bytes, &profile->bytes[n]);
		atomic64_inc(&profile->objects[n]);
	}
	return ++racer->position < RECORDS;
}

static int mark_walked(struct ks_site *site, void *arg)
{
	struct profile *profile = arg;

	if (profile->walked[site->handle] == profile->walk)
		return -EEXIST;
	profile->walked[site->handle] = profile->walk;
	return 0;
}

static void flush_and_walk(struct kunit *test, void *arg)
{
	struct profile *profile = arg;

	profile->walk++;
	ks_sites_flush(profile->sites);
	KUNIT_EXPECT_EQ(test, ks_sites_walk(profile->sites, mark_walked, profile), 0);
}

static void counters_agree_with_the_model_after_a_race(struct kunit *test)
{
	struct profile *profile = new_profile(test);
	u32 n;

	ks_test_race(test, record_randomly, flush_and_walk, profile);
	ks_sites_flush(profile->sites);
	for (n = 0; n < BUSY_SITES; n++) {
		struct ks_reading reading;

		ks_site_read(need_site(test, profile->sites, n), &reading);
		KUNIT_ASSERT_EQ(test, reading.counters[KS_BYTES], atomic64_read(&profile->bytes[n]));
		KUNIT_ASSERT_EQ(test, reading.objects, atomic64_read(&profile->objects[n]));
	}
}

static int clear_site(struct ks_site *site, void *cleared)
{
	ks_site_move(site, cleared);
	return 0;
}

static void clear_all(struct kunit *test, void *arg)
{
	struct profile *profile = arg;

	ks_sites_flush(profile->sites);
	ks_sites_walk(profile->sites, clear_site, &profile->cleared);
}

static void resetting_in_use_counts_each_byte_once(struct kunit *test)
{
	struct profile *profile = new_profile(test);
	s64 bytes = 0;
	u32 n;

	ks_test_race(test, record_randomly, clear_all, profile);
	clear_all(test, profile);
	for (n = 0; n < BUSY_SITES; n++)
		bytes += atomic64_read(&profile->bytes[n]);
	KUNIT_EXPECT_EQ(test, atomic64_read(&profile->cleared.counters[KS_BYTES]), bytes);
}

static void shut_down(struct kunit *test, void *arg)
{
	struct profile *profile = arg;

	if (profile->shut || ks_sites_end(profile->sites) < BUSY_SITES / 2)
		return;
	WRITE_ONCE(profile->shut, true);
	ks_wait_for_hooks();
	kunit_release_action(test, destroy_sites, profile->sites);
}

/* A hook that outlived the table would be caught by KASAN. */
static void shuts_down_in_use(struct kunit *test)
{
	struct profile *profile = new_profile(test);

	ks_test_race(test, record_randomly, shut_down, profile);
	shut_down(test, profile);
	KUNIT_EXPECT_EQ(test, atomic_long_read(&profile->sites->arena.budget->used), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(every_part_of_the_key_tells_sites_apart),
	KUNIT_CASE(a_chain_overflows_at_its_bound),
	KUNIT_CASE(says_when_memory_is_out_and_recovers),
	KUNIT_CASE(its_memory_is_in_the_budget_and_hooks_take_none),
	KUNIT_CASE(survives_each_failed_allocation),
	KUNIT_CASE(a_walker_may_stop_early),
	KUNIT_CASE(a_hook_does_not_write_to_the_site),
	KUNIT_CASE(a_free_ahead_of_its_allocation_reads_as_zero),
	KUNIT_CASE(growth_is_the_difference_from_the_baseline),
	KUNIT_CASE(only_growth_that_goes_on_is_steady),
	KUNIT_CASE(counters_and_history_move_or_are_reset),
	KUNIT_CASE(keys_agree_with_the_model),
	KUNIT_CASE(racers_agree_and_losers_leave_no_site),
	KUNIT_CASE(counters_agree_with_the_model_after_a_race),
	KUNIT_CASE(resetting_in_use_counts_each_byte_once),
	KUNIT_CASE(shuts_down_in_use),
	{}
};

static struct kunit_suite sites_suite = {
	.name = "kallsites-sites",
	.test_cases = cases,
};

kunit_test_suite(sites_suite);
