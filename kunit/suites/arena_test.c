// SPDX-License-Identifier: GPL-2.0
#include <linux/sizes.h>
#include <linux/string.h>

#include "support.h"

#define CHUNK_BYTES (KS_ARENA_CHUNK * KS_ARENA_UNIT)

struct piece {
	u32 ref;
	u32 bytes;
	u8 fill;
};

static u32 take(struct ks_arena *arena, size_t bytes)
{
	return in_hook(ks_arena_take(arena, bytes));
}

static unsigned int exhaust(struct ks_arena *arena)
{
	unsigned int chunks = 0;

	while (take(arena, CHUNK_BYTES))
		chunks++;
	return chunks;
}

static bool holds(struct ks_arena *arena, const struct piece *piece, u8 byte)
{
	return !memchr_inv(ks_arena_at(arena, piece->ref), byte, piece->bytes);
}

static void refuses_an_entry_larger_than_a_chunk(struct kunit *test)
{
	struct ks_arena *arena = ks_test_arena(test);

	KUNIT_EXPECT_EQ(test, take(arena, CHUNK_BYTES + 1), 0);
	KUNIT_EXPECT_EQ(test, take(arena, SIZE_MAX), 0);
	KUNIT_EXPECT_EQ(test, take(arena, CHUNK_BYTES), KS_ARENA_CHUNK);
}

static void reuses_only_the_last_entry_given_back(struct kunit *test)
{
	struct ks_arena *arena = ks_test_arena(test);
	struct piece first = { take(arena, 100), 100 };
	u32 second;

	KUNIT_ASSERT_NE(test, first.ref, 0);
	memset(ks_arena_at(arena, first.ref), 0xff, first.bytes);
	ks_arena_give_back(arena, first.ref, first.bytes);
	KUNIT_EXPECT_EQ(test, take(arena, first.bytes), first.ref);
	KUNIT_EXPECT_TRUE(test, holds(arena, &first, 0));

	second = take(arena, 1);
	ks_arena_give_back(arena, first.ref, first.bytes);
	KUNIT_EXPECT_EQ(test, take(arena, 1), second + 1);
	KUNIT_EXPECT_EQ(test, ks_arena_end(arena), second + 2);
}

static void asks_for_a_refill_and_gets_it(struct kunit *test)
{
	struct ks_arena *arena = ks_test_arena(test);

	KUNIT_EXPECT_FALSE(test, ks_test_woken(arena->budget));
	KUNIT_EXPECT_GT(test, exhaust(arena), 0);
	KUNIT_EXPECT_TRUE(test, ks_test_woken(arena->budget));
	KUNIT_EXPECT_EQ(test, ks_arena_maintain(arena), 0);
	KUNIT_EXPECT_GT(test, exhaust(arena), 0);
}

static void stops_at_its_own_limit(struct kunit *test)
{
	struct ks_arena arena;

	KUNIT_EXPECT_EQ(test, ks_arena_init(&arena, ks_test_budget(test), KS_ARENA_UNIT,
					    3 * KS_ARENA_CHUNK), 0);
	KUNIT_EXPECT_EQ(test, exhaust(&arena), 2);
	KUNIT_EXPECT_EQ(test, ks_arena_maintain(&arena), 0);
	KUNIT_EXPECT_EQ(test, take(&arena, 1), 0);
	ks_arena_destroy(&arena);
}

static void leaves_half_of_the_budget(struct kunit *test)
{
	struct ks_arena *arena = ks_test_arena(test);
	struct ks_budget *budget = arena->budget;

	budget->limit = SZ_4M;
	while (exhaust(arena) && !ks_arena_maintain(arena))
		;
	exhaust(arena);
	KUNIT_EXPECT_EQ(test, ks_arena_maintain(arena), -ENOMEM);
	KUNIT_EXPECT_LE(test, atomic_long_read(&budget->used), SZ_2M);
	KUNIT_EXPECT_GT(test, atomic_long_read(&budget->used), SZ_2M - CHUNK_BYTES);

	ks_test_feed(budget);
	KUNIT_EXPECT_EQ(test, ks_arena_maintain(arena), 0);
	KUNIT_EXPECT_NE(test, take(arena, 1), 0);
}

