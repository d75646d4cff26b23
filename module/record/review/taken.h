/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A user page that a driver pins, or takes from shmem, cannot be reclaimed. It gets an
 * entry under that stack, for its whole folio. Of several takers, the first has it.
 *
 * No hook can see the page released, as a reference is dropped inline. But its struct page
 * tells. So the entry goes when the page is freed, when the next taker finds it released,
 * or at a review, which comes before anyone reads the figures. A page of a file that a
 * driver made is that driver's for as long as it is in memory.
 *
 * With user pages tracked, a taken page leaves its reclaimable site, and is released to one
 * of the taker's stack. A review also finds the user pages that are pinned or orphaned by
 * code that no hook saw. They go to an unreclaimable site of the stack that they have.
 *
 * The objects table needs the operations on one address to be in order, and here no allocator
 * sees to that. So whoever changes the entry of a user page has a reference and a claim on it.
 */
#ifndef KS_TAKEN_H
#define KS_TAKEN_H

#include "record/event.h"
#include "record/profile.h"

/* Hook context. The caller has just got @count pins or references. The event's variant says which. */
void ks_record_taken(struct ks_event *event, struct page *head, unsigned int count);
/* Hook context. The kernel is about to move the folio @from to @to. */
void ks_record_migration(struct page *from, struct page *to);
/* Under ks_lock. */
void ks_review_taken(struct ks_profile *profile);
/* The same for one page. */
void ks_review_page(struct ks_profile *profile, struct page *page);
/* For a walk of the objects table: whether a taken page has outlived its file and its mappings. */
bool ks_taken_is_orphaned(unsigned long address);

#endif /* KS_TAKEN_H */
