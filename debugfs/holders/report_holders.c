// SPDX-License-Identifier: GPL-2.0
#include "print_path.h"
#include "ranking.h"

#define MAX_HOLDERS	20
#define MAX_LINES	8
#define MAX_PATHS	3

static const char *const remnant_names[KS_REMNANTS] = {
	"dying cgroup", "namespace", "detached mount",
};

/* Holders that have one label, such as their name. */
struct roll_up {
	const struct ks_label *label;
	u32 processes;
	struct ks_rank sum;
};

struct roll_ups {
	struct roll_up *lines;
	u32 count;
};

struct lost_root {
	u32 handle;
	s64 objects;
	s64 bytes;
};

struct lists {
	struct ks_ranking ranking;
	struct roll_ups names;
	struct roll_ups cgroups;
	struct lost_root *roots;
	u32 root_count;
};

static s64 all_bytes(const struct ks_rank *rank)
{
	return rank->bytes + rank->page_bytes;
}

static int by_bytes(const void *left, const void *right, const void *unused)
{
	const struct ks_rank *a = left, *b = right;

	return ks_larger_first(all_bytes(a), all_bytes(b)) ?:
	       ks_larger_first(b->holder->place, a->holder->place);
}

static int by_label(const void *left, const void *right, const void *unused)
{
	return ks_larger_first(((const struct roll_up *)left)->label->id,
			       ((const struct roll_up *)right)->label->id);
}

static int by_sum(const void *left, const void *right, const void *unused)
{
	const struct roll_up *a = left, *b = right;

	return ks_larger_first(all_bytes(&a->sum), all_bytes(&b->sum)) ?: by_label(b, a, NULL);
}

static bool roll_up(struct ks_snapshot *snapshot, const struct ks_ranking *ranking, bool by_cgroup,
		    struct roll_ups *result)
{
	struct roll_up *lines = ks_snapshot_alloc(snapshot, ranking->count, sizeof(*lines));
	u32 i, count = 0;

	if (!lines)
		return false;
	for (i = 0; i < ranking->count; i++) {
		const struct ks_holder *holder = ranking->ranks[i].holder;
		const struct ks_label *label = by_cgroup ? holder->cgroup : holder->comm;

		if (label)
			lines[count++] = (struct roll_up){ label, !!holder->pid,
							   ranking->ranks[i] };
	}
	ks_sort(lines, count, sizeof(*lines), by_label, NULL);
	for (i = 0; i < count; i++) {
		if (result->count && lines[result->count - 1].label == lines[i].label) {
			lines[result->count - 1].processes += lines[i].processes;
			ks_rank_add(&lines[result->count - 1].sum, &lines[i].sum);
		} else {
			lines[result->count++] = lines[i];
		}
	}
	ks_sort(lines, result->count, sizeof(*lines), by_sum, NULL);
	result->lines = lines;
	return true;
}

static int by_root(const void *a, const void *b, const void *unused)
{
	return ks_larger_first(((const struct ks_holding *)b)->root,
			       ((const struct ks_holding *)a)->root);
}

static int by_lost_bytes(const void *left, const void *right, const void *unused)
{
	const struct lost_root *a = left, *b = right;

	return ks_larger_first(a->bytes, b->bytes) ?: ks_larger_first(b->handle, a->handle);
}

/* Only lost holdings have a root. */
static bool add_up_roots(struct ks_snapshot *snapshot, struct lists *lists)
{
	struct ks_scan_view *view = &snapshot->scan;
	struct lost_root *root = NULL;
	u32 i;

	lists->roots = ks_snapshot_alloc(snapshot, view->count, sizeof(*root));
	if (!lists->roots)
		return false;
	ks_sort(view->holdings, view->count, sizeof(*view->holdings), by_root, NULL);
	for (i = 0; i < view->count; i++) {
		if (!view->holdings[i].root)
			continue;
		if (!root || root->handle != view->holdings[i].root)
			root = &lists->roots[lists->root_count++];
		root->handle = view->holdings[i].root;
		root->objects += view->holdings[i].objects;
		root->bytes += view->holdings[i].bytes;
	}
	ks_sort(lists->roots, lists->root_count, sizeof(*root), by_lost_bytes, NULL);
	return true;
}

static int prepare(struct ks_snapshot *snapshot)
{
	struct lists *lists = ks_snapshot_alloc(snapshot, 1, sizeof(*lists));
	struct ks_ranking *ranking = &lists->ranking;

	snapshot->extra = lists;
	if (!lists || ks_rank_holders(snapshot, ranking) || !add_up_roots(snapshot, lists) ||
	    !roll_up(snapshot, ranking, false, &lists->names) ||
	    !roll_up(snapshot, ranking, true, &lists->cgroups))
		return -ENOMEM;
	ks_sort(ranking->ranks, ranking->count, sizeof(*ranking->ranks), by_bytes, NULL);
	return min_t(u32, ranking->count, MAX_HOLDERS);
}

static void print_roll_ups(struct seq_file *out, const char *title, const struct roll_ups *roll_ups)
{
	const struct roll_up *line;

	seq_printf(out, "\n%10s %10s  %s\n", "held", "processes", title);
	for (line = roll_ups->lines;
	     line < roll_ups->lines + min_t(u32, roll_ups->count, MAX_LINES); line++) {
		ks_print_size(out, all_bytes(&line->sum), 10, false);
		seq_printf(out, " %10u  %s\n", line->processes, line->label->text);
	}
}

