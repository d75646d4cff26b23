/* SPDX-License-Identifier: GPL-2.0 */
/*
 * All that we know of SLUB's private structs. slub.c finds their layout at load, and
 * nothing else guesses an offset.
 */
#ifndef KS_SLUB_H
#define KS_SLUB_H

#include <linux/mm.h>
#include <linux/slab.h>

#include "ram.h"

#define KS_MAX_SLAB_SLOTS BIT(15)

/*
 * Each field whose offset we use: our name for it, its struct and its name there. Those
 * that a kernel lacks get an offset all the same, which is then not used.
 */
#define KS_SLUB_FIELDS(FIELD)						\
	FIELD(size, kmem_cache, size)					\
	FIELD(object_size, kmem_cache, object_size)			\
	FIELD(free_pointer, kmem_cache, offset)				\
	FIELD(sheaf_capacity, kmem_cache, sheaf_capacity)		\
	FIELD(allocflags, kmem_cache, allocflags)			\
	FIELD(refcount, kmem_cache, refcount)				\
	FIELD(name, kmem_cache, name)					\
	FIELD(list, kmem_cache, list)					\
	FIELD(random, kmem_cache, random)				\
	FIELD(cpu_slab, kmem_cache, cpu_slab)				\
	FIELD(cpu_freelist, kmem_cache_cpu, freelist)			\
	FIELD(slab_cache, slab, slab_cache)				\
	FIELD(freelist, slab, freelist)					\
	FIELD(counters, slab, counters)					\
	FIELD(sheaf_cache, slab_sheaf, cache)				\
	FIELD(sheaf_size, slab_sheaf, size)				\
	FIELD(sheaf_node, slab_sheaf, node)				\
	FIELD(sheaf_objects, slab_sheaf, objects)

#define KS_SLUB_OFFSET(ours, type, theirs) unsigned int ours;

struct ks_slub_layout {
	KS_SLUB_FIELDS(KS_SLUB_OFFSET)
};

struct ks_cache_facts {
	const char *name;
	u32 unit;			/* 0 for a kmalloc of whole pages */
	bool merged;
	bool reclaimable;
};

/**
 * struct ks_slab - the slots of one slab
 * @start: the address of the first
 * @slot_size: 0 if the slab's bookkeeping could not be read
 * @slots: how many there are; 0 likewise
 * @free: a bit for each that was seen to be free. Any other may be in use
 */
struct ks_slab {
	unsigned long start;
	u32 slot_size;
	u32 slots;
	DECLARE_BITMAP(free, KS_MAX_SLAB_SLOTS);
};

extern struct ks_slub_layout ks_slub_layout;

int ks_slub_init(void);

/* Any context. A NULL @cache is that of a kmalloc of whole pages. */
void ks_cache_describe(const struct kmem_cache *cache, struct ks_cache_facts *facts);
/* Any context. The cache with slots of @bytes that such a kmalloc would use, or NULL. */
const struct kmem_cache *ks_kmalloc_cache(size_t bytes, gfp_t gfp, unsigned long caller);

/*
 * Which slots of the slab at @pfn are in use? @head is a copy of its struct page. Takes
 * no lock, so the answer may be out of date at once. False if its objects only describe
 * other objects for a debugging tool.
 */
bool ks_slab_read(const struct ks_ram *ram, unsigned long pfn, const struct page *head,
		  unsigned int order, struct ks_slab *slab);

static inline bool ks_cache_is_opaque(const char *name)
{
	return str_has_prefix(name, "kmemleak_") || str_has_prefix(name, "debug_objects");
}

#define KS_SLUB_FIELD(base, type, field) \
	/* A cache changes under no lock that we could take. */ \
	data_race(*(type const *)((const void *)(base) + ks_slub_layout.field))

/* The same for a @base that may be anything. False if it cannot be read. */
#define ks_slub_peek(ram, to, base, field) \
	ks_peek(ram, to, (base) + ks_slub_layout.field, sizeof(*(to)))

static __always_inline struct kmem_cache *ks_cache_of(const void *object)
{
	return KS_SLUB_FIELD(virt_to_head_page(object), void *, slab_cache);
}

/* The slot, with any padding and debugging data. */
static __always_inline u32 ks_cache_slot_size(const struct kmem_cache *cache)
{
	return KS_SLUB_FIELD(cache, u32, size);
}

static __always_inline u32 ks_cache_object_size(const struct kmem_cache *cache)
{
	return KS_SLUB_FIELD(cache, u32, object_size);
}

static __always_inline bool ks_cache_merged(const struct kmem_cache *cache)
{
	return KS_SLUB_FIELD(cache, int, refcount) > 1;
}

#endif /* KS_SLUB_H */
