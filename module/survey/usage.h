/* SPDX-License-Identifier: GPL-2.0 */
/* Step 1: account for all of RAM, from the page frames. */
#ifndef KS_SURVEY_USAGE_H
#define KS_SURVEY_USAGE_H

#include "kernel/mm/blocks.h"
#include "kernel/mm/caches.h"

#define KS_MAX_CACHES 1024

/**
 * struct ks_cache_usage - the slabs of one cache
 * @is: the cache
 * @bytes: of their pages
 * @slabs: how many
 * @slots: in them all
 * @objects: slots in use, and those that a CPU has taken to hand out, as in /proc/slabinfo
 */
struct ks_cache_usage {
	struct ks_cache_copy is;
	s64 bytes;
	s64 slabs;
	s64 slots;
	s64 objects;
};

/**
 * struct ks_usage - where RAM was at one time; holds no address
 * @total: MemTotal
 * @bytes: by kind. No byte is in two
 * @cache_count: of @caches
 * @caches: by number. The first stands for all that could not be read, or found no room
 */
struct ks_usage {
	s64 total;
	s64 bytes[KS_RAM_KINDS];
	unsigned int cache_count;
	struct ks_cache_usage caches[KS_MAX_CACHES];
};

/**
 * struct ks_frame_walk - for walks over all page frames
 * @ram: the frames
 * @usage: what the first walk found
 * @has_slabs: private: a bit for each %KS_RAM_ALIGN pages
 * @addresses: private: a hash table of caches
 * @numbers: private: of those
 */
struct ks_frame_walk {
	struct ks_ram ram;
	struct ks_usage *usage;
	unsigned long *has_slabs;
	unsigned long addresses[2 * KS_MAX_CACHES];
	u16 numbers[2 * KS_MAX_CACHES];
};

/* Told of the first page of a slab, with preemption off. */
typedef void ks_slab_visit_t(struct page *head, unsigned int cache, void *arg);

/* The first walk. @walk and @usage start zeroed. End it also after a failure. */
int ks_frame_walk_begin(struct ks_frame_walk *walk, struct ks_pool *pool, struct ks_usage *usage);
void ks_frame_walk_end(struct ks_frame_walk *walk);
/* Another walk, of the parts of RAM in which the first met slabs. */
int ks_frame_walk_slabs(struct ks_frame_walk *walk, ks_slab_visit_t *visit, void *arg);
/* With preemption off. The number of a slab's cache. */
unsigned int ks_cache_number(struct ks_frame_walk *walk, const struct page *head);

/* Only the first walk. @usage starts zeroed. Fails with -EINTR on a signal. */
int ks_usage_count(struct ks_usage *usage);

#endif /* KS_SURVEY_USAGE_H */
