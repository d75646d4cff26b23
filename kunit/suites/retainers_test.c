// SPDX-License-Identifier: GPL-2.0
/* The model of a set is a word, with a bit for each member. */
#include "support.h"
#include "tables/retainers.h"

#define UNIVERSE	12
#define MODEL_MAX	6
#define MODEL_MANY	BIT(UNIVERSE)

KUNIT_DEFINE_ACTION_WRAPPER(destroy_retainers, ks_retainers_destroy, struct ks_retainers *);

static struct ks_retainers *new_retainers(struct kunit *test, u32 max)
{
	struct ks_arena *arena = ks_test_arena(test);
	struct ks_retainers *retainers = ks_test_new(test, struct ks_retainers, 1);

	ks_test_defer(test, destroy_retainers, retainers);
	KUNIT_ASSERT_EQ(test, ks_retainers_init(retainers, arena, 64, max), 0);
	return retainers;
}

static struct ks_set *add(struct ks_retainers *retainers, struct ks_set *set, u32 member)
{
	return in_hook(ks_retainers_add(retainers, set, member));
}

static struct ks_set *join(struct ks_retainers *retainers, struct ks_set *a, struct ks_set *b)
{
	return in_hook(ks_retainers_union(retainers, a, b));
}

/* The set of @first to @last. */
static struct ks_set *range(struct ks_retainers *retainers, u32 first, u32 last)
{
	struct ks_set *set = NULL;

	for (; first <= last; first++)
		set = add(retainers, set, first);
	return set;
}

static const void *intern_key(void *retainers, u32 key)
{
	struct ks_set *set = ks_retainers_add(retainers, NULL, key);

	return IS_ERR(set) ? NULL : set;
}

static u32 hash_key(void *retainers, u32 key)
{
	u32 members[] = { key, U32_MAX - key };

	return ks_set_hash(members, 2);
}

#define INTERNER(table) (&(struct ks_interner){ table, intern_key, NULL, &(table)->index })

static void equal_sets_are_one_pointer(struct kunit *test)
{
	struct ks_retainers *retainers = new_retainers(test, 8);
	struct ks_set *set = add(retainers, add(retainers, range(retainers, 7, 7), U32_MAX), 0);

	KUNIT_ASSERT_EQ(test, set->count, 3);
	KUNIT_EXPECT_MEMEQ(test, set->members, ((u32[]){ 0, 7, U32_MAX }), 3 * sizeof(u32));
	KUNIT_EXPECT_PTR_EQ(test, join(retainers, add(retainers, range(retainers, 0, 0), U32_MAX),
				       range(retainers, 7, 7)), set);
	KUNIT_EXPECT_PTR_EQ(test, ks_set(retainers, set->id), set);
	KUNIT_EXPECT_NULL(test, ks_set(retainers, 0));
	KUNIT_EXPECT_NULL(test, join(retainers, NULL, NULL));
}

static void adding_a_member_again_changes_nothing(struct kunit *test)
{
	struct ks_retainers *retainers = new_retainers(test, 3);
	struct ks_set *full = range(retainers, 1, 3), *part = range(retainers, 2, 3);
	u32 end = ks_arena_end(retainers->index.arena);

	KUNIT_EXPECT_PTR_EQ(test, add(retainers, full, 2), full);
	KUNIT_EXPECT_PTR_EQ(test, join(retainers, full, part), full);
	KUNIT_EXPECT_PTR_EQ(test, join(retainers, part, full), full);
	KUNIT_EXPECT_EQ(test, ks_arena_end(retainers->index.arena), end);
}

