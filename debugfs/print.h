/* SPDX-License-Identifier: GPL-2.0 */
/* The pieces of text that several reports share. */
#ifndef KS_PRINT_H
#define KS_PRINT_H

#include "caveats.h"
#include "report.h"

#define KS_AGE_CLASSES "under 2 s, 1 minute, 1 hour, 1 day; longer"
#define KS_UNLOADED " (unloaded)"
#define KS_RECLAIMABLE_HEADING "\nReclaimable: the kernel takes this memory back when it runs short.\n"

extern const char *const ks_level_names[KS_HARDIRQ + 1];
extern const char *const ks_cut_names[KS_CUT_MEMORY + 1];

/* Whether frame @at is in code that is gone. */
bool ks_frame_unloaded(const struct ks_context *context, unsigned int at);
/* The innermost module on a stack or NULL, and whether it has unloaded since. */
const struct ks_label *ks_context_module(const struct ks_context *context, bool *unloaded);

void ks_print_label(struct seq_file *out, const struct ks_label *label);
/* Text from a user, escaped as labels are. */
void ks_print_text(struct seq_file *out, const char *text);
/* Right-aligned in @width columns, in binary units; with a sign if it is a @change. */
void ks_print_size(struct seq_file *out, s64 bytes, int width, bool change);
void ks_print_classes(struct seq_file *out, const s64 counts[KS_AGES]);

void ks_print_frame(struct seq_file *out, const struct ks_context *context, unsigned int at);
/* The same without its offset. */
void ks_print_function(struct seq_file *out, const struct ks_context *context, unsigned int at);
/* The function that stands for a site. */
void ks_print_title(struct seq_file *out, const struct ks_snapshot *snapshot, const struct ks_site *site);
/* The same as a cell of a table, which does not say whether the code is gone. @site may be NULL. */
void ks_print_title_cell(struct seq_file *out, const struct ks_snapshot *snapshot,
			 const struct ks_site *site);
/* One indented frame a line. */
void ks_print_stack(struct seq_file *out, const struct ks_context *context);
/* What people are shown in place of the name of a merged cache. */
void ks_print_merged(struct seq_file *out, u32 slot_size);
/* The name of its slab cache for people, if it has one. */
void ks_print_cache(struct seq_file *out, const struct ks_site *site);
void ks_print_cache_or_kind(struct seq_file *out, const struct ks_site *site);
/* The site's id, kind, cache, title, owner and marks, to the end of the line. */
void ks_print_site(struct seq_file *out, const struct ks_snapshot *snapshot, const struct ks_site *site,
		   bool estimated);
/* A site with its live bytes and its stack. */
void ks_print_row(struct seq_file *out, const struct ks_snapshot *snapshot, unsigned int number);
/* A heading, if row @number is the first reclaimable one. */
void ks_print_divider(struct seq_file *out, const struct ks_snapshot *snapshot, unsigned int number);
/* The last lines of a report that leaves entries out. */
void ks_print_unlisted(struct seq_file *out, const struct ks_snapshot *snapshot);

/* print_scan.c */
/* Its argument is the snapshot. */
ks_member_name_t ks_retainer_name;
void ks_print_retainer(struct seq_file *out, const struct ks_snapshot *snapshot, u32 member);
/* "none", "complete", or "inconclusive: " and the reason. */
void ks_print_verdict(struct seq_file *out, const struct ks_snapshot *snapshot);
/* A line on the last scan, and if it was complete, what it lost and what it covered. */
void ks_print_scan(struct seq_file *out, const struct ks_snapshot *snapshot);

static inline enum ks_pool_kind ks_site_pool(const struct ks_site *site)
{
	return READ_ONCE(site->lends) ? KS_POOL_PRIVATE : site->key.pool;
}

/* A handle reads "site ID" or "group ID". */
static inline const char *ks_handle_prefix(u32 handle)
{
	return handle & KS_GROUP_HANDLE ? "group " : "site ";
}

static inline u32 ks_handle_id(u32 handle)
{
	return handle & ~KS_GROUP_HANDLE;
}

#endif /* KS_PRINT_H */
