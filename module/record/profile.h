/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The profile is all that has been recorded. Hooks reach it through RCU, and
 * reports hold a reference, so a reset just puts a new one in its place.
 */
#ifndef KS_PROFILE_H
#define KS_PROFILE_H

#include <linux/kref.h>

#include "bloom.h"
#include "capacity.h"
#include "config.h"
#include "kernel/meminfo.h"
#include "stack/stacks.h"
#include "stats.h"
#include "tables/objects.h"
#include "tables/sites.h"

struct ks_profile {
	struct ks_stats __percpu *stats;
	struct ks_objects objects;
	struct ks_sites sites;
	struct ks_stacks stacks;
	struct ks_capacity capacity;
	struct kref users;
	bool has_taken;			/* some page has been pinned, or taken from shmem */

	/* Under ks_lock. Times are those of ks_now(). */
	time64_t created;
	time64_t baseline;
	time64_t interval_began;
	time64_t ages_capped;
	unsigned int intervals;
	bool has_pieces;		/* some review has had a private pool */
	bool gaps;			/* for a time, some allocations were not recorded */
	unsigned long breaks;		/* gaps, resets and dropped kinds since the load */
	unsigned long earlier_probe_misses;
	struct ks_meminfo meminfo;	/* when it was created */

	struct ks_bloom sampled;
};

/* NULL while the module loads and unloads. */
extern struct ks_profile __rcu *ks_profile;

/* An empty profile with one reference, or NULL. @lost is for its objects table. */
struct ks_profile *ks_profile_create(ks_object_lost_t *lost);
/* Under ks_lock. Takes over the reference to @profile, which may be NULL. */
void ks_profile_publish(struct ks_profile *profile);
/* Returns the profile in force, or NULL. Putting accepts NULL, and may sleep. */
struct ks_profile *ks_profile_get(void);
void ks_profile_put(struct ks_profile *profile);

/* Under ks_lock. */
void ks_profile_baseline(struct ks_profile *profile);
void ks_profile_note_gap(struct ks_profile *profile);
/* Any context. */
void ks_profile_read_stats(struct ks_profile *profile, struct ks_stats *stats);

/* Refill only the arenas of sites and stacks. Sleeps, but never for another worker. */
void ks_profile_top_up(struct ks_profile *profile);
/* Refill the reserves, and grow all tables but that of the objects. Sleeps. */
void ks_profile_maintain(struct ks_profile *profile);
/* Visit the large blocks of memory that the tables have. Sleeps. */
void ks_profile_walk_memory(struct ks_profile *profile,
			    void (*visit)(const void *memory, size_t bytes, void *arg), void *arg);

static inline struct ks_profile *ks_profile_locked(void)
{
	return rcu_dereference_protected(ks_profile, lockdep_is_held(&ks_lock));
}

static __always_inline void ks_count(struct ks_profile *profile, enum ks_stat stat)
{
	this_cpu_inc(profile->stats->counts[stat]);
}

#endif /* KS_PROFILE_H */
