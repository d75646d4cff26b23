// SPDX-License-Identifier: GPL-2.0
#include "debugfs/survey/print_survey.h"
#include "print_path.h"

static void print_group_maker(struct seq_file *out, const struct ks_snapshot *snapshot,
			      const struct ks_group *group)
{
	const struct ks_site *site = ks_likely_site(snapshot, group);

	if (site) {
		seq_puts(out, "likely ");
		ks_print_title(out, snapshot, site);
	} else {
		ks_print_cache_title(out, ks_group_cache(snapshot->scan.findings->survey, group));
	}
}

void ks_print_maker(struct seq_file *out, const struct ks_snapshot *snapshot, u32 handle)
{
	const struct ks_group *group = ks_handle_group(snapshot->scan.findings, handle);
	const struct ks_site *site = handle && !group ? ks_snapshot_site(snapshot, handle) : NULL;

	if (!handle) {
		seq_puts(out, KS_UNTRACKED);
		return;
	}
	if (group)
		print_group_maker(out, snapshot, group);
	else
		ks_print_title(out, snapshot, site);
	seq_printf(out, " (%s%u)", ks_handle_prefix(handle), ks_handle_id(handle));
}

static void print_step(struct seq_file *out, const struct ks_snapshot *snapshot,
		       const struct ks_path_step *step)
{
	const struct ks_paths *paths = snapshot->scan.findings->paths;

	if (step->kind == KS_STEP_OBJECTS) {
		ks_print_maker(out, snapshot, ks_handle_now(&snapshot->scan, step->name));
	} else if (step->kind == KS_STEP_FD) {
		seq_printf(out, "fd %u", step->number);
		if (step->objects > 1)
			seq_printf(out, " and %lld more", step->objects - 1);
		seq_printf(out, " (%s)", ks_step_text(paths, step->id));
	} else {
		seq_puts(out, ks_step_text(paths, step->id));
		seq_puts(out, step->kind == KS_STEP_OTHERS ? " and others" : "");
	}
}

void ks_print_path(struct seq_file *out, const struct ks_snapshot *snapshot, u32 id,
		   unsigned int depth, const char *separator)
{
	const struct ks_path_step *step = ks_step_at(snapshot->scan.findings->paths, id);

	if (step->depth > depth) {
		ks_print_path(out, snapshot, step->parent, depth, separator);
		seq_puts(out, separator);
	}
	print_step(out, snapshot, step);
}

void ks_print_holder_columns(struct seq_file *out, const struct ks_snapshot *snapshot, u32 handle)
{
	struct ks_share share = handle ? ks_main_share(&snapshot->scan, handle) :
					 (struct ks_share){};
	const struct ks_paths *paths = share.step ? snapshot->scan.findings->paths : NULL;

	seq_putc(out, '\t');
	if (paths)
		seq_puts(out, ks_step_text(paths, ks_holder_of(paths, share.step)->step));
	seq_put_decimal_ll(out, "\t", share.bytes);
	seq_putc(out, '\t');
	if (paths)
		ks_print_path(out, snapshot, share.step, 0, ";");
}
