/* SPDX-License-Identifier: GPL-2.0 */
/* Step 5: add the objects up by site or group, and set. */
#ifndef KS_SCAN_SUMMARIZE_H
#define KS_SCAN_SUMMARIZE_H

#include "heap.h"

/* This overwrites the objects' addresses. Any suspects that are left count as unreached. */
int ks_summarize(struct ks_heap *heap, struct ks_findings *findings);
/* Afterwards, for a complete scan: note how much of the @kernel_bytes in use it has judged. */
void ks_note_coverage(struct ks_findings *findings, s64 kernel_bytes);

#endif /* KS_SCAN_SUMMARIZE_H */
