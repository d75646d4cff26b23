// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>
#include <linux/rcupdate.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "support.h"

#define GENEROUS SZ_512M

static unsigned long long seed = 1;
module_param(seed, ullong, 0400);
MODULE_PARM_DESC(seed, "Seed of the random operations");

struct test_budget {
	struct ks_budget budget;
	struct irq_work wake;
	bool woken;
	struct kunit *test;
};

void ks_test_defer(struct kunit *test, kunit_action_t *destroy, void *table)
{
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, destroy, table), 0);
}

KUNIT_DEFINE_ACTION_WRAPPER(free_memory, kvfree, const void *);

void *ks_test_alloc(struct kunit *test, size_t bytes)
{
	void *memory = kvzalloc(bytes, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, memory);
	ks_test_defer(test, free_memory, memory);
	return memory;
}

static void note_wake(struct irq_work *work)
{
	WRITE_ONCE(container_of(work, struct test_budget, wake)->woken, true);
}

static void expect_unused(struct kunit *test, struct ks_budget *budget)
{
	rcu_barrier();
	KUNIT_EXPECT_EQ(test, atomic_long_read(&budget->used), 0);
	KUNIT_EXPECT_EQ(test, atomic_long_read(&budget->transient), 0);
	KUNIT_EXPECT_EQ(test, atomic_long_read(&budget->elastic), 0);
}

static void close_budget(void *arg)
{
	struct test_budget *owner = arg;

	irq_work_sync(&owner->wake);
	expect_unused(owner->test, &owner->budget);
}

struct ks_budget *ks_test_budget(struct kunit *test)
{
	struct test_budget *owner = ks_test_new(test, struct test_budget, 1);

	owner->test = test;
	init_irq_work(&owner->wake, note_wake);
	owner->budget.wake = &owner->wake;
	ks_test_feed(&owner->budget);
	ks_test_defer(test, close_budget, owner);
	return &owner->budget;
}

bool ks_test_woken(struct ks_budget *budget)
{
	struct test_budget *owner = container_of(budget, struct test_budget, budget);
	bool woken;

	/* User-mode Linux would leave the work for its next tick. */
	in_hook(irq_work_run());
	irq_work_sync(&owner->wake);
	woken = READ_ONCE(owner->woken);
	WRITE_ONCE(owner->woken, false);
	return woken;
}

void ks_test_starve(struct ks_budget *budget)
{
	rcu_barrier();
	WRITE_ONCE(budget->limit, atomic_long_read(&budget->used));
}

void ks_test_feed(struct ks_budget *budget)
{
	WRITE_ONCE(budget->limit, GENEROUS);
}

KUNIT_DEFINE_ACTION_WRAPPER(destroy_arena, ks_arena_destroy, struct ks_arena *);

struct ks_arena *ks_test_arena(struct kunit *test)
{
	struct ks_budget *budget = ks_test_budget(test);
	struct ks_arena *arena = ks_test_new(test, struct ks_arena, 1);

	ks_test_defer(test, destroy_arena, arena);
	KUNIT_ASSERT_EQ(test, ks_arena_init(arena, budget, KS_ARENA_UNIT, SZ_8M), 0);
	return arena;
}

void ks_test_exhaust(struct ks_arena *arena)
{
	while (in_hook(ks_arena_take(arena, 1)))
		;
}

unsigned int ks_test_each_failure(struct kunit *test, int (*attempt)(struct ks_budget *budget))
{
	struct ks_budget *budget = ks_test_budget(test);
	unsigned int failures = 0;
	int err;

	for (budget->limit = 0; (err = attempt(budget)); failures++) {
		KUNIT_ASSERT_EQ(test, err, -ENOMEM);
		KUNIT_ASSERT_EQ(test, atomic_long_read(&budget->used), 0);
		KUNIT_ASSERT_GT(test, budget->wanted, budget->limit);
		budget->limit = budget->wanted;
	}
	return failures;
}

struct rnd_state *ks_test_random(struct kunit *test)
{
	struct rnd_state *random = ks_test_new(test, struct rnd_state, 1);

	prandom_seed_state(random, seed);
	return random;
}

MODULE_DESCRIPTION("KUnit suites for the tables of kallsites");
MODULE_LICENSE("GPL");
