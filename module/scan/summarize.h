/* SPDX-License-Identifier: GPL-2.0 */
/* Step 6: add the objects up by site or group, and set. */
#ifndef KS_SCAN_SUMMARIZE_H
#define KS_SCAN_SUMMARIZE_H

#include "heap.h"

/* What one object counts for. That of a group is not scaled yet. */
struct ks_holding ks_weigh(const struct ks_heap *heap, const struct ks_object *object);
/* Scale up a sum of objects of a group, as its other figures are. False if it needs none. */
bool ks_scale_holding(const struct ks_findings *findings, struct ks_holding *holding);

/* This overwrites the objects' addresses. Any suspects that are left count as unreached. */
int ks_summarize(struct ks_heap *heap, struct ks_findings *findings);
/* Afterwards, for a complete scan: note how much of the @kernel_bytes in use it has judged. */
void ks_note_coverage(struct ks_findings *findings, s64 kernel_bytes);

#endif /* KS_SCAN_SUMMARIZE_H */
