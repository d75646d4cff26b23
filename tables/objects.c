// SPDX-License-Identifier: GPL-2.0
#include <linux/errno.h>
#include <linux/irqflags.h>
#include <linux/percpu.h>
#include <linux/sched.h>

#include "objects.h"

#define PARTITION 4096

/* Percentages of the slots. */
#define SHRINK_BELOW	35
#define GROW_TO		40
#define SHRINK_TO	50
#define REBUILD_AT	65
#define FULL_AT		90
#define MOVE_UP_TO	95

static unsigned long address_of(unsigned long key)
{
	const u64 inverse = 0xe217c1e66c88cc3ULL;

	BUILD_BUG_ON(inverse * GOLDEN_RATIO_64 != 1);
	return key * inverse;
}

static u32 percent(const struct ks_object_array *array, u32 share)
{
	return (u64)array->size * share / 100;
}

/* Add to the count of used slots, or take from it, and return the new count. */
static u32 count_used(struct ks_object_array *array, int slots)
{
	u32 used = atomic_add_return(slots, &array->used);

	if (READ_ONCE(array->full) != (used >= percent(array, FULL_AT)))
		WRITE_ONCE(array->full, used >= percent(array, FULL_AT));
	return used;
}

void ks_objects_report_used(struct ks_objects *objects, struct ks_object_array *array)
{
	u32 used = count_used(array, objects->batch);

	__this_cpu_write(objects->counts->unreported, 0);
	if (used - percent(array, REBUILD_AT) < objects->batch || READ_ONCE(array->full))
		ks_budget_wake(objects->budget);
}

/* Take @key from @old if it has not moved yet, and otherwise from its successor. */
u64 ks_objects_remove_during_rebuild(struct ks_objects *objects, unsigned long key,
				     struct ks_object_array *old)
{
	struct ks_object_slot *slot;
	unsigned long state;
	u64 value;

	if (!ks_slot_find(old, key, KS_SLOT_MARK, &slot))
		return __ks_objects_remove(objects, old->next, key, 0);
	value = READ_ONCE(slot->value);
	state = cmpxchg(&slot->key, key, KS_SLOT_DELETED);
	if (state == key) {
		__this_cpu_dec(objects->counts->entries);
		return value;
	}
	/* A failed cmpxchg orders nothing. Pairs with step 2 in move(). */
	smp_rmb();
	return __ks_objects_remove(objects, old->next, key,
				   state == (key | KS_SLOT_MARK) ? KS_SLOT_MARK : 0);
}

/* Returns the key of the object in @slot, or 0. For walks and rebuilds. */
static unsigned long read_slot(struct ks_object_slot *slot, u64 *value)
{
	/* Pairs with the release in ks_slot_fill(). */
	unsigned long key = smp_load_acquire(&slot->key);

	if (!ks_slot_is_object(key))
		return 0;
	/* Read before the key is read again, to see that the slot was not reused. */
	*value = smp_load_acquire(&slot->value);
	return READ_ONCE(slot->key) == key ? key : 0;
}

/* @booked is how many slots of @array are counted as used, and wait for a copy. */
static struct ks_object_slot *copy_marked(struct ks_object_array *array, u32 *booked,
					  unsigned long key, u64 value)
{
	struct ks_object_slot *slot = ks_slot_home(array, key);

	if (*booked)
		--*booked;
	else if (atomic_read(&array->used) < percent(array, MOVE_UP_TO))
		count_used(array, 1);
	else
		return NULL;
	while (READ_ONCE(slot->key) != KS_SLOT_EMPTY ||
	       !ks_slot_fill(slot, KS_SLOT_EMPTY, key | KS_SLOT_MARK, value))
		slot = ks_slot_next(array, slot);
	return slot;
}

static void discard(struct ks_objects *objects, struct ks_object_slot *slot, unsigned long key,
		    u64 value)
{
	guard(irqsave)();

	if (cmpxchg(&slot->key, key, KS_SLOT_DELETED) != key)
		return;
	__this_cpu_dec(objects->counts->entries);
	if (value)
		objects->lost(objects, address_of(key), value);
}

static void move(struct ks_objects *objects, struct ks_object_slot *slot,
		 struct ks_object_array *to, u32 *booked)
{
	struct ks_object_slot *copy;
	unsigned long key;
	u64 value;

