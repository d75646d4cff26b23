// SPDX-License-Identifier: GPL-2.0
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/kobject.h>
#include <linux/reciprocal_div.h>
#include <linux/uaccess.h>

#include "compat.h"
#include "slub.h"

#define PROBE_NAME "kallsites_probe"
/* Odd, so that the slot's size differs. */
#define PROBE_SIZE 203
/* The fields that we look for lie before this offset. */
#define SEARCHED 192

struct ks_slub_layout ks_slub_layout __read_mostly;

static const struct {
	const char *name;
	const unsigned int *offset;
} fields[] = {
	{ "kmem_cache.size", &ks_slub_layout.size },
	{ "kmem_cache.object_size", &ks_slub_layout.object_size },
	{ "kmem_cache.offset", &ks_slub_layout.free_pointer },
	{ "kmem_cache.sheaf_capacity", &ks_slub_layout.sheaf_capacity },
	{ "kmem_cache.allocflags", &ks_slub_layout.allocflags },
	{ "kmem_cache.refcount", &ks_slub_layout.refcount },
	{ "kmem_cache.red_left_pad", &ks_slub_layout.red_left_pad },
	{ "kmem_cache.name", &ks_slub_layout.name },
	{ "kmem_cache.list", &ks_slub_layout.list },
	{ "kmem_cache.random", &ks_slub_layout.random },
	{ "kmem_cache.cpu_slab", &ks_slub_layout.cpu_slab },
	{ "kmem_cache_cpu.freelist", &ks_slub_layout.cpu_freelist },
	{ "slab.slab_cache", &ks_slub_layout.slab_cache },
	{ "slab.freelist", &ks_slub_layout.freelist },
	{ "slab.counters", &ks_slub_layout.counters },
	{ "slab_sheaf.cache", &ks_slub_layout.sheaf_cache },
	{ "slab_sheaf.size", &ks_slub_layout.sheaf_size },
	{ "slab_sheaf.node", &ks_slub_layout.sheaf_node },
	{ "slab_sheaf.objects", &ks_slub_layout.sheaf_objects },
};

const char *ks_slub_field(unsigned int n, unsigned int *offset)
{
	BUILD_BUG_ON(ARRAY_SIZE(fields) * sizeof(*offset) != sizeof(ks_slub_layout));
	if (n >= ARRAY_SIZE(fields))
		return NULL;
	*offset = *fields[n].offset;
	return fields[n].name;
}

/* A cache with a constructor is never merged. */
static void construct(void *object)
{
}

/* Returns 0 if @value is not there; none of our fields comes first. */
static unsigned int search(const void *in, size_t limit, const void *value, size_t size)
{
	unsigned int at;

	for (at = size; at + size <= limit; at += size)
		/* Other CPUs may be using the fields that we pass. */
		if (!data_race(memcmp(in + at, value, size)))
			return at;
	return 0;
}

static unsigned int search_name(const void *cache, unsigned int from)
{
	char name[sizeof(PROBE_NAME)];
	unsigned int at;

	/* Two or three ints lie between the constructor and the name. */
	for (at = from; at < from + 4 * sizeof(long); at += sizeof(long))
		if (!copy_from_kernel_nofault(name, *(void **)(cache + at), sizeof(name)) &&
		    !memcmp(name, PROBE_NAME, sizeof(name)))
			return at;
	return 0;
}