static void many_begins_past_the_maximum_and_absorbs(struct kunit *test)
{
	static const u32 maxima[] = { 1, 8, KS_MAX_RETAINERS };
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(maxima); i++) {
		struct ks_retainers *retainers = new_retainers(test, maxima[i]);
		struct ks_set *full = range(retainers, 1, maxima[i]), *many = add(retainers, full, 0);

		KUNIT_EXPECT_EQ(test, full->count, maxima[i]);
		KUNIT_EXPECT_FALSE(test, ks_set_is_many(full));
		KUNIT_EXPECT_TRUE(test, ks_set_is_many(many));
		KUNIT_EXPECT_TRUE(test, ks_set_has(many, 99));
		KUNIT_EXPECT_PTR_EQ(test, add(retainers, many, 99), many);
		KUNIT_EXPECT_PTR_EQ(test, join(retainers, full, many), many);
		KUNIT_EXPECT_PTR_EQ(test, join(retainers, many, NULL), many);
	}
}

static void tells_apart_sets_with_one_hash(struct kunit *test)
{
	struct ks_retainers *retainers = new_retainers(test, 8);
	u32 pair[2];

	ks_test_collide(test, hash_key, retainers, pair);
	KUNIT_EXPECT_PTR_NE(test, add(retainers, add(retainers, NULL, pair[0]), U32_MAX - pair[0]),
			    add(retainers, add(retainers, NULL, pair[1]), U32_MAX - pair[1]));
}

static void refuses_only_new_sets_when_full(struct kunit *test)
{
	struct ks_retainers *retainers = new_retainers(test, 2);
	struct ks_set *pair = range(retainers, 1, 2);

	ks_test_exhaust(retainers->index.arena);
	KUNIT_EXPECT_EQ(test, PTR_ERR(add(retainers, NULL, 3)), -ENOMEM);
	KUNIT_EXPECT_PTR_EQ(test, range(retainers, 1, 2), pair);
	KUNIT_EXPECT_PTR_EQ(test, add(retainers, pair, 3), retainers->many);
	ks_test_maintain(test, &retainers->index);
	KUNIT_EXPECT_NOT_ERR_OR_NULL(test, add(retainers, NULL, 3));
}

static int set_up_and_destroy(struct ks_budget *budget)
{
	struct ks_retainers retainers = {};
	struct ks_arena arena = {};
	int err = ks_arena_init(&arena, budget, KS_ARENA_UNIT, KS_ARENA_CHUNK) ?:
		  ks_retainers_init(&retainers, &arena, 64, 8);

	ks_retainers_destroy(&retainers);
	ks_arena_destroy(&arena);
	return err;
}

static void a_failed_start_leaves_nothing(struct kunit *test)
{
	KUNIT_EXPECT_GE(test, ks_test_each_failure(test, set_up_and_destroy), 3);
}

static void lists_used_sets_in_id_order(struct kunit *test)
{
	struct ks_retainers *retainers = new_retainers(test, 8);
	const struct ks_set *expected[10], *listed[10] = {};
	u32 i;

	for (i = 0; i < 30; i++) {
		struct ks_set *set = add(retainers, NULL, 1000 - i);

		set->used = i % 3 == 0;
		if (set->used)
			expected[i / 3] = set;
	}
	KUNIT_EXPECT_EQ(test, ks_retainers_list(retainers, NULL, 0), 10);
	KUNIT_EXPECT_EQ(test, ks_retainers_list(retainers, listed, 9), 10);
	KUNIT_EXPECT_NULL(test, listed[9]);
	KUNIT_EXPECT_EQ(test, ks_retainers_list(retainers, listed, 10), 10);
	KUNIT_EXPECT_MEMEQ(test, listed, expected, sizeof(listed));
}

static int name_number(char *text, size_t size, u32 member, const void *prefix)
{
	return snprintf(text, size, "%s%u", (const char *)prefix, member);
}

