// SPDX-License-Identifier: GPL-2.0
#include "support.h"
#include "tables/contexts.h"

#define SLOTS 128
#define FRAMES 4

struct fixture {
	struct ks_contexts contexts;
	struct ks_frame frames[FRAMES];
	bool collide;
};

KUNIT_DEFINE_ACTION_WRAPPER(destroy_contexts, ks_contexts_destroy, struct ks_contexts *);

static struct fixture *set_up(struct kunit *test)
{
	struct ks_arena *arena = ks_test_arena(test);
	struct fixture *f = ks_test_new(test, struct fixture, 1);

	ks_test_defer(test, destroy_contexts, &f->contexts);
	KUNIT_ASSERT_EQ(test, ks_contexts_init(&f->contexts, arena, SLOTS), 0);
	return f;
}

static const struct ks_context *intern(struct fixture *f, const struct ks_context *draft)
{
	return ks_contexts_intern(&f->contexts, draft, f->collide ? 0 : ks_context_hash(draft));
}

/* Keys count through all sequences of the frames, shortest first, on each level. */
static const void *intern_key(void *table, u32 key)
{
	struct ks_context draft = { .level = key % 3 };
	struct fixture *f = table;

	for (key /= 3; key--; key /= FRAMES)
		draft.frames[draft.depth++] = &f->frames[key % FRAMES];
	return intern(f, &draft);
}

#define INTERNER(f) (&(struct ks_interner){ f, intern_key, NULL, &(f)->contexts.index })

static struct ks_context *draft_of_depth(struct kunit *test, struct fixture *f, u32 depth)
{
	struct ks_context *draft = ks_test_new(test, struct ks_context, 1);

	while (draft->depth < depth)
		draft->frames[draft->depth++] = &f->frames[0];
	return draft;
}

static void keeps_a_copy_and_ignores_frames_past_the_depth(struct kunit *test)
{
	struct fixture *f = set_up(test);
	struct ks_context *draft = draft_of_depth(test, f, 3);
	const struct ks_context *context = in_hook(intern(f, draft));

	KUNIT_ASSERT_NOT_NULL(test, context);
	KUNIT_EXPECT_PTR_NE(test, context, draft);
	KUNIT_EXPECT_MEMEQ(test, context, draft, ks_context_bytes(draft));
	draft->frames[3] = &f->frames[1];
	KUNIT_EXPECT_PTR_EQ(test, in_hook(intern(f, draft)), context);
}

static void expect_new(struct kunit *test, struct fixture *f, const struct ks_context *draft)
{
	u64 before = ks_test_stats(&f->contexts.index).entries;

	ks_test_maintain(test, &f->contexts.index);
	in_hook(intern(f, draft));
	KUNIT_EXPECT_EQ(test, ks_test_stats(&f->contexts.index).entries, before + 1);
}

static void compares_in_full_when_all_hashes_collide(struct kunit *test)
{
	static const u32 depths[] = { 0, 1, 2, 3, 4, 5, 6, 7, KS_MAX_DEPTH };
	struct fixture *f = set_up(test);
	u32 i, at;

	f->collide = true;
	for (i = 0; i < ARRAY_SIZE(depths); i++) {
		struct ks_context *draft = draft_of_depth(test, f, depths[i]);

		expect_new(test, f, draft);
		for (at = 0; at < draft->depth; at++) {
			draft->frames[at] = &f->frames[1];
			expect_new(test, f, draft);
			draft->frames[at] = &f->frames[0];
		}
		draft->unloaded = BIT_ULL(63);
		expect_new(test, f, draft);
	}
}

static void an_interrupt_has_a_context_of_its_own(struct kunit *test)
{
	struct fixture *f = set_up(test);
	struct ks_context *draft = draft_of_depth(test, f, 2);

	f->collide = true;
	for (draft->level = KS_TASK; draft->level <= KS_HARDIRQ; draft->level++) {
		expect_new(test, f, draft);
		KUNIT_EXPECT_EQ(test, in_hook(intern(f, draft))->level, draft->level);
	}
}

