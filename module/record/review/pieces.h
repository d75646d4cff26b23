/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The pieces of a private pool are recorded as slab objects, with the pool's allocating
 * function for a cache. They lie in objects that have sites too, which only a search can
 * find. So before anyone reads the figures, a review takes the bytes of the live pieces off
 * the sites of the objects around them. Those are left with what the pool has to spare.
 */
#ifndef KS_PIECES_H
#define KS_PIECES_H

#include <linux/kasan.h>

#include "record/profile.h"

/*
 * A piece's address in the objects table. The piece may start where the object around it does,
 * and need not be aligned. Without its top bit, this is no other object's address.
 */
static inline unsigned long ks_piece_address(unsigned long pointer)
{
	return (unsigned long)kasan_reset_tag((void *)pointer) << 2 & LONG_MAX;
}

/* Under ks_lock. Without memory for it, the last review stands. */
void ks_review_pieces(struct ks_profile *profile);

#endif /* KS_PIECES_H */
