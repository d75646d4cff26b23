// SPDX-License-Identifier: GPL-2.0
#include "print.h"

static s64 is_notable(const struct ks_row *row)
{
	return row->bytes || row->failed;
}

static int prepare(struct ks_snapshot *snapshot)
{
	ks_snapshot_keep(snapshot, is_notable);
	ks_snapshot_sort(snapshot, ks_row_bytes, true);
	return ks_snapshot_limit_rows(snapshot);
}

static void head(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	seq_printf(out, "%u sites hold memory that was allocated in the last %lld s, or failed to get it.\n",
		   snapshot->count + snapshot->unlisted, snapshot->recorded_seconds);
	seq_puts(out, "Ages and lifetimes count objects: " KS_AGE_CLASSES ".\n");
	seq_printf(out, "Peaks are seen every %u s, and at each read.\n", snapshot->config.interval);
	ks_print_caveats(out, snapshot, "");
}

const struct ks_report ks_sites_report = {
	.name = "sites",
	.parts = KS_TAKE_ROWS | KS_TAKE_AGES,
	.prepare = prepare,
	.head = head,
	.item = ks_print_row,
};