static void every_frame_and_its_place_count_in_the_hash(struct kunit *test)
{
	struct fixture *f = set_up(test);
	u32 depth, at, other, hashes[12];

	for (depth = 0; depth < ARRAY_SIZE(hashes); depth++) {
		struct ks_context *draft = draft_of_depth(test, f, depth);

		for (at = 0; at <= depth; at++) {
			draft->frames[at] = &f->frames[1];
			hashes[at] = ks_context_hash(draft);
			draft->frames[at] = &f->frames[0];
			for (other = 0; other < at; other++)
				KUNIT_EXPECT_NE(test, hashes[at], hashes[other]);
		}
	}
}

/* Returns the first key that was refused, or @end. */
static u32 add_keys(struct fixture *f, u32 end)
{
	u32 key = 0;

	while (key < end && in_hook(intern_key(f, key)))
		key++;
	return key;
}

static void grows_at_80_percent_and_refuses_at_95(struct kunit *test)
{
	struct fixture *f = set_up(test);
	struct ks_index *index = &f->contexts.index;

	add_keys(f, SLOTS * 80 / 100 - 1);
	ks_test_maintain(test, index);
	KUNIT_EXPECT_EQ(test, ks_test_stats(index).slots, SLOTS);
	add_keys(f, SLOTS * 80 / 100);
	ks_test_maintain(test, index);
	KUNIT_EXPECT_EQ(test, ks_test_stats(index).slots, 2 * SLOTS);

	ks_test_starve(index->arena->budget);
	KUNIT_EXPECT_EQ(test, add_keys(f, 2 * SLOTS), 2 * SLOTS * 95 / 100);
	KUNIT_EXPECT_EQ(test, ks_index_maintain(index), -ENOMEM);
	ks_test_feed(index->arena->budget);
	ks_test_maintain(test, index);
	KUNIT_EXPECT_EQ(test, add_keys(f, 2 * SLOTS), 2 * SLOTS);
}

static void finds_the_innermost_module_frame(struct kunit *test)
{
	struct fixture *f = set_up(test);
	struct ks_context *draft = draft_of_depth(test, f, 4);

	f->frames[1].module = ks_test_new(test, struct ks_label, 1);
	KUNIT_EXPECT_EQ(test, ks_context_module_frame(draft), -1);
	draft->frames[3] = &f->frames[1];
	draft->frames[1] = &f->frames[1];
	KUNIT_EXPECT_EQ(test, ks_context_module_frame(draft), 1);
}

static void agrees_with_the_model_and_probes_little(struct kunit *test)
{
	struct fixture *f = set_up(test);
	struct ks_table_stats stats;

	ks_test_intern_randomly(test, INTERNER(f), 4200);
	stats = ks_test_stats(&f->contexts.index);
	/* Half full, a random hash takes 1.5 probes. */
	KUNIT_EXPECT_LT(test, stats.probe_total, 2 * stats.entries);
}

static void racers_agree_while_it_grows(struct kunit *test)
{
	struct fixture *f = set_up(test);

	ks_test_intern_racing(test, INTERNER(f), 5000);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(keeps_a_copy_and_ignores_frames_past_the_depth),
	KUNIT_CASE(compares_in_full_when_all_hashes_collide),
	KUNIT_CASE(an_interrupt_has_a_context_of_its_own),
	KUNIT_CASE(every_frame_and_its_place_count_in_the_hash),
	KUNIT_CASE(grows_at_80_percent_and_refuses_at_95),
	KUNIT_CASE(finds_the_innermost_module_frame),
	KUNIT_CASE(agrees_with_the_model_and_probes_little),
	KUNIT_CASE(racers_agree_while_it_grows),
	{}
};

static struct kunit_suite contexts_suite = {
	.name = "kallsites-contexts",
	.test_cases = cases,
};

kunit_test_suite(contexts_suite);
