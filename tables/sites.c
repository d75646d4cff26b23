// SPDX-License-Identifier: GPL-2.0
#include <linux/cpu.h>
#include <linux/err.h>
#include <linux/log2.h>
#include <linux/sched.h>

#include "sites.h"

#define PCP_BYTES (KS_PCP_SLOTS * sizeof(struct ks_site_pcp))
#define BUCKETS_PER_YIELD 256
#define PEEK_BITS 11

int ks_sites_init(struct ks_sites *sites, struct ks_budget *budget, u32 buckets)
{
	int err = ks_arena_init(&sites->arena, budget, sizeof(struct ks_site), BIT(KS_HANDLE_BITS));

	sites->mask = buckets - 1;
	sites->buckets = err ? NULL : ks_budget_alloc(budget, buckets * sizeof(u32));
	sites->pcps = sites->buckets ? ks_budget_alloc_percpu(budget, PCP_BYTES) : NULL;
	return sites->pcps ? 0 : -ENOMEM;
}

void ks_sites_destroy(struct ks_sites *sites)
{
	ks_budget_free_percpu(sites->arena.budget, sites->pcps, PCP_BYTES);
	ks_budget_free(sites->arena.budget, sites->buckets, (sites->mask + 1) * sizeof(u32));
	ks_arena_destroy(&sites->arena);
}

static u32 hash_key(const struct ks_site_key *key)
{
	u64 hash = ks_hash_mix((u64)key->unit << 32 | key->sample, (unsigned long)key->context);

	hash = ks_hash_mix(hash, (unsigned long)key->cache + key->kind);
	return upper_32_bits(ks_hash_mix(hash, (unsigned long)key->owner));
}

static bool same_key(const struct ks_site_key *a, const struct ks_site_key *b)
{
	return a->context == b->context && a->cache == b->cache && a->owner == b->owner &&
	       a->unit == b->unit && a->sample == b->sample && a->kind == b->kind &&
	       a->reclaimable == b->reclaimable && a->pool == b->pool && a->taken == b->taken &&
	       a->piece == b->piece;
}

static struct ks_site *follow(struct ks_sites *sites, u32 *link)
{
	/* Pairs with the cmpxchg in append(). */
	u32 handle = smp_load_acquire(link);

	return handle ? ks_site(sites, handle) : NULL;
}

/* Afterwards @link is set, by us or by a rival, unless memory ran out. */
static void append(struct ks_sites *sites, u32 *link, const struct ks_site_key *key)
{
	u32 handle = ks_arena_take(&sites->arena, sizeof(struct ks_site));
	struct ks_site *site;

	if (!handle)
		return;
	site = ks_site(sites, handle);
	site->key = *key;
	site->handle = handle;
	if (cmpxchg(link, 0, handle))
		ks_arena_give_back(&sites->arena, handle, sizeof(*site));
}

struct ks_site *ks_sites_intern(struct ks_sites *sites, const struct ks_site_key *key)
{
	u32 *link = &sites->buckets[hash_key(key) & sites->mask];
	unsigned int length;

	for (length = 0; length < KS_MAX_CHAIN; length++) {
		struct ks_site *site;

		if (!READ_ONCE(*link))
			append(sites, link, key);
		site = follow(sites, link);
		if (!site)
			return ERR_PTR(-ENOMEM);
		if (same_key(&site->key, key))
			return site;
		link = &site->next;
	}
	return ERR_PTR(-EOVERFLOW);
}

static void evict(struct ks_site_pcp *pcp)
{
	unsigned int i;

	if (!pcp->site)
		return;
	for (i = 0; i < KS_COUNTERS; i++)
		if (pcp->counters[i])
			atomic64_add(pcp->counters[i], &pcp->site->counters[i]);
	*pcp = (struct ks_site_pcp){};
}

s64 *ks_site_pcp_counters(struct ks_sites *sites, struct ks_site *site)
{
	struct ks_site_pcp *pcp = ks_sites_pcp(sites, site->handle);

	if (unlikely(pcp->site != site)) {
		evict(pcp);
		pcp->site = site;
		pcp->unit = site->key.unit;
		if (site->key.unit && !site->key.sample && !READ_ONCE(site->shift))
			pcp->plain = site->handle;
	}
	return pcp->counters;
}

static void evict_all(struct ks_site_pcp *pcps)
{
	unsigned int i;

	for (i = 0; i < KS_PCP_SLOTS; i++)
		evict(&pcps[i]);
}

static void flush_this_cpu(void *arg)
{
	struct ks_sites *sites = arg;

	evict_all(this_cpu_ptr(sites->pcps));
}

