/* SPDX-License-Identifier: GPL-2.0 */
/*
 * When there is no room for every object, the largest sites keep a random sample.
 * A site with the shift N keeps one object in 2^N, and each stands for 2^N, so its
 * totals stay unbiased. The shift of an object only ever rises, by a new random
 * draw.
 *
 * Every site gets the same quota of objects, and a site within it stays exact.
 * Reclaimable sites have a quota of their own, which is lowered first.
 */
#ifndef KS_THINNING_H
#define KS_THINNING_H

#include "entry.h"

/* The log2 of the objects that a site may keep, by whether it is reclaimable. */
struct ks_quota {
	unsigned int order[2];
};

/* The quota that brings all sites down to @room objects. Sleeps. */
struct ks_quota ks_quota_for(struct ks_sites *sites, unsigned long room);
unsigned int ks_quota_shift(const struct ks_quota *quota, const struct ks_site *site);

/* The shift that brings @objects down to 2^@order or fewer. */
static inline unsigned int ks_shift_for(u64 objects, unsigned int order)
{
	return clamp_t(int, order_base_2(objects) - order, 0, KS_MAX_SHIFT);
}

static inline bool ks_entry_is_thinned_by(u64 entry, unsigned int shift)
{
	return shift > ks_entry_shift(entry) && ks_entry_size(entry) <= KS_MAX_WEIGHTED_SIZE;
}

/* Returns the entry with the new @shift, or 0 if the number @random leaves it out. */
static inline u64 ks_entry_thin(u64 entry, unsigned int shift, u32 random)
{
	if (random >> (32 - (shift - ks_entry_shift(entry))))
		return 0;
	return ks_entry_change(entry, ks_entry_size(entry), shift);
}

#endif /* KS_THINNING_H */
