// SPDX-License-Identifier: GPL-2.0
#include "match.h"

/* What speaks for a model. */
#define SAME_SYMBOL		24
#define SAME_TARGET		12
#define SOME_POINTER		4	/* where the model has several, or one to its own kind */
#define SAME_NUMBER		1
#define SAME_REFERRERS		20
#define SOME_REFERRERS		8

/* What speaks against it. */
#define OTHER_SYMBOL		24
#define POINTER_OR_NUMBER	12
#define SYMBOL_OR_ZERO		10
#define OTHER_TARGET		6
#define POINTER_OR_ZERO		3
#define LIST_END		1	/* a link to a neighbour, to a list's head or to itself */
#define OTHER_NUMBER		1
#define MISSING_REFERRER	8
#define EXTRA_REFERRER		3

/* A buffer is all numbers, so the sum of what they say is bounded. So is that of stale words. */
#define MAX_NUMBERS		8
#define MAX_STALE		4
/* Past this, no model fits. */
#define MAX_AGAINST		96
/* What a model must lead by. */
#define MARGIN			3
/* After this many words, which take some 3 * 10^9 instructions, only earlier winners are tried. */
#define MAX_WORDS		100000000

#define NUMBERS (BIT(KS_WORD_SMALL) | BIT(KS_WORD_TEXT) | BIT(KS_WORD_WIDE))

struct evidence {
	int pro;
	int con;
	int same_numbers;
	int other_numbers;
	int surplus;	/* against: pointers that the model lacks */
	int lacking;	/* against: the model's pointers that the object lacks */
};

struct rival {
	struct ks_model *model;
	int score;
};

static bool is_link(enum ks_word word, const struct ks_model *model)
{
	return word == KS_WORD_SLAB + model->cache || (word >= KS_WORD_SELF && word < KS_WORD_SLAB);
}

static void weigh_number(struct evidence *evidence, const struct ks_field *field, enum ks_word word)
{
	if (field->seen & BIT(word))
		evidence->same_numbers += word == KS_WORD_ZERO ? 0 : SAME_NUMBER;
	else if (field->seen & NUMBERS || !field->pointers[0])
		evidence->other_numbers += OTHER_NUMBER;
	else if (word != KS_WORD_ZERO)
		evidence->lacking += POINTER_OR_NUMBER;
	else
		evidence->lacking += field->seen == KS_SEEN_SYMBOL ? SYMBOL_OR_ZERO : POINTER_OR_ZERO;
}

static void weigh_pointer(struct evidence *evidence, const struct ks_model *model,
			  const struct ks_field *field, enum ks_word word)
{
	bool symbol = word >= KS_WORD_SYMBOL;

	if (word == field->pointers[0] || word == field->pointers[1]) {
		if (field->seen & (KS_SEEN_MANY | NUMBERS) || word == KS_WORD_SLAB + model->cache)
			evidence->pro += SOME_POINTER;
		else
			evidence->pro += symbol ? SAME_SYMBOL : SAME_TARGET;
	} else if (field->seen & KS_SEEN_MANY) {
		evidence->pro += field->seen & NUMBERS ? 0 : SOME_POINTER;
	} else if (!field->pointers[0]) {
		if (field->seen & NUMBERS)
			evidence->surplus += POINTER_OR_NUMBER;
		else
			evidence->surplus += symbol ? SYMBOL_OR_ZERO : POINTER_OR_ZERO;
	} else if (field->pointers[1] || is_link(word, model) || is_link(field->pointers[0], model)) {
		evidence->lacking += LIST_END;
	} else if (symbol && field->seen & KS_SEEN_SYMBOL) {
		evidence->con += OTHER_SYMBOL;
	} else {
		evidence->lacking += OTHER_TARGET;
	}
}

static void weigh_referrers(struct evidence *evidence, const struct ks_matcher *matcher,
			    const struct ks_model *model, u32 referrers)
{
	u32 shared = model->referrers & referrers, missing = model->referrers & ~referrers;

	if (shared & KS_REFERRER_CACHES &&
	    (!missing || hweight32(shared & ~KS_REFERRER_CACHES) >= KS_REFERRER_PLACE_BITS))
		evidence->pro += missing ? SOME_REFERRERS : SAME_REFERRERS;
	else if (matcher->partial || !model->placed)
		return;
	else if (missing)
		evidence->con += shared & KS_REFERRER_CACHES ? MISSING_REFERRER : 2 * MISSING_REFERRER;
	else if (referrers)
		evidence->con += EXTRA_REFERRER;
}