	key = read_slot(slot, &value);
	if (!key)
		return;
	copy = value ? copy_marked(to, booked, key, value) : NULL;
	if (!copy) {
		discard(objects, slot, key, value);
	} else if (cmpxchg(&slot->key, key, key | KS_SLOT_MARK) == key) {
		cmpxchg(&copy->key, key | KS_SLOT_MARK, key);
	} else {
		/* The key may since have been registered beyond this slot. */
		ks_slot_vacate(copy, 0);
	}
}

/* A bit for each slot with an object. A branch for each would be mispredicted half the time. */
static unsigned long occupied(const struct ks_object_slot *slots, u32 count)
{
	unsigned long bits = 0;

	while (count--)
		bits = 2 * bits + ks_slot_is_object(READ_ONCE(slots[count].key));
	return bits;
}

static struct ks_object_array *new_array(struct ks_objects *objects, u32 size)
{
	struct ks_object_array *array;

	array = ks_array_alloc(objects->budget, sizeof(*array),
			       size * sizeof(struct ks_object_slot));
	if (array) {
		array->size = size;
		array->end = ks_slots(array) + size;
	}
	return array;
}

/*
 * Send the hooks to @new, with room booked for the objects that must follow.
 * Their count is an estimate, so copy_marked() does not rely on it. False if so
 * many have come since @new was sized that it is too small.
 */
static bool redirect(struct ks_objects *objects, struct ks_object_array *old,
		     struct ks_object_array *new, u32 *booked)
{
	guard(irqsave)();

	*booked = min_t(unsigned long, ks_objects_count(objects), percent(new, MOVE_UP_TO));
	if (new->size < old->size && *booked > percent(new, REBUILD_AT))
		return false;
	count_used(new, *booked);
	/* Pairs with the acquire in ks_objects_rebuilding(). */
	smp_store_release(&old->next, new);
	return true;
}

static int rebuild(struct ks_objects *objects, struct ks_object_array *old, u32 size)
{
	struct ks_object_array *new = new_array(objects, size);
	u32 at, booked;

	if (!new)
		return -ENOMEM;
	if (!redirect(objects, old, new, &booked)) {
		ks_array_free(new);
		return 0;
	}
	ks_wait_for_hooks();

	for (at = 0; at < old->size; at += BITS_PER_LONG) {
		struct ks_object_slot *slots = ks_slots(old) + at;
		unsigned long todo = occupied(slots, min_t(u32, old->size - at, BITS_PER_LONG));

		for (; todo; todo &= todo - 1)
			move(objects, slots + __ffs(todo), new, &booked);
		if (!(at % PARTITION))
			cond_resched();
	}
	if (count_used(new, -booked) >= percent(new, REBUILD_AT))
		ks_budget_wake(objects->budget);
	rcu_assign_pointer(objects->array, new);
	ks_array_retire(&old->array);
	return 0;
}

static unsigned long size_step(const struct ks_objects *objects)
{
	return DIV_ROUND_UP(objects->min_slots, 8);
}

/* The size that @entries would fill to @share percent. */
static unsigned long size_for(struct ks_objects *objects, unsigned long entries, u32 share)
{
	return max_t(unsigned long, roundup(entries * 100 / share, size_step(objects)),
		     objects->min_slots);
}

/* The most that @array may grow to. Pruning it later takes as much again. */
static unsigned long size_limit(struct ks_objects *objects, struct ks_object_array *array)
{
	unsigned long limit = READ_ONCE(objects->budget->limit);
	unsigned long others = ks_budget_kept(objects->budget) - array->array.bytes;
	unsigned long room = limit - min(others, limit);
	size_t bytes = ks_budget_fit(min3(limit / 3, room / 2,
					  room - min(objects->budget->spare, room)));

	return rounddown(bytes / sizeof(struct ks_object_slot), size_step(objects));
}

/* The size to rebuild @array at, or 0 to leave it. */
static u32 size_due(struct ks_objects *objects, struct ks_object_array *array)
{
	unsigned long entries = ks_objects_count(objects);
	/* The count of used slots lags, by what the CPUs have not reported. */
	unsigned long used = max_t(long, atomic_read(&array->used), entries);
	unsigned long deleted = used - entries, size;

	if (entries < percent(array, SHRINK_BELOW)) {
		size = size_for(objects, entries, SHRINK_TO);
		if (size < array->size)
			return size;
	}
	/* Deleted slots lengthen every search, and a sparse array is quick to prune. */
	if (used < percent(array, REBUILD_AT))
		return deleted > percent(array, 25) && deleted > 4 * entries ? array->size : 0;
	size = min(size_for(objects, entries, GROW_TO), size_limit(objects, array));
	if (size > array->size && deleted < entries)
		return size;
	return deleted > percent(array, 5) ? array->size : 0;
}

