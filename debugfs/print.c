// SPDX-License-Identifier: GPL-2.0
#include <linux/string_helpers.h>

#include "print.h"

const char *const ks_level_names[] = { "task", "softirq", "hardirq" };
const char *const ks_cut_names[] = { "", "depth", "unwinder", "memory" };

bool ks_frame_unloaded(const struct ks_context *context, unsigned int at)
{
	return context->unloaded & BIT_ULL(at) || ks_frame_is(context->frames[at], KS_FRAME_DROPPED);
}

const struct ks_label *ks_context_module(const struct ks_context *context, bool *unloaded)
{
	int at = ks_context_module_frame(context);

	*unloaded = at >= 0 && context->unloaded & BIT_ULL(at);
	return at >= 0 ? context->frames[at]->module : NULL;
}

void ks_print_label(struct seq_file *out, const struct ks_label *label)
{
	if (label)
		seq_write(out, label->text, label->length);
}

void ks_print_text(struct seq_file *out, const char *text)
{
	seq_escape_str(out, text, KS_ESCAPE);
}

void ks_print_size(struct seq_file *out, s64 bytes, int width, bool change)
{
	char text[16] = { bytes < 0 ? '-' : '+' };
	bool sign = bytes < 0 || (change && bytes);

	string_get_size(abs(bytes), 1, STRING_UNITS_2, text + sign, sizeof(text) - sign);
	seq_printf(out, "%*s", width, text);
}

void ks_print_classes(struct seq_file *out, const s64 counts[KS_AGES])
{
	unsigned int i;

	for (i = 0; i < KS_AGES; i++)
		seq_put_decimal_ll(out, i ? "," : "", counts[i]);
}

void ks_print_frame(struct seq_file *out, const struct ks_context *context, unsigned int at)
{
	ks_print_label(out, context->frames[at]->name);
	if (ks_frame_unloaded(context, at))
		seq_puts(out, KS_UNLOADED);
}

static void print_function(struct seq_file *out, const struct ks_frame *frame)
{
	ks_print_label(out, frame->function);
	if (frame->module) {
		seq_puts(out, " [");
		ks_print_label(out, frame->module);
		seq_putc(out, ']');
	}
}

void ks_print_function(struct seq_file *out, const struct ks_context *context, unsigned int at)
{
	print_function(out, context->frames[at]);
	if (ks_frame_unloaded(context, at))
		seq_puts(out, KS_UNLOADED);
}

void ks_print_title(struct seq_file *out, const struct ks_snapshot *snapshot, const struct ks_site *site)
{
	if (site->key.context->depth)
		ks_print_function(out, site->key.context, ks_snapshot_title(snapshot, site));
}

void ks_print_title_cell(struct seq_file *out, const struct ks_snapshot *snapshot,
			 const struct ks_site *site)
{
	seq_putc(out, '\t');
	if (site && site->key.context->depth)
		print_function(out, site->key.context->frames[ks_snapshot_title(snapshot, site)]);
}

void ks_print_stack(struct seq_file *out, const struct ks_context *context)
{
	unsigned int at;

	for (at = 0; at < context->depth; at++) {
		seq_puts(out, "    ");
		ks_print_frame(out, context, at);
		seq_putc(out, '\n');
	}
	if (context->cut)
		seq_printf(out, "    (cut short: %s)\n", ks_cut_names[context->cut]);
}

/* A merged cache has the name of whoever made it first, which may be unrelated. */
void ks_print_merged(struct seq_file *out, u32 slot_size)
{
	seq_put_decimal_ull(out, "merged-", slot_size);
}

void ks_print_cache(struct seq_file *out, const struct ks_site *site)
{
	if (READ_ONCE(site->merged))
		ks_print_merged(out, site->key.unit);
	else
		ks_print_label(out, site->key.cache);
}

void ks_print_cache_or_kind(struct seq_file *out, const struct ks_site *site)
{
	if (site->key.cache)
		ks_print_cache(out, site);
	else
		seq_puts(out, ks_kind_names[site->key.kind]);
}

void ks_print_site(struct seq_file *out, const struct ks_snapshot *snapshot, const struct ks_site *site,
		   bool estimated)
{
	const struct ks_site_key *key = &site->key;

	seq_put_decimal_ull(out, "site ", site->handle);
	seq_puts(out, ", ");
	seq_puts(out, ks_kind_names[key->kind]);
	if (key->cache)
		seq_putc(out, ' ');
	ks_print_cache(out, site);
	if (key->context->depth)
		seq_puts(out, ", by ");
	ks_print_title(out, snapshot, site);
	if (key->reclaimable)
		seq_puts(out, ", reclaimable");
	if (key->taken)
		seq_printf(out, ", %s", ks_taken_names[key->taken]);
	if (ks_site_pool(site))
		seq_printf(out, ", for a pool (%s)", ks_pool_names[ks_site_pool(site)]);
	if (key->context->level != KS_TASK)
		seq_printf(out, ", in %s", ks_level_names[key->context->level]);
	if (key->owner)
		seq_printf(out, ", for %s", key->owner->text);
	if (estimated)
		seq_puts(out, ", estimate");
	else if (READ_ONCE(site->max_shift))
		seq_puts(out, ", thinned out earlier");
	seq_putc(out, '\n');
}

void ks_print_row(struct seq_file *out, const struct ks_snapshot *snapshot, unsigned int number)
{
	const struct ks_row *row = snapshot->rows[number];

	ks_print_divider(out, snapshot, number);
	seq_putc(out, '\n');
	ks_print_size(out, row->bytes, 0, false);
	seq_printf(out, " in %lld object%s: ", row->objects, row->objects == 1 ? "" : "s");
	ks_print_site(out, snapshot, row->site, row->estimated);
	seq_printf(out, "  %lld bytes, %lld requested, peak %lld; %lld allocated, %lld failed\n",
		   row->bytes, row->requested, row->peak, row->allocs, row->failed);
	if (row->orphaned)
		seq_printf(out, "  %lld bytes are orphaned: they have outlived their file or process\n",
			   row->orphaned);
	seq_puts(out, "  ages ");
	ks_print_classes(out, row->ages);
	seq_puts(out, "; lifetimes ");
	ks_print_classes(out, row->lifetimes);
	seq_putc(out, '\n');
	ks_print_stack(out, row->site->key.context);
}

void ks_print_divider(struct seq_file *out, const struct ks_snapshot *snapshot, unsigned int number)
{
	if (snapshot->rows[number]->site->key.reclaimable &&
	    !(number && snapshot->rows[number - 1]->site->key.reclaimable))
		seq_puts(out, KS_RECLAIMABLE_HEADING);
}

void ks_print_unlisted(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	seq_printf(out, "\nLeft out: %u more. sites.tsv and survey.tsv have every site and group.\n"
			"To list all here: echo 0 >/sys/module/kallsites/parameters/listed\n",
		   snapshot->unlisted);
}
