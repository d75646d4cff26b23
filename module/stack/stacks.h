/* SPDX-License-Identifier: GPL-2.0 */
/* The tables that turn a call stack into a context, with the trails in front of them. */
#ifndef KS_STACKS_H
#define KS_STACKS_H

#include "kallsites.h"
#include "tables/contexts.h"
#include "trails.h"

/**
 * struct ks_stacks - the stacks of one profile
 * @trails: the cache of walks
 * @contexts: the stacks
 * @frames: their return addresses
 * @labels: the names of frames, and of whatever else a site has
 * @arena: of those three
 * @shortfall: the percentage that the reserves lack for full stacks; see reserve.h
 * @trails_lock: for replacing @trails, and for users that sleep
 * @trails_generation: ks_generation when they were made
 * @trails_made: by ks_now()
 */
struct ks_stacks {
	struct ks_trails __rcu *trails;
	struct ks_contexts contexts;
	struct ks_frames frames;
	struct ks_labels labels;
	struct ks_arena arena;
	unsigned int shortfall;
	struct mutex trails_lock;
	u64 trails_generation;
	time64_t trails_made;
};

/* These sleep. @stacks starts zeroed, and can be destroyed after a failure. */
int ks_stacks_init(struct ks_stacks *stacks);
void ks_stacks_destroy(struct ks_stacks *stacks);
/* Refill the reserves, grow the tables, and replace the trails if that is due. */
void ks_stacks_maintain(struct ks_stacks *stacks);
/* Keep the trails from being replaced. */
struct ks_trails *ks_stacks_lock_trails(struct ks_stacks *stacks);
void ks_stacks_unlock_trails(struct ks_stacks *stacks);

/* Every key of a trail holds the generation, above this many other bits. */
#define KS_GENERATION_SHIFT 33
extern atomic64_t ks_generation;

/* Call this, in any context, when a stack may no longer lead to the same site. */
static inline void ks_forget_trails(void)
{
	atomic64_add(BIT_ULL(KS_GENERATION_SHIFT), &ks_generation);
}

#endif /* KS_STACKS_H */
