/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a survey found. It holds no address. Its names are the profile's, and once it is
 * made, only the handles of its sites change.
 */
#ifndef KS_SURVEY_RESULT_H
#define KS_SURVEY_RESULT_H

#include <linux/kref.h>

#include "record/config.h"
#include "tables/sites.h"
#include "usage.h"

#define KS_MAX_GROUPS		4096
#define KS_MAX_CANDIDATES	4
#define KS_GROUP_SYMBOLS	4

/**
 * struct ks_guess - which sites have objects that look the same
 * @sites: their handles, one for each function; 0 in the rest. Read them with READ_ONCE()
 * @likely: there is one, and enough speaks for it. Otherwise they are only candidates
 */
struct ks_guess {
	u32 sites[KS_MAX_CANDIDATES];
	bool likely;
};

/**
 * struct ks_group - objects that have no site, and look alike
 * @kind: %KS_SLAB, or %KS_VMALLOC for the areas of one caller
 * @estimated: the figures are scaled up from a sample of slabs
 * @cache: its number in the usage; 0 for vmalloc
 * @fingerprint: the same for such objects in every survey
 * @objects: how many
 * @bytes: as handed out
 * @read: how many of @objects were read
 * @symbols: that most of them point to, or NULL; for vmalloc, the caller
 * @module: of the first of @symbols that has one, or NULL
 * @guess: where they come from
 */
struct ks_group {
	u8 kind;
	bool estimated;
	u16 cache;
	u32 fingerprint;
	s64 objects;
	s64 bytes;
	s64 read;
	const struct ks_label *symbols[KS_GROUP_SYMBOLS];
	const struct ks_label *module;
	struct ks_guess guess;
};

/**
 * struct ks_survey - the result of one survey
 * @users: the last survey, the findings of its scan, and open reports
 * @groups: a group's id is its place here, plus one
 * @count: of @groups
 * @sampled: not all slabs were read
 * @time: when it ended, in seconds since 1970
 * @milliseconds: that it took
 * @usage: of all RAM
 */
struct ks_survey {
	struct kref users;
	struct ks_group *groups;
	u32 count;
	bool sampled;
	time64_t time;
	u64 milliseconds;
	struct ks_usage usage;
};

/* An empty one with one reference, or NULL. */
struct ks_survey *ks_survey_create(void);
/* These accept NULL. */
struct ks_survey *ks_survey_get(struct ks_survey *survey);
void ks_survey_put(struct ks_survey *survey);
/* Under ks_lock, while sites have successors. */
void ks_survey_follow(struct ks_survey *survey, const struct ks_sites *sites);

static inline u32 ks_group_id(const struct ks_survey *survey, const struct ks_group *group)
{
	return group - survey->groups + 1;
}

static inline const struct ks_cache_copy *ks_group_cache(const struct ks_survey *survey,
							 const struct ks_group *group)
{
	return &survey->usage.caches[group->cache].is;
}

#endif /* KS_SURVEY_RESULT_H */
