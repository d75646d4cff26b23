// SPDX-License-Identifier: GPL-2.0
#include <linux/overflow.h>

#include "print.h"
#include "scan_columns.h"

/* No member has this number, and it sorts last. */
#define MANY U32_MAX

struct columns {
	const struct ks_holding *holdings;	/* the lost ones come first */
	u32 holding_count;
	u32 *members;	/* of all the site's sets, ascending; may repeat */
	u32 count;
};

struct table {
	u32 handles;
	struct columns sites[];
};

static const struct ks_set *set_of(const struct ks_scan_view *view, u32 number)
{
	return ks_set(&view->findings->retainers, view->holdings[number].set);
}

static int ascending(const void *a, const void *b, const void *unused)
{
	return ks_larger_first(*(const u32 *)b, *(const u32 *)a);
}

static void add_members(struct columns *columns, const struct ks_set *set)
{
	unsigned int i;

	if (ks_set_is_many(set))
		columns->members[columns->count++] = MANY;
	for (i = 0; i < set->count; i++)
		columns->members[columns->count++] = set->members[i];
}

/* Those of groups come last. */
static u32 holdings_of_sites(const struct ks_scan_view *view)
{
	u32 count = view->count;

	while (count && view->holdings[count - 1].handle & KS_GROUP_HANDLE)
		count--;
	return count;
}

int ks_scan_columns_prepare(struct ks_snapshot *snapshot)
{
	const struct ks_scan_view *view = &snapshot->scan;
	u32 count = holdings_of_sites(view);
	u32 handles = count ? view->holdings[count - 1].handle + 1 : 0, *members, i;
	struct table *table = ks_snapshot_alloc(snapshot, 1, struct_size(table, sites, handles));
	size_t total = 0;

	for (i = 0; i < count; i++)
		total += set_of(view, i) ? max_t(u32, set_of(view, i)->count, 1) : 0;
	members = ks_snapshot_alloc(snapshot, total, sizeof(*members));
	if (!table || !members)
		return -ENOMEM;
	table->handles = handles;
	snapshot->extra = table;

	for (i = 0; i < count; i++) {
		struct columns *columns = &table->sites[view->holdings[i].handle];

		columns->members = members;
		if (!columns->holding_count++)
			columns->holdings = &view->holdings[i];
		if (set_of(view, i) && !ks_holding_is_unreferenced(view->findings, &view->holdings[i]))
			add_members(columns, set_of(view, i));
		if (i + 1 == count || view->holdings[i + 1].handle != view->holdings[i].handle) {
			ks_sort(members, columns->count, sizeof(*members), ascending, NULL);
			members += columns->count;
		}
	}
	return 0;
}

static void print_figures(struct seq_file *out, const struct ks_findings *findings,
			  const struct columns *columns)
{
	const struct ks_holding *holding, *end = columns->holdings + columns->holding_count;
	struct ks_holding lost = {}, held = {}, unreferenced = {};
	s64 page_tables = 0;
	const char *separator = "";

	for (holding = columns->holdings; holding < end; holding++) {
		if (ks_holding_is_unreferenced(findings, holding))
			ks_holding_add(&unreferenced, holding);
		else
			ks_holding_add(holding->set ? &held : &lost, holding);
		page_tables += holding->set == findings->page_table ? holding->bytes : 0;
	}
	seq_put_decimal_ll(out, "\t", unreferenced.objects);
	seq_put_decimal_ll(out, "\t", unreferenced.bytes);
	seq_put_decimal_ll(out, "\t", page_tables);
	seq_put_decimal_ll(out, "\t", lost.judged_bytes + held.judged_bytes);
	seq_put_decimal_ll(out, "\t", held.bytes);
	seq_put_decimal_ll(out, "\t", held.linked);
	seq_putc(out, '\t');
	for (holding = columns->holdings; holding < end && !holding->set; holding++) {
		if (holding->root != holding->handle && !(holding->root & KS_GROUP_HANDLE)) {
			seq_printf(out, "%s%u:%lld:%lld", separator, holding->root, holding->objects,
				   holding->bytes);
			separator = ";";
		}
	}
	seq_put_decimal_ll(out, "\t", lost.objects);
	seq_put_decimal_ll(out, "\t", lost.bytes);
}

void ks_print_scan_columns(struct seq_file *out, const struct ks_snapshot *snapshot, u32 handle)
{
	const struct table *table = snapshot->extra;
	struct columns columns = handle < table->handles ? table->sites[handle] : (struct columns){};
	u32 i;

	print_figures(out, snapshot->scan.findings, &columns);
	seq_putc(out, '\t');
	for (i = 0; i < columns.count; i++) {
		if (i && columns.members[i] == columns.members[i - 1])
			continue;
		if (i)
			seq_putc(out, ';');
		if (columns.members[i] == MANY)
			seq_puts(out, "MANY");
		else
			ks_print_retainer(out, snapshot, columns.members[i]);
	}
}
