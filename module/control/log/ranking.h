/* SPDX-License-Identifier: GPL-2.0 */
/* The unreclaimable sites that matter most, found with no lock and in fixed memory. */
#ifndef KS_LOG_RANKING_H
#define KS_LOG_RANKING_H

#include "tables/sites.h"

#define KS_RANKS	3
/* A caller is sure to be found if it has more than one part in this many of the bytes. */
#define KS_CALLERS	16

/* @site is NULL in a place that no site has taken. @grown is recent growth. */
struct ks_ranked {
	const struct ks_site *site;
	s64 bytes;
	s64 grown;
};

/* The @sites whose stacks start at @frame. */
struct ks_caller {
	const struct ks_frame *frame;
	s64 bytes;
	unsigned int sites;
	struct ks_ranked largest;
};

/**
 * struct ks_ranking - of the unreclaimable sites
 * @bytes: of them all
 * @largest: by bytes
 * @growing: by recent growth, of those that have some
 * @caller: the one with most bytes. It shows a leak that is spread over many small sites
 * @intervals: private
 * @callers: private
 */
struct ks_ranking {
	s64 bytes;
	struct ks_ranked largest[KS_RANKS];
	struct ks_ranked growing[KS_RANKS];
	const struct ks_caller *caller;
	u32 intervals;
	struct ks_caller callers[KS_CALLERS];
};

/* Any context. @intervals have ended since the baseline. */
void ks_rank_sites(struct ks_ranking *ranking, struct ks_sites *sites, u32 intervals);

#endif /* KS_LOG_RANKING_H */
