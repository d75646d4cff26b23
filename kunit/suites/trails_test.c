// SPDX-License-Identifier: GPL-2.0
#include <linux/sizes.h>

#include "stack/trails.h"
#include "support.h"

#define WORD ((long)sizeof(long))
#define DEPTH 8
#define TRAMPOLINE 0x7777UL
#define BEHIND_TRAMPOLINE 0x1001UL

static const struct ks_trail_key key = { .what = 1, .where = 2, .state = 3 };

KUNIT_DEFINE_ACTION_WRAPPER(destroy_trails, ks_trails_destroy, struct ks_trails *);

static struct ks_trails *new_trails(struct kunit *test, size_t max_bytes)
{
	struct ks_trails *trails = ks_trails_create(ks_test_budget(test), max_bytes);

	KUNIT_ASSERT_NOT_NULL(test, trails);
	ks_test_defer(test, destroy_trails, trails);
	return trails;
}

static unsigned long resolve(unsigned long address, unsigned long word)
{
	return word == TRAMPOLINE ? BEHIND_TRAMPOLINE : word;
}

static u32 follow(struct ks_trails *trails, const struct ks_trail_key *key, unsigned long *stack)
{
	return in_hook(ks_trails_follow(trails, key, (unsigned long)stack, 0, resolve));
}

static struct ks_op answer(u32 value)
{
	struct ks_op op = ks_op(KS_OP_ANSWER, 0);

	op.operand = value;
	return op;
}

/* Stack number @n has the digits of @n, in base 4, as its return addresses. */
static void make_stack(unsigned long stack[DEPTH], u32 n)
{
	unsigned int i;

	for (i = 0; i < DEPTH; i++, n /= 4)
		stack[i] = 0x1000 + n % 4;
}

static u32 recall(struct ks_trails *trails, u32 n)
{
	unsigned long stack[DEPTH];

	make_stack(stack, n);
	return follow(trails, &key, stack);
}

/* The answer for stack number @n is @n + 1. */
static void teach(struct ks_trails *trails, u32 n)
{
	struct ks_op ops[DEPTH + 1];
	unsigned long stack[DEPTH];
	unsigned int i;

	make_stack(stack, n);
	for (i = 0; i < DEPTH; i++)
		ops[i] = ks_op_check(i * WORD, stack[i]);
	ops[DEPTH] = answer(n + 1);
	in_hook(ks_trails_add(trails, &key, ops, DEPTH + 1));
}

/* Lays stack number @n out as a chain of frame pointers, with @gap words between links. */
static u32 recall_chain(struct ks_trails *trails, u32 n, unsigned int gap, unsigned int broken)
{
	unsigned long addresses[DEPTH], stack[4 * DEPTH], *link = stack;
	unsigned int i;

	make_stack(addresses, n);
	for (i = 0; i < DEPTH; i++, link += 2 + gap) {
		link[0] = i == broken ? 0 : (unsigned long)(link + 2 + gap);
		link[1] = i % 2 && addresses[i] == BEHIND_TRAMPOLINE ? TRAMPOLINE : addresses[i];
	}
	return in_hook(ks_trails_follow_chain(trails, &key, (unsigned long)stack, resolve));
}

static void follows_a_chain_of_frame_pointers(struct kunit *test)
{
	struct ks_trails *trails = new_trails(test, SZ_1M);
	u32 n;

	for (n = 0; n < 256; n += 3)
		teach(trails, n);
	for (n = 0; n < 256; n++)
		KUNIT_ASSERT_EQ(test, recall_chain(trails, n, n % 3, DEPTH),
				n % 3 ? KS_TRAIL_MISS : n + 1);
	KUNIT_EXPECT_EQ(test, recall_chain(trails, 3, 2, DEPTH - 1), 4);
	KUNIT_EXPECT_EQ(test, recall_chain(trails, 3, 2, DEPTH - 2), KS_TRAIL_MISS);
}

