// SPDX-License-Identifier: GPL-2.0
#include <linux/err.h>
#include <linux/math64.h>
#include <linux/overflow.h>

#include "../module/descriptors.h"
#include "../module/entry.h"
#include "snapshot.h"

struct block {
	struct list_head link;
	size_t bytes;
	u64 data[];
};

struct collection {
	struct ks_snapshot *snapshot;
	struct ks_row *by_handle;
	u32 end;
};

struct order {
	ks_row_measure_t *measure;
	bool apart;
};

struct comparison {
	cmp_r_func_t compare;
	const void *arg;
};

void *ks_snapshot_alloc(struct ks_snapshot *snapshot, size_t count, size_t size)
{
	size_t bytes = size_add(sizeof(struct block), size_mul(count, size));
	struct block *block = ks_budget_alloc(&ks_budget, bytes);

	if (!block)
		return NULL;
	block->bytes = bytes;
	list_add(&block->link, &snapshot->blocks);
	return block->data;
}

void ks_snapshot_free(struct ks_snapshot *snapshot)
{
	struct block *block, *next;

	list_for_each_entry_safe(block, next, &snapshot->blocks, link)
		ks_budget_free(&ks_budget, block, block->bytes);
	ks_findings_put(snapshot->scan.findings);
	ks_books_put(snapshot->books);
	ks_budget_free(&ks_budget, snapshot, sizeof(*snapshot));
}

static int collect_site(struct ks_site *site, void *arg)
{
	struct collection *collection = arg;
	struct ks_snapshot *snapshot = collection->snapshot;
	const struct ks_site_key *key = &site->key;
	struct ks_reading now;
	struct ks_row *row;
	unsigned int i;

	if (site->handle >= collection->end)
		return 0;
	ks_site_read(site, &now);
	if (!now.counters[KS_ALLOCS] && !now.counters[KS_FAILED])
		return 0;

	row = &collection->by_handle[site->handle];
	row->site = site;
	row->bytes = now.counters[KS_BYTES];
	row->objects = ks_whole_objects(key, now.objects);
	row->requested = now.counters[KS_REQUESTED];
	row->allocs = ks_whole_objects(key, now.counters[KS_ALLOCS]);
	row->failed = now.counters[KS_FAILED];
	row->peak = site->history.peak;
	row->grown_bytes = now.grown_bytes;
	row->grown_objects = ks_whole_objects(key, now.grown_objects);
	row->rising = site->history.rising;
	row->steady = ks_site_grew_steadily(site, now.grown_bytes, snapshot->intervals);
	row->estimated = ks_site_is_estimated(site);
	row->max_shift = READ_ONCE(site->max_shift);
	row->missed_frees = atomic_read(&site->missed_frees);
	for (i = 0; i < KS_AGES; i++)
		row->lifetimes[i] = ks_whole_objects(key, now.counters[KS_FREES + i]);
	snapshot->rows[snapshot->count++] = row;
	return 0;
}

static u64 collect_age(unsigned long address, u64 entry, void *arg)
{
	struct collection *collection = arg;
	u32 handle = ks_entry_handle(entry);
	struct ks_row *row = collection->by_handle + handle;

	if (handle < collection->end && row->site)
		row->ages[ks_age_class(ks_entry_age(entry, ks_now()))] +=
			ks_entry_amount(&row->site->key, entry).objects;
	return entry;
}

static int collect_rows(struct ks_snapshot *snapshot, unsigned int parts)
{
	struct ks_books *books = snapshot->books;
	struct collection collection = { snapshot, NULL, ks_sites_end(&books->sites) };
	unsigned int i, age;

	collection.by_handle = ks_snapshot_alloc(snapshot, collection.end, sizeof(struct ks_row));
	snapshot->rows = ks_snapshot_alloc(snapshot, collection.end, sizeof(struct ks_row *));
	if (!collection.by_handle || !snapshot->rows)
		return -ENOMEM;
	ks_sites_walk(&books->sites, collect_site, &collection);
	if (!(parts & KS_TAKE_AGES))
		return 0;

	ks_objects_walk(&books->objects, collect_age, &collection);
	for (i = 0; i < snapshot->count; i++) {
		struct ks_row *row = snapshot->rows[i];

		for (age = 0; age < KS_AGES; age++)
			row->ages[age] = ks_whole_objects(&row->site->key, row->ages[age]);
	}
	return 0;
}

static int count_inexact(struct ks_site *site, void *arg)
{
	struct ks_snapshot *snapshot = arg;

	if (site->key.sample)
		snapshot->sampled |= !!atomic64_read(&site->counters[KS_ALLOCS]);
	else
		snapshot->thinned_sites += ks_site_is_estimated(site);
	return 0;
}

static int collect(struct ks_snapshot *snapshot, unsigned int parts)
{
	struct ks_books *books = ks_books_get();
	time64_t now = ks_now();

	snapshot->books = books;
	snapshot->config = *ks_config_locked();
	snapshot->sampled = snapshot->config.sample;
	snapshot->dropped = ks_books_stats(books, &snapshot->stats);
	snapshot->own_bytes = atomic_long_read(&ks_budget.used);
	snapshot->time = ktime_get_real_seconds();
	snapshot->recorded_seconds = now - books->opened;
	snapshot->baseline_seconds = now - books->baseline;
	snapshot->intervals = books->intervals;
	ks_books_check_probes(books);
	snapshot->gaps = books->gaps;
	snapshot->breaks = books->breaks;
	ks_sites_flush(&books->sites);
	ks_sites_walk(&books->sites, count_inexact, snapshot);
	if (ks_scan_view_take(snapshot, parts))
		return -ENOMEM;
	return parts & KS_TAKE_ROWS ? collect_rows(snapshot, parts) : 0;
}

struct ks_snapshot *ks_snapshot_take(unsigned int parts)
{
	struct ks_snapshot *snapshot = ks_budget_alloc(&ks_budget, sizeof(*snapshot));
	int err;

	if (!snapshot)
		return ERR_PTR(-ENOMEM);
	INIT_LIST_HEAD(&snapshot->blocks);
	err = mutex_lock_killable(&ks_lock);
	if (!err) {
		err = collect(snapshot, parts);
		ks_name_frames(snapshot->books);
		mutex_unlock(&ks_lock);
	}
	err = err ?: ks_scan_view_finish(snapshot);
	if (err) {
		ks_snapshot_free(snapshot);
		return ERR_PTR(err);
	}
	return snapshot;
}

static int compare_and_yield(const void *a, const void *b, const void *arg)
{
	const struct comparison *comparison = arg;

	if (need_resched())
		cond_resched();
	return comparison->compare(a, b, comparison->arg);
}

void ks_sort(void *items, size_t count, size_t size, cmp_r_func_t compare, const void *arg)
{
	struct comparison comparison = { compare, arg };

	sort_r(items, count, size, compare_and_yield, NULL, &comparison);
}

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