static struct ks_object_array *locked_array(struct ks_objects *objects)
{
	return rcu_dereference_protected(objects->array, lockdep_is_held(&objects->lock));
}

int ks_objects_maintain(struct ks_objects *objects)
{
	struct ks_object_array *array;
	int err = 0;
	u32 size;

	mutex_lock(&objects->lock);
	array = locked_array(objects);
	size = size_due(objects, array);
	if (size) {
		err = rebuild(objects, array, size);
		/* What stands in the way may be the array that was retired last. */
		if (err) {
			rcu_barrier();
			err = rebuild(objects, array, size);
		}
	}
	mutex_unlock(&objects->lock);
	return err;
}

int ks_objects_init(struct ks_objects *objects, struct ks_budget *budget, u32 min_slots,
		    ks_object_lost_t *lost)
{
	objects->budget = budget;
	objects->min_slots = min_slots;
	objects->lost = lost;
	/* All CPUs together keep no more than 1/64 of the slots unreported. */
	objects->batch = clamp_t(int, min_slots / 64 / num_possible_cpus(), 1, 64);
	mutex_init(&objects->lock);
	objects->counts = ks_budget_alloc_percpu(budget, sizeof(struct ks_object_counts));
	RCU_INIT_POINTER(objects->array, objects->counts ? new_array(objects, min_slots) : NULL);
	return rcu_access_pointer(objects->array) ? 0 : -ENOMEM;
}

void ks_objects_destroy(struct ks_objects *objects)
{
	ks_array_free(rcu_dereference_protected(objects->array, true));
	ks_budget_free_percpu(objects->budget, objects->counts, sizeof(struct ks_object_counts));
}

unsigned long ks_objects_count(struct ks_objects *objects)
{
	long entries = 0;
	int cpu;

	for_each_possible_cpu(cpu) {
		/* Hooks may be counting; the sum is then an estimate. */
		entries += data_race(per_cpu_ptr(objects->counts, cpu)->entries);
	}
	return max(entries, 0L);
}

void ks_objects_walk_begin(struct ks_objects *objects, struct ks_object_walk *walk)
{
	mutex_lock(&objects->lock);
	*walk = (struct ks_object_walk){ .objects = objects, .array = locked_array(objects) };
}

bool ks_objects_walk_next(struct ks_object_walk *walk, ks_object_visit_t *visit, void *arg)
{
	u32 at = atomic_fetch_add(PARTITION, &walk->claimed);
	u32 end = min(at + PARTITION, walk->array->size);

	if (at >= end)
		return false;
	for (; at < end; at++) {
		struct ks_object_slot *slot = ks_slots(walk->array) + at;
		u64 value, replacement;
		unsigned long key = read_slot(slot, &value);

		if (!key || !value)
			continue;
		replacement = visit(address_of(key), value, arg);
		if (replacement != value)
			cmpxchg64(&slot->value, value, replacement);
	}
	cond_resched();
	return true;
}

void ks_objects_walk_end(struct ks_object_walk *walk)
{
	mutex_unlock(&walk->objects->lock);
}

void ks_objects_walk(struct ks_objects *objects, ks_object_visit_t *visit, void *arg)
{
	struct ks_object_walk walk;

	ks_objects_walk_begin(objects, &walk);
	while (ks_objects_walk_next(&walk, visit, arg))
		;
	ks_objects_walk_end(&walk);
}

void ks_objects_stats(struct ks_objects *objects, struct ks_table_stats *stats)
{
	struct ks_object_array *array;
	u32 at;

	mutex_lock(&objects->lock);
	array = locked_array(objects);
	*stats = (struct ks_table_stats){ .slots = array->size };
	for (at = 0; at < array->size; at++) {
		u64 value;
		unsigned long key = read_slot(ks_slots(array) + at, &value);
		u32 start = ks_objects_key_home(key, array->size);

		if (key && value)
			ks_table_stats_add(stats, at + (at < start ? array->size : 0) - start + 1);
		if (!(at % PARTITION))
			cond_resched();
	}
	mutex_unlock(&objects->lock);
}
