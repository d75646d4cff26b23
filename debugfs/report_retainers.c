// SPDX-License-Identifier: GPL-2.0
/* A table of live bytes by site or group and set, then each set in full. */
#include "survey/print_survey.h"

#define SHORT_FORM 40
/* A row is one line, where the other reports have a stack. */
#define ROWS_PER_ENTRY 2

/* Keep those of @sets, which are in the order of their ids, that a listed row has. */
static int keep_used(struct ks_snapshot *snapshot, const struct ks_set **sets, u32 count)
{
	u32 last = sets[count - 1]->id, i, kept = 0;
	bool *used = ks_snapshot_alloc(snapshot, last + 1, sizeof(*used));

	if (!used)
		return -ENOMEM;
	for (i = 0; i < snapshot->scan.count; i++)
		if (snapshot->scan.holdings[i].set <= last)
			used[snapshot->scan.holdings[i].set] = true;
	for (i = 0; i < count; i++)
		if (used[sets[i]->id])
			sets[kept++] = sets[i];
	return kept;
}

static int prepare(struct ks_snapshot *snapshot)
{
	struct ks_findings *findings = snapshot->scan.findings;
	int sets;

	if (!findings)
		return 0;
	sets = ks_retainers_list(&findings->retainers, NULL, 0);
	snapshot->extra = ks_snapshot_alloc(snapshot, sets, sizeof(struct ks_set *));
	if (!snapshot->extra)
		return -ENOMEM;
	ks_retainers_list(&findings->retainers, snapshot->extra, sets);
	snapshot->scan.count = ks_snapshot_limit(snapshot, ks_scan_view_keep(snapshot, false),
						 ROWS_PER_ENTRY);
	if (sets)
		sets = keep_used(snapshot, snapshot->extra, sets);
	return sets < 0 ? sets : snapshot->scan.count + sets;
}

static void head(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	const struct ks_findings *findings = snapshot->scan.findings;

	ks_print_caveats(out, snapshot, "");
	ks_print_scan(out, snapshot);
	if (!findings)
		return;
	if (findings->unreached)
		seq_printf(out, "%u objects were not reached, and are left out.\n",
			   findings->unreached);
	seq_printf(out, "\n%12s %9s %7s %7s  %-*s  %s\n", "bytes", "objects", "site", "set",
		   SHORT_FORM, "held by", "allocated by");
}

static void print_maker(struct seq_file *out, const struct ks_snapshot *snapshot,
			const struct ks_site *site, bool estimated)
{
	ks_print_title(out, snapshot, site);
	seq_puts(out, " (");
	ks_print_cache_or_kind(out, site);
	seq_puts(out, estimated ? "), estimate\n" : ")\n");
}

static void print_likely_maker(struct seq_file *out, const struct ks_snapshot *snapshot, u32 handle)
{
	const struct ks_findings *findings = snapshot->scan.findings;

	ks_print_origin_briefly(out, snapshot, findings->survey, ks_handle_group(findings, handle));
}

static void print_holding(struct seq_file *out, const struct ks_snapshot *snapshot,
			  const struct ks_holding *holding)
{
	const struct ks_site *site = ks_holding_site(snapshot, holding);
	char text[SHORT_FORM + 1], id[12];

	ks_set_format(text, sizeof(text), ks_set(&snapshot->scan.findings->retainers, holding->set),
		      ks_retainer_name, snapshot);
	snprintf(id, sizeof(id), "%s%u", site ? "" : "g", ks_handle_id(holding->handle));
	seq_printf(out, "%12lld %9lld %7s %7u  %-*s  ", holding->bytes, holding->objects, id,
		   holding->set, SHORT_FORM, text);
	if (site)
		print_maker(out, snapshot, site, holding->estimated);
	else
		print_likely_maker(out, snapshot, holding->handle);
}

static void print_set(struct seq_file *out, const struct ks_snapshot *snapshot,
		      const struct ks_set *set)
{
	unsigned int i;

	seq_printf(out, "\nset %u\n", set->id);
	if (ks_set_is_many(set))
		seq_printf(out, "    MANY: more than %u\n", snapshot->scan.findings->retainers.max);
	for (i = 0; i < set->count; i++) {
		const struct ks_site *site = ks_retainer_site(snapshot, set->members[i]);
		u32 handle = ks_member_handle(set->members[i]);

		seq_puts(out, "    ");
		ks_print_retainer(out, snapshot, set->members[i]);
		seq_puts(out, site || handle & KS_GROUP_HANDLE ? ": " : "\n");
		if (site)
			print_maker(out, snapshot, site, false);
		else if (handle & KS_GROUP_HANDLE)
			print_likely_maker(out, snapshot, handle);
	}
}

static void item(struct seq_file *out, const struct ks_snapshot *snapshot, unsigned int number)
{
	const struct ks_set *const *sets = snapshot->extra;

	if (number < snapshot->scan.count)
		print_holding(out, snapshot, &snapshot->scan.holdings[number]);
	else
		print_set(out, snapshot, sets[number - snapshot->scan.count]);
}

const struct ks_report ks_retainers_report = {
	.name = "retainers",
	.parts = KS_TAKE_HOLDINGS,
	.prepare = prepare,
	.head = head,
	.item = item,
};
