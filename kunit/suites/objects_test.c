// SPDX-License-Identifier: GPL-2.0
#include <linux/delay.h>
#include <linux/sizes.h>
#include <linux/workqueue.h>

#include "support.h"
#include "tables/objects.h"

/* Small enough that every used slot is reported at once. */
#define MIN_SLOTS 120
#define HEAP 0xffff888100000000UL

struct fixture {
	struct ks_objects objects;
	unsigned int lost;
	unsigned int lost_in_range;	/* those that put_range() could have made */
	atomic64_t weight;		/* the sum of the values, while they are thinned out */
	atomic_t changes;
};

KUNIT_DEFINE_ACTION_WRAPPER(destroy_objects, ks_objects_destroy, struct ks_objects *);

static unsigned long address_of(u32 n)
{
	return HEAP + 64UL * n;
}

static u32 home_of(unsigned long address)
{
	return ks_objects_key_home(ks_objects_key(address), MIN_SLOTS);
}

static struct fixture *fixture_of(struct ks_objects *objects)
{
	return container_of(objects, struct fixture, objects);
}

static void count_lost(struct ks_objects *objects, unsigned long address, u64 value)
{
	fixture_of(objects)->lost++;
	fixture_of(objects)->lost_in_range += address == address_of(value - 1);
}

static struct ks_objects *new_shards(struct kunit *test, u32 min_slots, unsigned int shards)
{
	struct ks_budget *budget = ks_test_budget(test);
	struct ks_objects *objects = &ks_test_new(test, struct fixture, 1)->objects;

	ks_test_defer(test, destroy_objects, objects);
	KUNIT_ASSERT_EQ(test, ks_objects_init(objects, budget, min_slots, shards, count_lost), 0);
	return objects;
}

/* Most cases look at a single shard. */
static struct ks_objects *new_objects(struct kunit *test, u32 min_slots)
{
	return new_shards(test, min_slots, 1);
}

static bool register_up_to_full(struct ks_objects *objects, unsigned long address, u64 value,
				u64 *replaced)
{
	return ks_objects_register(objects, address, value, replaced) ||
	       ks_objects_register_crowded(objects, address, value);
}

/* Returns the value that was replaced, or -ENOSPC. */
static s64 put(struct ks_objects *objects, unsigned long address, u64 value)
{
	u64 replaced;

	return in_hook(register_up_to_full(objects, address, value, &replaced)) ? replaced : -ENOSPC;
}

static u64 take(struct ks_objects *objects, unsigned long address)
{
	return in_hook(ks_objects_unregister(objects, address));
}

/* Object number n has the value n + 1. Returns the first that was refused, or @end. */
static u32 put_range(struct ks_objects *objects, u32 n, u32 end)
{
	while (n < end && put(objects, address_of(n), n + 1) >= 0)
		n++;
	return n;
}

/* Returns how many were there, with the right value. */
static u32 take_range(struct ks_objects *objects, u32 n, u32 end)
{
	u32 found = 0;

	for (; n < end; n++)
		found += take(objects, address_of(n)) == n + 1;
	return found;
}

static struct ks_table_stats stats_of(struct ks_objects *objects)
{
	struct ks_table_stats stats;

	ks_objects_stats(objects, &stats);
	return stats;
}

static struct ks_object_array *array_of(struct ks_objects *objects)
{
	return rcu_dereference_protected(objects->arrays[0], true);
}

/* Returns whether the table was rebuilt. */
static bool maintain(struct kunit *test, struct ks_objects *objects)
{
	struct ks_object_array *before = array_of(objects);

	KUNIT_EXPECT_EQ(test, ks_objects_maintain(objects), 0);
	return array_of(objects) != before;
}

static void grow_to(struct kunit *test, struct ks_objects *objects, u32 count)
{
	u32 n = 0;

	while ((n = put_range(objects, n, count)) < count) {
		maintain(test, objects);
		KUNIT_ASSERT_GT(test, in_hook(ks_objects_room(objects, address_of(n))), 0);
	}
	maintain(test, objects);
}

