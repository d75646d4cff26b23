/* SPDX-License-Identifier: GPL-2.0 */
/* Each way in which a snapshot is not exact or not whole, as one sentence for all reports. */
#ifndef KS_CAVEATS_H
#define KS_CAVEATS_H

#include "report.h"

/* A line for each, after @prefix. The scan's is left to ks_print_scan(). */
void ks_print_caveats(struct seq_file *out, const struct ks_snapshot *snapshot, const char *prefix);
/* All of them, as facts of sites.tsv. */
void ks_print_caveat_facts(struct seq_file *out, const struct ks_snapshot *snapshot);
/* Only that of a failed self-test, for reports without sites. It is a fact if @prefix is NULL. */
void ks_print_selftest(struct seq_file *out, const struct ks_snapshot *snapshot, const char *prefix);

#endif /* KS_CAVEATS_H */
