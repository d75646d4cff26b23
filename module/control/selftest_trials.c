// SPDX-License-Identifier: GPL-2.0
/* The interfaces that the self-test goes through, and what each should leave in the table. */
#include <linux/kasan.h>
#include <linux/percpu.h>
#include <linux/sizes.h>

#include "kernel/compat.h"
#include "kernel/slub.h"
#include "selftest.h"

#define GFP		(GFP_KERNEL | __GFP_NORETRY | __GFP_NOWARN)
#define LARGE_SIZE	(KMALLOC_MAX_CACHE_SIZE + 1)
/* More than the per-CPU allocator keeps in stock, so that it takes new pages. */
#define PERCPU_SIZE	SZ_32K

/* The allocator must be called from the function itself, which is then the first frame. */
#define DEFINE_GET(name, call, expect, size)					\
	static noinline void __init name(struct ks_round *round)		\
	{									\
		round->objects[0] = (void *)(unsigned long)(call);	\
		round->caller = _RET_IP_;					\
		if (round->objects[0])						\
			expect(round, round->objects[0], size);			\
	}

#define DEFINE_PUT(name, call)							\
	static void __init name(struct ks_round *round)				\
	{									\
		void *object __maybe_unused = round->objects[0];		\
										\
		call;								\
	}

/* kmalloc() calls another function if it knows the size when it is compiled. */
#define HIDDEN(size) ({ size_t hidden = size; OPTIMIZER_HIDE_VAR(hidden); hidden; })

static void __init expect_area(struct ks_round *round, void *object, size_t size)
{
	round->memory = kasan_reset_tag(object);
	round->address = (unsigned long)round->memory;
	round->size = size;
	round->bytes = size;
}

static void __init expect_slab(struct ks_round *round, void *object, size_t size)
{
	expect_area(round, object, size);
	round->bytes = size > KMALLOC_MAX_CACHE_SIZE ? PAGE_SIZE << get_order(size) :
						       ks_cache_slot_size(ks_cache_of(object));
}

static void __init expect_page(struct ks_round *round, void *page, size_t size)
{
	expect_area(round, page, size);
	round->memory = NULL;
}

static void __init expect_percpu(struct ks_round *round, void *object, size_t size)
{
	expect_area(round, per_cpu_ptr((void __percpu *)(unsigned long)object, 0), size);
	round->memory += size - 1;
	round->bytes = size * num_possible_cpus();
}

/* Both sizes fit one slot, so the object stays. KFENCE alone would move it. */
static void __init expect_resized(struct ks_round *round, void *object, size_t size)
{
	round->objects[0] = krealloc(object, size, GFP) ?: object;
	expect_slab(round, round->objects[0], size);
}

static void __init expect_whole_slot(struct ks_round *round, void *object, size_t size)
{
	expect_slab(round, object, size);
	round->fills_slot = ksize(object);
}

/* The second page counts as bytes alone, until the split makes it an object. */
static void __init expect_split(struct ks_round *round, struct page *page, size_t size)
{
	split_page(page, 1);
	expect_page(round, page + 1, size);
}

DEFINE_GET(get_kmalloc, kmalloc(100, GFP), expect_slab, 100)
DEFINE_GET(get_kmalloc_any, kmalloc(HIDDEN(100), GFP), expect_slab, 100)
DEFINE_GET(get_kmalloc_node, kmalloc_node(HIDDEN(100), GFP, numa_mem_id()), expect_slab, 100)
DEFINE_GET(get_large, kmalloc(LARGE_SIZE, GFP), expect_slab, LARGE_SIZE)
DEFINE_GET(get_large_any, kmalloc(HIDDEN(LARGE_SIZE), GFP), expect_slab, LARGE_SIZE)
DEFINE_GET(get_krealloc, kmalloc(100, GFP), expect_resized, 99)
DEFINE_GET(get_ksize, kmalloc(101, GFP), expect_whole_slot, 101)
DEFINE_GET(get_cache, kmem_cache_alloc(round->cache, GFP), expect_slab, KS_TRIAL_SIZE)
DEFINE_GET(get_cache_node, kmem_cache_alloc_node(round->cache, GFP, numa_mem_id()), expect_slab,
	   KS_TRIAL_SIZE)
DEFINE_GET(get_bulk,
	   kmem_cache_alloc_bulk(round->cache, GFP, 2, round->objects) ? round->objects[0] : NULL,
	   expect_slab, KS_TRIAL_SIZE)