static void registers_replaces_and_unregisters(struct kunit *test)
{
	static const unsigned long addresses[] = { HEAP, HEAP + 4, 4, -4UL };
	struct ks_objects *objects = new_objects(test, MIN_SLOTS);
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(addresses); i++) {
		KUNIT_EXPECT_EQ(test, take(objects, addresses[i]), 0);
		KUNIT_EXPECT_EQ(test, put(objects, addresses[i], 1), 0);
		KUNIT_EXPECT_EQ(test, put(objects, addresses[i], U64_MAX - i), 1);
	}
	KUNIT_EXPECT_EQ(test, ks_objects_count(objects), ARRAY_SIZE(addresses));
	for (i = 0; i < ARRAY_SIZE(addresses); i++) {
		KUNIT_EXPECT_EQ(test, in_hook(ks_objects_find(objects, addresses[i])), U64_MAX - i);
		KUNIT_EXPECT_EQ(test, take(objects, addresses[i]), U64_MAX - i);
		KUNIT_EXPECT_EQ(test, in_hook(ks_objects_find(objects, addresses[i])), 0);
		KUNIT_EXPECT_EQ(test, take(objects, addresses[i]), 0);
	}
	KUNIT_EXPECT_EQ(test, ks_objects_count(objects), 0);
}

static void holds_no_pointer_to_an_object(struct kunit *test)
{
	struct ks_objects *objects = new_objects(test, MIN_SLOTS);
	struct ks_array *array = &array_of(objects)->array;
	unsigned long *words = array->slots;
	size_t i;

	put_range(objects, 0, 50);
	for (i = 0; i < array->bytes / sizeof(long); i++)
		KUNIT_EXPECT_GE(test, words[i] - HEAP, address_of(50) - HEAP);
}

#define COLLIDING 10

static void find_colliding(unsigned long same[COLLIDING])
{
	u32 found = 0, n;

	for (n = 0; found < COLLIDING; n++)
		if (home_of(address_of(n)) == MIN_SLOTS - 2)
			same[found++] = address_of(n);
}

static void colliding_addresses_wrap_and_reuse_deleted_slots(struct kunit *test)
{
	struct ks_objects *objects = new_objects(test, MIN_SLOTS);
	unsigned long same[COLLIDING];
	u32 i;

	find_colliding(same);
	for (i = 0; i < COLLIDING; i++)
		put(objects, same[i], i + 1);
	KUNIT_EXPECT_EQ(test, stats_of(objects).probe_max, 10);
	KUNIT_EXPECT_EQ(test, stats_of(objects).probe_total, 55);

	/* A deleted slot neither ends a search nor takes a key that lies beyond it. */
	KUNIT_EXPECT_EQ(test, take(objects, same[0]), 1);
	KUNIT_EXPECT_EQ(test, put(objects, same[9], 99), 10);
	KUNIT_EXPECT_EQ(test, take(objects, same[9]), 99);
	KUNIT_EXPECT_EQ(test, take(objects, same[9]), 0);
	KUNIT_EXPECT_EQ(test, put(objects, same[9], 10), 0);
	KUNIT_EXPECT_EQ(test, stats_of(objects).probe_max, 9);
	for (i = 1; i < ARRAY_SIZE(same); i++)
		KUNIT_EXPECT_EQ(test, take(objects, same[i]), i + 1);
}

/* Deleted slots name the key that left them, and so end some searches early. */
static void colliding_addresses_agree_with_the_model(struct kunit *test)
{
	struct ks_objects *objects = new_objects(test, MIN_SLOTS);
	struct rnd_state *random = ks_test_random(test);
	unsigned long same[COLLIDING];
	u64 step, values[COLLIDING] = {};

	find_colliding(same);
	for (step = 1; step < 5000; step++) {
		u32 i = ks_below(random, COLLIDING);
		u64 value = ks_below(random, 2) ? step : 0;

		KUNIT_ASSERT_EQ(test, value ? put(objects, same[i], value) : take(objects, same[i]),
				values[i]);
		values[i] = value;
	}
}

static void objects_of_every_size_spread_out(struct kunit *test)
{
	static const u32 sizes[] = { 8, 16, 64, 96, 192, 272, 1024, 4096, SZ_16K, SZ_64K, SZ_2M };
	unsigned int i, n;

	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct ks_objects *objects = new_objects(test, 4096);

		for (n = 0; n < 2048; n++)
			put(objects, HEAP + (unsigned long)n * sizes[i], 1);
		/* Half full, a random hash takes 1.5 probes. */
		KUNIT_EXPECT_LT_MSG(test, stats_of(objects).probe_total, 2 * 2048, "size %u",
				    sizes[i]);
	}
}

