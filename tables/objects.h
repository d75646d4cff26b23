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
 * A rebuild needs the old array and the new one at once. So the table is split by
 * hash into shards, which can be rebuilt in turn, and it can fill most of a budget.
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
 * Full:     with 80% of its slots used a shard is crowded, and ks_objects_register()
 *           fails unless it finds a deleted slot. ks_objects_register_crowded() goes
 *           on to 90%. The table leaves a quarter of the budget free, and shrinks
 *           when others take that. Past ks_objects_capacity(), its owner should
 *           make room with ks_objects_thin().
 */
#ifndef KS_OBJECTS_H
#define KS_OBJECTS_H

#include <linux/mutex.h>
#include <linux/percpu.h>
#include <linux/rcupdate.h>

#include "slots.h"

#define KS_SHARD_BITS	2
#define KS_SHARDS	(1U << KS_SHARD_BITS)

struct ks_objects;

/* Told, in hook context, of an object that a rebuild had no room for. */
typedef void ks_object_lost_t(struct ks_objects *objects, unsigned long address, u64 value);

/**
 * struct ks_thinner - decides which objects stay in a rebuild
 * @choose: returns the value that an object is to have, or 0 to remove it. The
 *          object may be unregistered before that takes effect
 * @changed: told, in hook context, of each choice that changed a value. An
 *           unregister returns @old if this is not called, and never if it is
 */
struct ks_thinner {
	u64 (*choose)(struct ks_objects *objects, u64 value);
	void (*changed)(struct ks_objects *objects, unsigned long address, u64 old, u64 new);
};

struct ks_objects {
	struct ks_object_array __rcu *arrays[KS_SHARDS];
	unsigned long last_shard;
	struct ks_budget *budget;
	int batch;
	u32 min_slots;					/* of a shard */
	struct mutex lock ____cacheline_aligned;	/* serialises rebuilds and walks */
	struct ks_object_counts __percpu *counts;	/* one for each shard */
	ks_object_lost_t *lost;
};

/* Holds off rebuilds, and hands out partitions to any number of workers. */
struct ks_object_walk {
	struct ks_objects *objects;
	struct ks_object_array *arrays[KS_SHARDS];	/* NULL past the last shard */
	atomic_t claimed;
};

/*
 * Returns @value, or a value to replace it with; 0 forgets the object. Replace
 * only values that hooks no longer register. An unregister that runs at the same
 * time may return either.
 */
typedef u64 ks_object_visit_t(unsigned long address, u64 value, void *arg);

/* @shards is a power of two up to %KS_SHARDS. They share @min_slots. */
int ks_objects_init(struct ks_objects *objects, struct ks_budget *budget, u32 min_slots,
		    unsigned int shards, ks_object_lost_t *lost);
void ks_objects_destroy(struct ks_objects *objects);
/* Grow, shrink or prune, if that is due. */
int ks_objects_maintain(struct ks_objects *objects);
/* Rebuild every shard through @thinner. After a failure, some may have been. */
int ks_objects_thin(struct ks_objects *objects, const struct ks_thinner *thinner);
/* The objects that the table has room for, if it grows as far as the budget allows. */
unsigned long ks_objects_capacity(struct ks_objects *objects);

/* A walk visits once each object that stays throughout, and may miss others. */
void ks_objects_walk_begin(struct ks_objects *objects, struct ks_object_walk *walk);
/* Claim and visit one partition. False if none was left. */
bool ks_objects_walk_next(struct ks_object_walk *walk, ks_object_visit_t *visit, void *arg);
void ks_objects_walk_end(struct ks_object_walk *walk);
void ks_objects_walk(struct ks_objects *objects, ks_object_visit_t *visit, void *arg);

/* Exact when no hook runs. Forgotten objects count until the next rebuild. */
unsigned long ks_objects_count(struct ks_objects *objects);
void ks_objects_stats(struct ks_objects *objects, struct ks_table_stats *stats);

/* Hook context. An object's value, or 0. If it is unregistered meanwhile, this may be another's. */
u64 ks_objects_find(struct ks_objects *objects, unsigned long address);
/* Hook context. The slots that the shard of @address has left before it is full. */
u32 ks_objects_room(struct ks_objects *objects, unsigned long address);
/* Hook context. After ks_objects_register() has failed: use that room. False if full. */
bool ks_objects_register_crowded(struct ks_objects *objects, unsigned long address, u64 value);

