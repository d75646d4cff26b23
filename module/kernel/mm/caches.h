/* SPDX-License-Identifier: GPL-2.0 */
/* Reads slabs and caches that we hold no object of, and that may go at any time. */
#ifndef KS_CACHES_H
#define KS_CACHES_H

#include "kernel/slub.h"

#define KS_CACHE_NAME 48

/**
 * struct ks_cache_copy - what a cache was at one time
 * @name: as in /proc/slabinfo, and not escaped
 * @slot_size: an object with its padding and debugging data
 * @object_size: without them
 * @red_zone: the bytes of a slot that come before its object
 * @merged: it serves other names too
 * @reclaimable: the kernel counts it as such
 */
struct ks_cache_copy {
	char name[KS_CACHE_NAME];
	u32 slot_size;
	u32 object_size;
	u32 red_zone;
	bool merged;
	bool reclaimable;
};

/* With preemption off. False if there is no cache at @address. */
bool ks_cache_copy(const struct ks_ram *ram, unsigned long address, struct ks_cache_copy *copy);
/* As ks_slab_read(), for the slab that @address lies in. False also if there is none. */
bool ks_slab_at(const struct ks_ram *ram, unsigned long address, struct ks_slab *slab);

/* With preemption off. The first page of the slab that @address of the direct map is in, or NULL. */
struct page *ks_slab_head(unsigned long address);

static inline unsigned long ks_slab_cache(const struct page *head)
{
	return KS_SLUB_FIELD(head, unsigned long, slab_cache);
}

static inline struct ks_slab_counters ks_slab_counters(const struct page *head)
{
	return KS_SLUB_FIELD(head, struct ks_slab_counters, counters);
}

#endif /* KS_CACHES_H */