static void asks_to_grow_at_65_percent_and_refuses_at_90(struct kunit *test)
{
	struct ks_objects *objects = new_objects(test, MIN_SLOTS);
	const u32 due = MIN_SLOTS * 65 / 100, full = MIN_SLOTS * 90 / 100;

	put_range(objects, 0, due - 1);
	KUNIT_EXPECT_FALSE(test, ks_test_woken(objects->budget));
	KUNIT_EXPECT_FALSE(test, maintain(test, objects));
	put_range(objects, 0, due);
	KUNIT_EXPECT_TRUE(test, ks_test_woken(objects->budget));

	KUNIT_EXPECT_EQ(test, put_range(objects, 0, MIN_SLOTS), full);
	KUNIT_EXPECT_EQ(test, take_range(objects, 0, 1), 1);
	KUNIT_EXPECT_EQ(test, put_range(objects, 0, MIN_SLOTS), full);
	KUNIT_EXPECT_TRUE(test, maintain(test, objects));
	KUNIT_EXPECT_EQ(test, put_range(objects, 0, MIN_SLOTS), MIN_SLOTS);
}

static void keeps_the_last_tenth_for_those_who_insist(struct kunit *test)
{
	struct ks_objects *objects = new_objects(test, MIN_SLOTS);
	u64 replaced;
	u32 n = 0;

	while (in_hook(ks_objects_register(objects, address_of(n), n + 1, &replaced)))
		n++;
	KUNIT_EXPECT_EQ(test, n, MIN_SLOTS * 80 / 100);
	KUNIT_EXPECT_EQ(test, in_hook(ks_objects_room(objects, address_of(n))), MIN_SLOTS / 10);
	KUNIT_EXPECT_EQ(test, put_range(objects, n, MIN_SLOTS), n + MIN_SLOTS / 10);
	KUNIT_EXPECT_EQ(test, in_hook(ks_objects_room(objects, address_of(n))), 0);
}

static void grows_while_used_slots_are_unreported(struct kunit *test)
{
	struct ks_objects *objects = new_objects(test, SZ_8K);

	KUNIT_ASSERT_GT(test, objects->batch, 1);
	put_range(objects, 0, SZ_8K * 3 / 4 + 1);
	KUNIT_ASSERT_LT(test, atomic_read(&array_of(objects)->used), ks_objects_count(objects));
	maintain(test, objects);
	KUNIT_EXPECT_GT(test, array_of(objects)->size, SZ_8K);
}

static void expect_load_in_range(struct kunit *test, struct ks_objects *objects)
{
	unsigned long count = ks_objects_count(objects);
	u32 size;

	maintain(test, objects);
	size = array_of(objects)->size;
	KUNIT_ASSERT_GE(test, size, MIN_SLOTS);
	KUNIT_ASSERT_LE(test, 100 * count, 65 * size);
	/* A slot is 16 bytes, so this is 48 bytes an object. */
	if (size > MIN_SLOTS)
		KUNIT_ASSERT_GE(test, 3 * count, size);
}

static void stays_a_third_to_two_thirds_full(struct kunit *test)
{
	struct ks_objects *objects = new_objects(test, MIN_SLOTS);
	u32 n;

	for (n = 0; n < 5000; n += 10) {
		KUNIT_ASSERT_EQ(test, put_range(objects, n, n + 10), n + 10);
		expect_load_in_range(test, objects);
	}
	for (n = 0; n < 5000; n += 10) {
		KUNIT_ASSERT_EQ(test, take_range(objects, n, n + 10), 10);
		expect_load_in_range(test, objects);
	}
	KUNIT_EXPECT_EQ(test, stats_of(objects).slots, MIN_SLOTS);
}

