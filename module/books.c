// SPDX-License-Identifier: GPL-2.0
#include <linux/log2.h>
#include <linux/sizes.h>

#include "books.h"
#include "ledger.h"
#include "probes.h"
#include "reserve.h"
#include "scan/findings.h"

/* Trails that are stale or have filled their table go, but not too often. */
#define TRAILS_WORTH_REPLACING	SZ_1M
#define TRAILS_MIN_SECONDS	10
/* Stale ones go at once above this, however fast modules come and go. */
#define TRAILS_MAX_STALE	SZ_4M

struct ks_budget ks_budget;
struct ks_books __rcu *ks_books __read_mostly;
atomic64_t ks_generation __read_mostly = ATOMIC64_INIT(BIT_ULL(KS_GENERATION_SHIFT));

const char *const ks_stat_names[] = {
	[KS_DROP_OBJECTS_FULL]		= "dropped_objects_full",
	[KS_DROP_STACKS_FULL]		= "dropped_stacks_full",
	[KS_DROP_SITES_FULL]		= "dropped_sites_full",
	[KS_DROP_CHAIN_TOO_LONG]	= "dropped_chain_too_long",
	[KS_DROP_PROBE_MISSED]		= "dropped_probe_missed",
	[KS_DROP_NESTED]		= "dropped_nested",
	[KS_DROP_NMI]			= "dropped_nmi",
	[KS_DROP_TOO_LARGE]		= "dropped_too_large",
	[KS_MISSED_FREES]		= "missed_frees",
	[KS_WALKS]			= "walks",
	[KS_WALKS_UNCACHED]		= "walks_uncached",
	[KS_WALKS_FALLBACK]		= "walks_fallback",
	[KS_STACKS_VERIFIED]		= "stacks_verified",
	[KS_STACK_MISMATCHES]		= "stack_mismatches",
};

static size_t max_trail_bytes(void)
{
	return min_t(size_t, READ_ONCE(ks_budget.limit) / 8, SZ_16M);
}

static int replace_trails(struct ks_books *books)
{
	struct ks_trails *trails = ks_trails_create(&ks_budget, max_trail_bytes());

	if (!trails)
		return -ENOMEM;
	books->trails_generation = atomic64_read(&ks_generation);
	books->trails_made = ks_now();
	trails = rcu_replace_pointer(books->trails, trails, true);
	ks_wait_for_hooks();
	ks_trails_destroy(trails);
	return 0;
}

static bool trails_are_due(const struct ks_books *books, const struct ks_trails *trails)
{
	bool stale = books->trails_generation != atomic64_read(&ks_generation);
	size_t bytes = ks_trails_bytes(trails);

	if (ks_now() - books->trails_made < TRAILS_MIN_SECONDS)
		return stale && bytes > TRAILS_MAX_STALE;
	return bytes > TRAILS_WORTH_REPLACING && (stale || ks_trails_nearly_full(trails));
}

static void maintain_trails(struct ks_books *books)
{
	struct ks_trails *trails;

	mutex_lock(&books->trails_lock);
	trails = ks_books_trails(books);
	ks_trails_maintain(trails);
	if (trails_are_due(books, trails))
		replace_trails(books);
	mutex_unlock(&books->trails_lock);
}

/* What fails here is tried again within a second; hooks count what it costs. */
void ks_books_maintain(struct ks_books *books)
{
	ks_arena_maintain(&books->sites.arena);
	ks_arena_maintain(&books->arena);
	ks_index_maintain(&books->contexts.index);
	ks_index_maintain(&books->frames.index);
	ks_index_maintain(&books->labels.index);
	ks_reserve_review(books);
	maintain_trails(books);
}

static void release(struct kref *users)
{
	struct ks_books *books = container_of(users, struct ks_books, users);

	ks_findings_put(books->findings);
	ks_trails_destroy(rcu_dereference_protected(books->trails, true));
	ks_objects_destroy(&books->objects);
	ks_sites_destroy(&books->sites);
	ks_contexts_destroy(&books->contexts);
	ks_frames_destroy(&books->frames);
	ks_labels_destroy(&books->labels);
	ks_arena_destroy(&books->arena);
	ks_budget_free_percpu(&ks_budget, books->stats, sizeof(struct ks_stats));
	ks_budget_free(&ks_budget, books, sizeof(*books));
}

