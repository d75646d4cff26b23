// SPDX-License-Identifier: GPL-2.0
#include <linux/utsname.h>

#include "control/settings.h"
#include "rollup.h"
#include "survey/print_survey.h"

#define TOP_USES 8
#define TOP_GROUPS 5
#define TOP_SITES 10
#define TOP_RECLAIMABLE_SITES 3

struct summary {
	struct ks_usage usage;
	const struct ks_cache_usage **caches;
	const struct ks_group **groups;
	struct ks_meminfo meminfo;
	struct ks_total lines[KS_MEM_LINES];
	struct ks_rollup rollups[KS_BY_FUNCTION + 1];
};

static enum ks_meminfo_line line_of(const struct ks_site_key *key)
{
	switch (key->kind) {
	case KS_SLAB:
		return key->reclaimable ? KS_MEM_RECLAIMABLE : KS_MEM_UNRECLAIMABLE;
	case KS_VMALLOC:
		return KS_MEM_VMALLOC;
	case KS_PERCPU:
		return KS_MEM_PERCPU;
	default:
		return key->reclaimable || key->taken ? KS_MEM_USER : KS_MEM_OTHER;
	}
}

static void keep_top(struct ks_snapshot *snapshot)
{
	int room[] = { TOP_SITES, TOP_RECLAIMABLE_SITES };
	unsigned int i, kept = 0;

	ks_snapshot_sort(snapshot, ks_row_bytes, true);
	for (i = 0; i < snapshot->count; i++)
		if (room[snapshot->rows[i]->site->key.reclaimable]-- > 0)
			snapshot->rows[kept++] = snapshot->rows[i];
	snapshot->count = kept;
}

static int prepare_ram(struct ks_snapshot *snapshot, struct summary *summary)
{
	int err = ks_usage_count(&summary->usage);

	if (err)
		return err == -EINTR ? -ERESTARTSYS : err;
	summary->caches = ks_rank_caches(snapshot, &summary->usage);
	if (snapshot->survey)
		summary->groups = ks_rank_groups(snapshot, snapshot->survey, true);
	return !summary->caches || (snapshot->survey && !summary->groups) ? -ENOMEM : 0;
}

static int prepare(struct ks_snapshot *snapshot)
{
	struct summary *summary = ks_snapshot_alloc(snapshot, 1, sizeof(*summary));
	unsigned int i;

	if (!summary)
		return -ENOMEM;
	snapshot->extra = summary;
	ks_meminfo_read(&summary->meminfo);
	ks_snapshot_keep(snapshot, ks_row_bytes);
	for (i = 0; i < snapshot->count; i++)
		ks_total_add(&summary->lines[line_of(&snapshot->rows[i]->site->key)],
			     snapshot->rows[i]);
	for (i = 0; i < ARRAY_SIZE(summary->rollups); i++)
		if (ks_rollup(snapshot, &summary->rollups[i], i, false))
			return -ENOMEM;
	keep_top(snapshot);
	return prepare_ram(snapshot, summary) ?: snapshot->count;
}

static void print_run(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	unsigned int cursor = 0;
	const char *setting;
	char value[KS_TEXT_SIZE];

	seq_puts(out, "kallsites on Linux ");
	ks_print_text(out, init_utsname()->release);
	seq_printf(out, " %s, %u CPUs, at %ptT UTC\n", init_utsname()->machine, num_online_cpus(),
		   &snapshot->time);
	seq_printf(out, "Recorded for %lld s; %lu allocations dropped; own memory ",
		   snapshot->recorded_seconds, snapshot->dropped);
	ks_print_size(out, snapshot->own_bytes, 0, false);
	seq_puts(out, "\nSettings:");
	while ((setting = ks_setting_show(&snapshot->config, &cursor, value))) {
		if (*value) {
			seq_printf(out, " %s=", setting);
			ks_print_text(out, value);
		}
	}
	seq_putc(out, '\n');
	ks_print_caveats(out, snapshot, "");
}

