/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Step 1: copy the objects table to the heap, or as much of it as there is room for. An
 * object that is left out is untracked memory to the scan: a root, and never a leak.
 */
#ifndef KS_SCAN_COLLECT_H
#define KS_SCAN_COLLECT_H

#include "heap.h"

/* Takes the objects of the sites below @findings' handles, and counts them there. */
int ks_collect(struct ks_heap *heap, struct ks_findings *findings);

#endif /* KS_SCAN_COLLECT_H */
