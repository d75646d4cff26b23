// SPDX-License-Identifier: GPL-2.0
#include "debugfs/holders/print_path.h"
#include "debugfs/tsv.h"
#include "print_survey.h"

#define COLUMNS											\
	"id\tkind\tcache\tcache_title\tmerged\treclaimable\tbytes\tobjects\testimated\t"	\
	"fingerprint\tsymbols\tmodule\tlikely_site\tlikely_function\tcandidates\t"		\
	"likely_title\t"									\
	"judged_bytes\theld_bytes\tlost_objects\tlost_bytes\t" KS_HOLDER_COLUMNS "\tlikely_stack\n"

struct lists {
	const struct ks_cache_usage **caches;
	const struct ks_group **groups;
};

static int prepare(struct ks_snapshot *snapshot)
{
	const struct ks_survey *survey = snapshot->survey;
	struct lists *lists = ks_snapshot_alloc(snapshot, 1, sizeof(*lists));

	snapshot->extra = lists;
	if (!lists || !survey)
		return lists ? 0 : -ENOMEM;
	lists->caches = ks_rank_caches(snapshot, &survey->usage);
	lists->groups = ks_rank_groups(snapshot, survey, false);
	return lists->caches && lists->groups ? survey->count : -ENOMEM;
}

static void print_usage(struct seq_file *out, const struct ks_survey *survey,
			const struct ks_cache_usage *const *caches)
{
	unsigned int i;

	seq_printf(out, "# ram_total %lld\n", survey ? survey->usage.total : 0);
	for (i = 0; i < KS_RAM_KINDS; i++)
		seq_printf(out, "# ram_%s %lld\n", ks_ram_kind_names[i][0],
			   survey ? survey->usage.bytes[i] : 0);
	for (i = 0; caches && caches[i]; i++) {
		seq_printf(out, "# cache_%u %lld %lld %d ", i + 1, caches[i]->bytes, caches[i]->objects,
			   caches[i]->is.reclaimable);
		ks_print_text(out, caches[i]->is.name);
		seq_putc(out, ' ');
		ks_print_cache_title(out, &caches[i]->is);
		seq_putc(out, '\n');
	}
}

static void head(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	const struct ks_survey *survey = snapshot->survey;
	const struct lists *lists = snapshot->extra;
	unsigned int rows = survey ? survey->count : 0;
	const struct ks_site *last = rows ? ks_likely_site(snapshot, lists->groups[rows - 1]) : NULL;

	ks_tsv_begin(out, "survey", survey ? survey->time : snapshot->time);
	if (snapshot->survey_failure)
		seq_printf(out, "# survey failed: %s\n", snapshot->survey_failure);
	else
		seq_printf(out, "# survey %s\n", survey ? "complete" : "none");
	seq_printf(out, "# milliseconds %llu\n", survey ? survey->milliseconds : 0);
	seq_printf(out, "# estimated %d\n# scan ", survey && survey->sampled);
	if (ks_survey_is_scanned(snapshot))
		ks_print_verdict(out, snapshot);
	else
		seq_puts(out, "none");
	seq_putc(out, '\n');
	ks_print_selftest(out, snapshot, NULL);
	print_usage(out, survey, lists->caches);
	ks_tsv_end_facts(out, last ? last->key.context : NULL, rows, COLUMNS);
}

static void put_origin(struct seq_file *out, const struct ks_snapshot *snapshot,
		       const struct ks_group *group, const struct ks_site *site)
{
	seq_putc(out, '\t');
	ks_print_symbols(out, group, ";");
	ks_tsv_text(out, ks_label_text(ks_group_module(snapshot, group)));
	if (site) {
		ks_tsv_number(out, site->handle);
		seq_putc(out, '\t');
		ks_print_function(out, site->key.context, 0);
	} else {
		seq_putc(out, '\t');
		ks_tsv_text(out, group->kind == KS_VMALLOC ? ks_label_text(group->symbols[0]) : "");
	}
	seq_putc(out, '\t');
	ks_print_candidates(out, snapshot, group, ";");
	ks_print_title_cell(out, snapshot, site);
}

static void item(struct seq_file *out, const struct ks_snapshot *snapshot, unsigned int number)
{
	const struct lists *lists = snapshot->extra;
	const struct ks_group *group = lists->groups[number];
	const struct ks_cache_copy *cache = ks_group_cache(snapshot->survey, group);
	const struct ks_site *site = ks_likely_site(snapshot, group);
	struct ks_verdict verdict = ks_group_verdict(snapshot, group);

	seq_put_decimal_ull(out, "", ks_group_id(snapshot->survey, group));
	ks_tsv_text(out, ks_kind_names[group->kind]);
	seq_putc(out, '\t');
	if (group->kind == KS_SLAB)
		ks_print_text(out, cache->name);
	seq_putc(out, '\t');
	if (group->kind == KS_SLAB)
		ks_print_cache_title(out, cache);
	ks_tsv_number(out, cache->merged);
	ks_tsv_number(out, cache->reclaimable);
	ks_tsv_number(out, group->bytes);
	ks_tsv_number(out, group->objects);
	ks_tsv_number(out, group->estimated);
	seq_printf(out, "\t%08x", group->fingerprint);
	put_origin(out, snapshot, group, site);
	ks_tsv_number(out, snapshot->scan.inconclusive ? 0 :
			   verdict.lost.judged_bytes + verdict.held.judged_bytes);
	ks_tsv_number(out, verdict.held.bytes);
	ks_tsv_number(out, verdict.lost.objects);
	ks_tsv_number(out, verdict.lost.bytes);
	ks_print_holder_columns(out, snapshot, ks_survey_is_scanned(snapshot) ?
				KS_GROUP_HANDLE | ks_group_id(snapshot->survey, group) : 0);
	ks_tsv_stack(out, site ? site->key.context : NULL);
}

const struct ks_report ks_survey_tsv_report = {
	.name = "survey.tsv",
	.parts = KS_TAKE_HOLDINGS,
	.prepare = prepare,
	.head = head,
	.item = item,
};
