/* SPDX-License-Identifier: GPL-2.0 */
/* The last scan's findings as a snapshot shows them: under the ids that sites have now. */
#ifndef KS_SCAN_VIEW_H
#define KS_SCAN_VIEW_H

#include "scan/findings.h"

struct ks_snapshot;

/* The sums of a group's holdings. */
struct ks_verdict {
	struct ks_holding lost;
	struct ks_holding held;
};

/**
 * struct ks_scan_view - a snapshot's part of the last scan
 * @findings: NULL if there was none, or it failed
 * @inconclusive: why it is inconclusive, or NULL
 * @seconds_ago: since it ended
 * @moved: a copy of that in @findings
 * @holdings: by handle and set, so with those of groups last; reports may sort and shorten them
 * @count: of @holdings
 * @lost: the sum of the lost ones of sites
 * @lost_sites: how many sites those are
 * @lost_in_groups: the same for groups
 * @lost_groups: likewise
 * @verdicts: by the places of the groups
 * @shares: of the sites' main holders, by the handles that the sites have now
 * @share_count: of @shares
 *
 * All from @moved on need %KS_TAKE_HOLDINGS.
 */
struct ks_scan_view {
	struct ks_findings *findings;
	const char *inconclusive;
	time64_t seconds_ago;
	u32 *moved;
	struct ks_holding *holdings;
	u32 count;
	struct ks_holding lost;
	u32 lost_sites;
	struct ks_holding lost_in_groups;
	u32 lost_groups;
	struct ks_verdict *verdicts;
	struct ks_share *shares;
	u32 share_count;
};

/* For snapshot.c: the first under ks_lock, and the second after it. */
int ks_scan_view_take(struct ks_snapshot *snapshot, unsigned int parts);
int ks_scan_view_finish(struct ks_snapshot *snapshot);

/* Keep the lost holdings, one a site or group, or the others; largest first. Returns how many. */
u32 ks_scan_view_keep(struct ks_snapshot *snapshot, bool lost);
/* NULL if it is of a group. */
const struct ks_site *ks_holding_site(const struct ks_snapshot *snapshot,
				      const struct ks_holding *holding);

/* The handle that one of the scan's has now, or 0. A group keeps its handle. */
u32 ks_handle_now(const struct ks_scan_view *view, u32 handle);
/* Of the site or group that has @handle now. Its step is 0 if that has no holder. */
struct ks_share ks_main_share(const struct ks_scan_view *view, u32 handle);

/* The site that a member of a set is now, or NULL if it is a group or has only a name. */
const struct ks_site *ks_retainer_site(const struct ks_snapshot *snapshot, u32 member);

#endif /* KS_SCAN_VIEW_H */
