// SPDX-License-Identifier: GPL-2.0
#include <linux/err.h>
#include <linux/sort.h>

#include "hooks/private.h"
#include "record/entry.h"
#include "record/profile.h"
#include "record/review/taken.h"
#include "recording.h"
#include "snapshot.h"
#include "stack/descriptors.h"
#include "survey/survey.h"
#include "titles.h"

struct collection {
	struct ks_snapshot *snapshot;
	struct ks_row *by_handle;
	u32 end;
};

void ks_snapshot_free(struct ks_snapshot *snapshot)
{
	ks_pool_destroy(&snapshot->pool);
	ks_findings_put(snapshot->scan.findings);
	ks_survey_put(snapshot->survey);
	ks_profile_put(snapshot->profile);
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
	row->allocated = key->unit ? row->allocs * key->unit : now.counters[KS_VARIED];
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
	struct ks_amount amount;

	if (handle >= collection->end || !row->site)
		return entry;
	amount = ks_entry_amount(&row->site->key, entry);
	row->ages[ks_age_class(ks_entry_age(entry, ks_now()))] += amount.objects;
	if (row->site->key.taken && ks_taken_is_orphaned(address))
		row->orphaned += amount.bytes;
	return entry;
}

static int collect_rows(struct ks_snapshot *snapshot, unsigned int parts)
{
	struct ks_profile *profile = snapshot->profile;
	struct collection collection = { snapshot, NULL, ks_sites_end(&profile->sites) };
	unsigned int i, age;

	collection.by_handle = ks_snapshot_alloc(snapshot, collection.end, sizeof(struct ks_row));
	snapshot->rows = ks_snapshot_alloc(snapshot, collection.end, sizeof(struct ks_row *));
	if (!collection.by_handle || !snapshot->rows)
		return -ENOMEM;
	ks_sites_walk(&profile->sites, collect_site, &collection);
	if (!(parts & KS_TAKE_AGES))
		return 0;

	ks_objects_walk(&profile->objects, collect_age, &collection);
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
	struct ks_profile *profile = ks_profile_get();
	time64_t now = ks_now();

	snapshot->profile = profile;
	snapshot->config = *ks_config_locked();
	snapshot->sampled = snapshot->config.sample;
	snapshot->dropped = ks_recording_stats(&snapshot->stats);
	snapshot->meminfo_before = profile->meminfo;
	snapshot->own_bytes = atomic_long_read(&ks_budget.used);
	snapshot->time = ktime_get_real_seconds();
	snapshot->recorded_seconds = now - profile->created;
	snapshot->baseline_seconds = now - profile->baseline;
	snapshot->intervals = profile->intervals;
	ks_recording_check();
	snapshot->pools_attached = ks_private_pools_attached();
	snapshot->gaps = profile->gaps;
	snapshot->breaks = profile->breaks;
	if (parts & KS_TAKE_ROWS)
		ks_recording_review();
	ks_sites_flush(&profile->sites);
	ks_sites_walk(&profile->sites, count_inexact, snapshot);
	snapshot->survey = ks_survey_get(ks_last_survey.survey);
	snapshot->survey_failure = ks_last_survey.failure;
	if (ks_scan_view_take(snapshot, parts))
		return -ENOMEM;
	return parts & KS_TAKE_ROWS ? collect_rows(snapshot, parts) : 0;
}

static int find_titles(struct ks_snapshot *snapshot, u32 end)
{
	snapshot->titles = ks_snapshot_alloc(snapshot, end, sizeof(*snapshot->titles));
	if (!snapshot->titles)
		return -ENOMEM;
	snapshot->titled = end;
	return ks_titles_find(&snapshot->profile->sites, end, snapshot->titles);
}

struct ks_snapshot *ks_snapshot_take(unsigned int parts)
{
	struct ks_snapshot *snapshot = ks_budget_alloc(&ks_budget, sizeof(*snapshot));
	u32 named = 0;
	int err;

	if (!snapshot)
		return ERR_PTR(-ENOMEM);
	ks_pool_init(&snapshot->pool, &ks_budget);
	err = mutex_lock_killable(&ks_lock);
	if (!err) {
		err = collect(snapshot, parts);
		named = ks_sites_end(&snapshot->profile->sites);
		ks_name_frames(&snapshot->profile->stacks);
		mutex_unlock(&ks_lock);
	}
	err = err ?: ks_scan_view_finish(snapshot);
	if (!err && parts)
		err = find_titles(snapshot, named);
	if (err) {
		ks_snapshot_free(snapshot);
		return ERR_PTR(err);
	}
	return snapshot;
}

const struct ks_site *ks_snapshot_site(const struct ks_snapshot *snapshot, u32 handle)
{
	return ks_site(&snapshot->profile->sites, handle);
}

unsigned int ks_snapshot_title(const struct ks_snapshot *snapshot, const struct ks_site *site)
{
	return site->handle < snapshot->titled ? snapshot->titles[site->handle] :
						 ks_title_by_names(site->key.context);
}

void ks_snapshot_table_stats(const struct ks_snapshot *snapshot,
			     struct ks_table_stats stats[KS_TABLES])
{
	struct ks_stacks *stacks = &snapshot->profile->stacks;

	ks_index_stats(&stacks->frames.index, &stats[KS_TABLE_FRAMES]);
	ks_index_stats(&stacks->contexts.index, &stats[KS_TABLE_CONTEXTS]);
	ks_sites_stats(&snapshot->profile->sites, &stats[KS_TABLE_SITES]);
	ks_objects_stats(&snapshot->profile->objects, &stats[KS_TABLE_OBJECTS]);
	ks_trails_stats(ks_stacks_lock_trails(stacks), &stats[KS_TABLE_TRAILS]);
	ks_stacks_unlock_trails(stacks);
	if (snapshot->scan.findings)
		ks_index_stats(&snapshot->scan.findings->retainers.index, &stats[KS_TABLE_RETAINERS]);
}

struct frame_copies {
	struct ks_frame *frames;
	unsigned int count;
	unsigned int room;
};

static bool copy_frame(void *entry, void *arg)
{
	const struct ks_frame *frame = entry;
	struct frame_copies *copies = arg;

	if (copies->count < copies->room && ks_frame_has_name(frame))
		copies->frames[copies->count++] = (struct ks_frame){
			.flags = READ_ONCE(frame->flags), .step = frame->step, .name = frame->name,
		};
	return true;
}

int ks_snapshot_frames(struct ks_snapshot *snapshot, struct ks_frame **frames)
{
	struct ks_index *index = &snapshot->profile->stacks.frames.index;
	struct frame_copies copies = {};
	struct ks_table_stats stats;

	ks_index_stats(index, &stats);
	/* More are learned as we go. */
	copies.room = stats.entries + stats.entries / 8 + 256;
	copies.frames = ks_snapshot_alloc(snapshot, copies.room, sizeof(struct ks_frame));
	if (!copies.frames)
		return -ENOMEM;
	ks_index_walk(index, copy_frame, &copies);
	*frames = copies.frames;
	return copies.count;
}

struct comparison {
	cmp_r_func_t compare;
	const void *arg;
};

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
