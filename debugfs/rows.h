/* SPDX-License-Identifier: GPL-2.0 */
/* Sorts and selects the rows of a snapshot. */
#ifndef KS_ROWS_H
#define KS_ROWS_H

#include "control/snapshot.h"

typedef s64 ks_row_measure_t(const struct ks_row *row);

/* Largest first; with @apart, all reclaimable sites come after the others. */
void ks_snapshot_sort(struct ks_snapshot *snapshot, ks_row_measure_t *measure, bool apart);
/* Drop the rows that measure 0. */
void ks_snapshot_keep(struct ks_snapshot *snapshot, ks_row_measure_t *measure);
/* How many of @count entries to list, at @factor times the setting. It counts the rest. */
unsigned int ks_snapshot_limit(struct ks_snapshot *snapshot, unsigned int count, unsigned int factor);
/* Limit rows that are sorted apart. The reclaimable ones get a quarter as many. */
unsigned int ks_snapshot_limit_rows(struct ks_snapshot *snapshot);

s64 ks_row_bytes(const struct ks_row *row);
s64 ks_row_growth(const struct ks_row *row);
s64 ks_snapshot_per_hour(const struct ks_snapshot *snapshot, s64 grown);

#endif /* KS_ROWS_H */