static int set_up_arena(struct ks_budget *budget)
{
	struct ks_arena arena;
	int err = ks_arena_init(&arena, budget, KS_ARENA_UNIT, 4 * KS_ARENA_CHUNK);

	ks_arena_destroy(&arena);
	return err;
}

static void survives_each_failed_allocation(struct kunit *test)
{
	struct ks_arena zeroed = {};

	ks_arena_destroy(&zeroed);
	KUNIT_EXPECT_EQ(test, ks_test_each_failure(test, set_up_arena), 1 + 4);
}

#define PIECES 10000

struct takers {
	struct ks_arena *arena;
	struct piece pieces[KS_RACERS][PIECES];
};

/* Most entries are given back, so that the race can go on for long. */
static bool take_and_fill(struct ks_racer *racer, void *arg)
{
	struct takers *takers = arg;
	struct piece piece = {
		.bytes = 1 + ks_below(&racer->random, 100),
		.fill = 1 + racer->id,
	};

	piece.ref = ks_arena_take(takers->arena, piece.bytes);
	if (!piece.ref)
		return ks_race_is_young(racer);
	if (!holds(takers->arena, &piece, 0))
		racer->fault = "an entry was not zeroed";
	memset(ks_arena_at(takers->arena, piece.ref), piece.fill, piece.bytes);
	if (racer->position < PIECES && !ks_below(&racer->random, 32))
		takers->pieces[racer->id][racer->position++] = piece;
	else
		ks_arena_give_back(takers->arena, piece.ref, piece.bytes);
	return ks_race_is_young(racer);
}

static void refill(struct kunit *test, void *arg)
{
	struct takers *takers = arg;

	KUNIT_EXPECT_EQ(test, ks_arena_maintain(takers->arena), 0);
}

static void racers_get_entries_that_do_not_overlap(struct kunit *test)
{
	struct takers *takers = ks_test_new(test, struct takers, 1);
	unsigned int i;

	takers->arena = ks_test_arena(test);
	ks_test_race_nested(test, take_and_fill, refill, takers);
	for (i = 0; i < KS_RACERS * PIECES; i++) {
		struct piece *piece = &takers->pieces[i / PIECES][i % PIECES];

		KUNIT_ASSERT_LT(test, piece->ref, ks_arena_end(takers->arena));
		KUNIT_ASSERT_TRUE(test, holds(takers->arena, piece, piece->fill));
	}
}

static void keeps_the_reserve_below_the_watermark(struct kunit *test)
{
	struct ks_arena *arena = ks_test_arena(test);
	unsigned int room;

	KUNIT_EXPECT_GE(test, ks_arena_room(arena), 100);
	local_irq_disable();
	ks_set_watermark(50);
	while (ks_arena_take(arena, 1))
		;
	room = ks_arena_room(arena);
	ks_set_watermark(0);
	local_irq_enable();
	KUNIT_EXPECT_EQ(test, room, 49);
	ks_test_exhaust(arena);
	KUNIT_EXPECT_EQ(test, ks_arena_room(arena), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(keeps_the_reserve_below_the_watermark),
	KUNIT_CASE(refuses_an_entry_larger_than_a_chunk),
	KUNIT_CASE(reuses_only_the_last_entry_given_back),
	KUNIT_CASE(asks_for_a_refill_and_gets_it),
	KUNIT_CASE(stops_at_its_own_limit),
	KUNIT_CASE(leaves_half_of_the_budget),
	KUNIT_CASE(survives_each_failed_allocation),
	KUNIT_CASE_SLOW(racers_get_entries_that_do_not_overlap),
	{}
};

static struct kunit_suite arena_suite = {
	.name = "kallsites-arena",
	.test_cases = cases,
};

kunit_test_suite(arena_suite);
