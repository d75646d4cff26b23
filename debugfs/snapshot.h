/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What an open file shows: the books as they stood when it was opened. Stacks and
 * names never change, so a snapshot copies only the figures.
 */
#ifndef KS_SNAPSHOT_H
#define KS_SNAPSHOT_H

#include <linux/sort.h>

#include "../module/books.h"
#include "scan_view.h"

/* A site's figures, in whole objects. */
struct ks_row {
	const struct ks_site *site;
	s64 bytes;
	s64 objects;
	s64 requested;
	s64 allocs;
	s64 failed;
	s64 peak;
	s64 grown_bytes;
	s64 grown_objects;
	s64 lifetimes[KS_AGES];
	s64 ages[KS_AGES];	/* with %KS_TAKE_AGES */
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

struct ks_snapshot {
	struct ks_books *books;
	struct ks_config config;
	struct ks_stats stats;
	unsigned long dropped;
	unsigned long own_bytes;
	time64_t time;
	time64_t recorded_seconds;
	time64_t baseline_seconds;
	unsigned int intervals;
	unsigned int thinned_sites;
	bool sampled;
	bool gaps;
	unsigned long breaks;
	struct ks_scan_view scan;

	/* Sites that have seen any allocation. Reports may sort and shorten @rows. */
	struct ks_row **rows;
	unsigned int count;

	/* For the report that the snapshot is taken for. */
	void *extra;

	struct list_head blocks;
};

/* Returns ERR_PTR() on failure. */
struct ks_snapshot *ks_snapshot_take(unsigned int parts);
void ks_snapshot_free(struct ks_snapshot *snapshot);
/* Zeroed memory that goes with the snapshot, or NULL. */
void *ks_snapshot_alloc(struct ks_snapshot *snapshot, size_t count, size_t size);

typedef s64 ks_row_measure_t(const struct ks_row *row);

/* Largest first; with @apart, all reclaimable sites come after the others. */
void ks_snapshot_sort(struct ks_snapshot *snapshot, ks_row_measure_t *measure, bool apart);
/* Drop the rows that measure 0. */
void ks_snapshot_keep(struct ks_snapshot *snapshot, ks_row_measure_t *measure);
/* As sort_r(), but yields the CPU. */
void ks_sort(void *items, size_t count, size_t size, cmp_r_func_t compare, const void *arg);

s64 ks_row_bytes(const struct ks_row *row);
s64 ks_row_growth(const struct ks_row *row);
s64 ks_snapshot_per_hour(const struct ks_snapshot *snapshot, s64 grown);

static inline int ks_larger_first(s64 a, s64 b)
{
	return (a < b) - (a > b);
}

#endif /* KS_SNAPSHOT_H */
