/* SPDX-License-Identifier: GPL-2.0 */
/*
 * All that a report is given: the profile, the last survey and the last scan as they stood
 * when its file was opened. Stacks and names never change, so a snapshot copies only the figures.
 */
#ifndef KS_SNAPSHOT_H
#define KS_SNAPSHOT_H

#include <linux/sort.h>

#include "kernel/meminfo.h"
#include "record/config.h"
#include "record/stats.h"
#include "scan_view.h"
#include "survey/result.h"
#include "tables/pool.h"

/* A site's figures, in whole objects. */
struct ks_row {
	const struct ks_site *site;
	s64 bytes;
	s64 objects;
	s64 requested;
	s64 allocs;
	s64 allocated;		/* the bytes of @allocs */
	s64 failed;
	s64 peak;
	s64 grown_bytes;
	s64 grown_objects;
	s64 lifetimes[KS_AGES];
	s64 ages[KS_AGES];	/* with %KS_TAKE_AGES */
	s64 orphaned;		/* bytes; likewise */
	u32 rising;
	u32 missed_frees;
	u8 max_shift;
	bool steady;		/* its growth has a rate */
	bool estimated;
};

/* The parts that cost time to take. */
#define KS_TAKE_ROWS	BIT(0)
#define KS_TAKE_AGES	BIT(1)
#define KS_TAKE_HOLDINGS BIT(2)

enum ks_table {
	KS_TABLE_FRAMES,
	KS_TABLE_CONTEXTS,
	KS_TABLE_SITES,
	KS_TABLE_OBJECTS,
	KS_TABLE_TRAILS,
	KS_TABLE_RETAINERS,
	KS_TABLES
};

struct ks_snapshot {
	struct ks_config config;
	struct ks_stats stats;
	unsigned long dropped;
	unsigned long own_bytes;
	time64_t time;
	time64_t recorded_seconds;
	time64_t baseline_seconds;
	unsigned int intervals;
	unsigned int thinned_sites;
	unsigned int pools_attached;
	bool sampled;
	bool gaps;
	unsigned long breaks;
	struct ks_meminfo meminfo_before;	/* at the load or reset */
	struct ks_scan_view scan;
	struct ks_survey *survey;		/* the last, or NULL */
	const char *survey_failure;

	/* Sites that have seen any allocation. Reports may sort and shorten @rows. */
	struct ks_row **rows;
	unsigned int count;

	/* For the report that the snapshot is taken for. */
	void *extra;
	unsigned int unlisted;	/* entries that it leaves out */

	/* Private. */
	struct ks_profile *profile;
	struct ks_pool pool;
	u8 *titles;	/* by handle, below @titled */
	u32 titled;
};

/* Returns ERR_PTR() on failure. */
struct ks_snapshot *ks_snapshot_take(unsigned int parts);
void ks_snapshot_free(struct ks_snapshot *snapshot);

const struct ks_site *ks_snapshot_site(const struct ks_snapshot *snapshot, u32 handle);
/* The position in its stack of the frame that stands for a site; see titles.h. */
unsigned int ks_snapshot_title(const struct ks_snapshot *snapshot, const struct ks_site *site);
/* These two read the tables as they are now. @stats starts zeroed. */
void ks_snapshot_table_stats(const struct ks_snapshot *snapshot,
			     struct ks_table_stats stats[KS_TABLES]);
/* Copies, as a dropped descriptor can be used again. Returns their number, or an error. */
int ks_snapshot_frames(struct ks_snapshot *snapshot, struct ks_frame **frames);

/* As sort_r(), but yields the CPU. */
void ks_sort(void *items, size_t count, size_t size, cmp_r_func_t compare, const void *arg);

/* Zeroed memory that goes with the snapshot, or NULL. */
static inline void *ks_snapshot_alloc(struct ks_snapshot *snapshot, size_t count, size_t size)
{
	return ks_pool_alloc(&snapshot->pool, count, size);
}

static inline int ks_larger_first(s64 a, s64 b)
{
	return (a < b) - (a > b);
}

#endif /* KS_SNAPSHOT_H */