static void prunes_in_place_of_growing(struct kunit *test)
{
	struct ks_objects *objects = new_objects(test, MIN_SLOTS);
	const u32 live = MIN_SLOTS / 4;
	u32 n, prunes = 0;

	put_range(objects, 0, live);
	for (n = 0; n < 2000; n++) {
		KUNIT_ASSERT_EQ(test, take_range(objects, n, n + 1), 1);
		KUNIT_ASSERT_EQ(test, put(objects, address_of(n + live), n + live + 1), 0);
		if (maintain(test, objects)) {
			KUNIT_ASSERT_EQ(test, atomic_read(&array_of(objects)->used), live);
			prunes++;
		}
		KUNIT_ASSERT_EQ(test, array_of(objects)->size, MIN_SLOTS);
	}
	KUNIT_EXPECT_GT(test, prunes, 0);
}

static void keeps_its_objects_when_a_rebuild_has_no_memory(struct kunit *test)
{
	struct ks_objects *objects = new_objects(test, MIN_SLOTS);

	grow_to(test, objects, 1000);
	take_range(objects, 100, 1000);
	ks_test_starve(objects->budget);
	KUNIT_EXPECT_EQ(test, ks_objects_maintain(objects), -ENOMEM);
	KUNIT_EXPECT_EQ(test, stats_of(objects).entries, 100);
	ks_test_feed(objects->budget);
	KUNIT_EXPECT_TRUE(test, maintain(test, objects));
	KUNIT_EXPECT_EQ(test, take_range(objects, 0, 100), 100);
}

#define LIMIT (3 * SZ_32K)

static size_t bytes_of(struct ks_objects *objects)
{
	return stats_of(objects).slots * sizeof(struct ks_object_slot);
}

/* Fill the table as far as the budget lets it grow. Returns the number of objects. */
static u32 fill(struct kunit *test, struct ks_objects *objects)
{
	size_t bytes;
	u32 n = 0;

	objects->budget->limit = LIMIT;
	do {
		bytes = bytes_of(objects);
		n = put_range(objects, n, U32_MAX);
		maintain(test, objects);
	} while (bytes_of(objects) != bytes);
	return n;
}

/* A table that is as large as it may be must still prune. */
static void expect_growth_to(struct kunit *test, size_t others, size_t bytes)
{
	struct ks_objects *objects = new_shards(test, MIN_SLOTS, KS_SHARDS);
	void *other = ks_budget_alloc(objects->budget, others);
	u32 n = fill(test, objects);

	KUNIT_EXPECT_LE(test, bytes_of(objects), bytes);
	KUNIT_EXPECT_GT(test, bytes_of(objects), bytes - SZ_1K);
	KUNIT_EXPECT_EQ(test, ks_objects_capacity(objects), stats_of(objects).slots * 62 / 100);

	KUNIT_EXPECT_EQ(test, take_range(objects, 0, n / 8), n / 8);
	KUNIT_EXPECT_TRUE(test, maintain(test, objects));
	KUNIT_EXPECT_EQ(test, put_range(objects, n, n + n / 10), n + n / 10);
	KUNIT_EXPECT_EQ(test, take_range(objects, 0, 2 * n), n - n / 8 + n / 10);
	ks_budget_free(objects->budget, other, others);
}

static void fills_three_quarters_of_the_budget(struct kunit *test)
{
	expect_growth_to(test, 1, LIMIT / 4 * 3);
}

static void leaves_room_to_prune_in_a_budget_that_others_use(struct kunit *test)
{
	expect_growth_to(test, LIMIT / 2, LIMIT / 4);
}

static void shrinks_when_others_take_the_room(struct kunit *test)
{
	struct ks_objects *objects = new_shards(test, MIN_SLOTS, KS_SHARDS);
	u32 n = fill(test, objects);
	size_t before = bytes_of(objects);

	take_range(objects, n / 2, n);
	KUNIT_ASSERT_TRUE(test, ks_budget_may_grow(objects->budget, SZ_4K));
	KUNIT_ASSERT_TRUE(test, ks_budget_charge(objects->budget, SZ_4K));
	KUNIT_EXPECT_TRUE(test, maintain(test, objects));
	KUNIT_EXPECT_LE(test, bytes_of(objects), before - SZ_4K);
	KUNIT_EXPECT_EQ(test, take_range(objects, 0, n), n / 2);
	ks_budget_refund(objects->budget, SZ_4K);
}