/* For the functions below. They are on the path of every allocation, and so inline. */
void ks_objects_report_used(struct ks_objects *objects, struct ks_object_array *array);
u64 ks_objects_remove_during_rebuild(struct ks_object_array *old, unsigned long key);

static inline struct ks_object_array *ks_objects_locked_array(struct ks_objects *objects,
							      unsigned int shard)
{
	return rcu_dereference_protected(objects->arrays[shard], lockdep_is_held(&objects->lock));
}

static __always_inline struct ks_object_array *ks_objects_array(struct ks_objects *objects,
								unsigned long key)
{
	unsigned long shard = key >> (BITS_PER_LONG - KS_SHARD_BITS) & objects->last_shard;

	return rcu_dereference_sched(objects->arrays[shard]);
}

static __always_inline bool ks_objects_rebuilding(struct ks_object_array *array)
{
	/* Pairs with the release in redirect(). */
	return unlikely(smp_load_acquire(&array->next));
}

static __always_inline bool __ks_objects_insert(struct ks_objects *objects, struct ks_object_array *array,
						unsigned long key, u64 value, u64 *replaced,
						bool even_if_crowded)
{
	struct ks_object_slot *slot, *vacant;
	unsigned long found, deleted;

retry:
	/* Most addresses soon come back, and find at home the slot that they left. */
	vacant = ks_slot_home(array, key);
	deleted = READ_ONCE(vacant->key);
	if (likely(deleted == (key | KS_SLOT_DELETED)))
		goto reuse;

	for (slot = vacant; !ks_slot_is_vacant(found = READ_ONCE(slot->key));
	     slot = ks_slot_next(array, slot))
		if (unlikely(found == key))
			goto replace;

	if (found == KS_SLOT_EMPTY) {
		if (!even_if_crowded && unlikely(READ_ONCE(array->crowded)))
			return false;
		if (unlikely(!ks_slot_fill(slot, KS_SLOT_EMPTY, key, value)))
			goto retry;
		__this_cpu_inc(array->counts->entries);
		if (unlikely(__this_cpu_inc_return(array->counts->unreported) >= objects->batch))
			ks_objects_report_used(objects, array);
		return true;
	}

	/*
	 * The key may still lie beyond a deleted slot, but not beyond one that it
	 * left itself, as it always takes the first.
	 */
	vacant = slot;
	deleted = found;
	while (found != (key | KS_SLOT_DELETED) && found != KS_SLOT_EMPTY) {
		slot = ks_slot_next(array, slot);
		found = READ_ONCE(slot->key);
		if (unlikely(found == key))
			goto replace;
	}
reuse:
	if (unlikely(!ks_slot_fill(vacant, deleted, key, value)))
		goto retry;
	__this_cpu_inc(array->counts->entries);
	return true;

replace:
	*replaced = xchg(&slot->value, value);
	return true;
}

static __always_inline u64 __ks_objects_remove(struct ks_object_array *array, unsigned long key,
					       unsigned long ignored)
{
	struct ks_object_slot *slot;

	if (!ks_slot_find(array, key, ignored, &slot))
		return 0;
	__this_cpu_dec(array->counts->entries);
	return ks_slot_vacate(slot, key);
}

/* False if crowded. Either way, @replaced gets the value that @address had and lost, or 0. */
static __always_inline bool ks_objects_register(struct ks_objects *objects, unsigned long address,
						u64 value, u64 *replaced)
{
	unsigned long key = ks_objects_key(address);
	struct ks_object_array *array = ks_objects_array(objects, key);

	*replaced = 0;
	if (ks_objects_rebuilding(array)) {
		*replaced = ks_objects_remove_during_rebuild(array, key);
		array = array->next;
	}
	return __ks_objects_insert(objects, array, key, value, replaced, false);
}

/* Returns the value, or 0. */
static __always_inline u64 ks_objects_unregister(struct ks_objects *objects, unsigned long address)
{
	unsigned long key = ks_objects_key(address);
	struct ks_object_array *array = ks_objects_array(objects, key);

	if (ks_objects_rebuilding(array))
		return ks_objects_remove_during_rebuild(array, key);
	return __ks_objects_remove(array, key, 0);
}

#endif /* KS_OBJECTS_H */