/*
 * Where the kernel does not clear what it allocates, a word that was never written is left from
 * an earlier object. Any of an object's pointers may be such. So may the model's, but only the
 * very same referrers, from another cache, are reason enough to overlook those.
 */
static void allow_for_stale_words(struct evidence *evidence, const struct ks_model *model, u32 referrers)
{
	evidence->surplus = min(evidence->surplus, MAX_STALE);
	evidence->other_numbers = min(evidence->other_numbers, MAX_NUMBERS / 2);
	if (referrers == model->referrers && referrers & KS_REFERRER_CACHES & ~ks_referrer_cache(model->cache))
		evidence->lacking = min(evidence->lacking, MAX_STALE - evidence->surplus);
}

/* Returns false if the model does not fit. */
static bool weigh(struct ks_matcher *matcher, const struct ks_shape *shape, u32 referrers,
		  struct rival *rival)
{
	const struct ks_model *model = rival->model;
	struct evidence evidence = {};
	unsigned int at;

	weigh_referrers(&evidence, matcher, model, referrers);
	for (at = 0; at < model->length && evidence.con <= MAX_AGAINST; at++) {
		if (shape->words[at] < KS_WORD_FIRST_POINTER)
			weigh_number(&evidence, &model->fields[at], shape->words[at]);
		else
			weigh_pointer(&evidence, model, &model->fields[at], shape->words[at]);
	}
	matcher->words += at;
	if (!matcher->models.zeroed)
		allow_for_stale_words(&evidence, model, referrers);
	evidence.pro += min(evidence.same_numbers, MAX_NUMBERS);
	evidence.con += min(evidence.other_numbers, MAX_NUMBERS) + evidence.surplus + evidence.lacking;
	rival->score = evidence.pro - evidence.con;
	return evidence.con <= min(2 + evidence.pro / 3, MAX_AGAINST);
}

/*
 * Keep the best model of each of the best functions, in order. Among the sites of one function,
 * that with most objects comes first, and stays unless another is clearly better.
 */
static void rank(struct rival rivals[KS_MAX_CANDIDATES], struct rival new)
{
	unsigned int at = 0;

	while (at < KS_MAX_CANDIDATES - 1 && rivals[at].model &&
	       rivals[at].model->function != new.model->function)
		at++;
	if (rivals[at].model && rivals[at].model->function == new.model->function &&
	    new.score < rivals[at].score + MARGIN)
		new.model = rivals[at].model;
	if (rivals[at].model && new.score <= rivals[at].score)
		return;
	for (; at && rivals[at - 1].score < new.score; at--)
		rivals[at] = rivals[at - 1];
	rivals[at] = new;
}

void ks_match(struct ks_matcher *matcher, const struct ks_shape *shape, u32 referrers,
	      struct ks_guess *guess)
{
	const struct ks_models *models = &matcher->models;
	struct rival rivals[KS_MAX_CANDIDATES] = {};
	unsigned int i, count;

	for (i = models->starts[shape->cache]; i < models->starts[shape->cache + 1]; i++) {
		struct rival rival = { models->list[i] };

		if ((matcher->words < MAX_WORDS || rival.model->has_won) &&
		    weigh(matcher, shape, referrers, &rival))
			rank(rivals, rival);
	}

	*guess = (struct ks_guess){};
	for (count = 0; count < KS_MAX_CANDIDATES && rivals[count].model &&
			rivals[count].score > rivals[0].score - MARGIN; count++) {
		rivals[count].model->has_won = true;
		/* In one order, so that equal guesses can be told. */
		for (i = count; i && guess->sites[i - 1] > rivals[count].model->site->handle; i--)
			guess->sites[i] = guess->sites[i - 1];
		guess->sites[i] = rivals[count].model->site->handle;
	}
	/* A blank object fits every blank model, and that is no reason to name one. */
	guess->likely = count == 1 && rivals[0].score > 0;
}
