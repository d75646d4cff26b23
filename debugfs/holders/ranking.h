/* SPDX-License-Identifier: GPL-2.0 */
/* The last scan's holders with their sums, for the reports to sort. */
#ifndef KS_RANKING_H
#define KS_RANKING_H

#include "debugfs/report.h"

#define KS_NO_HOLDERS "there was no room to look for holders"

/* The objects or pages at the end of one path. @handle is their site's now, or 0 for pages. */
struct ks_part {
	u32 step;
	u32 handle;
	s64 objects;
};

/**
 * struct ks_rank - what one holder has
 * @holder: which
 * @parts: by handle
 * @count: of @parts
 * @estimated: some are scaled up from a sample
 * @objects: of its sites and groups
 * @bytes: of those
 * @reclaimable: the part of @bytes that is
 * @page_bytes: of the pages that it leads to, and that the scan does not judge
 */
struct ks_rank {
	const struct ks_holder *holder;
	struct ks_part *parts;
	u32 count;
	bool estimated;
	s64 objects;
	s64 bytes;
	s64 reclaimable;
	s64 page_bytes;
};

/**
 * struct ks_ranking - all of them
 * @paths: NULL if there are none
 * @ranks: of those that hold anything, in no order
 * @count: of @ranks
 * @total: their sums
 */
struct ks_ranking {
	const struct ks_paths *paths;
	struct ks_rank *ranks;
	u32 count;
	struct ks_rank total;
};

/* Needs %KS_TAKE_HOLDINGS. */
int ks_rank_holders(struct ks_snapshot *snapshot, struct ks_ranking *ranking);
void ks_rank_add(struct ks_rank *to, const struct ks_rank *more);
/* The part with the most bytes after @after, or after NULL the largest. NULL if there is none. */
const struct ks_part *ks_next_largest(const struct ks_paths *paths, const struct ks_rank *rank,
				      const struct ks_part *after);

#endif /* KS_RANKING_H */
