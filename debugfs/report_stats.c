// SPDX-License-Identifier: GPL-2.0
#include "kernel/slub.h"
#include "print.h"

static const char *const names[KS_TABLES] = {
	"frames", "contexts", "sites", "objects", "trails", "retainers"
};

static int prepare(struct ks_snapshot *snapshot)
{
	snapshot->extra = ks_snapshot_alloc(snapshot, KS_TABLES, sizeof(struct ks_table_stats));
	if (!snapshot->extra)
		return -ENOMEM;
	ks_snapshot_table_stats(snapshot, snapshot->extra);
	return KS_TABLES;
}

static void head(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	const struct ks_selftest *selftest = &snapshot->config.selftest;
	const struct ks_findings *scan = snapshot->scan.findings;
	unsigned int i, offset;
	const char *field;

	seq_printf(out, "own_bytes %lu\ndropped %lu\n", snapshot->own_bytes, snapshot->dropped);
	seq_printf(out, "thinned_sites %u\n", snapshot->thinned_sites);
	seq_printf(out, "pools_attached %u\n", snapshot->pools_attached);
	seq_printf(out, "selftest_failed %u\nselftest_passed %u\nselftest_not_run %u\n",
		   hweight32(selftest->failed_kinds) + selftest->walk_failed, selftest->passed,
		   selftest->not_run);
	seq_printf(out, "selftest_microseconds %u\n", selftest->microseconds);
	for (i = 0; i < KS_KINDS; i++)
		seq_printf(out, "selftest_failed_%s %d\n", ks_kind_names[i],
			   !!(selftest->failed_kinds & BIT(i)));
	for (i = 0; i < KS_STATS; i++)
		seq_printf(out, "%s %lu\n", ks_stat_names[i], snapshot->stats.counts[i]);
	seq_printf(out, "scan_objects %u\nscan_passes %u\nscan_milliseconds %llu\n",
		   scan ? scan->objects : 0, scan ? scan->passes : 0, scan ? scan->milliseconds : 0);
	for (i = 0; (field = ks_slub_field(i, &offset)); i++)
		seq_printf(out, "offset_of_%s %u\n", field, offset);
}

static void item(struct seq_file *out, const struct ks_snapshot *snapshot, unsigned int table)
{
	const struct ks_table_stats *stats = (struct ks_table_stats *)snapshot->extra + table;
	const char *name = names[table];

	seq_printf(out, "%s_entries %llu\n", name, stats->entries);
	seq_printf(out, "%s_slots %llu\n", name, stats->slots);
	seq_printf(out, "%s_load_percent %llu\n", name, 100 * stats->entries / (stats->slots ?: 1));
	seq_printf(out, "%s_probe_mean_percent %llu\n", name,
		   100 * stats->probe_total / (stats->entries ?: 1));
	seq_printf(out, "%s_probe_max %llu\n", name, stats->probe_max);
}

const struct ks_report ks_stats_report = {
	.name = "stats",
	.prepare = prepare,
	.head = head,
	.item = item,
};
