// SPDX-License-Identifier: GPL-2.0
#include "support.h"
#include "tables/labels.h"

KUNIT_DEFINE_ACTION_WRAPPER(destroy_labels, ks_labels_destroy, struct ks_labels *);

static struct ks_labels *new_labels(struct kunit *test)
{
	struct ks_arena *arena = ks_test_arena(test);
	struct ks_labels *labels = ks_test_new(test, struct ks_labels, 1);

	ks_test_defer(test, destroy_labels, labels);
	KUNIT_ASSERT_EQ(test, ks_labels_init(labels, arena, 64), 0);
	labels->seed = prandom_u32_state(ks_test_random(test));
	return labels;
}

/* The text of a key is any bytes, NULs among them. */
static const void *intern_key(void *labels, u32 key)
{
	u32 text[] = { key, ~key };

	return ks_labels_intern(labels, (char *)text, sizeof(text));
}

static u32 hash_key(void *labels, u32 key)
{
	u32 text[] = { key, ~key };

	return ks_labels_hash(labels, (char *)text, sizeof(text));
}

#define INTERNER(labels) (&(struct ks_interner){ labels, intern_key, NULL, &(labels)->index })

static void keeps_a_terminated_copy_of_the_text(struct kunit *test)
{
	struct ks_labels *labels = new_labels(test);
	char text[] = "dentry_cache";
	struct ks_label *whole = in_hook(ks_labels_intern(labels, text, 12));
	struct ks_label *start = in_hook(ks_labels_intern(labels, text, 6));
	struct ks_label *empty = in_hook(ks_labels_intern(labels, text, 0));

	text[0] = '?';
	KUNIT_EXPECT_STREQ(test, ks_label_text(whole), "dentry_cache");
	KUNIT_EXPECT_STREQ(test, ks_label_text(start), "dentry");
	KUNIT_EXPECT_STREQ(test, ks_label_text(NULL), "");
	KUNIT_ASSERT_NOT_NULL(test, empty);
	KUNIT_EXPECT_EQ(test, empty->length, 0);
	KUNIT_EXPECT_PTR_EQ(test, in_hook(ks_labels_intern(labels, "dentry", 6)), start);
	KUNIT_EXPECT_NE(test, whole->id, 0);
	KUNIT_EXPECT_NE(test, whole->id, start->id);
}

static void refuses_text_longer_than_a_chunk(struct kunit *test)
{
	const size_t length = KS_ARENA_CHUNK * KS_ARENA_UNIT;
	struct ks_labels *labels = new_labels(test);
	char *text = ks_test_alloc(test, length);

	KUNIT_EXPECT_NULL(test, in_hook(ks_labels_intern(labels, text, length)));
	KUNIT_EXPECT_NOT_NULL(test, in_hook(ks_labels_intern(labels, text, length / 2)));
}

static void tells_apart_texts_with_one_hash(struct kunit *test)
{
	struct ks_labels *labels = new_labels(test);
	u32 pair[2];

	ks_test_collide(test, hash_key, labels, pair);
	KUNIT_EXPECT_PTR_NE(test, in_hook(intern_key(labels, pair[0])),
			    in_hook(intern_key(labels, pair[1])));
	KUNIT_EXPECT_EQ(test, ks_test_stats(&labels->index).probe_max, 2);
}

static void finds_old_labels_when_the_arena_is_empty(struct kunit *test)
{
	struct ks_labels *labels = new_labels(test);
	const void *label = in_hook(intern_key(labels, 1));

	ks_test_exhaust(labels->index.arena);
	KUNIT_EXPECT_NULL(test, in_hook(intern_key(labels, 2)));
	KUNIT_EXPECT_PTR_EQ(test, in_hook(intern_key(labels, 1)), label);
}

static void agrees_with_the_model(struct kunit *test)
{
	struct ks_labels *labels = new_labels(test);

	ks_test_intern_randomly(test, INTERNER(labels), 2000);
}

static void racers_agree_while_it_grows(struct kunit *test)
{
	struct ks_labels *labels = new_labels(test);

	ks_test_intern_racing(test, INTERNER(labels), 5000);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(keeps_a_terminated_copy_of_the_text),
	KUNIT_CASE(refuses_text_longer_than_a_chunk),
	KUNIT_CASE(tells_apart_texts_with_one_hash),
	KUNIT_CASE(finds_old_labels_when_the_arena_is_empty),
	KUNIT_CASE(agrees_with_the_model),
	KUNIT_CASE(racers_agree_while_it_grows),
	{}
};

static struct kunit_suite labels_suite = {
	.name = "kallsites-labels",
	.test_cases = cases,
};

kunit_test_suite(labels_suite);
