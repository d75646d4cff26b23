// SPDX-License-Identifier: GPL-2.0
#include "print.h"

static int prepare(struct ks_snapshot *snapshot)
{
	return ks_scan_view_keep(snapshot, true);
}

static void head(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	ks_print_caveats(out, snapshot, "");
	ks_print_scan(out, snapshot);
}

static void item(struct seq_file *out, const struct ks_snapshot *snapshot, unsigned int number)
{
	const struct ks_holding *lost = &snapshot->scan.holdings[number];
	const struct ks_site *site = ks_holding_site(snapshot, lost);

	seq_putc(out, '\n');
	ks_print_size(out, lost->bytes, 0, false);
	seq_printf(out, " in %lld lost object%s: ", lost->objects, lost->objects == 1 ? "" : "s");
	ks_print_site(out, site, lost->estimated);
	seq_printf(out, "  %lld bytes, %u to %u s old at the scan\n", lost->bytes, lost->youngest,
		   lost->oldest);
	ks_print_stack(out, site->key.context);
	if (lost->root != lost->handle)
		seq_printf(out, "  Most hang from lost objects of site %u.\n", lost->root);
}

const struct ks_report ks_leaks_report = {
	.name = "leaks",
	.parts = KS_TAKE_HOLDINGS,
	.prepare = prepare,
	.head = head,
	.item = item,
};
