// SPDX-License-Identifier: GPL-2.0
#include "support.h"

#define SLOTS 64
#define GROW_AT (SLOTS / 2)
#define FULL_AT (SLOTS * 3 / 4)

/* Entries are numbers. Their hashes keep only the bits of @hash_mask. */
struct numbers {
	struct ks_index index;
	u32 hash_mask;
	u32 hash_offset;
};

KUNIT_DEFINE_ACTION_WRAPPER(destroy_index, ks_index_destroy, struct ks_index *);

static struct numbers *new_numbers(struct kunit *test)
{
	struct ks_arena *arena = ks_test_arena(test);
	struct numbers *numbers = ks_test_new(test, struct numbers, 1);

	numbers->hash_mask = U32_MAX;
	ks_test_defer(test, destroy_index, &numbers->index);
	KUNIT_ASSERT_EQ(test, ks_index_init(&numbers->index, arena, SLOTS, 50, 75), 0);
	return numbers;
}

static bool same_number(const void *entry, const void *key)
{
	return *(const u32 *)entry == *(const u32 *)key;
}

static u32 hash_of(const struct numbers *numbers, u32 key)
{
	return (hash_32(key, 32) >> 8 & numbers->hash_mask) + numbers->hash_offset;
}

static const void *intern_number(void *table, u32 key)
{
	struct numbers *numbers = table;

	return ks_index_intern(&numbers->index, hash_of(numbers, key), same_number, &key,
			       sizeof(key));
}

static const void *find_number(struct numbers *numbers, u32 key)
{
	return in_hook(ks_index_find(&numbers->index, hash_of(numbers, key), same_number, &key));
}

/* Returns the first key that was refused, or @end. */
static u32 add_keys(struct numbers *numbers, u32 key, u32 end)
{
	while (key < end && in_hook(intern_number(numbers, key)))
		key++;
	return key;
}

#define INTERNER(numbers) (&(struct ks_interner){ numbers, intern_number, NULL, &(numbers)->index })

static void asks_to_grow_and_then_refuses(struct kunit *test)
{
	struct numbers *numbers = new_numbers(test);
	struct ks_arena *arena = numbers->index.arena;
	u32 end;

	add_keys(numbers, 0, GROW_AT - 1);
	ks_test_maintain(test, &numbers->index);
	KUNIT_EXPECT_EQ(test, ks_test_stats(&numbers->index).slots, SLOTS);
	KUNIT_EXPECT_FALSE(test, ks_test_woken(arena->budget));
	add_keys(numbers, 0, GROW_AT);
	KUNIT_EXPECT_TRUE(test, ks_test_woken(arena->budget));

	KUNIT_EXPECT_EQ(test, add_keys(numbers, 0, SLOTS), FULL_AT);
	end = ks_arena_end(arena);
	KUNIT_EXPECT_EQ(test, add_keys(numbers, 0, SLOTS), FULL_AT);
	KUNIT_EXPECT_EQ(test, ks_arena_end(arena), end);
	KUNIT_EXPECT_NULL(test, find_number(numbers, FULL_AT));

	ks_test_maintain(test, &numbers->index);
	KUNIT_EXPECT_EQ(test, ks_test_stats(&numbers->index).slots, 2 * SLOTS);
	KUNIT_EXPECT_EQ(test, add_keys(numbers, 0, 2 * SLOTS), 2 * FULL_AT);
}

static void adding_a_present_key_returns_the_rival(struct kunit *test)
{
	struct numbers *numbers = new_numbers(test);
	const u32 key = 7;
	const void *rival = in_hook(intern_number(numbers, key));
	u32 ref = in_hook(ks_arena_take(numbers->index.arena, sizeof(key)));

	KUNIT_EXPECT_PTR_EQ(test, rival, in_hook(ks_index_add(&numbers->index, hash_of(numbers, key),
							      same_number, &key, ref)));
	KUNIT_EXPECT_EQ(test, ks_test_stats(&numbers->index).entries, 1);
}

static void agrees_with_the_model(struct kunit *test)
{
	struct numbers *numbers = new_numbers(test);

	ks_test_intern_randomly(test, INTERNER(numbers), 3000);
}

static void equal_hashes_wrap_around_the_end(struct kunit *test)
{
	struct numbers *numbers = new_numbers(test);
	struct ks_table_stats stats;

	numbers->hash_mask = 0;
	numbers->hash_offset = U32_MAX;
	ks_test_intern_randomly(test, INTERNER(numbers), 150);
	stats = ks_test_stats(&numbers->index);
	KUNIT_EXPECT_EQ(test, stats.probe_max, stats.entries);
	KUNIT_EXPECT_EQ(test, stats.probe_total, stats.entries * (stats.entries + 1) / 2);
}

