/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Step 2: choose the slabs to read, and set up a record for each of their slots. If there
 * is no room for all, every cache gets one quota, so that only the largest are sampled.
 */
#ifndef KS_SURVEY_SLABS_H
#define KS_SURVEY_SLABS_H

#include "usage.h"

/* What a slot's `content` can be besides a shape's hash, or later the id of a group. */
#define KS_SLOT_UNUSED		0U
#define KS_SLOT_RECORDED	U32_MAX
#define KS_SLOT_IN_SHEAF	(U32_MAX - 1)

/**
 * struct ks_slot - what is known of a slot
 * @content: see above
 * @referrers: who points to its object; see ks_referrer()
 */
struct ks_slot {
	u32 content;
	u32 referrers;
};

/**
 * struct ks_chosen_slab - a slab that is read
 * @start: its address
 * @first: the number of its first slot's record
 * @slots: how many it has
 * @cache: the number of its cache
 */
struct ks_chosen_slab {
	unsigned long start;
	u32 first;
	u16 slots;
	u16 cache;
};

/**
 * struct ks_sample - how much of a cache is read
 * @seen: its slots
 * @chosen: those in the chosen slabs
 * @credit: private
 */
struct ks_sample {
	s64 seen;
	s64 chosen;
	s64 credit;
};

/**
 * struct ks_slabs - the chosen slabs
 * @usage: has the caches
 * @list: by address
 * @count: of @list
 * @slots: the records
 * @slot_count: of @slots
 * @sampled: not all slabs were chosen
 * @samples: by cache
 * @quota: private, as is the rest: the slots that a cache may have
 * @room: for @list
 * @slot_room: for @slots
 * @index: a hash table of places in @list, plus one
 * @index_size: of @index
 */
struct ks_slabs {
	const struct ks_usage *usage;
	struct ks_chosen_slab *list;
	u32 count;
	struct ks_slot *slots;
	u32 slot_count;
	bool sampled;
	struct ks_sample samples[KS_MAX_CACHES];
	s64 quota;
	u32 room;
	u32 slot_room;
	u32 *index;
	u32 index_size;
};

/**
 * struct ks_allowance - what the chosen slabs may cost
 * @bytes: of memory
 * @extra_per_slot: what each slot takes of @bytes besides its record
 * @slots: the most to choose
 * @sample: the most to choose if not all can be
 */
struct ks_allowance {
	unsigned long bytes;
	unsigned int extra_per_slot;
	unsigned long slots;
	unsigned long sample;
};

/* @slabs starts zeroed. */
int ks_slabs_choose(struct ks_slabs *slabs, struct ks_frame_walk *walk, struct ks_pool *pool,
		    struct ks_allowance allowance);
/* The chosen slab that starts at @start, or NULL. */
const struct ks_chosen_slab *ks_slabs_find(const struct ks_slabs *slabs, unsigned long start);

static inline const struct ks_cache_copy *ks_chosen_cache(const struct ks_slabs *slabs,
							  const struct ks_chosen_slab *slab)
{
	return &slabs->usage->caches[slab->cache].is;
}

/* The address of the object in slot number @n of @slab. */
static inline unsigned long ks_chosen_object(const struct ks_slabs *slabs,
					     const struct ks_chosen_slab *slab, unsigned int n)
{
	const struct ks_cache_copy *cache = ks_chosen_cache(slabs, slab);

	return slab->start + n * cache->slot_size + cache->red_zone;
}

#define ks_for_each_chosen_slab(slab, slabs) \
	for (slab = (slabs)->list; slab < (slabs)->list + (slabs)->count; slab++)

#endif /* KS_SURVEY_SLABS_H */
