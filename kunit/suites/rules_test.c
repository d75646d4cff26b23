// SPDX-License-Identifier: GPL-2.0
/*
 * A stack is written as a string, innermost first, with a letter for each
 * function. Capitals are functions of the same names in the module "mod".
 */
#include <linux/ctype.h>

#include "support.h"
#include "tables/rules.h"

#define LONGEST (KS_MAX_DEPTH + 16)

struct fixture {
	struct ks_rules rules;
	struct ks_frame frames[128];
	struct ks_frame *stack[LONGEST];
	struct ks_context context;
	char kept[KS_MAX_DEPTH + 1];
	unsigned int decided;
};

static struct ks_label *label(struct kunit *test, const char *text)
{
	struct ks_label *label = ks_test_alloc(test, struct_size(label, text, strlen(text) + 1));

	memcpy(label->text, text, strlen(text));
	return label;
}

static struct fixture *set_up(struct kunit *test)
{
	struct fixture *f = ks_test_new(test, struct fixture, 1);
	struct ks_label *module = label(test, "mod");
	unsigned int letter;

	for (letter = 'a'; letter <= 'h'; letter++) {
		f->frames[letter].function = label(test, (char []){ letter, 0 });
		f->frames[toupper(letter)].function = f->frames[letter].function;
		f->frames[toupper(letter)].module = module;
	}
	f->rules.depth = KS_MAX_DEPTH;
	return f;
}

static void add_pattern(struct ks_patterns *patterns, const char *glob, u8 value, bool module)
{
	u8 start = patterns->count * 7;

	strscpy(patterns->text + start, glob, 7);
	patterns->items[patterns->count++] = (struct ks_pattern){ start, value, module };
}

static const char *apply(struct fixture *f, const char *stack)
{
	unsigned int i;

	for (i = 0; stack[i]; i++)
		f->stack[i] = &f->frames[(u8)stack[i]];
	f->decided = ks_rules_apply(&f->rules, f->stack, i, &f->context);
	for (i = 0; i < f->context.depth; i++)
		f->kept[i] = f->context.frames[i] - f->frames;
	f->kept[i] = 0;
	return f->kept;
}

static void depth_cuts_the_outer_frames(struct kunit *test)
{
	struct fixture *f = set_up(test);

	f->rules.depth = 3;
	KUNIT_EXPECT_STREQ(test, apply(f, "abcde"), "abc");
	KUNIT_EXPECT_EQ(test, f->decided, 3);
	KUNIT_EXPECT_STREQ(test, apply(f, "ab"), "ab");
	KUNIT_EXPECT_EQ(test, f->decided, 3);
	KUNIT_EXPECT_STREQ(test, apply(f, ""), "");
}

static void the_innermost_depth_rule_counts_from_its_function(struct kunit *test)
{
	struct fixture *f = set_up(test);

	f->rules.depth = 3;
	add_pattern(&f->rules.depths, "b", 4, false);
	add_pattern(&f->rules.depths, "c", 1, false);
	KUNIT_EXPECT_STREQ(test, apply(f, "abcdefg"), "abcde");
	KUNIT_EXPECT_STREQ(test, apply(f, "acbdefg"), "ac");
	KUNIT_EXPECT_STREQ(test, apply(f, "adefbgh"), "ade");
}

static void no_rule_goes_past_the_greatest_depth(struct kunit *test)
{
	struct fixture *f = set_up(test);
	char stack[LONGEST + 1] = {};

	memset(stack, 'a', LONGEST);
	stack[10] = 'b';
	add_pattern(&f->rules.depths, "b", U8_MAX, false);
	KUNIT_EXPECT_EQ(test, strlen(apply(f, stack)), KS_MAX_DEPTH);
}

static void direct_recursion_folds_past_its_count(struct kunit *test)
{
	struct fixture *f = set_up(test);

	KUNIT_EXPECT_STREQ(test, apply(f, "aaaab"), "aaaab");
	f->rules.recursion = 2;
	KUNIT_EXPECT_STREQ(test, apply(f, "aaaabaaa"), "aabaa");
	KUNIT_EXPECT_STREQ(test, apply(f, "ababab"), "ababab");
	KUNIT_EXPECT_STREQ(test, apply(f, "aaAAA"), "aaAA");
	add_pattern(&f->rules.recursions, "b", 1, false);
	add_pattern(&f->rules.recursions, "c", 0, false);
	KUNIT_EXPECT_STREQ(test, apply(f, "aaabbbcccc"), "aabcccc");
}

static void neighbours_of_one_group_fold_into_the_innermost(struct kunit *test)
{
	struct fixture *f = set_up(test);

	add_pattern(&f->rules.groups, "mod", 0, true);
	add_pattern(&f->rules.groups, "b", 1, false);
	add_pattern(&f->rules.groups, "c", 1, false);
	add_pattern(&f->rules.groups, "[de]", 2, false);
	KUNIT_EXPECT_STREQ(test, apply(f, "aFGHaHG"), "aFaH");
	KUNIT_EXPECT_STREQ(test, apply(f, "cbcedab"), "ceab");
	f->rules.depth = 2;
	KUNIT_EXPECT_STREQ(test, apply(f, "FGHab"), "Fa");
	KUNIT_EXPECT_EQ(test, f->decided, 4);
}