/* As when a burst of allocations comes just after a shrinking table was sized. */
static void counts_what_a_rebuild_has_no_room_for(struct kunit *test)
{
	struct ks_objects *objects = new_objects(test, MIN_SLOTS);
	const u32 room = MIN_SLOTS * 95 / 100;

	grow_to(test, objects, 200);
	this_cpu_sub(objects->counts->entries, 190);
	KUNIT_EXPECT_TRUE(test, maintain(test, objects));
	this_cpu_add(objects->counts->entries, 190);
	KUNIT_EXPECT_EQ(test, fixture_of(objects)->lost, 200 - room);
	KUNIT_EXPECT_EQ(test, fixture_of(objects)->lost_in_range, 200 - room);
	KUNIT_EXPECT_EQ(test, ks_objects_count(objects), room);
	KUNIT_EXPECT_EQ(test, take_range(objects, 0, 200), room);
}

static int set_up_objects(struct ks_budget *budget)
{
	struct ks_objects objects;
	int err = ks_objects_init(&objects, budget, MIN_SLOTS, KS_SHARDS, count_lost);

	ks_objects_destroy(&objects);
	return err;
}

static void survives_each_failed_allocation(struct kunit *test)
{
	struct ks_objects zeroed = {};

	ks_objects_destroy(&zeroed);
	KUNIT_EXPECT_EQ(test, ks_test_each_failure(test, set_up_objects), 1 + KS_SHARDS);
}

static u64 forget_or_replace(unsigned long address, u64 value, void *unused)
{
	return value == 1 ? 0 : value == 2 ? 22 : value;
}

static void a_walker_can_replace_and_forget(struct kunit *test)
{
	struct ks_objects *objects = new_objects(test, MIN_SLOTS);
	u32 count = put_range(objects, 0, MIN_SLOTS);

	ks_objects_walk(objects, forget_or_replace, NULL);
	KUNIT_EXPECT_EQ(test, stats_of(objects).entries, count - 1);
	KUNIT_EXPECT_TRUE(test, maintain(test, objects));
	KUNIT_EXPECT_EQ(test, ks_objects_count(objects), count - 1);
	KUNIT_EXPECT_EQ(test, fixture_of(objects)->lost, 0);
	KUNIT_EXPECT_EQ(test, take(objects, address_of(0)), 0);
	KUNIT_EXPECT_EQ(test, take(objects, address_of(1)), 22);
	KUNIT_EXPECT_EQ(test, take_range(objects, 2, count), count - 2);
}

/*
 * The model: a cell is one object or none. Whoever holds @busy may change it,
 * which orders the operations on an address as an allocator does.
 */
struct cell {
	unsigned long busy;
	unsigned long address;
	u64 value;
};

struct heap {
	struct ks_objects *objects;
	struct cell *cells;
	u32 count;
	u32 fill_percent;
	atomic_t missing;
	struct ks_racer worker;
	unsigned int rebuilds;
	unsigned int turns;
	bool crowded;	/* new addresses compete for a few slots */
	bool done;
};

/* Cells use addresses above those of put_range(). */
#define CELL_BASE SZ_1M
/* Few enough that one interrupt changes each twice. */
#define HOT_CELLS 16

static struct heap *new_heap(struct kunit *test, u32 count, unsigned int shards)
{
	struct heap *heap = ks_test_new(test, struct heap, 1);
	u32 n;

	heap->objects = new_shards(test, shards * MIN_SLOTS, shards);
	heap->cells = ks_test_new(test, struct cell, count);
	heap->count = count;
	heap->fill_percent = 80;
	for (n = 0; n < count; n++)
		heap->cells[n].address = address_of(CELL_BASE + n);
	return heap;
}

static void change_address(struct heap *heap, struct cell *cell)
{
	do {
		cell->address += address_of(heap->count) - HEAP;
	} while (heap->crowded && home_of(cell->address) >= HOT_CELLS / 2);
}

/* Register, replace or unregister. Returns false if the table had a wrong value. */
static bool change(struct heap *heap, struct cell *cell, struct rnd_state *random)
{
	u64 found, expected = cell->value;

	if (ks_below(random, 100) < READ_ONCE(heap->fill_percent)) {
		cell->value = (u64)prandom_u32_state(random) << 32 | lower_32_bits(cell->address);
		if (!register_up_to_full(heap->objects, cell->address, cell->value, &found))
			cell->value = 0;
	} else {
		found = ks_objects_unregister(heap->objects, cell->address);
		cell->value = 0;
		/* A new address leaves a deleted slot behind. */
		if (!ks_below(random, 4))
			change_address(heap, cell);
	}
	if (expected && !found)
		atomic_inc(&heap->missing);
	return !found || found == expected;
}

