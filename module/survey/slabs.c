// SPDX-License-Identifier: GPL-2.0
#include <linux/hash.h>
#include <linux/sizes.h>

#include "slabs.h"

/* With less, the estimates would be of no use. */
#define MIN_QUOTA	64
/* For the slabs that are made between the two walks, and for rounding. */
#define SPARE_SLABS	KS_MAX_CACHES
#define SPARE_SLOTS	SZ_32K

static bool is_wanted(const struct ks_usage *usage, unsigned int number)
{
	return number && !ks_cache_is_opaque(usage->caches[number].is.name);
}

/* Set the room that the quota calls for, and return its bytes. */
static size_t plan(struct ks_slabs *slabs, u64 *slots)
{
	const struct ks_usage *usage = slabs->usage;
	u64 count = 0;
	unsigned int number;

	for (*slots = 0, number = 0; number < usage->cache_count; number++) {
		const struct ks_cache_usage *cache = &usage->caches[number];
		s64 share = min(cache->slots, slabs->quota);

		if (share && is_wanted(usage, number)) {
			*slots += share;
			count += DIV_ROUND_UP(cache->slabs * share, cache->slots);
		}
	}
	slabs->room = count + count / 64 + SPARE_SLABS;
	slabs->slot_room = *slots + *slots / 64 + SPARE_SLOTS;
	slabs->index_size = 2 * slabs->room;
	return slabs->slot_room * sizeof(*slabs->slots) + slabs->room * sizeof(*slabs->list) +
	       slabs->index_size * sizeof(*slabs->index);
}

/* Lower the quota until the allowance covers it, and return the bytes to allocate. */
static size_t fit(struct ks_slabs *slabs, const struct ks_allowance *allowance)
{
	unsigned long most = slabs->quota < allowance->slots ? allowance->sample : allowance->slots;

	for (;; most = allowance->sample) {
		u64 slots;
		size_t bytes = plan(slabs, &slots);

		if (slabs->quota <= MIN_QUOTA ||
		    (slots <= most &&
		     ks_budget_footprint(bytes + PAGE_SIZE) + slots * allowance->extra_per_slot <=
		     allowance->bytes))
			return bytes;
		slabs->quota -= slabs->quota / 32;
	}
}

/* The budget may have more room than the machine has. */
static int allocate(struct ks_slabs *slabs, struct ks_pool *pool, struct ks_allowance allowance)
{
	/* A cache that is above the limit must not seem to fit. */
	slabs->quota = 2 * allowance.slots;
	do {
		size_t bytes = fit(slabs, &allowance);

		slabs->list = ks_pool_alloc(pool, 1, bytes);
		allowance.bytes /= 2;
	} while (!slabs->list && slabs->quota > MIN_QUOTA);
	if (!slabs->list)
		return -ENOMEM;
	slabs->slots = (void *)(slabs->list + slabs->room);
	slabs->index = (void *)(slabs->slots + slabs->slot_room);
	return 0;
}

/* The entry of @start, or the empty one where it belongs. */
static u32 *index_entry(const struct ks_slabs *slabs, unsigned long start)
{
	u32 at = reciprocal_scale(hash_long(start >> PAGE_SHIFT, 32), slabs->index_size);

	while (slabs->index[at] && slabs->list[slabs->index[at] - 1].start != start)
		at = at + 1 < slabs->index_size ? at + 1 : 0;
	return &slabs->index[at];
}

const struct ks_chosen_slab *ks_slabs_find(const struct ks_slabs *slabs, unsigned long start)
{
	u32 place = *index_entry(slabs, start);

	return place ? &slabs->list[place - 1] : NULL;
}

/* Slabs are chosen at even steps, so that the sample covers every part of RAM. */
static bool is_due(struct ks_sample *sample, s64 quota, s64 slots)
{
	if (slots <= quota)
		return true;
	sample->credit -= quota;
	if (sample->credit >= 0)
		return false;
	sample->credit += slots;
	return true;
}

static void consider(struct page *head, unsigned int cache, void *arg)
{
	unsigned long start = ks_page_address((unsigned long)head);
	unsigned int slots = ks_slab_counters(head).slots;
	struct ks_slabs *slabs = arg;
	struct ks_sample *sample = &slabs->samples[cache];

	if (!slots || !is_wanted(slabs->usage, cache))
		return;
	sample->seen += slots;
	if (!is_due(sample, slabs->quota, slabs->usage->caches[cache].slots) ||
	    slabs->count == slabs->room || slabs->slot_count + slots > slabs->slot_room) {
		slabs->sampled = true;
		return;
	}
	sample->chosen += slots;
	slabs->list[slabs->count++] = (struct ks_chosen_slab){ start, slabs->slot_count, slots, cache };
	slabs->slot_count += slots;
	*index_entry(slabs, start) = slabs->count;
}

int ks_slabs_choose(struct ks_slabs *slabs, struct ks_frame_walk *walk, struct ks_pool *pool,
		    struct ks_allowance allowance)
{
	slabs->usage = walk->usage;
	return allocate(slabs, pool, allowance) ?: ks_frame_walk_slabs(walk, consider, slabs);
}
