/* SPDX-License-Identifier: GPL-2.0 */
/* Step 6: turn the groups as they were counted into the result, with names and full figures. */
#ifndef KS_SURVEY_DRAFTS_H
#define KS_SURVEY_DRAFTS_H

#include "result.h"
#include "shape.h"

/* A trait tells objects apart without any site. It is one of these, with a value below. */
#define KS_TRAIT_VALUE	GENMASK(15, 0)
#define KS_BY_SYMBOL	BIT(16)		/* its number */
#define KS_BY_MODULE	BIT(17)		/* the hash of its name */
#define KS_BY_PATTERN	BIT(18)		/* a bit for each of the first words that is a pointer */
#define KS_BY_CALLER	BIT(19)		/* of vmalloc: its number as a symbol */
#define KS_BY_CACHE	BIT(20)

/* Misra and Gries's way to find the commonest values in a series. A count is never too high. */
struct ks_tally {
	u32 value;
	u32 count;
};

/* @trait is 0 if @guess is likely. For vmalloc areas, @cache is that of their vm_structs. */
struct ks_draft_key {
	struct ks_guess guess;
	u32 cache;
	u32 trait;
};

/* A group, of the objects that were read. */
struct ks_draft {
	struct ks_draft_key key;
	u32 objects;
	s64 bytes;
	struct ks_tally symbols[10];
	struct ks_tally traits[3];
};

/* In the order of their ids. */
struct ks_drafts {
	u32 count;
	struct ks_draft list[KS_MAX_GROUPS];
};

int ks_drafts_finish(struct ks_drafts *drafts, struct ks_shaper *shaper, struct ks_survey *survey);

#endif /* KS_SURVEY_DRAFTS_H */
