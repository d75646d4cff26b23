/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The reserve that entries come from: a bump allocator over chunks, which a
 * worker adds ahead of need. Entries never move, and are freed all at once.
 * A ref is the number of an entry's first unit, and is never 0.
 *
 * Context:  take, give back and at: any, lock-free. The others sleep.
 *           Refills may overlap, and none waits for another's allocation.
 * Ordering: none. Whoever publishes a ref orders the entry's contents.
 * Full:     ks_arena_take() returns 0 until ks_arena_maintain() has run, and
 *           for good at the arena's or the budget's limit.
 *
 * A hook can set a watermark, to keep the end of every reserve for entries that
 * matter more. Until it clears it, arenas and indexes are full for this CPU once
 * less than that percentage of their reserve is left. What they hold is still found.
 */
#ifndef KS_ARENA_H
#define KS_ARENA_H

#include <linux/cache.h>
#include <linux/percpu.h>
#include <linux/spinlock.h>

#include "budget.h"

/* Units in a chunk, and so the most that one entry can take. */
#define KS_ARENA_CHUNK 1024U
/* A unit that suits entries of mixed sizes. */
#define KS_ARENA_UNIT 32U

struct ks_arena {
	void **chunks;
	u32 unit;
	u32 max_chunks;
	struct ks_budget *budget;
	atomic_t taken ____cacheline_aligned;
	u32 ready;
	spinlock_t lock;	/* for adding a chunk */
};

/* Like every table, a zeroed arena or one that failed here can be destroyed. */
int ks_arena_init(struct ks_arena *arena, struct ks_budget *budget, u32 unit, u32 max_units);
void ks_arena_destroy(struct ks_arena *arena);
int ks_arena_maintain(struct ks_arena *arena);

/* The entry is zeroed. One that is given back must not have been published. */
u32 ks_arena_take(struct ks_arena *arena, size_t bytes);
void ks_arena_give_back(struct ks_arena *arena, u32 ref, size_t bytes);

/* The percentage of the reserve that is left: 100 or more after a refill. */
unsigned int ks_arena_room(const struct ks_arena *arena);

DECLARE_PER_CPU(unsigned int, ks_watermark);

/* Hook context. Set it back to 0 before the hook ends. */
static inline void ks_set_watermark(unsigned int percent)
{
	__this_cpu_write(ks_watermark, percent);
}

static inline bool ks_below_watermark(unsigned int room)
{
	return room < this_cpu_read(ks_watermark);
}

static inline void *ks_arena_at(const struct ks_arena *arena, u32 ref)
{
	return arena->chunks[ref / KS_ARENA_CHUNK] + ref % KS_ARENA_CHUNK * arena->unit;
}

/* Every ref that has been published is below this. */
static inline u32 ks_arena_end(const struct ks_arena *arena)
{
	/* Pairs with the cmpxchg in ks_arena_take(): the chunks below are there. */
	return atomic_read_acquire(&arena->taken);
}

/* Visit the chunks that hold entries. */
static inline void ks_arena_walk(const struct ks_arena *arena,
				 void (*visit)(const void *memory, size_t bytes, void *arg), void *arg)
{
	u32 i;

	for (i = 0; i < DIV_ROUND_UP(ks_arena_end(arena), KS_ARENA_CHUNK); i++)
		visit(arena->chunks[i], arena->unit * KS_ARENA_CHUNK, arg);
}

#endif /* KS_ARENA_H */
