// SPDX-License-Identifier: GPL-2.0
#include "print_survey.h"

static int by_bytes(const void *left, const void *right, const void *apart)
{
	const struct ks_group *a = *(struct ks_group *const *)left, *b = *(struct ks_group *const *)right;
	int order = apart ? ks_group_cache(apart, a)->reclaimable - ks_group_cache(apart, b)->reclaimable : 0;

	return order ?: ks_larger_first(a->bytes, b->bytes) ?: (a > b) - (a < b);
}

const struct ks_group **ks_rank_groups(struct ks_snapshot *snapshot, const struct ks_survey *survey,
				       bool apart)
{
	const struct ks_group **groups = ks_snapshot_alloc(snapshot, survey->count, sizeof(*groups));
	unsigned int i;

	if (!groups)
		return NULL;
	for (i = 0; i < survey->count; i++)
		groups[i] = &survey->groups[i];
	ks_sort(groups, survey->count, sizeof(*groups), by_bytes, apart ? survey : NULL);
	return groups;
}

static const struct ks_site *site_at(const struct ks_snapshot *snapshot, const struct ks_group *group,
				     unsigned int n)
{
	u32 handle = READ_ONCE(group->guess.sites[n]);

	return handle ? ks_snapshot_site(snapshot, handle) : NULL;
}

const struct ks_site *ks_likely_site(const struct ks_snapshot *snapshot, const struct ks_group *group)
{
	return group->guess.likely ? site_at(snapshot, group, 0) : NULL;
}

const struct ks_label *ks_group_module(const struct ks_snapshot *snapshot, const struct ks_group *group)
{
	const struct ks_site *site = ks_likely_site(snapshot, group);
	bool unloaded;

	return group->module || !site ? group->module : ks_context_module(site->key.context, &unloaded);
}

void ks_print_symbols(struct seq_file *out, const struct ks_group *group, const char *separator)
{
	unsigned int i;

	for (i = 0; i < KS_GROUP_SYMBOLS && group->symbols[i]; i++) {
		seq_puts(out, i ? separator : "");
		ks_print_label(out, group->symbols[i]);
	}
}

void ks_print_candidates(struct seq_file *out, const struct ks_snapshot *snapshot,
			 const struct ks_group *group, const char *separator)
{
	const struct ks_site *site;
	unsigned int i;

	for (i = 0; !group->guess.likely && i < KS_MAX_CANDIDATES && (site = site_at(snapshot, group, i));
	     i++) {
		seq_puts(out, i ? separator : "");
		ks_print_function(out, site->key.context, 0);
	}
}

static void print_cache_or_kind(struct seq_file *out, const struct ks_survey *survey,
				const struct ks_group *group)
{
	if (group->kind == KS_SLAB)
		ks_print_cache_title(out, ks_group_cache(survey, group));
	else
		seq_puts(out, ks_kind_names[group->kind]);
}

void ks_print_group(struct seq_file *out, const struct ks_survey *survey, const struct ks_group *group)
{
	seq_printf(out, "group %u, %s", ks_group_id(survey, group), group->kind == KS_SLAB ? "slab " : "");
	print_cache_or_kind(out, survey, group);
	seq_printf(out, "%s%s\n", ks_group_cache(survey, group)->reclaimable ? ", reclaimable" : "",
		   group->estimated ? ", estimate" : "");
}

void ks_print_origin(struct seq_file *out, const struct ks_snapshot *snapshot,
		     const struct ks_group *group)
{
	const struct ks_label *module = ks_group_module(snapshot, group);
	const struct ks_site *site = ks_likely_site(snapshot, group);

	if (group->symbols[0]) {
		seq_puts(out, group->kind == KS_SLAB ? "  They point to " : "  Allocated by ");
		ks_print_symbols(out, group, ", ");
		seq_puts(out, ".\n");
	}
	if (group->kind != KS_SLAB)
		return;
	if (module)
		seq_printf(out, "  They likely belong to the module %s.\n", module->text);
	if (site) {
		seq_printf(out, "  Likely from site %u, whose objects look the same:\n", site->handle);
		ks_print_stack(out, site->key.context);
	} else if (site_at(snapshot, group, 0)) {
		seq_puts(out, "  Site unknown. Candidates: ");
		ks_print_candidates(out, snapshot, group, ", ");
		seq_puts(out, ".\n");
	} else {
		seq_puts(out, "  Site unknown: no recorded object looks the same.\n");
	}
}

void ks_print_origin_briefly(struct seq_file *out, const struct ks_snapshot *snapshot,
			     const struct ks_survey *survey, const struct ks_group *group)
{
	const struct ks_site *site = ks_likely_site(snapshot, group);

	if (site) {
		seq_puts(out, "likely ");
		ks_print_title(out, snapshot, site);
	} else if (group->symbols[0]) {
		seq_puts(out, group->kind == KS_SLAB ? "unknown, points to " : "");
		ks_print_label(out, group->symbols[0]);
	} else {
		seq_puts(out, "unknown");
	}
	seq_puts(out, " (");
	print_cache_or_kind(out, survey, group);
	seq_puts(out, group->estimated ? "), estimate\n" : ")\n");
}

bool ks_survey_is_scanned(const struct ks_snapshot *snapshot)
{
	return snapshot->survey && snapshot->scan.findings &&
	       snapshot->scan.findings->survey == snapshot->survey;
}

struct ks_verdict ks_group_verdict(const struct ks_snapshot *snapshot, const struct ks_group *group)
{
	if (!ks_survey_is_scanned(snapshot))
		return (struct ks_verdict){};
	return snapshot->scan.verdicts[group - snapshot->survey->groups];
}

bool ks_print_last_survey(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	const struct ks_survey *survey = snapshot->survey;
	unsigned int i;
	s64 bytes = 0;

	if (!survey) {
		if (snapshot->survey_failure)
			seq_printf(out, "The last survey failed: %s.\n", snapshot->survey_failure);
		else
			seq_puts(out, "No survey yet: write \"survey\" to the file control.\n");
		return false;
	}
	for (i = 0; i < survey->count; i++)
		bytes += survey->groups[i].bytes;
	seq_printf(out, "The last survey, %lld s ago, found ", max(snapshot->time - survey->time, 0LL));
	ks_print_size(out, bytes, 0, false);
	seq_printf(out, " of objects that have no site, in %u groups.\n", survey->count);
	if (survey->sampled)
		seq_puts(out, "It read a sample of the largest caches, whose groups are marked as estimates.\n");
	return true;
}
