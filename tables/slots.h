/* SPDX-License-Identifier: GPL-2.0 */
/* One array of the objects table, and what can be done to a slot. Private to the table. */
#ifndef KS_SLOTS_H
#define KS_SLOTS_H

#include <linux/hash.h>
#include <linux/percpu.h>

#include "budget.h"

/* A slot is empty, busy or deleted, or has a key, perhaps with one of the last two added. */
#define KS_SLOT_EMPTY	0UL
#define KS_SLOT_BUSY	1UL
#define KS_SLOT_MARK	1UL
#define KS_SLOT_DELETED	2UL

/* Percentages of an array's slots. */
#define KS_PRUNE_AT	5	/* deleted, in an array that is due and cannot grow */
#define KS_SHRINK_BELOW	35
#define KS_GROW_TO	40
#define KS_SHRINK_TO	50
#define KS_CAPACITY	62
#define KS_REBUILD_AT	65
#define KS_CROWDED_AT	80
#define KS_FULL_AT	90
#define KS_MOVE_UP_TO	95

/* Slots that a walk or a rebuild visits before it yields. */
#define KS_SLOT_PARTITION 4096

struct ks_object_slot {
	unsigned long key;
	u64 value;
};

struct ks_object_counts {
	long entries;
	int unreported;		/* slots used, and not yet in the array's count */
};

struct ks_object_array {
	struct ks_array array;
	struct ks_object_array *next;
	struct ks_object_slot *end;
	struct ks_object_counts __percpu *counts;	/* the shard's */
	u32 size;
	bool crowded;
	atomic_t used ____cacheline_aligned;	/* slots that are not empty */
};

/* One to one, and like the address, nonzero and a multiple of four. */
static inline unsigned long ks_objects_key(unsigned long address)
{
	return address * GOLDEN_RATIO_64;
}

static inline unsigned long ks_objects_address(unsigned long key)
{
	const u64 inverse = 0xe217c1e66c88cc3ULL;

	BUILD_BUG_ON(inverse * GOLDEN_RATIO_64 != 1);
	return key * inverse;
}

/* The key alone is linear in the address, and would pile up the objects of some sizes. */
static inline u32 ks_objects_key_home(unsigned long key, u32 size)
{
	return reciprocal_scale(upper_32_bits(key * key), size);
}

static __always_inline bool ks_slot_is_vacant(unsigned long key)
{
	return (key & KS_SLOT_DELETED) || key == KS_SLOT_EMPTY;
}

static inline bool ks_slot_is_object(unsigned long key)
{
	return (key > KS_SLOT_BUSY) & ((key & KS_SLOT_DELETED) == 0);
}

static __always_inline struct ks_object_slot *ks_slots(const struct ks_object_array *array)
{
	return array->array.slots;
}

static __always_inline struct ks_object_slot *ks_slot_home(const struct ks_object_array *array,
							   unsigned long key)
{
	return ks_slots(array) + ks_objects_key_home(key, array->size);
}

static __always_inline struct ks_object_slot *ks_slot_next(const struct ks_object_array *array,
							   struct ks_object_slot *slot)
{
	return unlikely(++slot == array->end) ? ks_slots(array) : slot;
}

/* Whether a key equals @key in all bits but @ignored; @slot is then its place. */
static __always_inline bool ks_slot_find(const struct ks_object_array *array, unsigned long key,
					 unsigned long ignored, struct ks_object_slot **slot)
{
	for (*slot = ks_slot_home(array, key);; *slot = ks_slot_next(array, *slot)) {
		unsigned long found = READ_ONCE((*slot)->key);

		if (likely((found & ~ignored) == key))
			return true;
		if (found == KS_SLOT_EMPTY)
			return false;
	}
}

static __always_inline bool ks_slot_fill(struct ks_object_slot *slot, unsigned long vacant,
					 unsigned long key, u64 value)
{
	if (!try_cmpxchg(&slot->key, &vacant, KS_SLOT_BUSY))
		return false;
	WRITE_ONCE(slot->value, value);
	/* Pairs with the acquire in ks_slot_read(). */
	smp_store_release(&slot->key, key);
	return true;
}

/* The deleted slot remembers @key, which may be 0. */
static __always_inline u64 ks_slot_vacate(struct ks_object_slot *slot, unsigned long key)
{
	u64 value = READ_ONCE(slot->value);

	/* The value is read before the cmpxchg in ks_slot_fill() can take the slot. */
	smp_store_release(&slot->key, key | KS_SLOT_DELETED);
	return value;
}

/* Returns the key of the object in @slot, or 0. For walks and rebuilds. */
static inline unsigned long ks_slot_read(struct ks_object_slot *slot, u64 *value)
{
	/* Pairs with the release in ks_slot_fill(). */
	unsigned long key = smp_load_acquire(&slot->key);

	if (!ks_slot_is_object(key))
		return 0;
	/* Read before the key is read again, to see that the slot was not reused. */
	*value = smp_load_acquire(&slot->value);
	return READ_ONCE(slot->key) == key ? key : 0;
}

static inline u32 ks_slots_percent(const struct ks_object_array *array, u32 share)
{
	return (u64)array->size * share / 100;
}

/* Add to the count of used slots, or take from it, and return the new count. */
static inline u32 ks_slots_count_used(struct ks_object_array *array, int slots)
{
	u32 used = atomic_add_return(slots, &array->used);
	bool crowded = used >= ks_slots_percent(array, KS_CROWDED_AT);

	if (READ_ONCE(array->crowded) != crowded)
		WRITE_ONCE(array->crowded, crowded);
	return used;
}

/* Exact when no hook runs, and otherwise an estimate. */
static inline unsigned long ks_shard_entries(struct ks_object_counts __percpu *counts)
{
	long entries = 0;
	int cpu;

	for_each_possible_cpu(cpu) {
		/* Hooks may be counting. */
		entries += data_race(per_cpu_ptr(counts, cpu)->entries);
	}
	return max(entries, 0L);
}

#endif /* KS_SLOTS_H */
