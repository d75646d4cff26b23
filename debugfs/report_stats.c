// SPDX-License-Identifier: GPL-2.0
#include "print.h"

enum table { FRAMES, CONTEXTS, SITES, OBJECTS, TRAILS, RETAINERS, TABLES };

static const char *const names[TABLES] = {
	"frames", "contexts", "sites", "objects", "trails", "retainers"
};

static int prepare(struct ks_snapshot *snapshot)
{
	struct ks_table_stats *stats = ks_snapshot_alloc(snapshot, TABLES, sizeof(*stats));
	struct ks_books *books = snapshot->books;

	if (!stats)
		return -ENOMEM;
	ks_index_stats(&books->frames.index, &stats[FRAMES]);
	ks_index_stats(&books->contexts.index, &stats[CONTEXTS]);
	ks_sites_stats(&books->sites, &stats[SITES]);
	ks_objects_stats(&books->objects, &stats[OBJECTS]);
	mutex_lock(&books->trails_lock);
	ks_trails_stats(ks_books_trails(books), &stats[TRAILS]);
	mutex_unlock(&books->trails_lock);
	if (snapshot->scan.findings)
		ks_index_stats(&snapshot->scan.findings->retainers.index, &stats[RETAINERS]);
	snapshot->extra = stats;
	return TABLES;
}

static void head(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	const struct ks_findings *scan = snapshot->scan.findings;
	unsigned int i;

	seq_printf(out, "own_bytes %lu\ndropped %lu\n", snapshot->own_bytes, snapshot->dropped);
	seq_printf(out, "thinned_sites %u\n", snapshot->thinned_sites);
	for (i = 0; i < KS_STATS; i++)
		seq_printf(out, "%s %lu\n", ks_stat_names[i], snapshot->stats.counts[i]);
	seq_printf(out, "scan_objects %u\nscan_passes %u\nscan_milliseconds %llu\n",
		   scan ? scan->objects : 0, scan ? scan->passes : 0, scan ? scan->milliseconds : 0);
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
