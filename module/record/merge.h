/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Merges sites into their successors, with their objects and counters.
 *
 * When a module unloads, the successor of each site that passes through it is a site of
 * the same stack, with that module's frames marked as unloaded. The next load starts the
 * first sites afresh and then adds to the same successors, so reloading takes no more
 * memory. A site whose kind is no longer tracked has no successor, and is forgotten.
 */
#ifndef KS_MERGE_H
#define KS_MERGE_H

#include "profile.h"

/* Called while the sites have their successors, for whoever else keeps their handles. */
typedef void ks_merge_follow_t(const struct ks_sites *sites);

/* Under ks_lock. The module's frames must have their names. */
void ks_retire_module(struct ks_profile *profile, const char *name, ks_merge_follow_t *follow);
/* Under ks_lock. No hook may still record the kinds in @track. */
void ks_forget_kinds(struct ks_profile *profile, unsigned int track, ks_merge_follow_t *follow);
/* Likewise for the pieces of private pools, with a bit in @pools for each. */
void ks_forget_pieces(struct ks_profile *profile, unsigned int pools, ks_merge_follow_t *follow);

#endif /* KS_MERGE_H */
