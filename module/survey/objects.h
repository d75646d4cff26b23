/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Step 3: read each object in the chosen slabs once. Its slot's record gets the hash of its
 * shape, and the records of the objects that it points to get it as a referrer.
 */
#ifndef KS_SURVEY_OBJECTS_H
#define KS_SURVEY_OBJECTS_H

#include "groups.h"

/* @sorter gets the vmalloc areas, whose vm_structs are among the objects. */
int ks_read_objects(struct ks_shaper *shaper, struct ks_sorter *sorter, struct ks_pool *pool);

#endif /* KS_SURVEY_OBJECTS_H */