void ks_sites_flush(struct ks_sites *sites)
{
	/* Several callers may be flushing for the same offline CPU. */
	static DEFINE_MUTEX(offline_lock);
	int cpu;

	cpus_read_lock();
	on_each_cpu(flush_this_cpu, sites, true);
	mutex_lock(&offline_lock);
	for_each_possible_cpu(cpu)
		if (!cpu_online(cpu))
			evict_all(per_cpu_ptr(sites->pcps, cpu));
	mutex_unlock(&offline_lock);
	cpus_read_unlock();
}

int ks_sites_walk(struct ks_sites *sites, ks_site_visit_t *visit, void *arg)
{
	struct ks_site *site;
	u32 bucket;

	for (bucket = 0; bucket <= sites->mask; bucket++) {
		if (!(bucket % BUCKETS_PER_YIELD))
			cond_resched();
		for (site = follow(sites, &sites->buckets[bucket]); site;
		     site = follow(sites, &site->next)) {
			int result = visit(site, arg);

			if (result)
				return result;
		}
	}
	return 0;
}

static s64 cached_bytes(struct ks_sites *sites, const struct ks_site *site, u32 slot)
{
	s64 bytes = 0;
	int cpu;

	for_each_possible_cpu(cpu) {
		const struct ks_site_pcp *pcp = per_cpu_ptr(sites->pcps, cpu) + slot;

		/* That CPU goes on counting. Its pointer is only compared. */
		bytes += data_race(pcp->site == site ? pcp->counters[KS_BYTES] : 0);
	}
	return bytes;
}

/* It goes slot by slot, so that only the few sites that some CPU has cached cost a look at all. */
void ks_sites_peek(struct ks_sites *sites,
		   void (*visit)(const struct ks_site *site, s64 bytes, void *arg), void *arg)
{
	u32 end = ks_sites_end(sites), slot, handle;
	int cpu;

	for (slot = 0; slot < KS_PCP_SLOTS; slot++) {
		DECLARE_BITMAP(cached, 1 << PEEK_BITS) = {};

		for_each_possible_cpu(cpu) {
			/* A site that is cached after this has next to nothing there. */
			const void *site = data_race(per_cpu_ptr(sites->pcps, cpu)[slot].site);

			__set_bit(hash_ptr(site, PEEK_BITS), cached);
		}
		for (handle = slot ?: KS_PCP_SLOTS; handle < end; handle += KS_PCP_SLOTS) {
			const struct ks_site *site = ks_site(sites, handle);
			s64 bytes = 0;

			if (test_bit(hash_ptr(site, PEEK_BITS), cached))
				bytes = cached_bytes(sites, site, slot);
			bytes += atomic64_read(&site->counters[KS_BYTES]);
			/* An entry may still be in the making. */
			if (bytes > 0 && data_race(site->key.context))
				visit(site, bytes, arg);
		}
	}
}

struct measure {
	struct ks_table_stats *stats;
	u32 expected;
	u32 position;
};

static int measure_site(struct ks_site *site, void *arg)
{
	struct measure *measure = arg;

	measure->position = site->handle == measure->expected ? measure->position + 1 : 1;
	measure->expected = READ_ONCE(site->next);
	ks_table_stats_add(measure->stats, measure->position);
	return 0;
}

void ks_sites_stats(struct ks_sites *sites, struct ks_table_stats *stats)
{
	struct measure measure = { .stats = stats };

	*stats = (struct ks_table_stats){ .slots = sites->mask + 1 };
	ks_sites_walk(sites, measure_site, &measure);
}

s64 ks_site_objects(const struct ks_site *site)
{
	s64 objects = atomic64_read(&site->counters[KS_ALLOCS]) +
		      atomic64_read(&site->counters[KS_CORRECTION]);
	unsigned int i;

	for (i = 0; i < KS_AGES; i++)
		objects -= atomic64_read(&site->counters[KS_FREES + i]);
	return max_t(s64, objects, 0);
}

/* A free can reach the site before its allocation does; nothing reads below 0. */
void ks_site_read(struct ks_site *site, struct ks_reading *reading)
{
	struct ks_history *history = &site->history;
	s64 *counters = reading->counters;
	unsigned int i;

	for (i = 0; i < KS_COUNTERS; i++)
		counters[i] = max_t(s64, atomic64_read(&site->counters[i]), 0);
	reading->frees = 0;
	for (i = 0; i < KS_AGES; i++)
		reading->frees += counters[KS_FREES + i];
	reading->objects = ks_site_objects(site);
	reading->grown_bytes = counters[KS_BYTES] - history->base_bytes;
	reading->grown_objects = reading->objects - history->base_objects;
	history->peak = max(history->peak, counters[KS_BYTES]);
}