static void answers_only_when_the_key_and_every_frame_match(struct kunit *test)
{
	struct ks_trails *trails = new_trails(test, SZ_64K);
	struct ks_trail_key others[] = { key, key, key };
	unsigned long stack[DEPTH];
	unsigned int i;

	KUNIT_EXPECT_EQ(test, recall(trails, 0), KS_TRAIL_MISS);
	teach(trails, 0);
	KUNIT_EXPECT_EQ(test, recall(trails, 0), 1);
	for (i = 0; i < DEPTH; i++)
		KUNIT_EXPECT_EQ(test, recall(trails, 1 << 2 * i), KS_TRAIL_MISS);

	make_stack(stack, 0);
	others[0].what++;
	others[1].where++;
	others[2].state++;
	for (i = 0; i < ARRAY_SIZE(others); i++) {
		KUNIT_EXPECT_EQ(test, follow(trails, &others[i], stack), KS_TRAIL_MISS);
		KUNIT_EXPECT_FALSE(test, ks_trail_has_key(&others[i], &key));
	}
}

static void sees_through_a_return_trampoline(struct kunit *test)
{
	struct ks_trails *trails = new_trails(test, SZ_64K);
	unsigned long stack[DEPTH];

	make_stack(stack, 0);
	stack[0] = TRAMPOLINE;
	teach(trails, 0);
	KUNIT_EXPECT_EQ(test, follow(trails, &key, stack), KS_TRAIL_MISS);
	teach(trails, 1);
	KUNIT_EXPECT_EQ(test, follow(trails, &key, stack), 2);
}

static void follows_frames_of_varying_size_within_the_stack(struct kunit *test)
{
	const struct ks_op ops[] = {
		ks_op(KS_OP_LOAD_BASE, 0), ks_op_check(WORD, 0x1000),
		ks_op(KS_OP_LOAD_BASE, 0), ks_op_check(0, 0x2000), answer(9),
	};
	struct ks_trails *trails = new_trails(test, SZ_64K);
	unsigned long stack[16] = {};
	unsigned int gap;

	in_hook(ks_trails_add(trails, &key, ops, ARRAY_SIZE(ops)));
	for (gap = 2; gap < 8; gap++) {
		stack[0] = (unsigned long)&stack[gap];
		stack[gap] = (unsigned long)&stack[2 * gap];
		stack[gap + 1] = 0x1000;
		stack[2 * gap] = 0x2000;
		KUNIT_EXPECT_EQ(test, follow(trails, &key, stack), 9);
	}
	stack[0] = (unsigned long)stack - WORD;
	KUNIT_EXPECT_EQ(test, follow(trails, &key, stack), KS_TRAIL_MISS);
	stack[0] = (unsigned long)stack + 2 * THREAD_SIZE;
	KUNIT_EXPECT_EQ(test, follow(trails, &key, stack), KS_TRAIL_MISS);
}

/* Two realigned frames, the first with its bp saved, and then one that is based on bp. */
static void follows_realigned_frames(struct kunit *test)
{
	struct ks_op ops[] = {
		ks_op(KS_OP_LOAD_UNALIGN, 0), ks_op_check(-WORD, 0x1000),
		ks_op(KS_OP_UNALIGN, -WORD), ks_op_check(-WORD, 0x2000),
		ks_op(KS_OP_REBASE, -WORD), ks_op_check(WORD, 0x3000), answer(9),
	};
	struct ks_trails *trails = new_trails(test, SZ_64K);
	unsigned long stack[32] = {};
	unsigned int padding;

	ops[0].operand = -WORD;
	ops[2].operand = -WORD;
	in_hook(ks_trails_add(trails, &key, ops, ARRAY_SIZE(ops)));
	for (padding = 0; padding < 4; padding++) {
		unsigned long *inner = &stack[2], *outer = inner + 5 + padding, *last = outer + 6;

		stack[0] = (unsigned long)inner;
		inner[-1] = (unsigned long)&inner[2 + padding];
		inner[0] = (unsigned long)outer;
		inner[1 + padding] = 0x1000;
		outer[-1] = (unsigned long)&outer[2 + padding];
		outer[0] = (unsigned long)last;
		outer[1 + padding] = 0x2000;
		last[1] = 0x3000;
		KUNIT_EXPECT_EQ(test, follow(trails, &key, stack), 9);
	}
	stack[2] = 0;
	KUNIT_EXPECT_EQ(test, follow(trails, &key, stack), KS_TRAIL_MISS);
}

