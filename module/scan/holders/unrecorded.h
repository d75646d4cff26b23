/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Pages and vmalloc areas that have no site, most often because they are older than the load.
 * They are no objects of the heap, and a scan does not judge them. But a holder's objects lead to
 * them, and through them to other objects, so each page is charged to the first that does.
 */
#ifndef KS_UNRECORDED_H
#define KS_UNRECORDED_H

#include "claims.h"

/* Pages that no other holder can be charged. */
void ks_count_pages(struct ks_claims *claims, u32 parent, unsigned long pages);
/* The page at this address of the direct map. False if that has been charged, or is no RAM. */
bool ks_charge_page(struct ks_claims *claims, u32 parent, unsigned long address);
/*
 * Charge the block of kernel pages that @address lies in, or the vmalloc area that starts there.
 * Returns the bytes from @address to its end, or 0 if there is none to charge.
 */
unsigned long ks_charge_pages(struct ks_claims *claims, u32 parent, unsigned long address);
/* The same, and have them read. Returns their claim, or NULL. */
struct ks_claim *ks_claim_pages(struct ks_claims *claims, u32 parent, enum ks_origin origin,
				unsigned long address);

#endif /* KS_UNRECORDED_H */
