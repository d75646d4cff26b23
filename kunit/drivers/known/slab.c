// SPDX-License-Identifier: GPL-2.0
/* Operations on slab objects. */
#include <linux/module.h>
#include <linux/rcupdate.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "known.h"

static char *cache_name = "known_cache";
module_param(cache_name, charp, 0644);
MODULE_PARM_DESC(cache_name, "Name of the next cache");

/* The kmem_cache operations use the cache that was created last. */
static struct kmem_cache *cache;

static const char zeros[1024];

struct delayed {
	struct rcu_head rcu;
};

/* A cache with a constructor is never merged. */
static void construct(void *object)
{
}

static void create(size_t size, slab_flags_t flags, void (*ctor)(void *))
{
	kmem_cache_destroy(cache);
	cache = kmem_cache_create(cache_name, size, 0, flags, ctor);
}

KNOWN_FN(create_cache)
{
	create(r->size, 0, construct);
}

KNOWN_FN(create_reclaimable_cache)
{
	create(r->size, SLAB_RECLAIM_ACCOUNT, construct);
}

KNOWN_FN(create_mergeable_cache)
{
	create(r->size, 0, NULL);
}

static noinline void *for_caller(const struct known_request *r)
{
	return kmalloc_track_caller(r->size, r->gfp);
}

KNOWN_GET(kmalloc, kmalloc(r->size, r->gfp))
KNOWN_GET(kmalloc_100, kmalloc(100, r->gfp))
KNOWN_GET(kmalloc_20000, kmalloc(20000, r->gfp))
KNOWN_GET(kmalloc_node, kmalloc_node(r->size, r->gfp, 0))
KNOWN_GET(kmalloc_node_100, kmalloc_node(100, r->gfp, 0))
KNOWN_GET(kmalloc_node_20000, kmalloc_node(20000, r->gfp, 0))
KNOWN_GET(kmalloc_track_caller, for_caller(r))
KNOWN_GET(kmalloc_array, kmalloc_array(r->size / 4, 4, r->gfp))
KNOWN_GET(kzalloc, kzalloc(r->size, r->gfp))
KNOWN_GET(kcalloc, kcalloc(r->size / 4, 4, r->gfp))
KNOWN_GET(kmemdup, kmemdup(zeros, min(r->size, sizeof(zeros)), r->gfp))
KNOWN_GET(kasprintf, kasprintf(r->gfp, "%*s", (int)r->size - 1, ""))
KNOWN_GET(krealloc, krealloc(*at, r->size, r->gfp))
KNOWN_GET(kmem_cache_alloc, kmem_cache_alloc(cache, r->gfp))
KNOWN_GET(kmem_cache_alloc_node, kmem_cache_alloc_node(cache, r->gfp, 0))
#ifdef KS_HAVE_ALLOC_LRU
KNOWN_GET(kmem_cache_alloc_lru, kmem_cache_alloc_lru(cache, NULL, r->gfp))
#endif

KNOWN_FN(kmem_cache_alloc_bulk)
{
	if (!kmem_cache_alloc_bulk(cache, r->gfp, n, at))
		memset(at, 0, n * sizeof(*at));
}

KNOWN_FN(borrow)
{
	void *(*lend)(size_t size) = symbol_get(kallsites_leaker_lend);

	if (lend) {
		*at = lend(r->size);
		symbol_put(kallsites_leaker_lend);
	}
}

KNOWN_FN(kmalloc_and_kfree)
{
	void *object = kmalloc(r->size, r->gfp);

	barrier_data(object);
	kfree(object);
}

KNOWN_PUT(kfree, kfree(*at))
KNOWN_PUT(kfree_sensitive, kfree_sensitive(*at))
KNOWN_PUT(kmem_cache_free, kmem_cache_free(cache, *at))

KNOWN_FN(kfree_rcu)
{
	struct delayed *object = *at;

	kfree_rcu(object, rcu);
	*at = NULL;
}

#ifdef kmalloc_nolock
KNOWN_GET(kmalloc_nolock, kmalloc_nolock(r->size, 0, NUMA_NO_NODE))
KNOWN_PUT(kfree_nolock, kfree_nolock(*at))
#endif

static void free_bulk(struct kmem_cache *from, void **at, size_t n)
{
	kmem_cache_free_bulk(from, n, at);
	memset(at, 0, n * sizeof(*at));
}

KNOWN_FN(kmem_cache_free_bulk)
{
	free_bulk(cache, at, n);
}

/* kfree_bulk() is this call with no cache. */
KNOWN_FN(kfree_bulk)
{
	free_bulk(NULL, at, n);
}

const struct known_op known_slab_ops[] = {
	KNOWN_OP(create_cache),
	KNOWN_OP(create_reclaimable_cache),
	KNOWN_OP(create_mergeable_cache),
	KNOWN_OP(kmalloc),
	KNOWN_OP(kmalloc_100),
	KNOWN_OP(kmalloc_20000),
	KNOWN_OP(kmalloc_node),
	KNOWN_OP(kmalloc_node_100),
	KNOWN_OP(kmalloc_node_20000),
	KNOWN_OP(kmalloc_track_caller),
	KNOWN_OP(kmalloc_array),
	KNOWN_OP(kzalloc),
	KNOWN_OP(kcalloc),
	KNOWN_OP(kmemdup),
	KNOWN_OP(kasprintf),
	KNOWN_OP(krealloc),
	KNOWN_OP(kmem_cache_alloc),
	KNOWN_OP(kmem_cache_alloc_node),
#ifdef KS_HAVE_ALLOC_LRU
	KNOWN_OP(kmem_cache_alloc_lru),
#endif
	KNOWN_STEP(kmem_cache_alloc_bulk, KNOWN_BULK),
	KNOWN_OP(borrow),
	KNOWN_OP(kmalloc_and_kfree),
	KNOWN_OP(kfree),
	KNOWN_OP(kfree_sensitive),
	KNOWN_OP(kmem_cache_free),
	KNOWN_OP(kfree_rcu),
#ifdef kmalloc_nolock
	KNOWN_OP(kmalloc_nolock),
	KNOWN_OP(kfree_nolock),
#endif
	KNOWN_STEP(kmem_cache_free_bulk, KNOWN_BULK),
	KNOWN_STEP(kfree_bulk, KNOWN_BULK),
	{}
};

void known_slab_exit(void)
{
	kmem_cache_destroy(cache);
}
