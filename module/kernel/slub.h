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

/* Byte offsets. A field that this kernel lacks gets one all the same, which is not used. */
struct ks_slub_layout {
	unsigned int size;
	unsigned int object_size;
	unsigned int free_pointer;
	unsigned int sheaf_capacity;
	unsigned int allocflags;
	unsigned int refcount;
	unsigned int red_left_pad;
	unsigned int name;
	unsigned int list;
	unsigned int random;
	unsigned int cpu_slab;
	unsigned int cpu_freelist;
	unsigned int slab_cache;
	unsigned int freelist;
	unsigned int counters;
	unsigned int sheaf_cache;
	unsigned int sheaf_size;
	unsigned int sheaf_node;
	unsigned int sheaf_objects;
};

/* The field `counters` of a slab. A frozen slab belongs to a CPU. */
struct ks_slab_counters {
	u32 in_use:16;
	u32 slots:15;
	u32 frozen:1;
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
 * @certain: no CPU owns the slab, and its list adds up, so @free lacks none but those in sheaves
 * @free: a bit for each that was seen to be free. Any other may be in use
 */
struct ks_slab {
	unsigned long start;
	u32 slot_size;
	u32 slots;
	bool certain;
	DECLARE_BITMAP(free, KS_MAX_SLAB_SLOTS);
};

extern struct ks_slub_layout ks_slub_layout;

int ks_slub_init(void);
/* Field number @n of the layout, as "struct.member" and its offset. NULL past the last. */
const char *ks_slub_field(unsigned int n, unsigned int *offset);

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
