/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The sites table maps a context and a category to counters. The idea is that
 * of HotSpot's malloc site table: chains only grow, at their ends, by cmpxchg,
 * and the loser of a race gives its entry back. A site's handle finds it again
 * with no search.
 *
 * Hooks do not write to sites. Each CPU has a small cache of counters, which are
 * added to their sites on eviction and by ks_sites_flush().
 *
 * Context:  intern and per-CPU counters: hook context, lock-free. ks_site() and
 *           ks_sites_peek(): any. The others sleep. The caller serialises all that
 *           change a history.
 * Ordering: a site's key is complete when it is found. Its counters include all
 *           that was counted before the last flush, and any part of the rest.
 * Full:     ks_sites_intern() fails, and says whether memory or the chain's bound
 *           was the cause.
 */
#ifndef KS_SITES_H
#define KS_SITES_H

#include <linux/percpu.h>

#include "contexts.h"

#define KS_HANDLE_BITS 20
#define KS_MAX_CHAIN 64
#define KS_PCP_SLOTS 256
#define KS_AGES 5
#define KS_CHECKPOINTS 6

enum ks_counter {
	KS_ALLOCS,
	KS_BYTES,	/* live */
	KS_REQUESTED,	/* live */
	KS_FREES,	/* one for each class of lifetime */
	KS_FAILED = KS_FREES + KS_AGES,
	KS_WEIGHTED,	/* live objects that each stand for several */
	KS_CORRECTION,	/* signed: the live objects, less allocations, plus frees */
	KS_VARIED,	/* the bytes of all allocations, if the site has no unit */
	KS_COUNTERS
};

/**
 * struct ks_site_key - what tells sites apart; all but @context is the category
 * @context: the call stack
 * @cache: the slab cache, or NULL
 * @owner: the task or cgroup, or NULL
 * @unit: the bytes of every object, or 0 if they vary
 * @sample: the mean bytes between samples, or 0
 * @kind: the allocator
 * @reclaimable: the kernel can take the memory back
 * @pool: the kind of pool that the memory was allocated for, or 0
 * @taken: how the stack came by pages that it did not allocate, or 0
 * @piece: the objects are pieces of the private pool of this number, or 0
 */
struct ks_site_key {
	const struct ks_context *context;
	const struct ks_label *cache;
	const struct ks_label *owner;
	u32 unit;
	u32 sample;
	u8 kind;
	bool reclaimable;
	u8 pool;
	u8 taken;
	u8 piece;
};

/**
 * struct ks_history - a site over time
 * @peak: the most bytes observed
 * @base_bytes: at the baseline
 * @base_objects: at the baseline
 * @last_bytes: at the end of the last interval
 * @lent: of its bytes, those that count as pieces of a private pool and not here
 * @checkpoints: the bytes at even steps of the time since the baseline
 * @rising: intervals since the baseline in which the bytes rose
 */
struct ks_history {
	s64 peak;
	s64 base_bytes;
	s64 base_objects;
	s64 last_bytes;
	s64 lent;
	s64 checkpoints[KS_CHECKPOINTS];
	u32 rising;
};

struct ks_site {
	struct ks_site_key key;
	u32 handle;
	u32 next;
	u32 successor;	/* for the owner, while it moves sites */
	bool merged;	/* the cache has been seen to serve other names too */
	bool fills_slots;	/* its owner may write past the size that it asked for */
	bool for_devices;	/* some of its pages have been mapped for DMA */
	bool lends;	/* a private pool cuts its objects into pieces */
	u8 split_order;	/* of the largest block that its owner has split into pages */
	u8 shift;	/* only one in 2^@shift of its objects is kept now */
	u8 max_shift;	/* the most that it has ever been thinned out */
	atomic_t missed_frees;
	u32 missed_at;	/* the second in which the last of them came to light */
	atomic64_t counters[KS_COUNTERS];
	struct ks_history history;
};

/* A site's counters as read at one time. */
struct ks_reading {
	s64 counters[KS_COUNTERS];
	s64 frees;
	s64 objects;
	s64 grown_bytes;
	s64 grown_objects;
};