static void a_known_stack_takes_no_more_room(struct kunit *test)
{
	struct ks_trails *trails = new_trails(test, SZ_64K);
	size_t bytes;

	teach(trails, 0);
	teach(trails, 16);
	bytes = ks_trails_bytes(trails);
	teach(trails, 0);
	teach(trails, 16);
	KUNIT_EXPECT_EQ(test, ks_trails_bytes(trails), bytes);
}

static void new_stacks_keep_missing_when_it_is_full(struct kunit *test)
{
	struct ks_trails *trails = new_trails(test, SZ_32K);
	u32 n;

	for (n = 0; n < 1000; n++)
		teach(trails, n);
	KUNIT_EXPECT_EQ(test, ks_trails_maintain(trails), 0);
	teach(trails, 999);
	KUNIT_EXPECT_EQ(test, recall(trails, 999), KS_TRAIL_MISS);
	KUNIT_EXPECT_EQ(test, recall(trails, 99), 100);
	KUNIT_EXPECT_LE(test, ks_trails_bytes(trails), SZ_32K);
}

static int set_up_trails(struct ks_budget *budget)
{
	struct ks_trails *trails = ks_trails_create(budget, SZ_32K);

	ks_trails_destroy(trails);
	return trails ? 0 : -ENOMEM;
}

static void survives_each_failed_allocation(struct kunit *test)
{
	KUNIT_EXPECT_GE(test, ks_test_each_failure(test, set_up_trails), 4);
}

#define STACKS 8000

static void agrees_with_the_model(struct kunit *test)
{
	struct ks_trails *trails = new_trails(test, SZ_4M);
	struct rnd_state *random = ks_test_random(test);
	bool *taught = ks_test_new(test, bool, STACKS);
	unsigned int step;

	for (step = 0; step < STACKS; step++) {
		u32 n = ks_below(random, STACKS);

		KUNIT_ASSERT_EQ(test, recall(trails, n), taught[n] ? n + 1 : KS_TRAIL_MISS);
		KUNIT_ASSERT_EQ(test, ks_trails_maintain(trails), 0);
		teach(trails, n);
		taught[n] = true;
	}
}

/* A racer that loses a fork to another stack stores nothing, and misses once more. */
static const void *learn(void *trails, u32 n)
{
	if (recall(trails, n) == KS_TRAIL_MISS)
		teach(trails, n);
	return (const void *)(unsigned long)recall(trails, n);
}

static int maintain_trails(void *trails)
{
	return ks_trails_maintain(trails);
}

static void racers_get_the_right_answers_while_it_grows(struct kunit *test)
{
	struct ks_interner interner = { new_trails(test, SZ_4M), learn, maintain_trails };
	u32 n;

	ks_test_intern_racing(test, &interner, STACKS);
	for (n = 0; n < STACKS; n++)
		KUNIT_ASSERT_EQ(test, recall(interner.table, n), n + 1);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(answers_only_when_the_key_and_every_frame_match),
	KUNIT_CASE(sees_through_a_return_trampoline),
	KUNIT_CASE(follows_frames_of_varying_size_within_the_stack),
	KUNIT_CASE(follows_a_chain_of_frame_pointers),
	KUNIT_CASE(follows_realigned_frames),
	KUNIT_CASE(a_known_stack_takes_no_more_room),
	KUNIT_CASE(new_stacks_keep_missing_when_it_is_full),
	KUNIT_CASE(survives_each_failed_allocation),
	KUNIT_CASE(agrees_with_the_model),
	KUNIT_CASE(racers_get_the_right_answers_while_it_grows),
	{}
};

static struct kunit_suite trails_suite = {
	.name = "kallsites-trails",
	.test_cases = cases,
};

kunit_test_suite(trails_suite);
