// SPDX-License-Identifier: GPL-2.0
#include "print.h"
#include "rollup.h"

struct growth {
	struct ks_total totals[2];	/* by whether they are reclaimable */
	struct ks_rollup titles;
	struct ks_rollup functions;
};

static s64 has_grown(const struct ks_row *row)
{
	return row->grown_bytes > 0;
}

static int prepare(struct ks_snapshot *snapshot)
{
	struct growth *growth = ks_snapshot_alloc(snapshot, 1, sizeof(*growth));
	unsigned int i;

	if (!growth || ks_rollup(snapshot, &growth->titles, KS_BY_TITLE, true) ||
	    ks_rollup(snapshot, &growth->functions, KS_BY_FUNCTION, true))
		return -ENOMEM;
	for (i = 0; i < snapshot->count; i++)
		ks_total_add(&growth->totals[snapshot->rows[i]->site->key.reclaimable],
			     snapshot->rows[i]);
	snapshot->extra = growth;
	ks_snapshot_keep(snapshot, has_grown);
	ks_snapshot_sort(snapshot, ks_row_growth, true);
	return ks_snapshot_limit_rows(snapshot);
}

/* Only growth that is steady has a rate. */
static void print_change(struct seq_file *out, const struct ks_snapshot *snapshot, s64 bytes,
			 s64 objects, s64 steady_bytes)
{
	ks_print_size(out, bytes, 0, true);
	seq_printf(out, ", %+lld objects, ", objects);
	if (!steady_bytes) {
		seq_puts(out, "not steady");
		return;
	}
	if (steady_bytes != bytes)
		seq_puts(out, "of which steadily ");
	ks_print_size(out, ks_snapshot_per_hour(snapshot, steady_bytes), 0, true);
	seq_puts(out, " per hour");
}

static void head(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	const struct growth *growth = snapshot->extra;
	unsigned int i;

	seq_printf(out, "Growth in the %lld s since the baseline: %u intervals of %u s.\n",
		   snapshot->baseline_seconds, snapshot->intervals, snapshot->config.interval);
	ks_print_caveats(out, snapshot, "");
	for (i = 0; i < ARRAY_SIZE(growth->totals); i++) {
		seq_puts(out, i ? "Reclaimable:   " : "Unreclaimable: ");
		print_change(out, snapshot, growth->totals[i].grown_bytes,
			     growth->totals[i].grown_objects, growth->totals[i].steady_bytes);
		seq_putc(out, '\n');
	}
	seq_puts(out, "Only growth that went on throughout has a rate. Growth that levels off may be\n"
		      "objects from before the load being replaced by ones that we see.\n");
	seq_puts(out, "Ages count live objects: " KS_AGE_CLASSES ".\n");
	ks_print_rollup(out, snapshot, &growth->titles);
	ks_print_rollup(out, snapshot, &growth->functions);
}

static void item(struct seq_file *out, const struct ks_snapshot *snapshot, unsigned int number)
{
	const struct ks_row *row = snapshot->rows[number];

	ks_print_divider(out, snapshot, number);
	seq_putc(out, '\n');
	print_change(out, snapshot, row->grown_bytes, row->grown_objects,
		     row->steady ? row->grown_bytes : 0);
	seq_puts(out, ": ");
	ks_print_site(out, snapshot, row->site, row->estimated);
	seq_printf(out, "  rose in %u of %u intervals; now %lld bytes in %lld objects; ages ",
		   row->rising, snapshot->intervals, row->bytes, row->objects);
	ks_print_classes(out, row->ages);
	seq_putc(out, '\n');
	ks_print_stack(out, row->site->key.context);
}

const struct ks_report ks_growth_report = {
	.name = "growth",
	.parts = KS_TAKE_ROWS | KS_TAKE_AGES,
	.prepare = prepare,
	.head = head,
	.item = item,
};