static bool keep_odd(void *entry, void *visits)
{
	++*(u32 *)visits;
	return *(u32 *)entry % 2;
}

/* Hashes 0 to 3 are also the upper halves of the empty, sealed and dropped slots. */
static void dropped_slots_hide_no_later_ones(struct kunit *test)
{
	struct numbers *numbers = new_numbers(test);
	u32 key, visits = 0;

	numbers->hash_mask = 3;
	add_keys(numbers, 0, GROW_AT);
	ks_index_walk(&numbers->index, keep_odd, &visits);
	KUNIT_EXPECT_EQ(test, visits, GROW_AT);
	for (key = 0; key < GROW_AT; key++)
		KUNIT_EXPECT_EQ(test, !!find_number(numbers, key), key % 2);

	ks_test_maintain(test, &numbers->index);
	KUNIT_EXPECT_EQ(test, ks_test_stats(&numbers->index).slots, SLOTS);
	KUNIT_EXPECT_EQ(test, ks_test_stats(&numbers->index).entries, GROW_AT / 2);
	KUNIT_EXPECT_EQ(test, add_keys(numbers, 0, SLOTS), FULL_AT);
}

static void keeps_its_entries_when_it_cannot_grow(struct kunit *test)
{
	struct numbers *numbers = new_numbers(test);
	struct ks_budget *budget = numbers->index.arena->budget;

	add_keys(numbers, 0, SLOTS);
	ks_test_starve(budget);
	KUNIT_EXPECT_EQ(test, ks_index_maintain(&numbers->index), -ENOMEM);
	KUNIT_EXPECT_EQ(test, add_keys(numbers, 0, SLOTS), FULL_AT);
	ks_test_feed(budget);
	ks_test_maintain(test, &numbers->index);
	KUNIT_EXPECT_EQ(test, add_keys(numbers, 0, SLOTS), SLOTS);
	KUNIT_EXPECT_EQ(test, ks_test_stats(&numbers->index).entries, SLOTS);
}

static void refuses_new_keys_when_the_arena_is_empty(struct kunit *test)
{
	struct numbers *numbers = new_numbers(test);

	add_keys(numbers, 0, 1);
	ks_test_exhaust(numbers->index.arena);
	KUNIT_EXPECT_EQ(test, add_keys(numbers, 0, 2), 1);
	ks_test_maintain(test, &numbers->index);
	KUNIT_EXPECT_EQ(test, add_keys(numbers, 0, 2), 2);
}

static int set_up_index(struct ks_budget *budget)
{
	struct ks_index index = {};
	struct ks_arena arena;
	int err = ks_arena_init(&arena, budget, KS_ARENA_UNIT, KS_ARENA_CHUNK) ?:
		  ks_index_init(&index, &arena, SLOTS, 50, 75);

	ks_index_destroy(&index);
	ks_arena_destroy(&arena);
	return err;
}

static void survives_each_failed_allocation(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, ks_test_each_failure(test, set_up_index), 3);
}

static void racers_agree_on_colliding_keys_while_it_grows(struct kunit *test)
{
	struct numbers *numbers = new_numbers(test);

	numbers->hash_mask = 0xff8;
	ks_test_intern_racing(test, INTERNER(numbers), 3000);
}

#define WINDOW 8

/*
 * Everyone adds the next key, and the worker drops all but the last few, so the
 * index stays small and is rebuilt all the time.
 */
struct window {
	struct numbers *numbers;
	const u32 *entries[WINDOW];
	u32 next;
	/* Racers look up this many keys between those that they add. */
	u32 rest;
	struct ks_racer worker;
};

/* Keys are held back before a rebuild, so that there is room for some during it. */
static bool rebuild_is_due(struct window *window)
{
	struct ks_index_array *array = rcu_dereference_sched(window->numbers->index.array);

	/* Whether the rebuild has begun is only a hint. */
	return atomic_read(&array->used) >= array->grow_at && !data_race(array->next);
}

