// SPDX-License-Identifier: GPL-2.0
#include "control/settings.h"
#include "holders/print_path.h"
#include "scan_columns.h"
#include "tsv.h"

#define COLUMNS										\
	"id\tkind\tcache\tmerged\treclaimable\tmodule\tunloaded\tcontext\towner\t"	\
	"live_bytes\tlive_objects\trequested_bytes\tallocs\tfrees\tfailed\tpeak_bytes\t" \
	"grown_bytes\tgrown_objects\tbytes_per_hour\trising_intervals\tages\tlifetimes\t" \
	"estimated\tcut_short\tthinned\tmissed_frees\tsteady\tcache_title\t"		\
	"allocated_bytes\ttitle\tpool\ttaken\torphaned_bytes\t"				\
	KS_HOLDER_COLUMNS "\t" KS_SCAN_COLUMNS "\tstack\n"

static int prepare(struct ks_snapshot *snapshot)
{
	ks_snapshot_sort(snapshot, ks_row_bytes, false);
	return ks_scan_columns_prepare(snapshot) ?: snapshot->count;
}

static void head(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	const struct ks_findings *findings = snapshot->scan.findings;
	unsigned int i, cursor = 0;
	const char *setting;
	char value[KS_TEXT_SIZE];

	ks_tsv_begin(out, "sites", snapshot->time);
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
	ks_tsv_end_facts(out, snapshot->count ? snapshot->rows[snapshot->count - 1]->site->key.context : NULL,
			 snapshot->count, COLUMNS);
}

static void item(struct seq_file *out, const struct ks_snapshot *snapshot, unsigned int number)
{
	const struct ks_row *row = snapshot->rows[number];
	const struct ks_site_key *key = &row->site->key;
	const struct ks_context *context = key->context;
	bool unloaded;

	seq_put_decimal_ull(out, "", row->site->handle);
	ks_tsv_text(out, ks_kind_names[key->kind]);
	ks_tsv_text(out, ks_label_text(key->cache));
	ks_tsv_number(out, READ_ONCE(row->site->merged));
	ks_tsv_number(out, key->reclaimable);
	ks_tsv_text(out, ks_label_text(ks_context_module(context, &unloaded)));
	ks_tsv_number(out, unloaded);
	ks_tsv_text(out, ks_level_names[context->level]);
	ks_tsv_text(out, ks_label_text(key->owner));
	ks_tsv_number(out, row->bytes);
	ks_tsv_number(out, row->objects);
	ks_tsv_number(out, row->requested);
	ks_tsv_number(out, row->allocs);
	ks_tsv_number(out, max(row->allocs - row->objects, 0LL));
	ks_tsv_number(out, row->failed);
	ks_tsv_number(out, row->peak);
	ks_tsv_number(out, row->grown_bytes);
	ks_tsv_number(out, row->grown_objects);
	ks_tsv_number(out, ks_snapshot_per_hour(snapshot, row->grown_bytes));
	ks_tsv_number(out, row->rising);
	seq_putc(out, '\t');
	ks_print_classes(out, row->ages);
	seq_putc(out, '\t');
	ks_print_classes(out, row->lifetimes);
	ks_tsv_number(out, row->estimated);
	ks_tsv_text(out, ks_cut_names[context->cut]);
	ks_tsv_number(out, row->max_shift ? BIT(row->max_shift) : 0);
	ks_tsv_number(out, row->missed_frees);
	ks_tsv_number(out, row->steady);
	seq_putc(out, '\t');
	ks_print_cache(out, row->site);
	ks_tsv_number(out, row->allocated);
	ks_print_title_cell(out, snapshot, row->site);
	ks_tsv_text(out, ks_pool_names[ks_site_pool(row->site)]);
	ks_tsv_text(out, ks_taken_names[key->taken]);
	ks_tsv_number(out, row->orphaned);
	ks_print_holder_columns(out, snapshot, row->site->handle);
	ks_print_scan_columns(out, snapshot, row->site->handle);
	ks_tsv_stack(out, context);
}

const struct ks_report ks_tsv_report = {
	.name = "sites.tsv",
	.parts = KS_TAKE_ROWS | KS_TAKE_AGES | KS_TAKE_HOLDINGS,
	.prepare = prepare,
	.head = head,
	.item = item,
};