/* @plain is the site's handle if all its objects are kept, and have @unit bytes; else 0. */
struct ks_site_pcp {
	u32 plain;
	u32 unit;
	struct ks_site *site;
	s64 counters[KS_COUNTERS];
} __aligned(64);	/* so that an allocation and an early free write to one cache line */

struct ks_sites {
	u32 *buckets;
	u32 mask;
	struct ks_site_pcp __percpu *pcps;
	struct ks_arena arena;
};

/* A nonzero result stops the walk, and is returned. */
typedef int ks_site_visit_t(struct ks_site *site, void *arg);

int ks_sites_init(struct ks_sites *sites, struct ks_budget *budget, u32 buckets);
void ks_sites_destroy(struct ks_sites *sites);

/* Returns the site, or ERR_PTR(): -ENOMEM, or -EOVERFLOW for a chain at its bound. */
struct ks_site *ks_sites_intern(struct ks_sites *sites, const struct ks_site_key *key);

/* This CPU's counters for @site, to add to until it asks for another site's. */
s64 *ks_site_pcp_counters(struct ks_sites *sites, struct ks_site *site);
void ks_sites_flush(struct ks_sites *sites);

/* May miss sites that are added meanwhile; repeats none. */
int ks_sites_walk(struct ks_sites *sites, ks_site_visit_t *visit, void *arg);
void ks_sites_stats(struct ks_sites *sites, struct ks_table_stats *stats);

/*
 * Visit each site that has live bytes, without a flush. A site that a CPU evicts at that very
 * moment can have that CPU's part counted twice.
 */
void ks_sites_peek(struct ks_sites *sites,
		   void (*visit)(const struct ks_site *site, s64 bytes, void *arg), void *arg);

/* Any context: the live objects, without what CPUs have not flushed. */
s64 ks_site_objects(const struct ks_site *site);
/* Reading also raises the peak. */
void ks_site_read(struct ks_site *site, struct ks_reading *reading);
void ks_sites_baseline(struct ks_sites *sites);
/* @number counts the intervals since the baseline, from 1. */
void ks_sites_end_interval(struct ks_sites *sites, u32 number);
/* Whether @grown bytes came a part at a time throughout the @intervals, and so have a rate. */
bool ks_site_grew_steadily(const struct ks_site *site, s64 grown, u32 intervals);
/*
 * Any context. Growth is recent if it came after this many of the @intervals, which leaves
 * the last sixth to two thirds of them; and these were the site's bytes then.
 */
u32 ks_recent_start(u32 intervals);
s64 ks_site_recent_base(const struct ks_site *site, u32 intervals);
/* Move counters and history to @to, or reset them if it is NULL. Flush first. */
void ks_site_move(struct ks_site *from, struct ks_site *to);

/* Whether its live figures are estimates. Flush first. */
static inline bool ks_site_is_estimated(const struct ks_site *site)
{
	return site->key.sample || READ_ONCE(site->shift) ||
	       atomic64_read(&site->counters[KS_WEIGHTED]) > 0;
}

static inline struct ks_site *ks_site(const struct ks_sites *sites, u32 handle)
{
	return ks_arena_at(&sites->arena, handle);
}

/* Every handle so far is below this, and above 0. */
static inline u32 ks_sites_end(const struct ks_sites *sites)
{
	return ks_arena_end(&sites->arena);
}

/* While sites have successors: the site that @handle is to be, or 0 if it is 0 or to be forgotten. */
static inline u32 ks_site_now(const struct ks_sites *sites, u32 handle)
{
	u32 successor = handle ? ks_site(sites, handle)->successor : 0;

	if (!successor)
		return handle;
	return successor < ks_sites_end(sites) ? successor : 0;
}

/* Where this CPU keeps its counters for @handle, if it has any. This reads no site. */
static __always_inline struct ks_site_pcp *ks_sites_pcp(struct ks_sites *sites, u32 handle)
{
	return this_cpu_ptr(sites->pcps) + handle % KS_PCP_SLOTS;
}

#endif /* KS_SITES_H */
