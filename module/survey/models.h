/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Step 4: learn what the objects of each site look like, from some that are recorded.
 * match.h compares a shape with these models.
 */
#ifndef KS_SURVEY_MODELS_H
#define KS_SURVEY_MODELS_H

#include "shape.h"

/* In a field's `seen`, beside a bit for each class of number. */
#define KS_SEEN_POINTER	BIT(KS_WORD_FIRST_POINTER)
#define KS_SEEN_SYMBOL	(KS_SEEN_POINTER << 1)
#define KS_SEEN_MANY	(KS_SEEN_POINTER << 2)	/* more than two classes of pointer */

/**
 * struct ks_field - what one word has been in a site's objects
 * @pointers: the first two classes of pointer, or 0
 * @seen: see above
 */
struct ks_field {
	u16 pointers[2];
	u8 seen;
} __packed;

/**
 * struct ks_model - the objects of one site
 * @site: that one
 * @function: its innermost
 * @objects: how many it has
 * @referrers: the bits that most of the examples have
 * @cache: its number
 * @length: the words that mean something
 * @examples: the objects that were read
 * @placed: those of them whose referrers are known
 * @has_won: a shape has been matched with it
 * @votes: for each bit of @referrers
 * @fields: one for each word
 */
struct ks_model {
	const struct ks_site *site;
	const struct ks_label *function;
	s64 objects;
	u32 referrers;
	u16 cache;
	u8 length;
	u8 examples;
	u8 placed;
	bool has_won;
	u8 votes[32];
	struct ks_field fields[KS_SHAPE_WORDS];
};

/**
 * struct ks_models - all of them
 * @list: by cache, and then the site with most objects first
 * @starts: for each cache and the one after the last, its first place in @list
 * @zeroed: the kernel clears what it allocates, so no word is left from an earlier object
 */
struct ks_models {
	struct ks_model **list;
	u32 starts[KS_MAX_CACHES + 1];
	bool zeroed;
};

/* @models starts zeroed. They may take @bytes; past that, the sites made last get none. */
int ks_models_learn(struct ks_models *models, struct ks_shaper *shaper, struct ks_pool *pool,
		    size_t bytes);

#endif /* KS_SURVEY_MODELS_H */
