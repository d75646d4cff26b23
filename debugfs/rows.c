// SPDX-License-Identifier: GPL-2.0
#include "rows.h"

struct order {
	ks_row_measure_t *measure;
	bool apart;
};

static int compare_rows(const void *left, const void *right, const void *arg)
{
	const struct ks_row *a = *(struct ks_row *const *)left, *b = *(struct ks_row *const *)right;
	const struct order *order = arg;

	if (order->apart && a->site->key.reclaimable != b->site->key.reclaimable)
		return a->site->key.reclaimable - b->site->key.reclaimable;
	/* Rows lie in the order of their handles. */
	return ks_larger_first(order->measure(a), order->measure(b)) ?: (a > b) - (a < b);
}

void ks_snapshot_sort(struct ks_snapshot *snapshot, ks_row_measure_t *measure, bool apart)
{
	struct order order = { measure, apart };

	ks_sort(snapshot->rows, snapshot->count, sizeof(*snapshot->rows), compare_rows, &order);
}

void ks_snapshot_keep(struct ks_snapshot *snapshot, ks_row_measure_t *measure)
{
	unsigned int i, kept = 0;

	for (i = 0; i < snapshot->count; i++)
		if (measure(snapshot->rows[i]))
			snapshot->rows[kept++] = snapshot->rows[i];
	snapshot->count = kept;
}

unsigned int ks_snapshot_limit(struct ks_snapshot *snapshot, unsigned int count, unsigned int factor)
{
	unsigned int kept = min(count, snapshot->config.listed * factor ?: count);

	snapshot->unlisted += count - kept;
	return kept;
}

unsigned int ks_snapshot_limit_rows(struct ks_snapshot *snapshot)
{
	unsigned int listed = snapshot->config.listed, i, kept = 0;
	int room[] = { listed, DIV_ROUND_UP(listed, 4) };

	for (i = 0; i < snapshot->count; i++)
		if (!listed || room[snapshot->rows[i]->site->key.reclaimable]-- > 0)
			snapshot->rows[kept++] = snapshot->rows[i];
	snapshot->unlisted = snapshot->count - kept;
	snapshot->count = kept;
	return kept;
}

s64 ks_row_bytes(const struct ks_row *row)
{
	return row->bytes;
}

s64 ks_row_growth(const struct ks_row *row)
{
	return row->grown_bytes;
}

s64 ks_snapshot_per_hour(const struct ks_snapshot *snapshot, s64 grown)
{
	return grown * 60 * 60 / max_t(s64, snapshot->baseline_seconds, 1);
}
