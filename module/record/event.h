/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KS_EVENT_H
#define KS_EVENT_H

#include "config.h"
#include "stack/origin.h"

/* The variant of a kmalloc that is served by whole pages. */
#define KS_KMALLOC_LARGE 0UL
/* The variant of a failure in a cache that the kernel does not name. */
#define KS_CACHE_UNKNOWN 1UL
/* Those of the private pools follow. A kmalloc's is at least 8. */
#define KS_FIRST_POOL 2UL

/**
 * struct ks_event - one call of an allocator, for one or more objects
 * @origin: where its stack starts
 * @call_site: the allocator's return address, if the kernel tells it
 * @variant: differs between calls with one stack that belong to different sites.
 *           For pages it is an &enum ks_taken
 * @cache: the slab cache, if the kernel tells it
 * @gfp: the flags of a kmalloc
 * @kind: an &enum ks_kind, or %KS_USER
 * @order: the objects are the pages of one block of this order
 * @answer: private to ks_record_object(): the site of the event's earlier objects
 * @profile: private: what @answer holds for
 * @config: private: likewise
 */
struct ks_event {
	struct ks_origin origin;
	unsigned long call_site;
	unsigned long variant;
	struct kmem_cache *cache;
	gfp_t gfp;
	u16 kind;
	u16 order;
	u32 answer;
	const struct ks_profile *profile;
	const struct ks_config *config;
};

#endif /* KS_EVENT_H */
