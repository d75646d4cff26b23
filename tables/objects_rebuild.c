// SPDX-License-Identifier: GPL-2.0
/* Makes, sizes and rebuilds the arrays of the objects table. objects.h has the protocol. */
#include <linux/errno.h>
#include <linux/irqflags.h>
#include <linux/sched.h>

#include "objects.h"

#define COUNTS_BYTES (KS_SHARDS * sizeof(struct ks_object_counts))

/* One shard's rebuild. @booked slots of @new are counted as used, and wait for a copy. */
struct rebuild {
	struct ks_objects *objects;
	const struct ks_thinner *thinner;
	struct ks_object_array *old;
	struct ks_object_array *new;
	u32 booked;
};

static struct ks_object_array *new_array(struct ks_objects *objects, unsigned int shard, u32 size)
{
	struct ks_object_array *array;

	array = ks_array_alloc(objects->budget, sizeof(*array),
			       size * sizeof(struct ks_object_slot));
	if (array) {
		array->size = size;
		array->end = ks_slots(array) + size;
		array->counts = objects->counts + shard;
		atomic_long_add(ks_budget_footprint(array->array.bytes), &objects->budget->elastic);
	}
	return array;
}

static void free_array(struct ks_object_array *array)
{
	if (array)
		atomic_long_sub(ks_budget_footprint(array->array.bytes),
				&array->array.budget->elastic);
	ks_array_free(array);
}

static struct ks_object_slot *copy_marked(struct rebuild *rebuild, unsigned long key, u64 value)
{
	struct ks_object_array *array = rebuild->new;
	struct ks_object_slot *slot = ks_slot_home(array, key);

	if (rebuild->booked)
		rebuild->booked--;
	else if (atomic_read(&array->used) < ks_slots_percent(array, KS_MOVE_UP_TO))
		ks_slots_count_used(array, 1);
	else
		return NULL;
	while (READ_ONCE(slot->key) != KS_SLOT_EMPTY ||
	       !ks_slot_fill(slot, KS_SLOT_EMPTY, key | KS_SLOT_MARK, value))
		slot = ks_slot_next(array, slot);
	return slot;
}

/* Leave an object behind: it was forgotten or thinned out, or else it is @lost. */
static void discard(struct rebuild *rebuild, struct ks_object_slot *slot, unsigned long key,
		    u64 value, bool lost)
{
	struct ks_objects *objects = rebuild->objects;

	guard(irqsave)();
	if (cmpxchg(&slot->key, key, KS_SLOT_DELETED) != key)
		return;
	__this_cpu_dec(rebuild->old->counts->entries);
	if (lost)
		objects->lost(objects, ks_objects_address(key), value);
	else if (value)
		rebuild->thinner->changed(objects, ks_objects_address(key), value, 0);
}

