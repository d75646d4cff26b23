/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Step 5: sort the objects that have no site into groups. Those of one cache go together if
 * they have the same likely site or candidates. The others go by the symbol that they point to,
 * or else by which of their first words are pointers.
 */
#ifndef KS_SURVEY_GROUPS_H
#define KS_SURVEY_GROUPS_H

#include "drafts.h"
#include "match.h"

struct ks_sorter;

/* NULL if there is no memory. */
struct ks_sorter *ks_sorter_create(struct ks_pool *pool, struct ks_shaper *shaper,
				   struct ks_matcher *matcher);
/* Add a vmalloc area, whose vm_struct is an object of cache number @cache. */
void ks_sort_area(struct ks_sorter *sorter, const struct vm_struct *vm, unsigned int cache);
/* Give each slot that has a shape the id of its group in place of that, and fill in @survey. */
int ks_sort_slots(struct ks_sorter *sorter, struct ks_survey *survey);

#endif /* KS_SURVEY_GROUPS_H */
