/* SPDX-License-Identifier: GPL-2.0 */
/* One array of the objects table, and what can be done to a slot. Private to objects.h. */
#ifndef KS_SLOTS_H
#define KS_SLOTS_H

#include <linux/hash.h>

#include "budget.h"

/* A slot is empty, busy or deleted, or has a key, perhaps with one of the last two added. */
#define KS_SLOT_EMPTY	0UL
#define KS_SLOT_BUSY	1UL
#define KS_SLOT_MARK	1UL
#define KS_SLOT_DELETED	2UL

struct ks_object_slot {
	unsigned long key;
	u64 value;
};

struct ks_object_array {
	struct ks_array array;
	struct ks_object_array *next;
	struct ks_object_slot *end;
	u32 size;
	bool full;
	atomic_t used ____cacheline_aligned;	/* slots that are not empty */
};

/* One to one, and like the address, nonzero and a multiple of four. */
static inline unsigned long ks_objects_key(unsigned long address)
{
	return address * GOLDEN_RATIO_64;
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
	/* Pairs with the acquire in read_slot(). */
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

#endif /* KS_SLOTS_H */