DEFINE_GET(get_page_alone, alloc_page(GFP), expect_page, PAGE_SIZE)
DEFINE_GET(get_compound, alloc_pages(GFP | __GFP_COMP, 1), expect_page, 2 * PAGE_SIZE)
DEFINE_GET(get_split, alloc_pages(GFP, 1), expect_split, PAGE_SIZE)
DEFINE_GET(get_area, __vmalloc(2 * PAGE_SIZE, GFP), expect_area, 2 * PAGE_SIZE)
DEFINE_GET(get_percpu, __alloc_percpu_gfp(PERCPU_SIZE, sizeof(long), GFP), expect_percpu,
	   PERCPU_SIZE)

DEFINE_PUT(put_kfree, kfree(object))
DEFINE_PUT(put_cache, kmem_cache_free(round->cache, object))
DEFINE_PUT(put_bulk, kmem_cache_free_bulk(round->cache, 2, round->objects))
DEFINE_PUT(put_pages, put_page(object))
DEFINE_PUT(put_split, put_page(object); put_page((struct page *)object + 1))
DEFINE_PUT(put_area, vfree(object))
DEFINE_PUT(put_percpu, free_percpu((void __percpu *)(unsigned long)object))

#ifdef KS_HAVE_PAGE_BULK
DEFINE_GET(get_page_bulk,
	   ks_alloc_pages_array(GFP, 2, (struct page **)round->objects) ? round->objects[0] : NULL,
	   expect_page, PAGE_SIZE)
DEFINE_PUT(put_page_bulk, release_pages((struct page **)round->objects, 1 + !!round->objects[1]))
#endif
#ifdef vrealloc
/* The area moves, so vrealloc() frees it. */
DEFINE_PUT(put_moved, kvfree(kvrealloc(object, 4 * PAGE_SIZE, GFP) ?: object))
#endif
#ifdef KS_HAVE_SLAB_RCU_FREE
struct delayed {
	struct rcu_head rcu;
};

DEFINE_PUT(put_rcu, kfree_rcu((struct delayed *)object, rcu))
#endif
#ifdef KS_KMALLOC_NOLOCK
DEFINE_GET(get_nolock, kmalloc_nolock(100, 0, NUMA_NO_NODE), expect_slab, 100)
DEFINE_PUT(put_nolock, kfree_nolock(object))
#endif

const struct ks_trial ks_trials[] __initconst = {
	{ "kmalloc", KS_SLAB, get_kmalloc, put_kfree },
	{ "kmalloc of any size", KS_SLAB, get_kmalloc_any, put_kfree },
	{ "kmalloc_node", KS_SLAB, get_kmalloc_node, put_kfree },
	{ "a large kmalloc", KS_SLAB, get_large, put_kfree },
	{ "a large kmalloc of any size", KS_SLAB, get_large_any, put_kfree },
	{ "krealloc", KS_SLAB, get_krealloc, put_kfree },
	{ "ksize", KS_SLAB, get_ksize, put_kfree },
	{ "kmem_cache_alloc", KS_SLAB, get_cache, put_cache },
	{ "kmem_cache_alloc_node", KS_SLAB, get_cache_node, put_cache },
	{ "kmem_cache_alloc_bulk", KS_SLAB, get_bulk, put_bulk },
#ifdef KS_HAVE_SLAB_RCU_FREE
	{ "kfree_rcu", KS_SLAB, get_kmalloc, put_rcu },
#endif
#ifdef KS_KMALLOC_NOLOCK
	{ "kmalloc_nolock", KS_SLAB, get_nolock, put_nolock },
#endif
	{ "alloc_page", KS_PAGE, get_page_alone, put_pages },
	{ "a compound page", KS_PAGE, get_compound, put_pages },
	{ "split_page", KS_PAGE, get_split, put_split },
#ifdef KS_HAVE_PAGE_BULK
	{ "alloc_pages_bulk", KS_PAGE, get_page_bulk, put_page_bulk },
#endif
	{ "vmalloc", KS_VMALLOC, get_area, put_area },
#ifdef vrealloc
	{ "vrealloc", KS_VMALLOC, get_area, put_moved },
#endif
	{ "alloc_percpu", KS_PERCPU, get_percpu, put_percpu },
	{}
};
