/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Step 4: give each lost object a root. That is a lost object that leads to it, and that
 * no other leads to, except around a cycle. One leak and all that hangs from it then
 * read as one.
 */
#ifndef KS_SCAN_GROUP_H
#define KS_SCAN_GROUP_H

#include "mark/lookup.h"

/* Turns every suspect into a lost object. @lookup must cover them. */
int ks_group_lost(const struct ks_lookup *lookup);

#endif /* KS_SCAN_GROUP_H */
