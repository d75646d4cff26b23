// SPDX-License-Identifier: GPL-2.0
#include "../module/entry.h"
#include "print.h"

int ks_scan_view_take(struct ks_snapshot *snapshot, unsigned int parts)
{
	struct ks_findings *findings = snapshot->books->findings;
	struct ks_scan_view *view = &snapshot->scan;

	view->doubt = snapshot->books->scan_doubt;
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

/* A site that has moved to its twin may meet the twin's own holdings there. */
static void merge_twins(struct ks_scan_view *view)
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

int ks_scan_view_finish(struct ks_snapshot *snapshot)
{
	struct ks_scan_view *view = &snapshot->scan;
	struct ks_holding *holding;
	u32 i;

	if (!view->moved)
		return 0;
	view->holdings = ks_snapshot_alloc(snapshot, view->findings->count, sizeof(*holding));
	if (!view->holdings)
		return -ENOMEM;
	for (i = 0; i < view->findings->count; i++) {
		holding = &view->holdings[view->count];
		*holding = view->findings->holdings[i];
		holding->handle = view->moved[holding->handle];
		if (holding->root)
			holding->root = view->moved[holding->root] ?: holding->handle;
		view->count += !!holding->handle;
	}
	merge_twins(view);

	for (holding = view->holdings; holding < view->holdings + view->count; holding++) {
		const struct ks_site_key *key = &ks_holding_site(snapshot, holding)->key;

		holding->objects = ks_whole_objects(key, holding->objects);
		holding->linked = ks_whole_objects(key, holding->linked);
		if (!holding->set) {
			ks_holding_add(&view->lost, holding);
			view->lost_sites += holding == view->holdings || holding[-1].handle != holding->handle;
		}
	}
	return 0;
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
	return ks_site(&snapshot->books->sites, holding->handle);
}

const struct ks_site *ks_retainer_site(const struct ks_snapshot *snapshot, u32 member)
{
	u32 handle = snapshot->scan.moved[ks_member_handle(member)];

	return handle ? ks_site(&snapshot->books->sites, handle) : NULL;
}

/* Of a member that is no site now. One whose kind was dropped from `track` once was. */
static const char *plain_name(const struct ks_snapshot *snapshot, u32 member)
{
	return ks_member_handle(member) ? KS_UNTRACKED :
					  ks_member_name(snapshot->scan.findings, member)->text;
}

int ks_retainer_name(char *text, size_t size, u32 member, const void *snapshot)
{
	const struct ks_site *site = ks_retainer_site(snapshot, member);

	return site ? snprintf(text, size, "site %u", site->handle) :
		      snprintf(text, size, "%s", plain_name(snapshot, member));
}

void ks_print_retainer(struct seq_file *out, const struct ks_snapshot *snapshot, u32 member)
{
	const struct ks_site *site = ks_retainer_site(snapshot, member);

	if (site)
		seq_put_decimal_ull(out, "site ", site->handle);
	else
		seq_puts(out, plain_name(snapshot, member));
}

void ks_print_verdict(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	if (snapshot->scan.doubt)
		seq_printf(out, "inconclusive: %s", snapshot->scan.doubt);
	else
		seq_puts(out, snapshot->scan.findings ? "complete" : "none");
}

void ks_print_scan(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	const struct ks_scan_view *view = &snapshot->scan;

	if (!view->findings && !view->doubt) {
		seq_puts(out, "No scan yet: write \"scan\" to the file control.\n");
		return;
	}
	seq_puts(out, "The last scan");
	if (view->findings)
		seq_printf(out, ", of %u objects %lld s ago,", view->findings->objects,
			   view->seconds_ago);
	seq_puts(out, " was ");
	ks_print_verdict(out, snapshot);
	if (view->doubt) {
		seq_puts(out, ".\nIt lists no leaks.\n");
		return;
	}
	if (view->lost_sites) {
		seq_puts(out, view->lost.estimated ? ".\nLost, by estimate: " : ".\nLost: ");
		ks_print_size(out, view->lost.bytes, 0, false);
		seq_printf(out, " in %lld object%s of %u site%s.\nIt judged ", view->lost.objects,
			   view->lost.objects == 1 ? "" : "s", view->lost_sites,
			   view->lost_sites == 1 ? "" : "s");
		ks_print_size(out, view->findings->judged_bytes, 0, false);
	} else {
		seq_puts(out, ".\nNothing is lost among the ");
		ks_print_size(out, view->findings->judged_bytes, 0, false);
		seq_puts(out, " that it judged");
	}
	seq_puts(out, ".\nIt did not judge ");
	ks_print_size(out, view->findings->unjudged_bytes, 0, false);
	seq_puts(out, " of kernel memory: pages, and objects that are older than\n"
		      "the load or reset, or were left out.\n");
}
