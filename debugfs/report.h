/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KS_REPORT_H
#define KS_REPORT_H

#include <linux/seq_file.h>

#include "rows.h"

/**
 * struct ks_report - one file
 * @name: in debugfs
 * @parts: what its snapshot needs
 * @prepare: runs at open; returns the number of items, or an error
 * @head: prints what comes before the items; may be NULL
 * @item: prints one item
 *
 * Printing may be repeated, so it must not change the snapshot.
 */
struct ks_report {
	const char *name;
	unsigned int parts;
	int (*prepare)(struct ks_snapshot *snapshot);
	void (*head)(struct seq_file *out, const struct ks_snapshot *snapshot);
	void (*item)(struct seq_file *out, const struct ks_snapshot *snapshot, unsigned int number);
};

extern const struct ks_report ks_callgrind_report;
extern const struct ks_report ks_folded_report;
extern const struct ks_report ks_frames_report;
extern const struct ks_report ks_growth_report;
extern const struct ks_report ks_holders_report;
extern const struct ks_report ks_holders_tsv_report;
extern const struct ks_report ks_leaks_report;
extern const struct ks_report ks_retainers_report;
extern const struct ks_report ks_sites_report;
extern const struct ks_report ks_stats_report;
extern const struct ks_report ks_summary_report;
extern const struct ks_report ks_survey_report;
extern const struct ks_report ks_survey_tsv_report;
extern const struct ks_report ks_tsv_report;

#endif /* KS_REPORT_H */