/* Every object must be there, unless the table has counted it as lost, and no other. */
static void drain(struct kunit *test, struct heap *heap)
{
	struct rnd_state *random = ks_test_random(test);
	u32 n;

	heap->fill_percent = 0;
	for (n = 0; n < heap->count; n++)
		KUNIT_ASSERT_TRUE(test, in_hook(change(heap, &heap->cells[n], random)));
	KUNIT_EXPECT_EQ(test, atomic_read(&heap->missing), fixture_of(heap->objects)->lost);
	KUNIT_EXPECT_EQ(test, stats_of(heap->objects).entries, 0);
	KUNIT_EXPECT_EQ(test, ks_objects_count(heap->objects), 0);
}

static void agrees_with_the_model(struct kunit *test)
{
	struct rnd_state *random = ks_test_random(test);
	struct heap *heap = new_heap(test, 1000, KS_SHARDS);
	unsigned int step;

	for (step = 0; step < 30000; step++) {
		struct cell *cell = &heap->cells[ks_below(random, heap->count)];

		if (!(step % 3000))
			heap->fill_percent = ks_below(random, 101);
		KUNIT_ASSERT_TRUE(test, in_hook(change(heap, cell, random)));
		if (!ks_below(random, 100))
			maintain(test, heap->objects);
	}
	drain(test, heap);
	KUNIT_EXPECT_EQ(test, fixture_of(heap->objects)->lost, 0);
}

/* Going round in order, one interrupt reaches many cells, and so the one being moved. */
static bool change_next(struct ks_racer *racer, void *arg)
{
	struct heap *heap = arg;
	struct cell *cell = &heap->cells[(racer->position++ + racer->id * 7) % heap->count];

	if (!test_and_set_bit_lock(0, &cell->busy)) {
		if (!change(heap, cell, &racer->random))
			racer->fault = "an object had a wrong value, or came back";
		clear_bit_unlock(0, &cell->busy);
	}
	return !READ_ONCE(heap->done);
}

static void grow_and_shrink(struct kunit *test, void *arg)
{
	struct heap *heap = arg;
	unsigned long count = ks_objects_count(heap->objects);
	bool filling = !(heap->turns % 2);

	heap->rebuilds += maintain(test, heap->objects);
	if (filling ? count > heap->count * 3 / 4 : array_of(heap->objects)->size == MIN_SLOTS) {
		WRITE_ONCE(heap->fill_percent, filling ? 0 : 90);
		WRITE_ONCE(heap->done, ++heap->turns >= 6);
	}
}

static void grows_and_shrinks_under_racers(struct kunit *test)
{
	struct heap *heap = new_heap(test, 3000, 1);

	ks_test_race(test, change_next, grow_and_shrink, heap);
	drain(test, heap);
	KUNIT_EXPECT_GE(test, heap->rebuilds, 3 * 5);
}

static bool change_next_for_a_while(struct ks_racer *racer, void *heap)
{
	return change_next(racer, heap) && ks_race_is_young(racer);
}

/* Make the table believe that it is due for pruning. */
static void rebuild_now(struct kunit *test, void *arg)
{
	struct heap *heap = arg;

	atomic_add(MIN_SLOTS / 2, &array_of(heap->objects)->used);
	heap->rebuilds += maintain(test, heap->objects);
}

/* Use the new array too, before the next rebuild clears away its deleted slots. */
static void rebuild_and_change(struct kunit *test, void *arg)
{
	struct heap *heap = arg;
	unsigned int n;

	rebuild_now(test, heap);
	for (n = 0; n < heap->count; n++)
		in_hook(change_next(&heap->worker, heap));
}

static void racers_meet_every_step_of_a_move(struct kunit *test)
{
	struct heap *heap = new_heap(test, HOT_CELLS, 1);

	heap->fill_percent = 60;
	heap->worker.random = *ks_test_random(test);
	ks_test_race(test, change_next_for_a_while, rebuild_and_change, heap);
	KUNIT_EXPECT_STREQ(test, heap->worker.fault ?: "", "");
	drain(test, heap);
	KUNIT_EXPECT_GT(test, heap->rebuilds, 0);
}

