/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The objects table maps an address to one word, which packs its site, size and
 * age. The idea is that of ZGC's method table: linear probing over inline slots,
 * rebuilt to stay between 35% and 65% full above a minimum size.
 *
 * An address is nonzero and a multiple of four, and a value is nonzero. The
 * allocators order the operations on any one address, and the table relies on
 * it: unregistering is then a plain store. Addresses are kept hashed, so that a
 * scan for pointers does not find them here.
 *
 * Hooks keep running through a rebuild. They register in the new array, and look
 * in both. The worker moves an object in three steps, and a hook can finish
 * between any two:
 *
 *   1. copy it, marked, into the new array, where nobody heeds it yet;
 *   2. mark the original by cmpxchg. If an unregister came first, delete the copy.
 *      Otherwise the marked original now tells hooks to accept the copy;
 *   3. unmark the copy, unless it has been unregistered.
 *
 * Context:  register and unregister: hook context, lock-free. The others sleep.
 * Ordering: a walker sees an object's value as registered or later.
 * Full:     at 90% of its slots used, ks_objects_register() fails unless it finds
 *           a deleted slot. The table takes at most a third of the budget.
 */
#ifndef KS_OBJECTS_H
#define KS_OBJECTS_H

#include <linux/mutex.h>
#include <linux/percpu.h>
#include <linux/rcupdate.h>

#include "slots.h"

struct ks_object_counts {
	long entries;
	int unreported;		/* slots used, and not yet in the array's count */
};

struct ks_objects;

/* Told, in hook context, of an object that a rebuild had no room for. */
typedef void ks_object_lost_t(struct ks_objects *objects, unsigned long address, u64 value);

struct ks_objects {
	struct ks_object_array __rcu *array;
	struct ks_object_counts __percpu *counts;
	struct ks_budget *budget;
	u32 min_slots;
	int batch;
	struct mutex lock ____cacheline_aligned;	/* serialises rebuilds and walks */
	ks_object_lost_t *lost;
};

/* Holds off rebuilds, and hands out partitions to any number of workers. */
struct ks_object_walk {
	struct ks_objects *objects;
	struct ks_object_array *array;
	atomic_t claimed;
};

/*
 * Returns @value, or a value to replace it with; 0 forgets the object. Replace
 * only values that hooks no longer register. An unregister that runs at the same
 * time may return either.
 */
typedef u64 ks_object_visit_t(unsigned long address, u64 value, void *arg);

int ks_objects_init(struct ks_objects *objects, struct ks_budget *budget, u32 min_slots,
		    ks_object_lost_t *lost);
void ks_objects_destroy(struct ks_objects *objects);
/* Grow, shrink or prune, if that is due. */
int ks_objects_maintain(struct ks_objects *objects);

/* A walk visits once each object that stays throughout, and may miss others. */
void ks_objects_walk_begin(struct ks_objects *objects, struct ks_object_walk *walk);
/* Claim and visit one partition. False if none was left. */
bool ks_objects_walk_next(struct ks_object_walk *walk, ks_object_visit_t *visit, void *arg);
void ks_objects_walk_end(struct ks_object_walk *walk);
void ks_objects_walk(struct ks_objects *objects, ks_object_visit_t *visit, void *arg);

/* Exact when no hook runs. Forgotten objects count until the next rebuild. */
unsigned long ks_objects_count(struct ks_objects *objects);
void ks_objects_stats(struct ks_objects *objects, struct ks_table_stats *stats);

/* For the functions below. They are on the path of every allocation, and so inline. */
void ks_objects_report_used(struct ks_objects *objects, struct ks_object_array *array);
u64 ks_objects_remove_during_rebuild(struct ks_objects *objects, unsigned long key,
				     struct ks_object_array *old);

static __always_inline bool ks_objects_rebuilding(struct ks_object_array *array)
{
	/* Pairs with the release in rebuild(). */
	return unlikely(smp_load_acquire(&array->next));
}

static __always_inline bool __ks_objects_insert(struct ks_objects *objects, struct ks_object_array *array,
						unsigned long key, u64 value, u64 *replaced)
{
	struct ks_object_slot *slot, *vacant;
	unsigned long found, deleted;

retry:
	for (slot = ks_slot_home(array, key); !ks_slot_is_vacant(found = READ_ONCE(slot->key));
	     slot = ks_slot_next(array, slot))
		if (unlikely(found == key))
			goto replace;

	if (found == KS_SLOT_EMPTY) {
		if (unlikely(READ_ONCE(array->full)))
			return false;
		if (unlikely(!ks_slot_fill(slot, KS_SLOT_EMPTY, key, value)))
			goto retry;
		__this_cpu_inc(objects->counts->entries);
		if (unlikely(__this_cpu_inc_return(objects->counts->unreported) >= objects->batch))
			ks_objects_report_used(objects, array);
		return true;
	}

	/*
	 * The key may still lie beyond a deleted slot, but not beyond one that it
	 * left itself, as it always takes the first. Most addresses soon come back.
	 */
	vacant = slot;
	deleted = found;
	while (unlikely(found != (key | KS_SLOT_DELETED)) && found != KS_SLOT_EMPTY) {
		slot = ks_slot_next(array, slot);
		found = READ_ONCE(slot->key);
		if (unlikely(found == key))
			goto replace;
	}
	if (unlikely(!ks_slot_fill(vacant, deleted, key, value)))
		goto retry;
	__this_cpu_inc(objects->counts->entries);
	return true;

replace:
	*replaced = xchg(&slot->value, value);
	return true;
}

static __always_inline u64 __ks_objects_remove(struct ks_objects *objects,
					       struct ks_object_array *array,
					       unsigned long key, unsigned long ignored)
{
	struct ks_object_slot *slot;

	if (!ks_slot_find(array, key, ignored, &slot))
		return 0;
	__this_cpu_dec(objects->counts->entries);
	return ks_slot_vacate(slot, key);
}

/* False if full. Either way, @replaced gets the value that @address had and lost, or 0. */
static __always_inline bool ks_objects_register(struct ks_objects *objects, unsigned long address,
						u64 value, u64 *replaced)
{
	struct ks_object_array *array = rcu_dereference_sched(objects->array);
	unsigned long key = ks_objects_key(address);

	*replaced = 0;
	if (ks_objects_rebuilding(array)) {
		*replaced = ks_objects_remove_during_rebuild(objects, key, array);
		array = array->next;
	}
	return __ks_objects_insert(objects, array, key, value, replaced);
}

/* Returns the value, or 0. */
static __always_inline u64 ks_objects_unregister(struct ks_objects *objects, unsigned long address)
{
	struct ks_object_array *array = rcu_dereference_sched(objects->array);
	unsigned long key = ks_objects_key(address);

	if (ks_objects_rebuilding(array))
		return ks_objects_remove_during_rebuild(objects, key, array);
	return __ks_objects_remove(objects, array, key, 0);
}

#endif /* KS_OBJECTS_H */
