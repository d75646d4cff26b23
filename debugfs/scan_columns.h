/* SPDX-License-Identifier: GPL-2.0 */
/* The last scan's columns of sites.tsv. */
#ifndef KS_SCAN_COLUMNS_H
#define KS_SCAN_COLUMNS_H

#include "report.h"

#define KS_SCAN_COLUMNS \
	"unreferenced_objects\tunreferenced_bytes\tpage_table_bytes\t" \
	"judged_bytes\theld_bytes\tlinked_objects\tlost_under\tlost_objects\tlost_bytes\tretainers"

/* Needs %KS_TAKE_HOLDINGS, and takes the snapshot's extra. */
int ks_scan_columns_prepare(struct ks_snapshot *snapshot);
/* Each column comes after a tab. */
void ks_print_scan_columns(struct seq_file *out, const struct ks_snapshot *snapshot, u32 handle);

#endif /* KS_SCAN_COLUMNS_H */
