// SPDX-License-Identifier: GPL-2.0
#include <linux/sizes.h>

#include "debugfs/tsv.h"
#include "print_path.h"
#include "ranking.h"

#define COLUMNS										\
	"holder\tkind\tname\tpid\tcgroup\tbytes\treclaimable_bytes\tobjects\testimated\t" \
	"page_bytes\tdying_cgroups\tunused_namespaces\tdetached_mounts\tparts\tpath\n"
/* More than the longest path takes. */
#define PATH_ROOM SZ_64K

static const char *const kind_names[KS_HOLDER_KINDS] = {
	"shared", "process", "variable", "mount", "namespace", "cgroup", "queue",
};

static const char *const remnant_names[KS_REMNANTS] = {
	"dying_cgroups", "unused_namespaces", "detached_mounts",
};

struct table {
	struct ks_ranking ranking;
	size_t last_length;
};

static int by_bytes(const void *left, const void *right, const void *unused)
{
	const struct ks_rank *a = left, *b = right;

	return ks_larger_first(a->bytes, b->bytes) ?:
		       ks_larger_first(b->holder->place, a->holder->place);
}

static void print_main_path(struct seq_file *out, const struct ks_snapshot *snapshot,
			    const struct ks_rank *rank)
{
	ks_print_path(out, snapshot,
		      ks_next_largest(snapshot->scan.findings->paths, rank, NULL)->step, 0, ";");
}

static int prepare(struct ks_snapshot *snapshot)
{
	struct table *table = ks_snapshot_alloc(snapshot, 1, sizeof(*table));
	struct seq_file scratch = { .buf = ks_snapshot_alloc(snapshot, PATH_ROOM, 1),
				    .size = PATH_ROOM };
	struct ks_ranking *ranking;

	snapshot->extra = table;
	if (!table || !scratch.buf || ks_rank_holders(snapshot, &table->ranking))
		return -ENOMEM;
	ranking = &table->ranking;
	ks_sort(ranking->ranks, ranking->count, sizeof(*ranking->ranks), by_bytes, NULL);
	if (ranking->count)
		print_main_path(&scratch, snapshot, &ranking->ranks[ranking->count - 1]);
	table->last_length = scratch.count;
	return ranking->count;
}

static void head(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	const struct table *table = snapshot->extra;
	const struct ks_paths *paths = table->ranking.paths;
	unsigned int i;

	ks_tsv_begin(out, "holders", snapshot->time - snapshot->scan.seconds_ago);
	seq_puts(out, "# scan ");
	ks_print_verdict(out, snapshot);
	if (!snapshot->scan.findings)
		seq_puts(out, "\n# holders none\n");
	else if (!paths || paths->partial)
		seq_printf(out, "\n# holders partial: %s\n",
			   paths ? paths->partial : KS_NO_HOLDERS);
	else
		seq_puts(out, "\n# holders complete\n");
	seq_printf(out, "# held_bytes %lld\n", table->ranking.total.bytes);
	seq_printf(out, "# live_cgroups %u\n", paths ? paths->live_cgroups : 0);
	for (i = 0; i < KS_REMNANTS; i++)
		seq_printf(out, "# %s %u\n", remnant_names[i], paths ? paths->remnants[i] : 0);
	ks_print_caveat_facts(out, snapshot);
	ks_tsv_end_facts_of(out, table->last_length, table->ranking.count, COLUMNS);
}

static void print_parts(struct seq_file *out, const struct ks_paths *paths,
			const struct ks_rank *rank)
{
	const struct ks_part *part, *end = rank->parts + rank->count;
	const char *separator = "";
	s64 objects = 0, bytes = 0;

	for (part = rank->parts; part < end; part++) {
		if (!part->handle)
			continue;
		objects += part->objects;
		bytes += ks_step_at(paths, part->step)->bytes;
		if (part + 1 < end && part[1].handle == part->handle)
			continue;
		seq_printf(out, "%s%s%u:%lld:%lld", separator,
			   part->handle & KS_GROUP_HANDLE ? "g" : "", ks_handle_id(part->handle),
			   objects, bytes);
		separator = ";";
		objects = 0;
		bytes = 0;
	}
}

static void item(struct seq_file *out, const struct ks_snapshot *snapshot, unsigned int number)
{
	const struct ks_ranking *ranking = &((const struct table *)snapshot->extra)->ranking;
	const struct ks_rank *rank = &ranking->ranks[number];
	const struct ks_holder *holder = rank->holder;
	unsigned int i;

	seq_puts(out, ks_step_text(ranking->paths, holder->step));
	ks_tsv_text(out, kind_names[holder->kind]);
	ks_tsv_text(out, ks_label_text(holder->comm));
	ks_tsv_number(out, holder->pid);
	ks_tsv_text(out, ks_label_text(holder->cgroup));
	ks_tsv_number(out, rank->bytes);
	ks_tsv_number(out, rank->reclaimable);
	ks_tsv_number(out, rank->objects);
	ks_tsv_number(out, rank->estimated);
	ks_tsv_number(out, rank->page_bytes);
	for (i = 0; i < KS_REMNANTS; i++)
		ks_tsv_number(out, holder->remnants[i]);
	seq_putc(out, '\t');
	print_parts(out, ranking->paths, rank);
	seq_putc(out, '\t');
	print_main_path(out, snapshot, rank);
	seq_putc(out, '\n');
}

const struct ks_report ks_holders_tsv_report = {
	.name = "holders.tsv",
	.parts = KS_TAKE_HOLDINGS,
	.prepare = prepare,
	.head = head,
	.item = item,
};