/* Leaves out an object that has been through a rebuild, and doubles one that has not. */
static u64 double_or_drop(struct ks_objects *objects, u64 value)
{
	return value == 1 ? 2 : 0;
}

static void weigh_change(struct ks_objects *objects, unsigned long address, u64 old, u64 new)
{
	atomic64_add(new - old, &fixture_of(objects)->weight);
	atomic_inc(&fixture_of(objects)->changes);
}

static bool toggle_next(struct ks_racer *racer, void *arg)
{
	struct heap *heap = arg;
	struct cell *cell = &heap->cells[(racer->position++ + racer->id * 7) % heap->count];
	atomic64_t *weight = &fixture_of(heap->objects)->weight;
	u64 replaced = 0;

	if (test_and_set_bit_lock(0, &cell->busy))
		return true;
	if (!cell->value)
		atomic64_add(register_up_to_full(heap->objects, cell->address, 1, &replaced), weight);
	else
		atomic64_sub(ks_objects_unregister(heap->objects, cell->address), weight);
	if (replaced)
		racer->fault = "an object came back";
	cell->value = !cell->value;
	clear_bit_unlock(0, &cell->busy);
	return ks_race_is_young(racer);
}

static void thin_now(struct kunit *test, void *arg)
{
	static const struct ks_thinner thinner = { double_or_drop, weigh_change };
	struct heap *heap = arg;

	KUNIT_EXPECT_EQ(test, ks_objects_thin(heap->objects, &thinner), 0);
}

/* An unregister returns the old value or the new one, and the thinner is told which. */
static void thinning_under_racers_balances(struct kunit *test)
{
	struct heap *heap = new_heap(test, HOT_CELLS + 3, KS_SHARDS);
	struct fixture *fixture = fixture_of(heap->objects);
	u64 left = 0;
	u32 n;

	ks_test_race(test, toggle_next, thin_now, heap);
	for (n = 0; n < heap->count; n++)
		left += take(heap->objects, heap->cells[n].address);
	KUNIT_EXPECT_EQ(test, atomic64_read(&fixture->weight), left);
	KUNIT_EXPECT_GT(test, atomic_read(&fixture->changes), 0);
	KUNIT_EXPECT_EQ(test, ks_objects_count(heap->objects), 0);
}

/* A hook that saw no successor may still register in the old array. */
static bool linger(struct ks_racer *racer, void *arg)
{
	struct heap *heap = arg;
	struct ks_object_array *array = rcu_dereference_sched(heap->objects->arrays[0]);

	if (in_task() && !READ_ONCE(array->next)) {
		udelay(200);
		if (rcu_access_pointer(heap->objects->arrays[0]) != array)
			racer->fault = "a rebuild did not wait for this hook";
	}
	return !READ_ONCE(heap->done);
}

static void rebuild_a_few_times(struct kunit *test, void *arg)
{
	struct heap *heap = arg;

	rebuild_now(test, heap);
	WRITE_ONCE(heap->done, heap->rebuilds >= 30);
	usleep_range(200, 400);
}

static void a_rebuild_waits_for_the_hooks_before_it(struct kunit *test)
{
	ks_test_race(test, linger, rebuild_a_few_times, new_heap(test, 1, 1));
}

static u64 expect_own_value(unsigned long address, u64 value, void *arg)
{
	struct kunit *test = arg;

	KUNIT_EXPECT_EQ(test, lower_32_bits(value), lower_32_bits(address));
	return value;
}

static void walk_now(struct kunit *test, void *arg)
{
	struct heap *heap = arg;

	ks_objects_walk(heap->objects, expect_own_value, test);
	maintain(test, heap->objects);
}

static void a_walker_is_not_fooled_by_a_reused_slot(struct kunit *test)
{
	struct heap *heap = new_heap(test, HOT_CELLS, 1);

	heap->fill_percent = 50;
	heap->crowded = true;
	ks_test_race(test, change_next_for_a_while, walk_now, heap);
	drain(test, heap);
}

#define WALKERS 3
#define STAYING 6000

