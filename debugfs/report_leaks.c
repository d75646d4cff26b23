// SPDX-License-Identifier: GPL-2.0
#include "survey/print_survey.h"

static int by_bytes(const void *left, const void *right, const void *unused)
{
	const struct ks_holding *a = left, *b = right;

	return ks_larger_first(a->bytes, b->bytes) ?: ks_larger_first(b->handle, a->handle);
}

/* Copy the holdings of pages for which no reference was found, or without @to just count them. */
static u32 copy_unreferenced(const struct ks_scan_view *view, struct ks_holding *to)
{
	u32 i, count = 0;

	for (i = 0; i < view->count && !view->inconclusive; i++) {
		if (view->holdings[i].set != view->findings->no_reference)
			continue;
		if (to)
			to[count] = view->holdings[i];
		count++;
	}
	return count;
}

/* The lost ones come first, from the view. Those others follow, from the snapshot's extra. */
static int prepare(struct ks_snapshot *snapshot)
{
	u32 count = copy_unreferenced(&snapshot->scan, NULL);

	snapshot->extra = ks_snapshot_alloc(snapshot, count, sizeof(struct ks_holding));
	if (!snapshot->extra)
		return -ENOMEM;
	copy_unreferenced(&snapshot->scan, snapshot->extra);
	ks_sort(snapshot->extra, count, sizeof(struct ks_holding), by_bytes, NULL);
	snapshot->scan.count = ks_snapshot_limit(snapshot, ks_scan_view_keep(snapshot, true), 1);
	return snapshot->scan.count + ks_snapshot_limit(snapshot, count, 1);
}

static void head(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	ks_print_caveats(out, snapshot, "");
	ks_print_scan(out, snapshot);
}

static void print_owner(struct seq_file *out, const struct ks_snapshot *snapshot,
			const struct ks_holding *holding)
{
	const struct ks_site *site = ks_holding_site(snapshot, holding);

	ks_print_site(out, snapshot, site, holding->estimated);
	seq_printf(out, "  %lld bytes, %u to %u s old at the scan\n", holding->bytes, holding->youngest,
		   holding->oldest);
	ks_print_stack(out, site->key.context);
}

static void print_unreferenced(struct seq_file *out, const struct ks_snapshot *snapshot,
			       const struct ks_holding *pages)
{
	seq_putc(out, '\n');
	ks_print_size(out, pages->bytes, 0, false);
	seq_printf(out, " in %lld object%s with no reference found: ", pages->objects,
		   pages->objects == 1 ? "" : "s");
	print_owner(out, snapshot, pages);
}

static void print_lost(struct seq_file *out, const struct ks_snapshot *snapshot,
		       const struct ks_holding *lost)
{
	const struct ks_findings *findings = snapshot->scan.findings;
	const struct ks_site *site = ks_holding_site(snapshot, lost);

	seq_putc(out, '\n');
	ks_print_size(out, lost->bytes, 0, false);
	seq_printf(out, " in %lld lost object%s: ", lost->objects, lost->objects == 1 ? "" : "s");
	if (site) {
		print_owner(out, snapshot, lost);
	} else {
		ks_print_group(out, findings->survey, ks_handle_group(findings, lost->handle));
		seq_printf(out, "  %lld bytes, that have no site\n", lost->bytes);
		ks_print_origin(out, snapshot, ks_handle_group(findings, lost->handle));
	}
	if (lost->root != lost->handle)
		seq_printf(out, "  Most hang from lost objects of %s%u.\n", ks_handle_prefix(lost->root),
			   ks_handle_id(lost->root));
}

static void item(struct seq_file *out, const struct ks_snapshot *snapshot, unsigned int number)
{
	const struct ks_holding *unreferenced = snapshot->extra;

	if (number < snapshot->scan.count)
		print_lost(out, snapshot, &snapshot->scan.holdings[number]);
	else
		print_unreferenced(out, snapshot, &unreferenced[number - snapshot->scan.count]);
}

const struct ks_report ks_leaks_report = {
	.name = "leaks",
	.parts = KS_TAKE_HOLDINGS,
	.prepare = prepare,
	.head = head,
	.item = item,
};
