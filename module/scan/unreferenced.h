/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Part of step 3: decide about the pages that no pointer leads to.
 *
 * If at least half of those of a site have one and the same sign, that is how its owner knows
 * them, and they are held. Fewer are chance. A page that a device or a page table may know
 * has "no reference found", and so have the other pages of such a site. Those are roots.
 * Only what is left can be lost.
 */
#ifndef KS_SCAN_UNREFERENCED_H
#define KS_SCAN_UNREFERENCED_H

#include "mark/mark.h"

struct ks_page_tally;

/* After the first pass. Page tables come and go all the time, and are not worth a second one. */
bool ks_is_page_table(const struct ks_heap *heap, const struct ks_object *object);
/* After each later pass. @tallies starts as NULL, and is kept for the next. */
void ks_excuse_pages(struct ks_marking *marking, struct ks_page_tally **tallies);

#endif /* KS_SCAN_UNREFERENCED_H */