struct census {
	struct heap *heap;
	struct ks_object_walk walk;
	atomic_t visits[STAYING];
	atomic_t mismatches;
	struct walker {
		struct work_struct work;
		struct census *census;
	} walkers[WALKERS];
};

static u64 count_visit(unsigned long address, u64 value, void *arg)
{
	struct census *census = arg;

	if (value <= STAYING && address == address_of(value - 1))
		atomic_inc(&census->visits[value - 1]);
	else if (lower_32_bits(value) != lower_32_bits(address))
		atomic_inc(&census->mismatches);
	return value;
}

static void walk_partitions(struct work_struct *work)
{
	struct census *census = container_of(work, struct walker, work)->census;

	while (ks_objects_walk_next(&census->walk, count_visit, census))
		;
}

static void take_census(struct kunit *test, void *arg)
{
	struct census *census = arg;
	struct heap *heap = census->heap;
	unsigned int i;

	maintain(test, heap->objects);
	ks_objects_walk_begin(heap->objects, &census->walk);
	for (i = 0; i < WALKERS; i++)
		queue_work(system_unbound_wq, &census->walkers[i].work);
	for (i = 0; i < WALKERS; i++)
		flush_work(&census->walkers[i].work);
	ks_objects_walk_end(&census->walk);
	WRITE_ONCE(heap->done, ++heap->turns >= 10);
}

static bool change_during_census(struct ks_racer *racer, void *census)
{
	return change_next(racer, ((struct census *)census)->heap);
}

static void workers_share_a_walk_and_see_each_object_once(struct kunit *test)
{
	struct census *census = ks_test_new(test, struct census, 1);
	struct heap *heap = new_heap(test, 500, KS_SHARDS);
	unsigned int i;

	census->heap = heap;
	for (i = 0; i < WALKERS; i++) {
		INIT_WORK(&census->walkers[i].work, walk_partitions);
		census->walkers[i].census = census;
	}
	grow_to(test, heap->objects, STAYING);
	ks_test_race(test, change_during_census, take_census, census);
	KUNIT_EXPECT_EQ(test, atomic_read(&census->mismatches), 0);
	for (i = 0; i < STAYING; i++)
		KUNIT_ASSERT_EQ(test, atomic_read(&census->visits[i]), heap->turns);
	KUNIT_EXPECT_EQ(test, take_range(heap->objects, 0, STAYING), STAYING);
	drain(test, heap);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(registers_replaces_and_unregisters),
	KUNIT_CASE(holds_no_pointer_to_an_object),
	KUNIT_CASE(colliding_addresses_wrap_and_reuse_deleted_slots),
	KUNIT_CASE(colliding_addresses_agree_with_the_model),
	KUNIT_CASE(objects_of_every_size_spread_out),
	KUNIT_CASE(asks_to_grow_at_65_percent_and_refuses_at_90),
	KUNIT_CASE(keeps_the_last_tenth_for_those_who_insist),
	KUNIT_CASE(grows_while_used_slots_are_unreported),
	KUNIT_CASE(stays_a_third_to_two_thirds_full),
	KUNIT_CASE(prunes_in_place_of_growing),
	KUNIT_CASE(keeps_its_objects_when_a_rebuild_has_no_memory),
	KUNIT_CASE(fills_three_quarters_of_the_budget),
	KUNIT_CASE(leaves_room_to_prune_in_a_budget_that_others_use),
	KUNIT_CASE(shrinks_when_others_take_the_room),
	KUNIT_CASE(counts_what_a_rebuild_has_no_room_for),
	KUNIT_CASE(survives_each_failed_allocation),
	KUNIT_CASE(a_walker_can_replace_and_forget),
	KUNIT_CASE(agrees_with_the_model),
	KUNIT_CASE(grows_and_shrinks_under_racers),
	KUNIT_CASE_SLOW(racers_meet_every_step_of_a_move),
	KUNIT_CASE_SLOW(thinning_under_racers_balances),
	KUNIT_CASE(a_rebuild_waits_for_the_hooks_before_it),
	KUNIT_CASE_SLOW(a_walker_is_not_fooled_by_a_reused_slot),
	KUNIT_CASE(workers_share_a_walk_and_see_each_object_once),
	{}
};

static struct kunit_suite objects_suite = {
	.name = "kallsites-objects",
	.test_cases = cases,
};

kunit_test_suite(objects_suite);
