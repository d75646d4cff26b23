// SPDX-License-Identifier: GPL-2.0
/*
 * The contexts table against the stack depot, hashing included, and with no
 * trails in front. Each gets a stack as it would from its walk: in the cache,
 * as descriptors or as return addresses. Making the stacks is not timed.
 */
#include <linux/jhash.h>
#include <linux/sizes.h>
#include <linux/stackdepot.h>

#include "bench.h"
#include "tables/contexts.h"

#define SLOTS SZ_16K
#define CALLS SZ_16K
#define MIN_DEPTH 8
#define MAX_DEPTH 32
/* The depot has 128 MiB, and no way to empty it. */
#define DEPOT_ENTRIES 500000

struct side {
	unsigned long first_frame;
	unsigned long frame_gap;
	unsigned long (*intern)(void *table, struct ks_context *stack);
	void (*maintain)(void *table);
};

/* Two frames make stack number @n distinct. The further out, the more stacks share a frame. */
static void make_stack(const struct side *side, struct ks_context *stack, u32 n)
{
	u32 i;

	stack->depth = MIN_DEPTH + jhash_1word(n, 0) % (MAX_DEPTH - MIN_DEPTH + 1);
	for (i = 0; i < stack->depth; i++) {
		u32 call = i == 0 ? n : i == 1 ? n / CALLS : jhash_2words(n >> i, i, 0);

		stack->frames[i] = (void *)(side->first_frame + call % CALLS * side->frame_gap);
	}
}

/* Intern @count stacks: each once to fill @ids, or else at random to compare with it. */
static __always_inline u64 pass(struct kunit *test, const struct side *side, void *table,
				unsigned long *ids, u32 count, struct rnd_state *random)
{
	struct ks_context *stacks = ks_test_new(test, struct ks_context, KS_BATCH);
	unsigned long *found = ks_test_new(test, unsigned long, KS_BATCH);
	u32 *numbers = ks_test_new(test, u32, KS_BATCH), done, batch, i;
	u64 time = 0, start;

	for (done = 0; done < count; done += batch) {
		batch = min(KS_BATCH, count - done);
		for (i = 0; i < batch; i++) {
			numbers[i] = random ? ks_below(random, ks_bench_entries) : done + i;
			make_stack(side, &stacks[i], numbers[i]);
		}

		start = ks_bench_clock();
		local_irq_disable();
		for (i = 0; i < batch; i++)
			found[i] = side->intern(table, &stacks[i]);
		local_irq_enable();
		side->maintain(table);
		cond_resched();
		time += ks_bench_clock() - start;

		for (i = 0; i < batch; i++) {
			if (!random)
				ids[numbers[i]] = found[i];
			KUNIT_ASSERT_TRUE(test, found[i] && found[i] == ids[numbers[i]]);
		}
	}
	return time;
}

static __always_inline void measure(struct kunit *test, const struct side *side, void *table)
{
	unsigned long *ids = ks_test_new(test, unsigned long, ks_bench_entries);
	struct rnd_state *random = ks_test_random(test);

	ks_bench_report(test, "insert", pass(test, side, table, ids, ks_bench_entries, NULL),
			ks_bench_entries);
	ks_bench_report(test, "hit", pass(test, side, table, ids, KS_OPERATIONS, random),
			KS_OPERATIONS);
}

static unsigned long contexts_intern(void *contexts, struct ks_context *stack)
{
	return (unsigned long)ks_contexts_intern(contexts, stack, ks_context_hash(stack));
}

static void contexts_maintain(void *table)
{
	struct ks_contexts *contexts = table;

	ks_arena_maintain(contexts->index.arena);
	ks_index_maintain(&contexts->index);
}

KUNIT_DEFINE_ACTION_WRAPPER(destroy_arena, ks_arena_destroy, struct ks_arena *);
KUNIT_DEFINE_ACTION_WRAPPER(destroy_contexts, ks_contexts_destroy, struct ks_contexts *);

void ks_bench_contexts(struct kunit *test)
{
	static const struct side side = {
		0xffff888100000000UL, sizeof(struct ks_frame), contexts_intern, contexts_maintain
	};
	struct ks_budget *budget = ks_bench_budget(test);
	struct ks_contexts *contexts = ks_test_new(test, struct ks_contexts, 1);
	struct ks_arena *arena = ks_test_new(test, struct ks_arena, 1);

	ks_test_defer(test, destroy_arena, arena);
	ks_test_defer(test, destroy_contexts, contexts);
	KUNIT_ASSERT_EQ(test, ks_arena_init(arena, budget, KS_ARENA_UNIT, SZ_128M), 0);
	KUNIT_ASSERT_EQ(test, ks_contexts_init(contexts, arena, SLOTS), 0);
	measure(test, &side, contexts);
}

static unsigned long depot_intern(void *unused, struct ks_context *stack)
{
	return stack_depot_save((unsigned long *)stack->frames, stack->depth, GFP_NOWAIT);
}

static void depot_maintain(void *unused)
{
}

void ks_bench_stack_depot(struct kunit *test)
{
	static const struct side side = { 0xffffffff81000000UL, 1021, depot_intern, depot_maintain };

	if (ks_bench_entries > DEPOT_ENTRIES)
		kunit_skip(test, "more than the depot holds");
	KUNIT_ASSERT_EQ(test, stack_depot_init(), 0);
	measure(test, &side, NULL);
}