static void move(struct rebuild *rebuild, struct ks_object_slot *slot)
{
	struct ks_object_slot *copy;
	unsigned long key;
	u64 value, chosen;

	key = ks_slot_read(slot, &value);
	if (!key)
		return;
	chosen = value && rebuild->thinner ? rebuild->thinner->choose(rebuild->objects, value) : value;
	copy = chosen ? copy_marked(rebuild, key, chosen) : NULL;
	if (!copy) {
		discard(rebuild, slot, key, value, chosen);
	} else if (cmpxchg(&slot->key, key, key | KS_SLOT_MARK) == key) {
		cmpxchg(&copy->key, key | KS_SLOT_MARK, key);
		if (chosen != value) {
			guard(irqsave)();
			rebuild->thinner->changed(rebuild->objects, ks_objects_address(key), value,
						  chosen);
		}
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

static void move_all(struct rebuild *rebuild)
{
	struct ks_object_array *old = rebuild->old, *new = rebuild->new;
	u32 at;

	for (at = 0; at < old->size; at += BITS_PER_LONG) {
		struct ks_object_slot *slots = ks_slots(old) + at;
		unsigned long todo = occupied(slots, min_t(u32, old->size - at, BITS_PER_LONG));

		for (; todo; todo &= todo - 1)
			move(rebuild, slots + __ffs(todo));
		if (!(at % KS_SLOT_PARTITION))
			cond_resched();
	}
	if (ks_slots_count_used(new, -rebuild->booked) >= ks_slots_percent(new, KS_REBUILD_AT))
		ks_budget_wake(rebuild->objects->budget);
}

/*
 * Send the hooks to the new array, with room booked for the objects that must
 * follow. Their count is an estimate, so copy_marked() does not rely on it. False
 * if so many have come since the array was sized that it is too small.
 */
static bool redirect(struct rebuild *rebuild)
{
	struct ks_object_array *old = rebuild->old, *new = rebuild->new;

	guard(irqsave)();
	rebuild->booked = min_t(unsigned long, ks_shard_entries(old->counts),
				ks_slots_percent(new, KS_MOVE_UP_TO));
	if (new->size < old->size && rebuild->booked > ks_slots_percent(new, KS_REBUILD_AT))
		return false;
	ks_slots_count_used(new, rebuild->booked);
	/* Pairs with the acquire in ks_objects_rebuilding(). */
	smp_store_release(&old->next, new);
	return true;
}

static unsigned long size_step(const struct ks_objects *objects)
{
	return DIV_ROUND_UP(objects->min_slots, 8);
}

/* The size that @entries would fill to @share percent, and all that comes free with it. */
static unsigned long size_for(struct ks_objects *objects, unsigned long entries, u32 share)
{
	unsigned long size = max_t(unsigned long, roundup(entries * 100 / share, size_step(objects)),
				   objects->min_slots);

	return ks_budget_footprint(size * sizeof(struct ks_object_slot)) /
	       sizeof(struct ks_object_slot);
}

/*
 * The most that a shard may take. What stays free has room for the rebuild of one
 * shard, and a little beyond the budget's spare, for other tables to grow into.
 */
static unsigned long size_limit(struct ks_objects *objects)
{
	struct ks_budget *budget = objects->budget;
	unsigned long shards = objects->last_shard + 1, shard;
	long limit = READ_ONCE(budget->limit), room = limit - ks_budget_kept(budget), bytes;

	for (shard = 0; shard < shards; shard++)
		room += ks_budget_footprint(ks_objects_locked_array(objects, shard)->array.bytes);
	bytes = min(room - max_t(long, limit / 4, budget->spare + limit / 32),
		    room - room / (long)(shards + 1));
	bytes = ks_budget_fit(max(bytes, 0L) / shards);
	return max_t(unsigned long, objects->min_slots,
		     rounddown(bytes / sizeof(struct ks_object_slot), size_step(objects)));
}

unsigned long ks_objects_capacity(struct ks_objects *objects)
{
	guard(mutex)(&objects->lock);

	return size_limit(objects) * (objects->last_shard + 1) * KS_CAPACITY / 100;
}

/* The size to rebuild @array at, or 0 to leave it. */
static u32 size_due(struct ks_objects *objects, struct ks_object_array *array)
{
	unsigned long entries = ks_shard_entries(array->counts), limit = size_limit(objects);
	/* The count of used slots lags, by what the CPUs have not reported. */
	unsigned long used = max_t(long, atomic_read(&array->used), entries);
	unsigned long deleted = used - entries, size;

	if (entries < ks_slots_percent(array, KS_SHRINK_BELOW)) {
		size = size_for(objects, entries, KS_SHRINK_TO);
		if (size < array->size)
			return size;
	}
	if (array->size > limit && entries <= limit * KS_CAPACITY / 100)
		return limit;
	/* Deleted slots lengthen every search, and a sparse array is quick to prune. */
	if (used < ks_slots_percent(array, KS_REBUILD_AT))
		return deleted > ks_slots_percent(array, 25) && deleted > 4 * entries ? array->size : 0;
	size = min(size_for(objects, entries, KS_GROW_TO), limit);
	if (size > array->size && deleted < entries)
		return size;
	return deleted > ks_slots_percent(array, KS_PRUNE_AT) ? array->size : 0;
}

/*
 * Start the rebuild of each shard in @todo that is due, and take it out of @todo.
 * Shards fill up together, so start as many at once as the budget easily holds.
 * Returns how many were started, or -ENOMEM if one was due and none could be.
 */
static int start(struct ks_objects *objects, const struct ks_thinner *thinner,
		 unsigned long *todo, struct rebuild rebuilds[KS_SHARDS])
{
	struct ks_budget *budget = objects->budget;
	unsigned int shard;
	int count = 0;

	for_each_set_bit(shard, todo, KS_SHARDS) {
		struct ks_object_array *old = ks_objects_locked_array(objects, shard);
		u32 size = thinner ? old->size : size_due(objects, old);
		struct rebuild *rebuild = &rebuilds[shard];

		if (size) {
			if (count && ks_budget_room(budget) < READ_ONCE(budget->limit) / 8 +
							      size * sizeof(struct ks_object_slot))
				break;
			*rebuild = (struct rebuild){ objects, thinner, old,
						     new_array(objects, shard, size) };
			if (!rebuild->new)
				return count ?: -ENOMEM;
			if (redirect(rebuild)) {
				count++;
			} else {
				free_array(rebuild->new);
				rebuild->new = NULL;
			}
		}
		__clear_bit(shard, todo);
	}
	return count;
}

static void finish(struct ks_objects *objects, struct rebuild rebuilds[KS_SHARDS])
{
	unsigned int shard;

	ks_wait_for_hooks();
	for (shard = 0; shard < KS_SHARDS; shard++) {
		if (rebuilds[shard].new) {
			move_all(&rebuilds[shard]);
			rcu_assign_pointer(objects->arrays[shard], rebuilds[shard].new);
		}
	}
	/* The next shard may need the room sooner than a grace period would give it. */
	ks_wait_for_hooks();
	for (shard = 0; shard < KS_SHARDS; shard++)
		if (rebuilds[shard].new)
			free_array(rebuilds[shard].old);
}

/* With no @thinner, rebuild only the shards that are due. */
static int rebuild_shards(struct ks_objects *objects, const struct ks_thinner *thinner)
{
	unsigned long todo = GENMASK(objects->last_shard, 0);

	guard(mutex)(&objects->lock);
	while (todo) {
		struct rebuild rebuilds[KS_SHARDS] = {};
		int count = start(objects, thinner, &todo, rebuilds);

		if (count < 0)
			return count;
		if (count)
			finish(objects, rebuilds);
	}
	return 0;
}

int ks_objects_maintain(struct ks_objects *objects)
{
	return rebuild_shards(objects, NULL);
}

int ks_objects_thin(struct ks_objects *objects, const struct ks_thinner *thinner)
{
	return rebuild_shards(objects, thinner);
}

int ks_objects_init(struct ks_objects *objects, struct ks_budget *budget, u32 min_slots,
		    unsigned int shards, ks_object_lost_t *lost)
{
	unsigned int shard;

	*objects = (struct ks_objects){
		.last_shard = shards - 1,
		.budget = budget,
		.min_slots = min_slots / shards,
		/* All CPUs together keep no more than 1/64 of the slots unreported. */
		.batch = clamp_t(int, min_slots / shards / 64 / num_possible_cpus(), 1, 64),
		.counts = ks_budget_alloc_percpu(budget, COUNTS_BYTES),
		.lost = lost,
	};
	mutex_init(&objects->lock);
	if (!objects->counts)
		return -ENOMEM;
	for (shard = 0; shard < shards; shard++) {
		RCU_INIT_POINTER(objects->arrays[shard], new_array(objects, shard, objects->min_slots));
		if (!rcu_access_pointer(objects->arrays[shard]))
			return -ENOMEM;
	}
	return 0;
}

void ks_objects_destroy(struct ks_objects *objects)
{
	unsigned int shard;

	for (shard = 0; shard < KS_SHARDS; shard++)
		free_array(rcu_dereference_protected(objects->arrays[shard], true));
	ks_budget_free_percpu(objects->budget, objects->counts, COUNTS_BYTES);
}
