/* SPDX-License-Identifier: GPL-2.0 */
/* The text about RAM and about groups that several reports share. */
#ifndef KS_PRINT_SURVEY_H
#define KS_PRINT_SURVEY_H

#include "debugfs/print.h"

/* Each kind's name in survey.tsv, and its name for people. */
extern const char *const ks_ram_kind_names[KS_RAM_KINDS][2];

/* print_usage.c */
/* The caches that have slabs, largest first, and then NULL. NULL if there is no memory. */
const struct ks_cache_usage **ks_rank_caches(struct ks_snapshot *snapshot, const struct ks_usage *usage);
/* Its name for people. */
void ks_print_cache_title(struct seq_file *out, const struct ks_cache_copy *cache);
/* The largest kinds of RAM and caches, up to @lines of each. */
void ks_print_usage(struct seq_file *out, const struct ks_usage *usage,
		    const struct ks_cache_usage *const *caches, unsigned int lines);

/* print_group.c */
/* Largest first; with @apart, the reclaimable ones last. NULL if there is no memory. */
const struct ks_group **ks_rank_groups(struct ks_snapshot *snapshot, const struct ks_survey *survey,
				       bool apart);
/* NULL if it has none. */
const struct ks_site *ks_likely_site(const struct ks_snapshot *snapshot, const struct ks_group *group);
const struct ks_label *ks_group_module(const struct ks_snapshot *snapshot, const struct ks_group *group);
void ks_print_symbols(struct seq_file *out, const struct ks_group *group, const char *separator);
void ks_print_candidates(struct seq_file *out, const struct ks_snapshot *snapshot,
			 const struct ks_group *group, const char *separator);
/* The group's id, kind, cache and marks, to the end of the line. */
void ks_print_group(struct seq_file *out, const struct ks_survey *survey, const struct ks_group *group);
/* Lines on what its objects point to, and where they are likely from. */
void ks_print_origin(struct seq_file *out, const struct ks_snapshot *snapshot,
		     const struct ks_group *group);
/* The same in a few words, with its cache, to the end of the line. */
void ks_print_origin_briefly(struct seq_file *out, const struct ks_snapshot *snapshot,
			     const struct ks_survey *survey, const struct ks_group *group);
/* Whether the last survey was that of the last scan. */
bool ks_survey_is_scanned(const struct ks_snapshot *snapshot);
/* What that scan found of one of its groups; all 0 without a scan. Needs %KS_TAKE_HOLDINGS. */
struct ks_verdict ks_group_verdict(const struct ks_snapshot *snapshot, const struct ks_group *group);
/* A line on the last survey. Returns whether it has a result. */
bool ks_print_last_survey(struct seq_file *out, const struct ks_snapshot *snapshot);

#endif /* KS_PRINT_SURVEY_H */
