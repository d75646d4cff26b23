// SPDX-License-Identifier: GPL-2.0
#include <linux/utsname.h>

#include "control/settings.h"
#include "print.h"
#include "scan_columns.h"

#define COLUMNS										\
	"id\tkind\tcache\tmerged\treclaimable\tmodule\tunloaded\tcontext\towner\t"	\
	"live_bytes\tlive_objects\trequested_bytes\tallocs\tfrees\tfailed\tpeak_bytes\t" \
	"grown_bytes\tgrown_objects\tbytes_per_hour\trising_intervals\tages\tlifetimes\t" \
	"estimated\tcut_short\tthinned\tmissed_frees\tsteady\tcache_title\t"		\
	KS_SCAN_COLUMNS "\tstack\n"

static int prepare(struct ks_snapshot *snapshot)
{
	ks_snapshot_sort(snapshot, ks_row_bytes, false);
	return ks_scan_columns_prepare(snapshot) ?: snapshot->count;
}

/* With this, a reader can tell a file that only lacks its last newline from one cut off. */
static size_t last_stack_length(const struct ks_snapshot *snapshot)
{
	const struct ks_context *context;
	size_t length = 0;
	unsigned int at;

	if (!snapshot->count)
		return 0;
	context = snapshot->rows[snapshot->count - 1]->site->key.context;
	for (at = 0; at < context->depth; at++)
		length += !!at + context->frames[at]->name->length +
			  (ks_frame_unloaded(context, at) ? strlen(KS_UNLOADED) : 0);
	return length;
}

static void head(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	const struct ks_findings *findings = snapshot->scan.findings;
	unsigned int i, cursor = 0;
	const char *setting;
	char value[KS_TEXT_SIZE];

	seq_puts(out, "# kallsites sites 1\n# kernel ");
	ks_print_text(out, init_utsname()->release);
	seq_printf(out, "\n# time %lld\n", snapshot->time);
	seq_printf(out, "# state %s\n", snapshot->config.recording ? "recording" : "stopped");
	seq_printf(out, "# recorded_seconds %lld\n", snapshot->recorded_seconds);
	seq_printf(out, "# baseline_seconds %lld\n", snapshot->baseline_seconds);
	seq_printf(out, "# intervals %u\n", snapshot->intervals);
	seq_printf(out, "# estimated %d\n", snapshot->sampled || snapshot->thinned_sites);
	seq_printf(out, "# gaps %d\n", snapshot->gaps);
	seq_printf(out, "# breaks %lu\n", snapshot->breaks);
	seq_printf(out, "# dropped %lu\n", snapshot->dropped);
	for (i = 0; i <= KS_MISSED_FREES; i++)
		seq_printf(out, "# %s %lu\n", ks_stat_names[i], snapshot->stats.counts[i]);
	seq_printf(out, "# own_bytes %lu\n", snapshot->own_bytes);
	seq_puts(out, "# scan ");
	ks_print_verdict(out, snapshot);
	seq_printf(out, "\n# scan_judged_bytes %lld\n", findings ? findings->judged_bytes : 0);
	seq_printf(out, "# scan_unjudged_bytes %lld\n", findings ? findings->unjudged_bytes : 0);
	ks_print_caveat_facts(out, snapshot);
	while ((setting = ks_setting_show(&snapshot->config, &cursor, value))) {
		seq_printf(out, "# setting_%s ", setting);
		ks_print_text(out, value);
		seq_putc(out, '\n');
	}
	seq_printf(out, "# last_stack_length %zu\n", last_stack_length(snapshot));
	seq_printf(out, "# rows %u\n" COLUMNS, snapshot->count);
}

static void put_text(struct seq_file *out, const char *text)
{
	seq_putc(out, '\t');
	seq_puts(out, text);
}

static void put_number(struct seq_file *out, s64 number)
{
	seq_put_decimal_ll(out, "\t", number);
}

static void item(struct seq_file *out, const struct ks_snapshot *snapshot, unsigned int number)
{
	const struct ks_row *row = snapshot->rows[number];
	const struct ks_site_key *key = &row->site->key;
	const struct ks_context *context = key->context;
	unsigned int at;
	bool unloaded;

	seq_put_decimal_ull(out, "", row->site->handle);
	put_text(out, ks_kind_names[key->kind]);
	put_text(out, ks_label_text(key->cache));
	put_number(out, READ_ONCE(row->site->merged));
	put_number(out, key->reclaimable);
	put_text(out, ks_label_text(ks_context_module(context, &unloaded)));
	put_number(out, unloaded);
	put_text(out, ks_level_names[context->level]);
	put_text(out, ks_label_text(key->owner));
	put_number(out, row->bytes);
	put_number(out, row->objects);
	put_number(out, row->requested);
	put_number(out, row->allocs);
	put_number(out, max(row->allocs - row->objects, 0LL));
	put_number(out, row->failed);
	put_number(out, row->peak);
	put_number(out, row->grown_bytes);
	put_number(out, row->grown_objects);
	put_number(out, ks_snapshot_per_hour(snapshot, row->grown_bytes));
	put_number(out, row->rising);
	seq_putc(out, '\t');
	ks_print_classes(out, row->ages);
	seq_putc(out, '\t');
	ks_print_classes(out, row->lifetimes);
	put_number(out, row->estimated);
	put_text(out, ks_cut_names[context->cut]);
	put_number(out, row->max_shift ? BIT(row->max_shift) : 0);
	put_number(out, row->missed_frees);
	put_number(out, row->steady);
	seq_putc(out, '\t');
	ks_print_cache(out, row->site);
	ks_print_scan_columns(out, snapshot, row->site->handle);
	seq_putc(out, '\t');
	for (at = 0; at < context->depth; at++) {
		if (at)
			seq_putc(out, ';');
		ks_print_frame(out, context, at);
	}
	seq_putc(out, '\n');
}

const struct ks_report ks_tsv_report = {
	.name = "sites.tsv",
	.parts = KS_TAKE_ROWS | KS_TAKE_AGES | KS_TAKE_HOLDINGS,
	.prepare = prepare,
	.head = head,
	.item = item,
};
