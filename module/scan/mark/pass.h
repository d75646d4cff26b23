/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Step 2: a pass reads all the roots, and marks every object that they lead to. Those
 * that it does not reach are suspects, for which later passes look again.
 */
#ifndef KS_SCAN_PASS_H
#define KS_SCAN_PASS_H

#include "regions.h"

/* @findings gets the retainers, and the count of passes. */
struct ks_passes {
	struct ks_findings *findings;
	struct ks_marking marking;
	struct ks_regions regions;
	struct ks_page_walk pages;
};

/* @passes starts zeroed. */
int ks_passes_init(struct ks_passes *passes, struct ks_heap *heap, struct ks_findings *findings);
/* Every pass but the first also takes references in disguise. */
int ks_run_pass(struct ks_passes *passes);
/* Keep @walk off all that the scan has allocated so far, and off the tables. */
void ks_skip_own_memory(struct ks_page_walk *walk, const struct ks_heap *heap);

#endif /* KS_SCAN_PASS_H */
