// SPDX-License-Identifier: GPL-2.0
#include <linux/errno.h>
#include <linux/kernel.h>
#include <linux/sizes.h>
#include <linux/string.h>

#include "arena.h"

/* Enough for some thousand new stacks before the worker runs. */
#define RESERVE_BYTES SZ_512K

DEFINE_PER_CPU(unsigned int, ks_watermark);

static size_t chunk_bytes(const struct ks_arena *arena)
{
	return (size_t)arena->unit * KS_ARENA_CHUNK;
}

unsigned int ks_arena_room(const struct ks_arena *arena)
{
	u32 end = ks_arena_end(arena);

	return (size_t)(READ_ONCE(arena->ready) - end) * arena->unit * 100 / RESERVE_BYTES;
}

static bool reserve_is_low(const struct ks_arena *arena)
{
	u32 chunks = READ_ONCE(arena->ready) / KS_ARENA_CHUNK;

	return !chunks || (ks_arena_room(arena) < 100 && chunks < arena->max_chunks);
}

/* No lock is held while it allocates, so a refill that is held up does not hold up another. */
static int add_chunk(struct ks_arena *arena)
{
	void *chunk = ks_budget_alloc(arena->budget, chunk_bytes(arena));

	if (!chunk)
		return -ENOMEM;
	spin_lock(&arena->lock);
	if (reserve_is_low(arena)) {
		arena->chunks[arena->ready / KS_ARENA_CHUNK] = chunk;
		/* Pairs with the acquire in ks_arena_take(). */
		smp_store_release(&arena->ready, arena->ready + KS_ARENA_CHUNK);
		chunk = NULL;
	}
	spin_unlock(&arena->lock);
	ks_budget_free(arena->budget, chunk, chunk_bytes(arena));
	return 0;
}

int ks_arena_maintain(struct ks_arena *arena)
{
	int err = 0;

	while (!err && reserve_is_low(arena)) {
		if (ks_budget_may_grow(arena->budget, chunk_bytes(arena)))
			err = add_chunk(arena);
		else
			err = -ENOMEM;
	}
	return err;
}

int ks_arena_init(struct ks_arena *arena, struct ks_budget *budget, u32 unit, u32 max_units)
{
	int err;

	*arena = (struct ks_arena){
		.unit = unit,
		.max_chunks = DIV_ROUND_UP(max_units, KS_ARENA_CHUNK),
		.budget = budget,
		.taken = ATOMIC_INIT(1),
	};
	spin_lock_init(&arena->lock);
	arena->chunks = ks_budget_alloc(budget, arena->max_chunks * sizeof(void *));
	if (!arena->chunks)
		return -ENOMEM;
	do {
		err = add_chunk(arena);
	} while (!err && reserve_is_low(arena));
	return err;
}

void ks_arena_destroy(struct ks_arena *arena)
{
	u32 i;

	for (i = 0; i < arena->ready / KS_ARENA_CHUNK; i++)
		ks_budget_free(arena->budget, arena->chunks[i], chunk_bytes(arena));
	ks_budget_free(arena->budget, arena->chunks, arena->max_chunks * sizeof(void *));
}

u32 ks_arena_take(struct ks_arena *arena, size_t bytes)
{
	u32 units = DIV_ROUND_UP(bytes, arena->unit), ref;
	int taken = atomic_read(&arena->taken);

	if (bytes > chunk_bytes(arena) || ks_below_watermark(ks_arena_room(arena)))
		return 0;
	do {
		ref = taken;
		if (ref % KS_ARENA_CHUNK + units > KS_ARENA_CHUNK)
			ref = round_up(ref, KS_ARENA_CHUNK);
		/* Pairs with the release in add_chunk(). */
		if (ref + units > smp_load_acquire(&arena->ready))
			return 0;
	} while (!atomic_try_cmpxchg(&arena->taken, &taken, ref + units));

	if (!(ref % KS_ARENA_CHUNK))
		ks_budget_wake(arena->budget);
	return ref;
}

/* If another entry was taken in the meantime, this one stays as a hole. */
void ks_arena_give_back(struct ks_arena *arena, u32 ref, size_t bytes)
{
	memset(ks_arena_at(arena, ref), 0, bytes);
	atomic_cmpxchg(&arena->taken, ref + DIV_ROUND_UP(bytes, arena->unit), ref);
}
