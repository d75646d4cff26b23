// SPDX-License-Identifier: GPL-2.0
#include "print.h"

/* Of a member that is no site now. One whose kind was dropped from `track` once was. */
static const char *plain_name(const struct ks_snapshot *snapshot, u32 member)
{
	return ks_member_handle(member) ? KS_UNTRACKED :
					  ks_member_name(snapshot->scan.findings, member)->text;
}

int ks_retainer_name(char *text, size_t size, u32 member, const void *snapshot)
{
	const struct ks_site *site = ks_retainer_site(snapshot, member);

	return site ? snprintf(text, size, "site %u", site->handle) :
		      snprintf(text, size, "%s", plain_name(snapshot, member));
}

void ks_print_retainer(struct seq_file *out, const struct ks_snapshot *snapshot, u32 member)
{
	const struct ks_site *site = ks_retainer_site(snapshot, member);

	if (site)
		seq_put_decimal_ull(out, "site ", site->handle);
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

void ks_print_scan(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	const struct ks_scan_view *view = &snapshot->scan;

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
	if (view->lost_sites) {
		seq_puts(out, view->lost.estimated ? ".\nLost, by estimate: " : ".\nLost: ");
		ks_print_size(out, view->lost.bytes, 0, false);
		seq_printf(out, " in %lld object%s of %u site%s.\nIt judged ", view->lost.objects,
			   view->lost.objects == 1 ? "" : "s", view->lost_sites,
			   view->lost_sites == 1 ? "" : "s");
		ks_print_size(out, view->findings->judged_bytes, 0, false);
	} else {
		seq_puts(out, ".\nNothing is lost among the ");
		ks_print_size(out, view->findings->judged_bytes, 0, false);
		seq_puts(out, " that it judged");
	}
	seq_puts(out, ".\nIt did not judge ");
	ks_print_size(out, view->findings->unjudged_bytes, 0, false);
	seq_puts(out, " of kernel memory: pages, and objects that are older than\n"
		      "the load or reset, or were left out.\n");
}
