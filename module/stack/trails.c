// SPDX-License-Identifier: GPL-2.0
#include <linux/overflow.h>
#include <linux/string.h>

#include "trails.h"

#define SLOT_BYTES (KS_TRAIL_SLOTS * sizeof(struct ks_trail *))
#define MAX_TRAILS ((int)KS_TRAIL_SLOTS / 4 * 3)

struct ks_trails *ks_trails_create(struct ks_budget *budget, size_t max_bytes)
{
	struct ks_trails *trails = ks_budget_alloc(budget, sizeof(*trails));

	if (!trails)
		return NULL;
	if (!ks_arena_init(&trails->arena, budget, KS_ARENA_UNIT, max_bytes / KS_ARENA_UNIT))
		trails->slots = ks_budget_alloc(budget, SLOT_BYTES);
	if (!trails->slots) {
		ks_trails_destroy(trails);
		return NULL;
	}
	return trails;
}

void ks_trails_destroy(struct ks_trails *trails)
{
	if (!trails)
		return;
	ks_budget_free(trails->arena.budget, trails->slots, SLOT_BYTES);
	ks_arena_destroy(&trails->arena);
	ks_budget_free(trails->arena.budget, trails, sizeof(*trails));
}

int ks_trails_maintain(struct ks_trails *trails)
{
	return ks_arena_maintain(&trails->arena);
}

size_t ks_trails_bytes(const struct ks_trails *trails)
{
	return (size_t)ks_arena_end(&trails->arena) * KS_ARENA_UNIT;
}

bool ks_trails_nearly_full(const struct ks_trails *trails)
{
	return atomic_read(&trails->count) > MAX_TRAILS / 8 * 7 ||
	       ks_arena_end(&trails->arena) > trails->arena.max_chunks * KS_ARENA_CHUNK / 8 * 7;
}

void ks_trails_stats(const struct ks_trails *trails, struct ks_table_stats *stats)
{
	unsigned long at;

	*stats = (struct ks_table_stats){ .slots = KS_TRAIL_SLOTS };
	for (at = 0; at < KS_TRAIL_SLOTS; at++) {
		const struct ks_trail *trail = READ_ONCE(trails->slots[at]);

		if (trail)
			ks_table_stats_add(stats,
					   (at - ks_trail_home(&trail->key)) % KS_TRAIL_SLOTS + 1);
	}
}

/* False if a rival came first. */
static bool publish(struct ks_trails *trails, struct ks_trail *trail)
{
	unsigned long at;

	for (at = ks_trail_home(&trail->key);; at = (at + 1) % KS_TRAIL_SLOTS) {
		struct ks_trail *rival = READ_ONCE(trails->slots[at]) ?:
					 cmpxchg(&trails->slots[at], NULL, trail);

		if (!rival || ks_trail_has_key(&rival->key, &trail->key))
			return !rival;
	}
}

static void store(struct ks_trails *trails, const struct ks_trail_key *key,
		  const struct ks_op *ops, unsigned int count)
{
	struct ks_trail *trail;
	size_t bytes = struct_size(trail, ops, count);
	u32 ref;

	/* Each CPU can overshoot this by one, which still leaves empty slots. */
	if (atomic_read(&trails->count) >= MAX_TRAILS)
		return;
	ref = ks_arena_take(&trails->arena, bytes);
	if (!ref)
		return;
	trail = ks_arena_at(&trails->arena, ref);
	trail->key = *key;
	memcpy(trail->ops, ops, count * sizeof(*ops));
	if (publish(trails, trail))
		atomic_inc(&trails->count);
	else
		ks_arena_give_back(&trails->arena, ref, bytes);
}

static const struct ks_op *ops_for(const struct ks_trails *trails, const struct ks_trail_key *key)
{
	const struct ks_trail *trail = ks_trails_find(trails, key);

	return trail ? trail->ops : NULL;
}

void ks_trails_add(struct ks_trails *trails, const struct ks_trail_key *key,
		   const struct ks_op *ops, unsigned int count)
{
	const struct ks_op *known = ops_for(trails, key);
	struct ks_trail_key fork = *key;

	for (; known; ops++, count--) {
		if (known->code == KS_OP_ANSWER || known->code != ops->code ||
		    known->offset != ops->offset || known->operand != ops->operand)
			return;
		if (known->expected == ops->expected) {
			known++;
		} else {
			fork = ks_trail_fork_key(known, ops->expected);
			known = ops_for(trails, &fork);
		}
	}
	store(trails, &fork, ops, count);
}
