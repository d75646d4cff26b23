// SPDX-License-Identifier: GPL-2.0
/* One line a site: its functions from the outermost in, then its live bytes. */
#include "print.h"

static int prepare(struct ks_snapshot *snapshot)
{
	ks_snapshot_keep(snapshot, ks_row_bytes);
	ks_snapshot_sort(snapshot, ks_row_bytes, false);
	return snapshot->count;
}

/* The format has no comments, so a loss is a stack that weighs nothing. */
static void head(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	unsigned long failed = snapshot->config.selftest.failed_kinds, kind;

	for_each_set_bit(kind, &failed, KS_KINDS)
		seq_printf(out, "[incomplete: %s memory failed the self-test] 0\n", ks_kind_names[kind]);
	if (snapshot->dropped)
		seq_printf(out, "[incomplete: %lu allocations dropped] 0\n", snapshot->dropped);
}

static void item(struct seq_file *out, const struct ks_snapshot *snapshot, unsigned int number)
{
	const struct ks_row *row = snapshot->rows[number];
	const struct ks_site_key *key = &row->site->key;
	unsigned int at = key->context->depth;

	if (row->estimated)
		seq_puts(out, "[estimate];");
	if (key->owner)
		seq_printf(out, "[%s];", key->owner->text);
	if (key->context->cut)
		seq_puts(out, "[cut short];");
	while (at--) {
		ks_print_function(out, key->context, at);
		seq_putc(out, ';');
	}
	seq_putc(out, '[');
	ks_print_cache_or_kind(out, row->site);
	seq_put_decimal_ll(out, "] ", row->bytes);
	seq_putc(out, '\n');
}

const struct ks_report ks_folded_report = {
	.name = "folded",
	.parts = KS_TAKE_ROWS,
	.prepare = prepare,
	.head = head,
	.item = item,
};