static void print_groups(struct seq_file *out, const struct ks_snapshot *snapshot,
			 const struct ks_group *const *groups)
{
	unsigned int i;

	seq_putc(out, '\n');
	if (!ks_print_last_survey(out, snapshot))
		return;
	for (i = 0; i < min_t(u32, snapshot->survey->count, TOP_GROUPS); i++) {
		ks_print_size(out, groups[i]->bytes, 11, false);
		seq_printf(out, " %10lld  group %u: ", groups[i]->objects,
			   ks_group_id(snapshot->survey, groups[i]));
		ks_print_origin_briefly(out, snapshot, snapshot->survey, groups[i]);
	}
}

static void print_kinds(struct seq_file *out, const struct summary *summary,
			const struct ks_meminfo *before)
{
	static const char *const names[KS_MEM_LINES][2] = {
		[KS_MEM_UNRECLAIMABLE]	= { "slab", "SUnreclaim" },
		[KS_MEM_RECLAIMABLE]	= { "slab, reclaimable", "SReclaimable" },
		[KS_MEM_VMALLOC]	= { "vmalloc", "VmallocUsed" },
		[KS_MEM_PERCPU]		= { "percpu", "Percpu" },
		[KS_MEM_USER]		= { "page, user", "user and cache" },
		[KS_MEM_OTHER]		= { "page", "all else in use" },
	};
	const struct ks_meminfo *now = &summary->meminfo;
	unsigned int i;

	seq_printf(out, "\n%-17s %11s %10s   %-15s %11s %11s\n", "By kind", "tracked", "objects",
		   "/proc/meminfo", "change", "at load");
	for (i = 0; i < KS_MEM_LINES; i++) {
		seq_printf(out, "%-17s", names[i][0]);
		ks_print_size(out, summary->lines[i].bytes, 12, false);
		seq_printf(out, " %10lld   %-15s", summary->lines[i].objects, names[i][1]);
		if (before->known && now->known) {
			ks_print_size(out, now->lines[i] - before->lines[i], 12, true);
			ks_print_size(out, before->lines[i], 12, false);
		}
		seq_putc(out, '\n');
	}
}

static void print_remainder(struct seq_file *out, const struct ks_meminfo *now,
			    const struct ks_meminfo *before)
{
	s64 older = 0;
	unsigned int i;

	if (!before->known || !now->known) {
		seq_puts(out, "/proc/meminfo could not be read.\n");
		return;
	}
	for (i = 0; i < KS_MEM_LINES; i++)
		older += i == KS_MEM_USER ? 0 : before->lines[i];
	ks_print_size(out, older - before->own, 0, false);
	seq_puts(out, " of kernel memory predates the load or reset, and has no sites; see the survey.\n");
	seq_puts(out, "kallsites itself accounts for ");
	ks_print_size(out, now->own - before->own, 0, true);
	seq_puts(out, ". Frees of older memory, and free slots in slabs,\ncount only in the change.\n");
}

static void head(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	const struct summary *summary = snapshot->extra;
	unsigned int i;

	print_run(out, snapshot);
	ks_print_usage(out, &summary->usage, summary->caches, TOP_USES);
	print_groups(out, snapshot, summary->groups);
	seq_putc(out, '\n');
	ks_print_scan(out, snapshot);
	print_kinds(out, summary, &snapshot->meminfo_before);
	print_remainder(out, &summary->meminfo, &snapshot->meminfo_before);
	for (i = 0; i < ARRAY_SIZE(summary->rollups); i++)
		ks_print_rollup(out, snapshot, &summary->rollups[i]);
	seq_puts(out, "\nTop stacks. Ages and lifetimes count objects: " KS_AGE_CLASSES ".\n");
}

const struct ks_report ks_summary_report = {
	.name = "summary",
	.parts = KS_TAKE_ROWS | KS_TAKE_AGES | KS_TAKE_HOLDINGS,
	.prepare = prepare,
	.head = head,
	.item = ks_print_row,
};
