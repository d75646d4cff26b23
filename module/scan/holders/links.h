/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Knows lists, hash chains and red-black trees by the pointers back that they have. The head of
 * one may own its entries. An entry never owns its neighbours.
 */
#ifndef KS_LINKS_H
#define KS_LINKS_H

#include "claims.h"

/* What a word is. If it is the head of a list or the root of a tree, that can be walked. */
struct ks_edge {
	enum ks_strength strength;
	unsigned long list;
	unsigned long tree;
};

/*
 * Of the word at @place, which is @pointer. A strength of %KS_POINTER only means that it is no
 * link.
 */
struct ks_edge ks_classify(struct ks_claims *claims, unsigned long place,
			   unsigned long pointer);
/* Claim the unclaimed entries of its list or tree for the referrer. */
void ks_claim_entries(struct ks_claims *claims, const struct ks_edge *edge);

#endif /* KS_LINKS_H */