static void slide(struct window *window, struct ks_racer *racer)
{
	/* Pairs with the cmpxchg on next. */
	u32 key = smp_load_acquire(&window->next), old = key - 1 - racer->position++ % (WINDOW / 2);
	const u32 *first = READ_ONCE(window->entries[old % WINDOW]);
	const u32 *entry = find_number(window->numbers, old);

	/* A racer that was slow may be looking at keys that have been dropped. */
	smp_rmb();
	if (entry != first && READ_ONCE(window->next) - old < WINDOW)
		racer->fault = "an entry went missing";

	if (racer != &window->worker && racer->position % (window->rest + 1))
		return;
	entry = rebuild_is_due(window) ? NULL : intern_number(window->numbers, key);
	if (!entry)
		return;
	first = READ_ONCE(window->entries[key % WINDOW]);
	if (!first || *first < key)
		cmpxchg(&window->entries[key % WINDOW], first, entry);
	first = READ_ONCE(window->entries[key % WINDOW]);
	if (*first == key && first != entry && READ_ONCE(window->next) - key < WINDOW)
		racer->fault = "one key has two entries";
	cmpxchg(&window->next, key, key + 1);
}

static bool slide_for_a_while(struct ks_racer *racer, void *window)
{
	slide(window, racer);
	return ks_race_is_young(racer);
}

static bool keep_in_window(void *entry, void *window)
{
	return *(u32 *)entry + WINDOW > READ_ONCE(((struct window *)window)->next);
}

static void slide_drop_and_rebuild(struct kunit *test, void *arg)
{
	struct window *window = arg;
	unsigned int steps;

	preempt_disable();
	for (steps = 0; steps < SLOTS && !rebuild_is_due(window); steps++)
		slide(window, &window->worker);
	preempt_enable();
	ks_index_walk(&window->numbers->index, keep_in_window, window);
	ks_test_maintain(test, &window->numbers->index);
}

static void race_with_rebuilds(struct kunit *test, struct numbers *numbers, u32 rest)
{
	struct window window = { .numbers = numbers, .next = WINDOW, .rest = rest };

	ks_test_race_nested(test, slide_for_a_while, slide_drop_and_rebuild, &window);
	KUNIT_EXPECT_STREQ(test, window.worker.fault ?: "", "");
	KUNIT_EXPECT_GT(test, window.next, SLOTS);
}

static void racers_meet_every_step_of_a_rebuild(struct kunit *test)
{
	race_with_rebuilds(test, new_numbers(test), 0);
}

/*
 * All keys are in one run, whose end wraps around and so is sealed first. Racers
 * then want the very slot of the new array that the next copy wants. They add
 * so few keys that one which the copy overwrote is still in the window.
 */
static void racers_take_the_slot_of_a_copy(struct kunit *test)
{
	struct numbers *numbers = new_numbers(test);

	numbers->hash_mask = 0;
	numbers->hash_offset = SLOTS - GROW_AT;
	race_with_rebuilds(test, numbers, 22);
}

static void below_the_watermark_it_finds_but_does_not_add(struct kunit *test)
{
	struct numbers *numbers = new_numbers(test);
	const void *known;
	u32 refused;

	local_irq_disable();
	ks_set_watermark(50);
	refused = add_keys(numbers, 0, SLOTS);
	known = intern_number(numbers, 0);
	ks_set_watermark(0);
	local_irq_enable();
	KUNIT_EXPECT_EQ(test, refused, (GROW_AT + FULL_AT) / 2 + 1);
	KUNIT_EXPECT_NOT_NULL(test, known);
	KUNIT_EXPECT_EQ(test, add_keys(numbers, 0, SLOTS), FULL_AT);
	KUNIT_EXPECT_EQ(test, in_hook(ks_index_room(&numbers->index)), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(below_the_watermark_it_finds_but_does_not_add),
	KUNIT_CASE(asks_to_grow_and_then_refuses),
	KUNIT_CASE(adding_a_present_key_returns_the_rival),
	KUNIT_CASE(agrees_with_the_model),
	KUNIT_CASE(equal_hashes_wrap_around_the_end),
	KUNIT_CASE(dropped_slots_hide_no_later_ones),
	KUNIT_CASE(keeps_its_entries_when_it_cannot_grow),
	KUNIT_CASE(refuses_new_keys_when_the_arena_is_empty),
	KUNIT_CASE(survives_each_failed_allocation),
	KUNIT_CASE(racers_agree_on_colliding_keys_while_it_grows),
	KUNIT_CASE_SLOW(racers_meet_every_step_of_a_rebuild),
	KUNIT_CASE_SLOW(racers_take_the_slot_of_a_copy),
	{}
};

static struct kunit_suite index_suite = {
	.name = "kallsites-index",
	.test_cases = cases,
};

kunit_test_suite(index_suite);
