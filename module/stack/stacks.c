// SPDX-License-Identifier: GPL-2.0
#include <linux/sizes.h>

#include "stacks.h"

/* Trails that are stale or have filled their table go, but not too often. */
#define TRAILS_WORTH_REPLACING	SZ_1M
#define TRAILS_MIN_SECONDS	10
/* Stale ones go at once above this, however fast modules come and go. */
#define TRAILS_MAX_STALE	SZ_4M

atomic64_t ks_generation __read_mostly = ATOMIC64_INIT(BIT_ULL(KS_GENERATION_SHIFT));

static size_t max_trail_bytes(void)
{
	return min_t(size_t, READ_ONCE(ks_budget.limit) / 8, SZ_16M);
}

static int replace_trails(struct ks_stacks *stacks)
{
	struct ks_trails *trails = ks_trails_create(&ks_budget, max_trail_bytes());

	if (!trails)
		return -ENOMEM;
	stacks->trails_generation = atomic64_read(&ks_generation);
	stacks->trails_made = ks_now();
	trails = rcu_replace_pointer(stacks->trails, trails, true);
	ks_wait_for_hooks();
	ks_trails_destroy(trails);
	return 0;
}

static bool trails_are_due(const struct ks_stacks *stacks, const struct ks_trails *trails)
{
	bool stale = stacks->trails_generation != atomic64_read(&ks_generation);
	size_t bytes = ks_trails_bytes(trails);

	if (ks_now() - stacks->trails_made < TRAILS_MIN_SECONDS)
		return stale && bytes > TRAILS_MAX_STALE;
	return bytes > TRAILS_WORTH_REPLACING && (stale || ks_trails_nearly_full(trails));
}

static void maintain_trails(struct ks_stacks *stacks)
{
	struct ks_trails *trails = ks_stacks_lock_trails(stacks);

	ks_trails_maintain(trails);
	if (trails_are_due(stacks, trails))
		replace_trails(stacks);
	ks_stacks_unlock_trails(stacks);
}

void ks_stacks_maintain(struct ks_stacks *stacks)
{
	ks_arena_maintain(&stacks->arena);
	ks_index_maintain(&stacks->contexts.index);
	ks_index_maintain(&stacks->frames.index);
	ks_index_maintain(&stacks->labels.index);
	maintain_trails(stacks);
}

int ks_stacks_init(struct ks_stacks *stacks)
{
	mutex_init(&stacks->trails_lock);
	return ks_arena_init(&stacks->arena, &ks_budget, KS_ARENA_UNIT, SZ_1G / KS_ARENA_UNIT) ?:
	       ks_labels_init(&stacks->labels, &stacks->arena, SZ_32K) ?:
	       ks_frames_init(&stacks->frames, &stacks->arena, SZ_32K) ?:
	       ks_contexts_init(&stacks->contexts, &stacks->arena, SZ_32K) ?:
	       replace_trails(stacks);
}

void ks_stacks_destroy(struct ks_stacks *stacks)
{
	ks_trails_destroy(rcu_dereference_protected(stacks->trails, true));
	ks_contexts_destroy(&stacks->contexts);
	ks_frames_destroy(&stacks->frames);
	ks_labels_destroy(&stacks->labels);
	ks_arena_destroy(&stacks->arena);
}

struct ks_trails *ks_stacks_lock_trails(struct ks_stacks *stacks)
{
	mutex_lock(&stacks->trails_lock);
	return rcu_dereference_protected(stacks->trails, lockdep_is_held(&stacks->trails_lock));
}

void ks_stacks_unlock_trails(struct ks_stacks *stacks)
{
	mutex_unlock(&stacks->trails_lock);
}