static void the_first_pattern_that_matches_wins(struct kunit *test)
{
	struct fixture *f = set_up(test);
	struct ks_patterns *patterns = &f->rules.groups;

	add_pattern(patterns, "*", 0, true);
	add_pattern(patterns, "ext4_*", 0, false);
	add_pattern(patterns, "e*", 0, false);
	KUNIT_EXPECT_PTR_EQ(test, ks_match_name(patterns, "ext4_io"), &patterns->items[1]);
	KUNIT_EXPECT_NULL(test, ks_match_name(patterns, "xfs"));
	KUNIT_EXPECT_PTR_EQ(test, ks_match_frame(patterns, &f->frames['E']), &patterns->items[0]);
	KUNIT_EXPECT_PTR_EQ(test, ks_match_frame(patterns, &f->frames['e']), &patterns->items[2]);
	KUNIT_EXPECT_NULL(test, ks_match_frame(patterns, &f->frames['a']));
}

static int value_for(struct fixture *f, struct ks_patterns *patterns, u8 letter, int otherwise)
{
	const struct ks_pattern *pattern = ks_match_frame(patterns, &f->frames[letter]);

	return pattern ? pattern->value : otherwise;
}

static void delete_at(char *text, int at)
{
	memmove(text + at, text + at + 1, strlen(text + at));
}

/* The model makes one pass over the whole stack for each kind of rule. */
static void model_apply(struct fixture *f, char *text)
{
	int at, depth = f->rules.depth;

	for (at = (int)strlen(text) - 1; at > 0; at--) {
		int most = value_for(f, &f->rules.recursions, text[at], f->rules.recursion);

		if (most && at >= most && !memchr_inv(text + at - most, text[at], most))
			delete_at(text, at);
	}
	for (at = (int)strlen(text) - 1; at > 0; at--)
		if (value_for(f, &f->rules.groups, text[at], -1) ==
		    value_for(f, &f->rules.groups, text[at - 1], -2))
			delete_at(text, at);
	for (at = 0; text[at] && at < depth; at++) {
		if (value_for(f, &f->rules.depths, text[at], 0)) {
			depth = at + value_for(f, &f->rules.depths, text[at], 0);
			break;
		}
	}
	text[depth] = 0;
}

static void add_random_patterns(struct ks_patterns *patterns, struct rnd_state *random)
{
	static const char * const globs[] = { "a", "b", "c", "[cd]", "m*" };

	while (patterns->count < 4 && ks_below(random, 3)) {
		u32 choice = ks_below(random, ARRAY_SIZE(globs));

		add_pattern(patterns, globs[choice], 1 + ks_below(random, 3), *globs[choice] == 'm');
	}
}

static void agrees_with_the_model(struct kunit *test)
{
	struct rnd_state *random = ks_test_random(test);
	struct fixture *f = set_up(test);
	unsigned int round, i;

	for (round = 0; round < 1000; round++) {
		char stack[LONGEST] = {}, expected[LONGEST];
		unsigned int length = ks_below(random, 20);

		memset(&f->rules, 0, sizeof(f->rules));
		f->rules.depth = 1 + ks_below(random, 12);
		f->rules.recursion = ks_below(random, 3);
		add_random_patterns(&f->rules.depths, random);
		add_random_patterns(&f->rules.recursions, random);
		add_random_patterns(&f->rules.groups, random);
		for (i = 0; i < length; i++)
			stack[i] = i && ks_below(random, 2) ? stack[i - 1] :
							      "abcdeAB"[ks_below(random, 7)];
		strscpy(expected, stack);
		model_apply(f, expected);
		KUNIT_ASSERT_STREQ_MSG(test, apply(f, stack), expected, "stack %s", stack);

		/* The frames past those that decided make no difference. */
		if (f->decided <= length) {
			strscpy(stack + f->decided, "hg", 3);
			KUNIT_ASSERT_STREQ(test, apply(f, stack), expected);
		}
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(depth_cuts_the_outer_frames),
	KUNIT_CASE(the_innermost_depth_rule_counts_from_its_function),
	KUNIT_CASE(no_rule_goes_past_the_greatest_depth),
	KUNIT_CASE(direct_recursion_folds_past_its_count),
	KUNIT_CASE(neighbours_of_one_group_fold_into_the_innermost),
	KUNIT_CASE(the_first_pattern_that_matches_wins),
	KUNIT_CASE(agrees_with_the_model),
	{}
};

static struct kunit_suite rules_suite = {
	.name = "kallsites-rules",
	.test_cases = cases,
};

kunit_test_suite(rules_suite);