/* The fields that a search cannot find lie next to those that it can, or at fixed places. */
static void place_neighbours(struct ks_slub_layout *layout)
{
	layout->size = layout->object_size - sizeof(u32);
	layout->free_pointer = layout->object_size + sizeof(u32) + sizeof(struct reciprocal_value);
	layout->allocflags = layout->refcount - sizeof(gfp_t);
	/* Two orders lie between. */
	layout->sheaf_capacity = layout->allocflags - 3 * sizeof(u32);
	layout->list = layout->name + sizeof(char *);
	layout->random = layout->list + sizeof(struct list_head) +
			 (IS_ENABLED(CONFIG_SYSFS) ? sizeof(struct kobject) : 0);
	layout->cpu_slab = 0;
	layout->cpu_freelist = 0;

	/* After the flags, the cache and the list of slabs. */
	layout->freelist = 4 * sizeof(long);
	layout->counters = layout->freelist + sizeof(void *);

	/* After its link in a list. */
	layout->sheaf_cache = sizeof(struct list_head);
	layout->sheaf_size = layout->sheaf_cache + sizeof(void *);
	layout->sheaf_node = layout->sheaf_size + sizeof(u32);
	layout->sheaf_objects = layout->sheaf_node + sizeof(u32);
}

static bool find_layout(const struct kmem_cache *cache, const void *object)
{
	struct ks_slub_layout *layout = &ks_slub_layout;
	void (*constructor)(void *) = construct;
	u32 size = PROBE_SIZE;
	unsigned int ctor;

	ctor = search(cache, SEARCHED, &constructor, sizeof(constructor));
	layout->object_size = search(cache, ctor, &size, sizeof(size));
	layout->slab_cache = search(virt_to_head_page(object), sizeof(struct page), &cache,
				    sizeof(cache));
	if (!layout->object_size || !layout->slab_cache)
		return false;
	/* After the constructor, the size in use and the alignment. */
	layout->red_left_pad = ctor + sizeof(constructor) + 2 * sizeof(u32);
	layout->name = search_name(cache, ctor + sizeof(constructor));
	/* Padding may follow the reference count. */
	layout->refcount = ctor - sizeof(int);
	if (!KS_SLUB_FIELD(cache, int, refcount))
		layout->refcount -= sizeof(int);
	place_neighbours(layout);

	return layout->name && KS_SLUB_FIELD(cache, int, refcount) == 1 &&
	       ks_cache_slot_size(cache) > PROBE_SIZE && ks_cache_slot_size(cache) < PAGE_SIZE &&
	       (KS_SLUB_FIELD(cache, gfp_t, allocflags) & ~__GFP_COMP) == __GFP_RECLAIMABLE;
}

/* Make a cache with known values, and look for them. */
int ks_slub_init(void)
{
	struct kmem_cache *cache;
	void *object;
	int err = 0;

	cache = kmem_cache_create(PROBE_NAME, PROBE_SIZE, 0, SLAB_RECLAIM_ACCOUNT, construct);
	if (!cache)
		return -ENOMEM;
	object = kmem_cache_alloc(cache, GFP_KERNEL | __GFP_NOWARN);
	if (!object) {
		err = -ENOMEM;
	} else {
		if (!find_layout(cache, object)) {
			pr_err("this kernel's struct kmem_cache has a layout that we do not know\n");
			err = -EOPNOTSUPP;
		}
		kmem_cache_free(cache, object);
	}
	kmem_cache_destroy(cache);
	return err;
}

const struct kmem_cache *ks_kmalloc_cache(size_t bytes, gfp_t gfp, unsigned long caller)
{
	struct kmem_cache **caches = kmalloc_caches[ks_kmalloc_type(gfp, caller)];
	unsigned int i;

	for (i = 0; i <= KMALLOC_SHIFT_HIGH; i++)
		if (caches[i] && ks_cache_slot_size(caches[i]) == bytes)
			return caches[i];
	return NULL;
}

void ks_cache_describe(const struct kmem_cache *cache, struct ks_cache_facts *facts)
{
	if (!cache) {
		*facts = (struct ks_cache_facts){ .name = "kmalloc-large" };
		return;
	}
	facts->name = KS_SLUB_FIELD(cache, char *, name);
	facts->unit = ks_cache_slot_size(cache);
	facts->merged = ks_cache_merged(cache);
	facts->reclaimable = !!(KS_SLUB_FIELD(cache, gfp_t, allocflags) & __GFP_RECLAIMABLE);
}
