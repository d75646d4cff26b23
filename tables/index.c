// SPDX-License-Identifier: GPL-2.0
#include <linux/errno.h>
#include <linux/sched.h>
#include <linux/string.h>

#include "index.h"

#define SLOTS_PER_YIELD 4096

static struct ks_index_array *locked_array(struct ks_index *index)
{
	return rcu_dereference_protected(index->array, lockdep_is_held(&index->lock));
}

static u64 read_slot(const struct ks_index_array *array, u32 at)
{
	u64 *slots = array->array.slots;

	if (!(at % SLOTS_PER_YIELD))
		cond_resched();
	/* Pairs with the cmpxchg in ks_index_add(). */
	return smp_load_acquire(&slots[at]);
}

static struct ks_index_array *new_array(struct ks_index *index, u32 slots)
{
	struct ks_index_array *array;

	array = ks_array_alloc(index->arena->budget, sizeof(*array), slots * sizeof(u64));
	if (array) {
		array->mask = slots - 1;
		array->grow_at = (u64)slots * index->grow_percent / 100;
		array->full_at = (u64)slots * index->max_percent / 100;
	}
	return array;
}

int ks_index_init(struct ks_index *index, struct ks_arena *arena, u32 slots,
		  u32 grow_percent, u32 max_percent)
{
	index->arena = arena;
	index->grow_percent = grow_percent;
	index->max_percent = max_percent;
	mutex_init(&index->lock);
	RCU_INIT_POINTER(index->array, new_array(index, slots));
	return rcu_access_pointer(index->array) ? 0 : -ENOMEM;
}

void ks_index_destroy(struct ks_index *index)
{
	ks_array_free(rcu_dereference_protected(index->array, true));
}

static unsigned int array_room(const struct ks_index_array *array)
{
	u32 left = array->full_at - atomic_read(&array->used);

	return 100ULL * left / max(array->full_at - array->grow_at, 1U);
}

unsigned int ks_index_room(const struct ks_index *index)
{
	return min(array_room(rcu_dereference_sched(index->array)), ks_arena_room(index->arena));
}

/* Count a slot before it is filled, so that some always stay empty. */
static bool reserve_slot(struct ks_index *index, struct ks_index_array *array)
{
	int used = atomic_read(&array->used);

	/* During a rebuild, the new array counts slots that it may never need. */
	if (ks_below_watermark(array_room(rcu_dereference_sched(index->array))))
		return false;
	do {
		if (used >= array->full_at)
			return false;
	} while (!atomic_try_cmpxchg(&array->used, &used, used + 1));

	if (used + 1 == array->grow_at)
		ks_budget_wake(index->arena->budget);
	return true;
}

void *ks_index_add(struct ks_index *index, u32 hash, ks_index_equal_t *equal,
		   const void *key, u32 ref)
{
	struct ks_index_array *array = rcu_dereference_sched(index->array);
	u32 at = hash;

	for (;;) {
		u64 *place = (u64 *)array->array.slots + (at++ & array->mask);
		/* Pairs with the cmpxchg that filled or sealed the slot. */
		u64 slot = smp_load_acquire(place);

		if (slot == KS_INDEX_EMPTY) {
			if (!reserve_slot(index, array))
				return NULL;
			if (!cmpxchg64(place, KS_INDEX_EMPTY, (u64)hash << 32 | ref))
				return ks_arena_at(index->arena, ref);
			atomic_dec(&array->used);
			at--;
		} else if (slot == KS_INDEX_SEALED) {
			array = array->next;
			at = hash;
		} else if (upper_32_bits(slot) == hash && lower_32_bits(slot)) {
			void *entry = ks_arena_at(index->arena, lower_32_bits(slot));

			if (equal(entry, key))
				return entry;
		}
	}
}

void *ks_index_add_copy(struct ks_index *index, u32 hash, ks_index_equal_t *equal,
			const void *draft, size_t bytes)
{
	u32 ref = ks_arena_take(index->arena, bytes);
	void *entry, *copy;

	if (!ref)
		return NULL;
	copy = memcpy(ks_arena_at(index->arena, ref), draft, bytes);
	entry = ks_index_add(index, hash, equal, draft, ref);
	if (entry != copy)
		ks_arena_give_back(index->arena, ref, bytes);
	return entry;
}

static void copy_slot(struct ks_index_array *to, u64 slot)
{
	u64 *slots = to->array.slots;
	u32 at = upper_32_bits(slot);

	while (READ_ONCE(slots[at & to->mask]) ||
	       cmpxchg64(&slots[at & to->mask], KS_INDEX_EMPTY, slot))
		at++;
}

static int rebuild(struct ks_index *index, struct ks_index_array *old)
{
	u32 at, size = old->mask + 1, dropped = 0, promised;
	u64 *slots = old->array.slots;
	struct ks_index_array *new;

	for (at = 0; at < size; at++)
		dropped += read_slot(old, at) == KS_INDEX_DROPPED;
	/* The most that @old can hand over, as it takes entries until it is sealed. */
	promised = old->full_at - dropped;
	if (atomic_read(&old->used) - dropped > old->grow_at / 2) {
		if (!ks_budget_may_grow(index->arena->budget, old->array.bytes))
			return -ENOMEM;
		size *= 2;
	}
	new = new_array(index, size);
	if (!new)
		return -ENOMEM;
	atomic_set(&new->used, promised);
	old->next = new;

	for (at = 0; at <= old->mask; at++) {
		u64 slot = read_slot(old, at) ?:
			   cmpxchg64(&slots[at], KS_INDEX_EMPTY, KS_INDEX_SEALED);

		if (lower_32_bits(slot)) {
			copy_slot(new, slot);
			promised--;
		}
	}
	atomic_sub(promised, &new->used);
	rcu_assign_pointer(index->array, new);
	ks_array_retire(&old->array);
	return 0;
}

int ks_index_maintain(struct ks_index *index)
{
	struct ks_index_array *array;
	int err = 0;

	mutex_lock(&index->lock);
	do {
		array = locked_array(index);
		if (atomic_read(&array->used) < array->grow_at)
			break;
		err = rebuild(index, array);
	} while (!err);
	mutex_unlock(&index->lock);
	return err;
}

void ks_index_walk(struct ks_index *index, ks_index_visit_t *visit, void *arg)
{
	struct ks_index_array *array;
	u64 *slots;
	u32 at;

	mutex_lock(&index->lock);
	array = locked_array(index);
	slots = array->array.slots;
	for (at = 0; at <= array->mask; at++) {
		u32 ref = lower_32_bits(read_slot(array, at));

		if (ref && !visit(ks_arena_at(index->arena, ref), arg))
			WRITE_ONCE(slots[at], KS_INDEX_DROPPED);
	}
	mutex_unlock(&index->lock);
}

void ks_index_stats(struct ks_index *index, struct ks_table_stats *stats)
{
	struct ks_index_array *array;
	u32 at;

	mutex_lock(&index->lock);
	array = locked_array(index);
	*stats = (struct ks_table_stats){ .slots = array->mask + 1 };
	for (at = 0; at <= array->mask; at++) {
		u64 slot = read_slot(array, at);

		if (lower_32_bits(slot))
			ks_table_stats_add(stats, ((at - upper_32_bits(slot)) & array->mask) + 1);
	}
	mutex_unlock(&index->lock);
}
