// SPDX-License-Identifier: GPL-2.0
#include "record/entry.h"
#include "scan/scan.h"
#include "snapshot.h"

int ks_scan_view_take(struct ks_snapshot *snapshot, unsigned int parts)
{
	struct ks_findings *findings = ks_last_scan.findings;
	struct ks_scan_view *view = &snapshot->scan;

	view->inconclusive = ks_last_scan.inconclusive;
	if (!findings)
		return 0;
	kref_get(&findings->users);
	view->findings = findings;
	view->seconds_ago = ks_now() - findings->ended;
	if (!(parts & KS_TAKE_HOLDINGS))
		return 0;
	view->moved = ks_snapshot_alloc(snapshot, findings->handles, sizeof(u32));
	if (!view->moved)
		return -ENOMEM;
	memcpy(view->moved, findings->moved, findings->handles * sizeof(u32));
	return 0;
}

static int by_site_and_set(const void *left, const void *right, const void *unused)
{
	const struct ks_holding *a = left, *b = right;

	return ks_larger_first(b->handle, a->handle) ?: ks_larger_first(b->set, a->set) ?:
	       ks_larger_first(b->root, a->root);
}

/* A site that was merged into its successor may meet that one's own holdings there. */
static void merge_equals(struct ks_scan_view *view)
{
	struct ks_holding *holdings = view->holdings;
	u32 i, kept = 0;

	ks_sort(holdings, view->count, sizeof(*holdings), by_site_and_set, NULL);
	for (i = 0; i < view->count; i++) {
		if (kept && !by_site_and_set(&holdings[kept - 1], &holdings[i], NULL))
			ks_holding_add(&holdings[kept - 1], &holdings[i]);
		else
			holdings[kept++] = holdings[i];
	}
	view->count = kept;
}

u32 ks_handle_now(const struct ks_scan_view *view, u32 handle)
{
	return handle & KS_GROUP_HANDLE ? handle : view->moved[handle];
}

static void add_up(struct ks_snapshot *snapshot, struct ks_holding *holding)
{
	struct ks_scan_view *view = &snapshot->scan;
	const struct ks_site *site = ks_holding_site(snapshot, holding);
	bool first = holding == view->holdings || holding[-1].handle != holding->handle;

	if (site) {
		holding->objects = ks_whole_objects(&site->key, holding->objects);
		holding->linked = ks_whole_objects(&site->key, holding->linked);
	} else {
		struct ks_verdict *verdict = &view->verdicts[holding->handle - KS_GROUP_HANDLE - 1];

		ks_holding_add(holding->set ? &verdict->held : &verdict->lost, holding);
	}
	if (!holding->set) {
		ks_holding_add(site ? &view->lost : &view->lost_in_groups, holding);
		*(site ? &view->lost_sites : &view->lost_groups) += first;
	}
}

static int move_shares(struct ks_snapshot *snapshot)
{
	struct ks_scan_view *view = &snapshot->scan;
	const struct ks_paths *paths = view->findings->paths;
	u32 handle;

	for (handle = 1; paths && handle < view->findings->handles; handle++)
		view->share_count = max(view->share_count, view->moved[handle] + 1);
	view->shares = ks_snapshot_alloc(snapshot, view->share_count, sizeof(*view->shares));
	if (!view->shares)
		return -ENOMEM;
	for (handle = 1; paths && handle < view->findings->handles; handle++)
		if (paths->shares[handle].bytes > view->shares[view->moved[handle]].bytes)
			view->shares[view->moved[handle]] = paths->shares[handle];
	return 0;
}

struct ks_share ks_main_share(const struct ks_scan_view *view, u32 handle)
{
	if (handle & KS_GROUP_HANDLE && view->findings && view->findings->paths)
		return view->findings->paths->shares[ks_handle_place(view->findings, handle)];
	return handle < view->share_count ? view->shares[handle] : (struct ks_share){};
}

int ks_scan_view_finish(struct ks_snapshot *snapshot)
{
	struct ks_scan_view *view = &snapshot->scan;
	struct ks_holding *holding;
	u32 i;

	if (!view->moved)
		return 0;
	view->holdings = ks_snapshot_alloc(snapshot, view->findings->count, sizeof(*holding));
	view->verdicts = ks_snapshot_alloc(snapshot, view->findings->survey ? view->findings->survey->count : 0,
					   sizeof(*view->verdicts));
	if (!view->holdings || !view->verdicts)
		return -ENOMEM;
	for (i = 0; i < view->findings->count; i++) {
		holding = &view->holdings[view->count];
		*holding = view->findings->holdings[i];
		holding->handle = ks_handle_now(view, holding->handle);
		if (holding->root)
			holding->root = ks_handle_now(view, holding->root) ?: holding->handle;
		view->count += !!holding->handle;
	}
	merge_equals(view);

	for (holding = view->holdings; holding < view->holdings + view->count; holding++)
		add_up(snapshot, holding);
	return move_shares(snapshot);
}

static int by_bytes(const void *left, const void *right, const void *unused)
{
	const struct ks_holding *a = left, *b = right;

	return ks_larger_first(a->bytes, b->bytes) ?: by_site_and_set(a, b, NULL);
}

/* Make one holding of each site's lost objects, under the root that has most of them. */
static void merge_roots(struct ks_scan_view *view)
{
	struct ks_holding *next, *end = view->holdings + view->count, *kept = NULL;
	s64 most = 0;

	for (view->count = 0, next = view->holdings; next < end; next++) {
		if (!kept || kept->handle != next->handle) {
			kept = &view->holdings[view->count++];
			*kept = *next;
			most = next->bytes;
			continue;
		}
		if (next->bytes > most) {
			kept->root = next->root;
			most = next->bytes;
		}
		ks_holding_add(kept, next);
	}
}

u32 ks_scan_view_keep(struct ks_snapshot *snapshot, bool lost)
{
	struct ks_scan_view *view = &snapshot->scan;
	u32 i, kept = 0;

	for (i = 0; i < view->count; i++)
		if (lost == !view->holdings[i].set)
			view->holdings[kept++] = view->holdings[i];
	view->count = kept;
	if (lost)
		merge_roots(view);
	ks_sort(view->holdings, view->count, sizeof(*view->holdings), by_bytes, NULL);
	return view->count;
}

const struct ks_site *ks_holding_site(const struct ks_snapshot *snapshot,
				      const struct ks_holding *holding)
{
	return holding->handle & KS_GROUP_HANDLE ? NULL : ks_snapshot_site(snapshot, holding->handle);
}

const struct ks_site *ks_retainer_site(const struct ks_snapshot *snapshot, u32 member)
{
	u32 handle = ks_handle_now(&snapshot->scan, ks_member_handle(member));

	return handle && !(handle & KS_GROUP_HANDLE) ? ks_snapshot_site(snapshot, handle) : NULL;
}
