// SPDX-License-Identifier: GPL-2.0
#include "print.h"

/* Of a member that is no site or group now. One whose kind was dropped from `track` once was. */
static const char *plain_name(const struct ks_snapshot *snapshot, u32 member)
{
	return ks_member_handle(member) ? KS_UNTRACKED :
					  ks_member_name(snapshot->scan.findings, member)->text;
}

/* The handle that a member has now, or 0. */
static u32 handle_of(const struct ks_snapshot *snapshot, u32 member)
{
	const struct ks_site *site = ks_retainer_site(snapshot, member);

	if (site)
		return site->handle;
	return ks_member_handle(member) & KS_GROUP_HANDLE ? ks_member_handle(member) : 0;
}

int ks_retainer_name(char *text, size_t size, u32 member, const void *snapshot)
{
	u32 handle = handle_of(snapshot, member);

	return handle ? snprintf(text, size, "%s%u", ks_handle_prefix(handle), ks_handle_id(handle)) :
			snprintf(text, size, "%s", plain_name(snapshot, member));
}

void ks_print_retainer(struct seq_file *out, const struct ks_snapshot *snapshot, u32 member)
{
	u32 handle = handle_of(snapshot, member);

	if (handle)
		seq_put_decimal_ull(out, ks_handle_prefix(handle), ks_handle_id(handle));
	else
		seq_puts(out, plain_name(snapshot, member));
}

void ks_print_verdict(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	if (snapshot->scan.inconclusive)
		seq_printf(out, "inconclusive: %s", snapshot->scan.inconclusive);
	else
		seq_puts(out, snapshot->scan.findings ? "complete" : "none");
}

static void print_lost(struct seq_file *out, const struct ks_holding *lost, u32 count, const char *what)
{
	if (!count)
		return;
	seq_puts(out, lost->estimated ? "Lost, by estimate: " : "Lost: ");
	ks_print_size(out, lost->bytes, 0, false);
	seq_printf(out, " in %lld object%s of %u %s%s.\n", lost->objects, lost->objects == 1 ? "" : "s",
		   count, what, count == 1 ? "" : "s");
}

void ks_print_scan(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	const struct ks_scan_view *view = &snapshot->scan;
	bool lost = view->lost_sites || view->lost_groups;

	if (!view->findings && !view->inconclusive) {
		seq_puts(out, "No scan yet: write \"scan\" to the file control.\n");
		return;
	}
	seq_puts(out, "The last scan");
	if (view->findings)
		seq_printf(out, ", of %u objects %lld s ago,", view->findings->objects,
			   view->seconds_ago);
	seq_puts(out, " was ");
	ks_print_verdict(out, snapshot);
	if (view->inconclusive) {
		seq_puts(out, ".\nIt lists no leaks.\n");
		return;
	}
	seq_puts(out, ".\n");
	print_lost(out, &view->lost, view->lost_sites, "site");
	print_lost(out, &view->lost_in_groups, view->lost_groups, "group");
	if (view->lost.estimated && view->lost_groups)
		seq_puts(out, "The estimate for a site covers its unrecorded objects, which are in the groups too.\n");
	if (view->findings->unreferenced_bytes) {
		seq_puts(out, "No reference found: ");
		ks_print_size(out, view->findings->unreferenced_bytes, 0, false);
		seq_puts(out, " of pages, which a device or a page table may know.\n");
	}
	seq_puts(out, lost ? "It judged " : "Nothing is lost among the ");
	ks_print_size(out, view->findings->judged_bytes, 0, false);
	seq_puts(out, lost ? ".\nIt did not judge " : " that it judged.\nIt did not judge ");
	ks_print_size(out, view->findings->unjudged_bytes, 0, false);
	seq_puts(out, " of kernel memory: page tables, pages that devices may know,\n"
		      "pages, vmalloc and per-CPU memory that have no site,\n"
		      "and objects that it had no room for or could not be sure of.\n");
}
