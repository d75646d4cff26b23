/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Step 1: make a survey, and copy the objects of its groups and those of the objects table to
 * the heap, or as many as there is room for. An object that is left out is untracked memory to
 * the scan: a root, and never a leak.
 */
#ifndef KS_SCAN_COLLECT_H
#define KS_SCAN_COLLECT_H

#include "heap.h"

/* Takes the objects of the sites below the findings' handles, and counts them there. */
int ks_collect(struct ks_heap *heap);

#endif /* KS_SCAN_COLLECT_H */
