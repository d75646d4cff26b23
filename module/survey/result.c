// SPDX-License-Identifier: GPL-2.0
#include "kallsites.h"
#include "result.h"

struct ks_survey *ks_survey_create(void)
{
	struct ks_survey *survey = ks_budget_alloc(&ks_budget, sizeof(*survey));

	if (survey)
		kref_init(&survey->users);
	return survey;
}

struct ks_survey *ks_survey_get(struct ks_survey *survey)
{
	if (survey)
		kref_get(&survey->users);
	return survey;
}

static void release(struct kref *users)
{
	struct ks_survey *survey = container_of(users, struct ks_survey, users);

	ks_budget_free(&ks_budget, survey->groups, survey->count * sizeof(*survey->groups));
	ks_budget_free(&ks_budget, survey, sizeof(*survey));
}

void ks_survey_put(struct ks_survey *survey)
{
	if (survey)
		kref_put(&survey->users, release);
}

void ks_survey_follow(struct ks_survey *survey, const struct ks_sites *sites)
{
	unsigned int i, n;

	for (i = 0; survey && i < survey->count; i++) {
		u32 *handles = survey->groups[i].guess.sites;

		for (n = 0; n < KS_MAX_CANDIDATES; n++)
			WRITE_ONCE(handles[n], ks_site_now(sites, handles[n]));
	}
}
