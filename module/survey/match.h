/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finds the site whose objects look like a given one.
 *
 * Each word speaks for a model or against it, by how much it would surprise us in another
 * type: a pointer to the same symbol says much, and a zero nothing. So do the object's
 * referrers, which are all there is to go by for a buffer or a string. A model fits if little
 * speaks against it. It wins if no model of another function fits nearly as well.
 */
#ifndef KS_SURVEY_MATCH_H
#define KS_SURVEY_MATCH_H

#include "models.h"
#include "result.h"

/**
 * struct ks_matcher - one survey's
 * @models: to choose from
 * @partial: not all slabs were read, so an object may have referrers that were not seen
 * @words: private: how many have been compared
 */
struct ks_matcher {
	struct ks_models models;
	bool partial;
	u64 words;
};

void ks_match(struct ks_matcher *matcher, const struct ks_shape *shape, u32 referrers,
	      struct ks_guess *guess);

#endif /* KS_SURVEY_MATCH_H */
