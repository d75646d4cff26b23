// SPDX-License-Identifier: GPL-2.0
#include "print_survey.h"

#define TOP_GROUPS		40
#define TOP_RECLAIMABLE_GROUPS	10

struct lists {
	const struct ks_cache_usage **caches;
	const struct ks_group **groups;
	unsigned int first_reclaimable;
};

static int prepare(struct ks_snapshot *snapshot)
{
	int room[] = { TOP_GROUPS, TOP_RECLAIMABLE_GROUPS };
	const struct ks_survey *survey = snapshot->survey;
	unsigned int i, kept = 0;
	struct lists *lists;

	if (!survey)
		return 0;
	lists = ks_snapshot_alloc(snapshot, 1, sizeof(*lists));
	if (!lists)
		return -ENOMEM;
	snapshot->extra = lists;
	lists->caches = ks_rank_caches(snapshot, &survey->usage);
	lists->groups = ks_rank_groups(snapshot, survey, true);
	if (!lists->caches || !lists->groups)
		return -ENOMEM;
	for (i = 0; i < survey->count; i++) {
		bool reclaimable = ks_group_cache(survey, lists->groups[i])->reclaimable;

		if (room[reclaimable]-- > 0) {
			lists->groups[kept++] = lists->groups[i];
			lists->first_reclaimable += !reclaimable;
		}
	}
	return kept;
}

static void head(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	const struct lists *lists = snapshot->extra;

	ks_print_selftest(out, snapshot, "");
	if (!ks_print_last_survey(out, snapshot))
		return;
	ks_print_usage(out, &snapshot->survey->usage, lists->caches, KS_RAM_KINDS);
	seq_puts(out, "\nThe largest groups of objects that look alike and have no site. What is said of\n"
		      "their origin is inferred. survey.tsv has them all.\n");
}

static void item(struct seq_file *out, const struct ks_snapshot *snapshot, unsigned int number)
{
	const struct lists *lists = snapshot->extra;
	const struct ks_group *group = lists->groups[number];
	struct ks_verdict verdict = ks_group_verdict(snapshot, group);

	if (number == lists->first_reclaimable)
		seq_puts(out, KS_RECLAIMABLE_HEADING);
	seq_putc(out, '\n');
	ks_print_size(out, group->bytes, 0, false);
	seq_printf(out, " in %lld object%s: ", group->objects, group->objects == 1 ? "" : "s");
	ks_print_group(out, snapshot->survey, group);
	if (verdict.lost.objects || verdict.held.objects)
		seq_printf(out, "  The scan found %lld lost and %lld held.\n", verdict.lost.objects,
			   verdict.held.objects);
	ks_print_origin(out, snapshot, group);
}

const struct ks_report ks_survey_report = {
	.name = "survey",
	.parts = KS_TAKE_HOLDINGS,
	.prepare = prepare,
	.head = head,
	.item = item,
};