struct ks_books *ks_books_get(void)
{
	struct ks_books *books;

	rcu_read_lock();
	books = rcu_dereference(ks_books);
	if (books)
		kref_get(&books->users);
	rcu_read_unlock();
	return books;
}

void ks_books_put(struct ks_books *books)
{
	if (books)
		kref_put(&books->users, release);
}

static void publish(struct ks_books *books)
{
	books = rcu_replace_pointer(ks_books, books, lockdep_is_held(&ks_lock));
	if (books) {
		synchronize_rcu();
		ks_books_put(books);
	}
}

int ks_books_open(void)
{
	/* Room for what every CPU can allocate before the worker runs. */
	u32 min_objects = max_t(u32, SZ_128K, roundup_pow_of_two(num_possible_cpus() * SZ_4K));
	struct ks_books *books = ks_budget_alloc(&ks_budget, sizeof(*books));

	if (!books)
		return -ENOMEM;
	kref_init(&books->users);
	mutex_init(&books->trails_lock);
	books->stats = ks_budget_alloc_percpu(&ks_budget, sizeof(struct ks_stats));
	if (!books->stats ||
	    ks_arena_init(&books->arena, &ks_budget, KS_ARENA_UNIT, SZ_1G / KS_ARENA_UNIT) ||
	    ks_labels_init(&books->labels, &books->arena, SZ_32K) ||
	    ks_frames_init(&books->frames, &books->arena, SZ_32K) ||
	    ks_contexts_init(&books->contexts, &books->arena, SZ_32K) ||
	    ks_sites_init(&books->sites, &ks_budget, SZ_64K) ||
	    ks_objects_init(&books->objects, &ks_budget, min_objects, KS_SHARDS, ks_lost_object) ||
	    replace_trails(books)) {
		ks_books_put(books);
		return -ENOMEM;
	}

	/* A reset opens new books before it closes these. */
	if (ks_books_locked())
		books->breaks = ks_books_locked()->breaks + 1;
	else
		ks_budget.spare = ks_budget_kept(&ks_budget);
	books->gaps = ks_config_omits(ks_config_locked());
	if (!ks_config_locked()->sample)
		ks_sieve_open(&books->sieve);
	books->opened = ks_now();
	books->baseline = books->opened;
	books->interval_began = books->opened;
	books->ages_capped = books->opened;
	books->earlier_probe_misses = ks_probes_missed();
	publish(books);
	ks_meminfo_read(&books->meminfo);
	return 0;
}

int ks_books_reset(void)
{
	struct ks_object_walk walk;
	struct ks_books *old;
	int err = ks_books_open();

	if (!err)
		return 0;
	old = ks_books_get();
	if (old->findings) {
		ks_findings_put(old->findings);
		old->findings = NULL;
		old->scan_doubt = "its memory was needed for a reset";
	}
	/* A table that is being replaced, or has just been, takes its room twice. */
	ks_objects_walk_begin(&old->objects, &walk);
	mutex_lock(&old->trails_lock);
	rcu_barrier();
	err = ks_books_open();
	mutex_unlock(&old->trails_lock);
	ks_objects_walk_end(&walk);
	ks_books_put(old);
	return err;
}

void ks_books_close(void)
{
	publish(NULL);
}

void ks_books_baseline(struct ks_books *books)
{
	ks_sites_baseline(&books->sites);
	books->baseline = ks_now();
	books->interval_began = books->baseline;
	books->intervals = 0;
}

void ks_books_note_gap(struct ks_books *books)
{
	books->gaps = true;
	books->breaks++;
}

void ks_books_check_probes(struct ks_books *books)
{
	if (ks_probes_disarmed())
		ks_books_note_gap(books);
}

unsigned long ks_books_stats(struct ks_books *books, struct ks_stats *stats)
{
	unsigned long *counts = stats->counts, dropped = 0;
	int cpu, i;

	*stats = (struct ks_stats){};
	for_each_possible_cpu(cpu)
		for (i = 0; i < KS_STATS; i++)
			counts[i] += READ_ONCE(per_cpu_ptr(books->stats, cpu)->counts[i]);
	counts[KS_DROP_PROBE_MISSED] += ks_probes_missed() - books->earlier_probe_misses;
	for (i = 0; i < KS_DROP_REASONS; i++)
		dropped += counts[i];
	return dropped;
}
