// SPDX-License-Identifier: GPL-2.0
/* The objects table's slow paths in hooks, and its walks. objects_rebuild.c has the rest. */
#include <linux/sched.h>

#include "objects.h"

void ks_objects_report_used(struct ks_objects *objects, struct ks_object_array *array)
{
	u32 used = ks_slots_count_used(array, objects->batch);

	__this_cpu_write(array->counts->unreported, 0);
	if (used - ks_slots_percent(array, KS_REBUILD_AT) < objects->batch ||
	    used >= ks_slots_percent(array, KS_REBUILD_AT + KS_PRUNE_AT))
		ks_budget_wake(objects->budget);
}

/* Take @key from @old if it has not moved yet, and otherwise from its successor. */
u64 ks_objects_remove_during_rebuild(struct ks_object_array *old, unsigned long key)
{
	struct ks_object_slot *slot;
	unsigned long state;
	u64 value;

	if (!ks_slot_find(old, key, KS_SLOT_MARK, &slot))
		return __ks_objects_remove(old->next, key, 0);
	value = READ_ONCE(slot->value);
	state = cmpxchg(&slot->key, key, KS_SLOT_DELETED);
	if (state == key) {
		__this_cpu_dec(old->counts->entries);
		return value;
	}
	/* A failed cmpxchg orders nothing. Pairs with step 2 in move(). */
	smp_rmb();
	return __ks_objects_remove(old->next, key, state == (key | KS_SLOT_MARK) ? KS_SLOT_MARK : 0);
}

/* An original that has moved stays in the old array, marked, until that is freed. */
u64 ks_objects_find(struct ks_objects *objects, unsigned long address)
{
	unsigned long key = ks_objects_key(address);
	struct ks_object_array *array = ks_objects_array(objects, key);
	struct ks_object_slot *slot;

	if (!(ks_objects_rebuilding(array) && ks_slot_find(array->next, key, 0, &slot)) &&
	    !ks_slot_find(array, key, KS_SLOT_MARK, &slot))
		return 0;
	/* Pairs with the release in ks_slot_fill(). */
	smp_rmb();
	return READ_ONCE(slot->value);
}

static struct ks_object_array *newest_array(struct ks_objects *objects, unsigned long address)
{
	struct ks_object_array *array = ks_objects_array(objects, ks_objects_key(address));

	return ks_objects_rebuilding(array) ? array->next : array;
}

static u32 room_in(struct ks_object_array *array)
{
	return max((int)ks_slots_percent(array, KS_FULL_AT) - atomic_read(&array->used), 0);
}

u32 ks_objects_room(struct ks_objects *objects, unsigned long address)
{
	return room_in(newest_array(objects, address));
}

bool ks_objects_register_crowded(struct ks_objects *objects, unsigned long address, u64 value)
{
	struct ks_object_array *array = newest_array(objects, address);
	u64 none;

	return room_in(array) &&
	       __ks_objects_insert(objects, array, ks_objects_key(address), value, &none, true);
}

unsigned long ks_objects_count(struct ks_objects *objects)
{
	unsigned long entries = 0, shard;

	for (shard = 0; shard <= objects->last_shard; shard++)
		entries += ks_shard_entries(objects->counts + shard);
	return entries;
}

void ks_objects_walk_begin(struct ks_objects *objects, struct ks_object_walk *walk)
{
	unsigned int shard;

	mutex_lock(&objects->lock);
	*walk = (struct ks_object_walk){ .objects = objects };
	for (shard = 0; shard <= objects->last_shard; shard++)
		walk->arrays[shard] = ks_objects_locked_array(objects, shard);
}

static void visit_partition(struct ks_object_array *array, u32 at, ks_object_visit_t *visit,
			    void *arg)
{
	u32 end = min(at + KS_SLOT_PARTITION, array->size);

	for (; at < end; at++) {
		struct ks_object_slot *slot = ks_slots(array) + at;
		u64 value, replacement;
		unsigned long key = ks_slot_read(slot, &value);

		if (!key || !value)
			continue;
		replacement = visit(ks_objects_address(key), value, arg);
		if (replacement != value)
			cmpxchg64(&slot->value, value, replacement);
	}
	cond_resched();
}

bool ks_objects_walk_next(struct ks_object_walk *walk, ks_object_visit_t *visit, void *arg)
{
	u32 partition = atomic_fetch_inc(&walk->claimed), shard;

	for (shard = 0; shard < KS_SHARDS && walk->arrays[shard]; shard++) {
		u32 partitions = DIV_ROUND_UP(walk->arrays[shard]->size, KS_SLOT_PARTITION);

		if (partition < partitions) {
			visit_partition(walk->arrays[shard], partition * KS_SLOT_PARTITION, visit, arg);
			return true;
		}
		partition -= partitions;
	}
	return false;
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

static void measure(struct ks_object_array *array, struct ks_table_stats *stats)
{
	u32 at;

	stats->slots += array->size;
	for (at = 0; at < array->size; at++) {
		u64 value;
		unsigned long key = ks_slot_read(ks_slots(array) + at, &value);
		u32 start = ks_objects_key_home(key, array->size);

		if (key && value)
			ks_table_stats_add(stats, at + (at < start ? array->size : 0) - start + 1);
		if (!(at % KS_SLOT_PARTITION))
			cond_resched();
	}
}

void ks_objects_stats(struct ks_objects *objects, struct ks_table_stats *stats)
{
	unsigned int shard;

	*stats = (struct ks_table_stats){};
	mutex_lock(&objects->lock);
	for (shard = 0; shard <= objects->last_shard; shard++)
		measure(ks_objects_locked_array(objects, shard), stats);
	mutex_unlock(&objects->lock);
}
