// SPDX-License-Identifier: GPL-2.0
#include "survey/print_survey.h"

static int prepare(struct ks_snapshot *snapshot)
{
	return ks_snapshot_limit(snapshot, ks_scan_view_keep(snapshot, true), 1);
}

static void head(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	ks_print_caveats(out, snapshot, "");
	ks_print_scan(out, snapshot);
}

static void item(struct seq_file *out, const struct ks_snapshot *snapshot, unsigned int number)
{
	const struct ks_findings *findings = snapshot->scan.findings;
	const struct ks_holding *lost = &snapshot->scan.holdings[number];
	const struct ks_site *site = ks_holding_site(snapshot, lost);

	seq_putc(out, '\n');
	ks_print_size(out, lost->bytes, 0, false);
	seq_printf(out, " in %lld lost object%s: ", lost->objects, lost->objects == 1 ? "" : "s");
	if (site) {
		ks_print_site(out, snapshot, site, lost->estimated);
		seq_printf(out, "  %lld bytes, %u to %u s old at the scan\n", lost->bytes, lost->youngest,
			   lost->oldest);
		ks_print_stack(out, site->key.context);
	} else {
		ks_print_group(out, findings->survey, ks_handle_group(findings, lost->handle));
		seq_printf(out, "  %lld bytes, that have no site\n", lost->bytes);
		ks_print_origin(out, snapshot, ks_handle_group(findings, lost->handle));
	}
	if (lost->root != lost->handle)
		seq_printf(out, "  Most hang from lost objects of %s%u.\n", ks_handle_prefix(lost->root),
			   ks_handle_id(lost->root));
}

const struct ks_report ks_leaks_report = {
	.name = "leaks",
	.parts = KS_TAKE_HOLDINGS,
	.prepare = prepare,
	.head = head,
	.item = item,
};
