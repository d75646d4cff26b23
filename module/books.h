/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The books are all that has been recorded. Hooks reach them through RCU, and
 * reports hold a reference, so a reset just opens new ones.
 */
#ifndef KS_BOOKS_H
#define KS_BOOKS_H

#include <linux/kref.h>

#include "../tables/objects.h"
#include "../tables/sites.h"
#include "../tables/trails.h"
#include "capacity.h"
#include "clock.h"
#include "config.h"
#include "meminfo.h"
#include "sieve.h"

enum ks_stat {
	KS_DROP_OBJECTS_FULL,
	KS_DROP_STACKS_FULL,
	KS_DROP_SITES_FULL,
	KS_DROP_CHAIN_TOO_LONG,
	KS_DROP_PROBE_MISSED,
	KS_DROP_NESTED,
	KS_DROP_NMI,
	KS_DROP_TOO_LARGE,
	KS_DROP_REASONS,
	KS_MISSED_FREES = KS_DROP_REASONS,
	KS_WALKS,
	KS_WALKS_UNCACHED,
	KS_WALKS_FALLBACK,
	KS_STACKS_VERIFIED,
	KS_STACK_MISMATCHES,
	KS_STATS
};

struct ks_stats {
	unsigned long counts[KS_STATS];
};

struct ks_books {
	struct ks_stats __percpu *stats;
	struct ks_trails __rcu *trails;
	struct ks_objects objects;
	struct ks_sites sites;
	struct ks_contexts contexts;
	struct ks_frames frames;
	struct ks_labels labels;
	struct ks_arena arena;		/* of contexts, frames and labels */

	unsigned int shortfall;		/* see reserve.h */
	struct kref users;
	struct mutex trails_lock;	/* for replacing @trails, and for sleeping users */
	u64 trails_generation;
	time64_t trails_made;
	struct ks_capacity capacity;

	/* Under ks_lock. Times are those of ks_now(). */
	time64_t opened;
	time64_t baseline;
	time64_t interval_began;
	time64_t ages_capped;
	unsigned int intervals;
	bool gaps;			/* for a time, some allocations were not recorded */
	unsigned long breaks;		/* gaps, resets and dropped kinds since the load */
	unsigned long earlier_probe_misses;
	struct ks_meminfo meminfo;	/* when opened */
	struct ks_findings *findings;	/* of the last scan, unless it failed */
	struct ks_findings *scanning;	/* of the scan that is running */
	const char *scan_doubt;		/* why the last scan is inconclusive, or NULL */

	struct ks_sieve sieve;
};

extern struct ks_budget ks_budget;
/* NULL while the module loads and unloads. */
extern struct ks_books __rcu *ks_books;
extern const char *const ks_stat_names[KS_STATS];

/* Under ks_lock. Opening closes the books before, unless it fails. */
int ks_books_open(void);
/* The same, but if room is short, this gives up the last scan and waits for the worker. */
int ks_books_reset(void);
void ks_books_close(void);
void ks_books_baseline(struct ks_books *books);
void ks_books_note_gap(struct ks_books *books);
/* Look for a gap in the recording that no setting has caused. */
void ks_books_check_probes(struct ks_books *books);
/* Returns the number of allocations that were dropped. */
unsigned long ks_books_stats(struct ks_books *books, struct ks_stats *stats);

/* Returns NULL if there are none. Putting may sleep. */
struct ks_books *ks_books_get(void);
void ks_books_put(struct ks_books *books);

/* Refill the reserves, and grow all tables but that of the objects. Sleeps. */
void ks_books_maintain(struct ks_books *books);

/* Every key of a trail holds the generation, above this many other bits. */
#define KS_GENERATION_SHIFT 33
extern atomic64_t ks_generation;

/* Call this, in any context, when a stack may no longer lead to the same site. */
static inline void ks_forget_trails(void)
{
	atomic64_add(BIT_ULL(KS_GENERATION_SHIFT), &ks_generation);
}

static inline struct ks_books *ks_books_locked(void)
{
	return rcu_dereference_protected(ks_books, lockdep_is_held(&ks_lock));
}

static inline struct ks_trails *ks_books_trails(struct ks_books *books)
{
	return rcu_dereference_protected(books->trails, lockdep_is_held(&books->trails_lock));
}

static __always_inline void ks_count(struct ks_books *books, enum ks_stat stat)
{
	this_cpu_inc(books->stats->counts[stat]);
}

#endif /* KS_BOOKS_H */