static int set_baseline(struct ks_site *site, void *unused)
{
	struct ks_history *history = &site->history;
	struct ks_reading now;

	ks_site_read(site, &now);
	history->base_bytes = now.counters[KS_BYTES];
	history->base_objects = now.objects;
	history->last_bytes = now.counters[KS_BYTES];
	history->rising = 0;
	return 0;
}

void ks_sites_baseline(struct ks_sites *sites)
{
	ks_sites_flush(sites);
	ks_sites_walk(sites, set_baseline, NULL);
}

/* The intervals from one checkpoint to the next. It doubles when they run out. */
static u32 checkpoint_step(u32 intervals)
{
	return roundup_pow_of_two(DIV_ROUND_UP(intervals, KS_CHECKPOINTS) ?: 1);
}

static void keep_checkpoint(struct ks_history *history, u32 number, s64 bytes)
{
	u32 step = checkpoint_step(number), i;

	if (step != checkpoint_step(number - 1))
		for (i = 0; i < KS_CHECKPOINTS / 2; i++)
			history->checkpoints[i] = history->checkpoints[2 * i + 1];
	if (!(number % step))
		history->checkpoints[number / step - 1] = bytes;
}

/* Each step must have at least a quarter of an even share of the growth. */
bool ks_site_grew_steadily(const struct ks_site *site, s64 grown, u32 intervals)
{
	const struct ks_history *history = &site->history;
	u32 steps = intervals / checkpoint_step(intervals), i;
	s64 before = history->base_bytes;

	if (grown <= 0 || steps < KS_CHECKPOINTS / 2)
		return false;
	for (i = 0; i < steps; before = history->checkpoints[i++])
		if ((history->checkpoints[i] - before) * 4 * steps < grown)
			return false;
	return true;
}

/* The last checkpoint can be a moment old, so this is the one before it. */
u32 ks_recent_start(u32 intervals)
{
	u32 step = checkpoint_step(intervals);

	return intervals ? (intervals / step - 1) * step : 0;
}

s64 ks_site_recent_base(const struct ks_site *site, u32 intervals)
{
	u32 steps = ks_recent_start(intervals) / checkpoint_step(intervals);

	/* While an interval ends, this can be the checkpoint of an earlier one. */
	return data_race(steps ? site->history.checkpoints[steps - 1] : site->history.base_bytes);
}

static int end_interval(struct ks_site *site, void *number)
{
	s64 bytes = max_t(s64, atomic64_read(&site->counters[KS_BYTES]), 0);
	struct ks_history *history = &site->history;

	history->peak = max(history->peak, bytes);
	history->rising += bytes > history->last_bytes;
	history->last_bytes = bytes;
	keep_checkpoint(history, *(u32 *)number, bytes);
	return 0;
}

void ks_sites_end_interval(struct ks_sites *sites, u32 number)
{
	ks_sites_flush(sites);
	ks_sites_walk(sites, end_interval, &number);
}

void ks_site_move(struct ks_site *from, struct ks_site *to)
{
	struct ks_history *history = &from->history;
	unsigned int i;

	for (i = 0; i < KS_COUNTERS; i++) {
		s64 count = atomic64_xchg(&from->counters[i], 0);

		if (to)
			atomic64_add(count, &to->counters[i]);
	}
	if (to) {
		WRITE_ONCE(to->merged, READ_ONCE(from->merged));
		if (READ_ONCE(from->fills_slots))
			WRITE_ONCE(to->fills_slots, true);
		if (READ_ONCE(from->for_devices))
			WRITE_ONCE(to->for_devices, true);
		WRITE_ONCE(to->lends, to->lends || from->lends);
		WRITE_ONCE(to->split_order, max(READ_ONCE(to->split_order), READ_ONCE(from->split_order)));
		WRITE_ONCE(to->max_shift, max(READ_ONCE(to->max_shift), READ_ONCE(from->max_shift)));
		WRITE_ONCE(to->missed_at, max(READ_ONCE(to->missed_at), READ_ONCE(from->missed_at)));
		atomic_add(atomic_read(&from->missed_frees), &to->missed_frees);
		for (i = 0; i < KS_CHECKPOINTS; i++)
			to->history.checkpoints[i] += history->checkpoints[i];
		to->history.peak = max(to->history.peak, history->peak);
		to->history.base_bytes += history->base_bytes;
		to->history.base_objects += history->base_objects;
		to->history.last_bytes += history->last_bytes;
		to->history.lent += history->lent;
		to->history.rising = max(to->history.rising, history->rising);
	}
	WRITE_ONCE(from->max_shift, 0);
	atomic_set(&from->missed_frees, 0);
	*history = (struct ks_history){};
}