static void print_count(struct seq_file *out, u32 count, enum ks_remnant remnant)
{
	seq_printf(out, "%u %s%s%s", count, remnant_names[remnant], count == 1 ? "" : "s",
		   remnant == KS_UNUSED_NAMESPACES ? " that no process is in" : "");
}

static bool has_more(const struct ks_rank *a, const struct ks_rank *b, enum ks_remnant remnant)
{
	return (ks_larger_first(a->holder->remnants[remnant], b->holder->remnants[remnant]) ?:
			a - b) < 0;
}

/* The rank with the most after @after, or after NULL of all. NULL if no other has any. */
static const struct ks_rank *next_keeper(const struct ks_ranking *ranking, enum ks_remnant remnant,
					 const struct ks_rank *after)
{
	const struct ks_rank *rank, *next = NULL;

	for (rank = ranking->ranks; rank < ranking->ranks + ranking->count; rank++)
		if (rank->holder->remnants[remnant] && (!after || has_more(after, rank, remnant)) &&
		    (!next || has_more(rank, next, remnant)))
			next = rank;
	return next;
}

static void print_remnants(struct seq_file *out, const struct ks_ranking *ranking,
			   enum ks_remnant remnant)
{
	const struct ks_rank *rank = NULL;
	unsigned int lines;

	if (!ranking->paths->remnants[remnant])
		return;
	seq_putc(out, '\n');
	print_count(out, ranking->paths->remnants[remnant], remnant);
	if (remnant == KS_DYING_CGROUPS)
		seq_printf(out, ", beside %u live", ranking->paths->live_cgroups);
	seq_puts(out, ":\n");
	for (lines = 0; lines < MAX_LINES && (rank = next_keeper(ranking, remnant, rank));
	     lines++) {
		const struct ks_holder *holder = rank->holder;

		seq_printf(out, "%10u  %s", holder->remnants[remnant],
			   ks_step_text(ranking->paths, holder->step));
		if (remnant == KS_DYING_CGROUPS && holder->pinning)
			seq_printf(out, ", by %s", ks_step_text(ranking->paths, holder->pinning));
		seq_putc(out, '\n');
	}
}

static void print_roots(struct seq_file *out, const struct ks_snapshot *snapshot,
			const struct lists *lists)
{
	const struct lost_root *root;

	if (lists->root_count)
		seq_printf(out, "\n%10s %10s  %s\n", "lost", "objects", "with all that hangs from");
	for (root = lists->roots; root < lists->roots + min_t(u32, lists->root_count, MAX_LINES);
	     root++) {
		ks_print_size(out, root->bytes, 10, false);
		seq_printf(out, " %10lld  ", root->objects);
		ks_print_maker(out, snapshot, root->handle);
		seq_putc(out, '\n');
	}
}

static void head(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	const struct lists *lists = snapshot->extra;
	const struct ks_ranking *ranking = &lists->ranking;
	enum ks_remnant remnant;

	ks_print_caveats(out, snapshot, "");
	ks_print_scan(out, snapshot);
	if (!snapshot->scan.findings)
		return;
	if (!ranking->paths || ranking->paths->partial)
		seq_printf(out, "Not whole: %s.\n",
			   ranking->paths ? ranking->paths->partial : KS_NO_HOLDERS);
	if (!ranking->paths)
		return;
	seq_printf(out, "\n%u holders have ", ranking->count);
	ks_print_size(out, ranking->total.bytes, 0, false);
	seq_puts(out, " of objects, and likely ");
	ks_print_size(out, ranking->total.page_bytes, 0, false);
	seq_puts(out, " of pages that were not judged.\nHolders are inferred from pointers.\n");
	print_roots(out, snapshot, lists);
	print_roll_ups(out, "name", &lists->names);
	print_roll_ups(out, "cgroup", &lists->cgroups);
	for (remnant = 0; remnant < KS_REMNANTS; remnant++)
		print_remnants(out, ranking, remnant);
	seq_puts(out, "\nThe largest holders, with their main paths. holders.tsv has all.\n");
}

static void item(struct seq_file *out, const struct ks_snapshot *snapshot, unsigned int number)
{
	const struct ks_ranking *ranking = &((const struct lists *)snapshot->extra)->ranking;
	const struct ks_rank *rank = &ranking->ranks[number];
	const struct ks_part *part = NULL;
	unsigned int i;

	seq_putc(out, '\n');
	ks_print_size(out, all_bytes(rank), 0, false);
	seq_printf(out, "%s: %s", rank->estimated ? ", by estimate" : "",
		   ks_step_text(ranking->paths, rank->holder->step));
	if (rank->holder->pid)
		seq_printf(out, ", in cgroup %s", ks_label_text(rank->holder->cgroup));
	if (rank->reclaimable) {
		seq_puts(out, "; ");
		ks_print_size(out, rank->reclaimable, 0, false);
		seq_puts(out, " is reclaimable");
	}
	seq_putc(out, '\n');
	for (i = 0; i < MAX_PATHS && (part = ks_next_largest(ranking->paths, rank, part)); i++) {
		ks_print_size(out, ks_step_at(ranking->paths, part->step)->bytes, 10, false);
		seq_puts(out, "  ");
		ks_print_path(out, snapshot, part->step, 1, " > ");
		seq_putc(out, '\n');
	}
}

const struct ks_report ks_holders_report = {
	.name = "holders",
	.parts = KS_TAKE_HOLDINGS,
	.prepare = prepare,
	.head = head,
	.item = item,
};
