/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A survey takes stock of all memory, whenever it was allocated, and follows no pointer.
 * Its steps are listed in survey.c, and docs/survey.md tells what they find and miss.
 */
#ifndef KS_SURVEY_H
#define KS_SURVEY_H

#include "result.h"
#include "slabs.h"

struct ks_profile;

/**
 * struct ks_last_survey - of the profile in force
 * @survey: NULL if there was none, or it failed
 * @failure: why it failed, or NULL
 */
struct ks_last_survey {
	struct ks_survey *survey;
	const char *failure;
};

/**
 * struct ks_stock - a survey, with the objects that are in its groups
 * @survey: a reference to the result, or NULL
 * @slabs: the content of each slot is the id of a group, or %KS_SLOT_UNUSED
 * @pool: private
 */
struct ks_stock {
	struct ks_survey *survey;
	struct ks_slabs *slabs;
	struct ks_pool pool;
};

/* Under ks_lock. */
extern struct ks_last_survey ks_last_survey;
/* One survey or scan at a time. Taken before ks_lock. */
extern struct mutex ks_survey_lock;

/* Not under either lock. Returns when the survey is done, or the caller gets a signal. */
int ks_survey(void);

/* Under ks_survey_lock. Make a survey, which becomes the last one. It may get less than @allowance. */
int ks_take_stock(struct ks_stock *stock, struct ks_profile *profile, struct ks_allowance allowance);
/* Harmless after a failure, which leaves @stock empty. */
void ks_stock_release(struct ks_stock *stock);

/* Under ks_lock. Free the last survey, and give this reason, or NULL, in its place. */
void ks_survey_discard(const char *failure);

/* What reports say of a survey or scan that ended with @err. */
static inline const char *ks_failure_of(int err)
{
	return err == -EINTR ? "it was interrupted" : "it ran out of memory";
}

#endif /* KS_SURVEY_H */