static void prints_in_full_or_within_any_bound(struct kunit *test)
{
	static const char full[] = "r8, r9, r10, r11";
	struct ks_retainers *retainers = new_retainers(test, 4);
	char text[sizeof(full) + 1];
	size_t size;

	for (size = 4; size <= sizeof(full); size++) {
		memset(text, '?', sizeof(text));
		ks_set_format(text, size, range(retainers, 8, 11), name_number, "r");
		KUNIT_EXPECT_EQ(test, text[size], '?');
		KUNIT_EXPECT_MEMEQ(test, text, full, size - 4);
		KUNIT_EXPECT_STREQ(test, text + size - 4, size < sizeof(full) ? "..." : "r11");
	}
	ks_set_format(text, sizeof(text), retainers->many, name_number, "r");
	KUNIT_EXPECT_STREQ(test, text, "MANY");
	ks_set_format(text, sizeof(text), NULL, name_number, "r");
	KUNIT_EXPECT_STREQ(test, text, "");
}

static void expect_members(struct kunit *test, const struct ks_set *set, u32 model)
{
	u32 member, count = 0;

	KUNIT_ASSERT_EQ(test, ks_set_is_many(set), model == MODEL_MANY);
	for (member = 0; member < UNIVERSE && model != MODEL_MANY; member++) {
		KUNIT_ASSERT_EQ(test, ks_set_has(set, member), !!(model & BIT(member)));
		if (model & BIT(member))
			KUNIT_ASSERT_EQ(test, set->members[count++], member);
	}
	KUNIT_ASSERT_EQ(test, set->count, count);
}

static void agrees_with_the_model(struct kunit *test)
{
	struct ks_set **sets = ks_test_new(test, struct ks_set *, MODEL_MANY + 1);
	u32 *known = ks_test_new(test, u32, MODEL_MANY + 1), count = 1, step;
	struct ks_retainers *retainers = new_retainers(test, MODEL_MAX);
	struct rnd_state *random = ks_test_random(test);

	for (step = 0; step < 20000; step++) {
		u32 a = known[ks_below(random, count)], b = known[ks_below(random, count)];
		u32 member = ks_below(random, UNIVERSE), model = a | (step % 2 ? b : BIT(member));
		struct ks_set *set = step % 2 ? join(retainers, sets[a], sets[b]) :
						add(retainers, sets[a], member);

		if (!model)
			continue;
		if (model & MODEL_MANY || hweight32(model) > MODEL_MAX)
			model = MODEL_MANY;
		KUNIT_ASSERT_NOT_ERR_OR_NULL(test, set);
		if (!sets[model]) {
			expect_members(test, set, model);
			sets[model] = set;
			known[count++] = model;
			ks_test_maintain(test, &retainers->index);
		}
		KUNIT_ASSERT_PTR_EQ(test, set, sets[model]);
		KUNIT_ASSERT_PTR_EQ(test, ks_set(retainers, set->id), set);
	}
	KUNIT_EXPECT_GT(test, count, 300);
	KUNIT_EXPECT_EQ(test, ks_test_stats(&retainers->index).entries, count - 1);
}

static bool drop_entry(void *entry, void *unused)
{
	return false;
}

static void racers_agree_while_it_grows(struct kunit *test)
{
	struct ks_retainers *retainers = new_retainers(test, 8);

	/* MANY is there from the start, and the check expects one entry a key. */
	ks_index_walk(&retainers->index, drop_entry, NULL);
	ks_test_intern_racing(test, INTERNER(retainers), 5000);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(equal_sets_are_one_pointer),
	KUNIT_CASE(adding_a_member_again_changes_nothing),
	KUNIT_CASE(many_begins_past_the_maximum_and_absorbs),
	KUNIT_CASE(tells_apart_sets_with_one_hash),
	KUNIT_CASE(refuses_only_new_sets_when_full),
	KUNIT_CASE(a_failed_start_leaves_nothing),
	KUNIT_CASE(lists_used_sets_in_id_order),
	KUNIT_CASE(prints_in_full_or_within_any_bound),
	KUNIT_CASE(agrees_with_the_model),
	KUNIT_CASE(racers_agree_while_it_grows),
	{}
};

static struct kunit_suite retainers_suite = {
	.name = "kallsites-retainers",
	.test_cases = cases,
};

kunit_test_suite(retainers_suite);
