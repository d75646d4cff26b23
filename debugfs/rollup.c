// SPDX-License-Identifier: GPL-2.0
#include <linux/log2.h>

#include "print.h"
#include "rollup.h"

#define LINES 20

/* What the sites of one total have in common. */
struct heading {
	const struct ks_label *name;
	const struct ks_label *module;
	bool merged;
	bool unloaded;
	bool reclaimable;
};

/* Returns false if the site is in no total. */
static bool heading_of(const struct ks_snapshot *snapshot, const struct ks_site *site,
		       enum ks_rollup_by by, struct heading *heading)
{
	const struct ks_context *context = site->key.context;

	*heading = (struct heading){ .reclaimable = site->key.reclaimable };
	if (by == KS_BY_MODULE) {
		heading->name = ks_context_module(context, &heading->unloaded);
		return true;
	}
	if (by == KS_BY_CACHE) {
		heading->name = site->key.cache;
		heading->merged = READ_ONCE(site->merged);
	} else if (context->depth) {
		unsigned int at = by == KS_BY_TITLE ? ks_snapshot_title(snapshot, site) : 0;

		heading->name = context->frames[at]->function;
		heading->module = context->frames[at]->module;
		heading->unloaded = context->unloaded & BIT_ULL(at);
	}
	return heading->name;
}

static struct ks_total *total_for(const struct ks_snapshot *snapshot, struct ks_rollup *rollup,
				  u32 *slots, u32 mask, const struct ks_site *site)
{
	struct heading wanted, found;
	u32 at;

	if (!heading_of(snapshot, site, rollup->by, &wanted))
		return NULL;
	for (at = hash_ptr(wanted.name, 32); slots[at & mask]; at++) {
		struct ks_total *total = &rollup->totals[slots[at & mask] - 1];

		heading_of(snapshot, total->example, rollup->by, &found);
		if (found.name == wanted.name && found.module == wanted.module &&
		    found.merged == wanted.merged && found.unloaded == wanted.unloaded &&
		    found.reclaimable == wanted.reclaimable)
			return total;
	}
	rollup->totals[rollup->count].example = site;
	slots[at & mask] = ++rollup->count;
	return &rollup->totals[rollup->count - 1];
}

static s64 measure(const struct ks_rollup *rollup, const struct ks_total *total)
{
	return rollup->growth ? total->grown_bytes : total->bytes;
}

static int compare(const void *left, const void *right, const void *rollup)
{
	const struct ks_total *a = left, *b = right;

	return a->example->key.reclaimable - b->example->key.reclaimable ?:
	       ks_larger_first(measure(rollup, a), measure(rollup, b));
}

void ks_total_add(struct ks_total *total, const struct ks_row *row)
{
	total->bytes += row->bytes;
	total->objects += row->objects;
	total->grown_bytes += row->grown_bytes;
	total->grown_objects += row->grown_objects;
	total->steady_bytes += row->steady ? row->grown_bytes : 0;
	total->estimated |= row->estimated;
	total->sites++;
}

static void add_up(const struct ks_snapshot *snapshot, struct ks_rollup *rollup, u32 *slots,
		   u32 mask)
{
	unsigned int i;

	for (i = 0; i < snapshot->count; i++) {
		const struct ks_row *row = snapshot->rows[i];
		struct ks_total *total = total_for(snapshot, rollup, slots, mask, row->site);

		if (total)
			ks_total_add(total, row);
		cond_resched();
	}
}

static void keep_largest(const struct ks_snapshot *snapshot, struct ks_rollup *rollup)
{
	unsigned int i, kept = 0, lines[2] = {};

	ks_sort(rollup->totals, rollup->count, sizeof(struct ks_total), compare, rollup);
	for (i = 0; i < rollup->count; i++) {
		struct heading heading;

		heading_of(snapshot, rollup->totals[i].example, rollup->by, &heading);
		/* What an unloaded module left behind is worth a line however small. */
		if (measure(rollup, &rollup->totals[i]) > 0 &&
		    (lines[heading.reclaimable]++ < LINES ||
		     (rollup->by == KS_BY_MODULE && heading.unloaded)))
			rollup->totals[kept++] = rollup->totals[i];
	}
	rollup->count = kept;
}

int ks_rollup(struct ks_snapshot *snapshot, struct ks_rollup *rollup, enum ks_rollup_by by,
	      bool growth)
{
	u32 slots = roundup_pow_of_two(snapshot->count / 2 * 3 + 2);
	size_t bytes = snapshot->count * sizeof(struct ks_total) + slots * sizeof(u32);
	struct ks_total *all = ks_budget_alloc(&ks_budget, bytes);

	if (!all)
		return -ENOMEM;
	*rollup = (struct ks_rollup){ .by = by, .growth = growth, .totals = all };
	add_up(snapshot, rollup, (u32 *)(all + snapshot->count), slots - 1);
	keep_largest(snapshot, rollup);
	rollup->totals = ks_snapshot_alloc(snapshot, rollup->count, sizeof(*all));
	if (rollup->totals)
		memcpy(rollup->totals, all, rollup->count * sizeof(*all));
	ks_budget_free(&ks_budget, all, bytes);
	return rollup->totals ? 0 : -ENOMEM;
}

static void print_total(struct seq_file *out, const struct ks_snapshot *snapshot,
			const struct ks_rollup *rollup, const struct ks_total *total)
{
	struct heading heading;

	heading_of(snapshot, total->example, rollup->by, &heading);
	if (rollup->growth) {
		ks_print_size(out, total->grown_bytes, 11, true);
		seq_printf(out, " %+10lld", total->grown_objects);
		if (total->steady_bytes)
			ks_print_size(out, ks_snapshot_per_hour(snapshot, total->steady_bytes), 12, true);
		else
			seq_printf(out, "%12s", "-");
	} else {
		ks_print_size(out, total->bytes, 11, false);
		seq_printf(out, " %10lld", total->objects);
	}
	seq_printf(out, " %6u  ", total->sites);
	if (rollup->by == KS_BY_CACHE)
		ks_print_cache(out, total->example);
	else
		seq_puts(out, heading.name ? heading.name->text : "(kernel)");
	if (heading.module)
		seq_printf(out, " [%s]", heading.module->text);
	seq_printf(out, "%s%s%s\n", heading.unloaded ? KS_UNLOADED : "",
		   heading.reclaimable ? ", reclaimable" : "", total->estimated ? ", estimate" : "");
}

void ks_print_rollup(struct seq_file *out, const struct ks_snapshot *snapshot,
		     const struct ks_rollup *rollup)
{
	static const char *const names[] = { "module", "cache", "title", "function" };
	unsigned int i;

	seq_printf(out, "\nBy %s\n%s  sites\n", names[rollup->by],
		   rollup->growth ? "      grown    objects    per hour" : "       live    objects");
	for (i = 0; i < rollup->count; i++)
		print_total(out, snapshot, rollup, &rollup->totals[i]);
}
