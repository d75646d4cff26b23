/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a scan found. Findings hold no address. Once the scan has ended, only
 * their map of sites changes.
 */
#ifndef KS_FINDINGS_H
#define KS_FINDINGS_H

#include <linux/kref.h>

#include "holders/paths.h"
#include "survey/result.h"
#include "tables/retainers.h"
#include "tables/sites.h"

#define KS_SET_BITS 22
#define KS_UNTRACKED "untracked"
/* A scan treats the survey's groups as it does sites. A group's handle is its id, with this bit. */
#define KS_GROUP_HANDLE BIT(KS_HANDLE_BITS)

/**
 * struct ks_holding - the objects of one site or group that have one retainer set
 * @handle: the site or group
 * @set: the set's id, or 0 for lost objects
 * @root: for lost objects, the site or group of those that they hang from; may be @handle
 * @estimated: @objects, @bytes and @linked are scaled up from a sample
 * @objects: how many
 * @bytes: as handed out
 * @linked: how many are part of a list or a tree
 * @judged_bytes: of those that were looked at, and could have been found lost
 * @oldest: age in seconds, at the end of the scan
 * @youngest: likewise
 */
struct ks_holding {
	u32 handle;
	u32 set;
	u32 root;
	bool estimated;
	s64 objects;
	s64 bytes;
	s64 linked;
	s64 judged_bytes;
	u32 oldest;
	u32 youngest;
};

/**
 * struct ks_findings - the result of one scan
 * @users: the last scan, and open reports
 * @arena: of @names and @retainers
 * @names: of the retainers that are not sites, escaped
 * @retainers: the sets; those in @holdings are marked as used
 * @no_reference: the set that stands in @holdings for pages that are neither held nor lost
 * @page_table: likewise, for those that are page tables
 * @survey: that the scan began with, or NULL if there was no room for one
 * @paths: the holders, or NULL if there was no room to look for them
 * @moved: under ks_lock: for each handle of the scan's, the site now, or 0
 * @handles: the length of @moved
 * @holdings: by handle and set
 * @count: of @holdings
 * @objects: how many were looked for
 * @unreached: how many of those an inconclusive scan could not judge
 * @judged_bytes: the sum of that in @holdings; 0 if the scan is inconclusive
 * @unjudged_bytes: all other kernel memory in use, but for ours; likewise
 * @unreferenced_bytes: of the holdings of @no_reference
 * @passes: over all memory
 * @milliseconds: without the wait for min_age
 * @ended: by ks_now()
 */
struct ks_findings {
	struct kref users;
	struct ks_arena arena;
	struct ks_labels names;
	struct ks_retainers retainers;
	u32 no_reference;
	u32 page_table;
	struct ks_survey *survey;
	struct ks_paths *paths;
	u32 *moved;
	u32 handles;
	struct ks_holding *holdings;
	u32 count;
	u32 objects;
	u32 unreached;
	s64 judged_bytes;
	s64 unjudged_bytes;
	s64 unreferenced_bytes;
	u32 passes;
	u64 milliseconds;
	time64_t ended;
};

/* For sites below @handles. Returns NULL if there is no memory. */
struct ks_findings *ks_findings_create(u32 handles, u32 max_retainers);
/* These accept NULL. */
void ks_findings_put(struct ks_findings *findings);
/* Under ks_lock, while sites have successors. A site that is forgotten becomes 0. */
void ks_findings_follow(struct ks_findings *findings, const struct ks_sites *sites);

/* NULL if @handle is a site's. */
static inline const struct ks_group *ks_handle_group(const struct ks_findings *findings, u32 handle)
{
	return handle & KS_GROUP_HANDLE ? &findings->survey->groups[handle - KS_GROUP_HANDLE - 1] : NULL;
}

/* Where @handle is in an array that has all sites, and then all groups. */
static inline u32 ks_handle_place(const struct ks_findings *findings, u32 handle)
{
	return handle & KS_GROUP_HANDLE ? findings->handles + (handle & ~KS_GROUP_HANDLE) : handle;
}

static inline u32 ks_handle_places(const struct ks_findings *findings)
{
	return findings->handles + KS_MAX_GROUPS + 1;
}

/* A member of a set is a handle or a name's id, and the lowest bit tells which. */
static inline u32 ks_site_member(u32 handle)
{
	return handle << 1 | 1;
}

static inline u32 ks_name_member(const struct ks_label *name)
{
	return name->id << 1;
}

/* 0 if @member is a name. */
static inline u32 ks_member_handle(u32 member)
{
	return member & 1 ? member >> 1 : 0;
}

static inline const struct ks_label *ks_member_name(const struct ks_findings *findings, u32 member)
{
	return ks_arena_at(&findings->arena, member >> 1);
}

static inline bool ks_holding_is_unreferenced(const struct ks_findings *findings,
					      const struct ks_holding *holding)
{
	return holding->set == findings->no_reference || holding->set == findings->page_table;
}

static inline void ks_holding_add(struct ks_holding *to, const struct ks_holding *more)
{
	to->objects += more->objects;
	to->bytes += more->bytes;
	to->linked += more->linked;
	to->judged_bytes += more->judged_bytes;
	to->estimated |= more->estimated;
	to->oldest = max(to->oldest, more->oldest);
	to->youngest = min(to->youngest, more->youngest);
}

#endif /* KS_FINDINGS_H */
