// SPDX-License-Identifier: GPL-2.0
#include <linux/kasan.h>
#include <trace/events/kmem.h>

#include "kernel/slub.h"
#include "probes.h"
#include "record/record.h"

/* The flags that choose among the kmalloc caches of one size. */
#define CACHE_FLAGS (__GFP_DMA | __GFP_RECLAIMABLE | __GFP_ACCOUNT)

struct bulk {
	struct kmem_cache *cache;
	void **objects;
	size_t count;
};

static __always_inline unsigned long address_of(const void *object)
{
	return (unsigned long)kasan_reset_tag(object);
}

/* Negated, so that a scan does not take a trail for a pointer to the cache. */
static __always_inline unsigned long variant_of(const struct kmem_cache *cache)
{
	return -(unsigned long)cache | ks_cache_merged(cache);
}

/* With red zones, two kmalloc caches can have slots of one size. */
static __always_inline unsigned long kmalloc_variant(size_t size, size_t bytes, gfp_t gfp)
{
	if (size > KMALLOC_MAX_CACHE_SIZE)
		return KS_KMALLOC_LARGE;
	return bytes | __fls((size - 1) | 7) << 24 | (__force u64)(gfp & CACHE_FLAGS) << 32;
}

static noinline void record_kmalloc(const struct ks_config *config, unsigned long call_site,
				    unsigned long address, size_t size, size_t bytes, gfp_t gfp)
{
	struct ks_event event = {
		.origin = ks_origin_here(),
		.call_site = call_site,
		.variant = kmalloc_variant(size, bytes, gfp),
		.gfp = gfp,
		.kind = KS_SLAB,
	};

	if (likely(size))
		ks_record(config, &event, address, size, bytes);
}

static __always_inline void see_kmalloc(unsigned long call_site, const void *object, size_t size,
					size_t bytes, gfp_t gfp)
{
	const struct ks_config *config;

	ks_stay_on_cpu();
	config = ks_sample(address_of(object), bytes);
	if (config)
		record_kmalloc(config, call_site, address_of(object), size, bytes, gfp);
}

static noinline void record_cache_alloc(const struct ks_config *config, unsigned long call_site,
					unsigned long address, struct kmem_cache *cache)
{
	struct ks_event event = {
		.origin = ks_origin_here(),
		.call_site = call_site,
		.variant = variant_of(cache),
		.cache = cache,
		.kind = KS_SLAB,
	};

	ks_record(config, &event, address, ks_cache_object_size(cache), ks_cache_slot_size(cache));
}

static __always_inline void see_cache_alloc(unsigned long call_site, const void *object,
					    struct kmem_cache *cache)
{
	const struct ks_config *config;

	ks_stay_on_cpu();
	config = ks_sample(address_of(object), ks_cache_slot_size(cache));
	if (config)
		record_cache_alloc(config, call_site, address_of(object), cache);
}

static void on_kfree(void *unused, unsigned long call_site, const void *object)
{
	ks_stay_on_cpu();
	ks_record_free(address_of(object));
}

#ifdef KS_HAVE_NODE_EVENTS
static noinline void record_failure(unsigned long call_site, size_t size, size_t bytes)
{
	struct ks_event event = {
		.origin = ks_origin_here(),
		.call_site = call_site,
		.variant = KS_CACHE_UNKNOWN,
		.kind = KS_SLAB,
	};

	ks_record_object(&event, 0, size, bytes);
}

/* Each event has a second, which adds the node. */
#define DEFINE_EVENT_PAIR(name, call)							\
	static void name(void *unused, KS_NODE_EVENT_PARAMS) { call; }			\
	static void name##_node(void *unused, KS_NODE_EVENT_PARAMS, int node) { call; }

DEFINE_EVENT_PAIR(on_kmalloc, see_kmalloc(call_site, object, size, bytes, gfp))
DEFINE_EVENT_PAIR(on_cache_alloc, object ? see_cache_alloc(call_site, object, ks_cache_of(object)) :
					   record_failure(call_site, size, bytes))

/* Some of these kernels fire the event when another CPU may already own the object. */
static void on_cache_free(struct ftrace_regs *regs)
{
	ks_record_free(address_of((void *)ks_argument(regs, 1)));
}
#else
static void on_kmalloc(void *unused, unsigned long call_site, const void *object, size_t size,
		       size_t bytes, gfp_t gfp, int node)
{
	see_kmalloc(call_site, object, size, bytes, gfp);
}

static void on_cache_alloc(void *unused, unsigned long call_site, const void *object,
			   struct kmem_cache *cache, gfp_t gfp, int node)
{
	see_cache_alloc(call_site, object, cache);
}

static void on_cache_free(void *unused, unsigned long call_site, const void *object,
			  const struct kmem_cache *cache)
{
	on_kfree(unused, call_site, object);
}
#endif

static int before_alloc_bulk(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct bulk *bulk = (void *)instance->data;

	bulk->cache = (void *)regs_get_kernel_argument(regs, 0);
	bulk->objects = (void *)regs_get_kernel_argument(regs, 3);
	bulk->count = regs_get_kernel_argument(regs, 2);
	/* Asking for nothing is no failure. */
	return !bulk->count;
}

static int after_alloc_bulk(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct bulk *bulk = (void *)instance->data;
	struct ks_event event = {
		.origin = ks_origin_at_return(regs),
		.call_site = instruction_pointer(regs),
		.variant = variant_of(bulk->cache),
		.cache = bulk->cache,
		.kind = KS_SLAB,
	};
	u32 size = ks_cache_object_size(bulk->cache), bytes = ks_cache_slot_size(bulk->cache);

	if (ks_slab_bulk_succeeded(regs))
		ks_record_objects(&event, bulk->objects, bulk->count, size, bytes);
	else
		ks_record_object(&event, 0, size, bytes);
	return 0;
}

static void on_free_bulk(struct ftrace_regs *regs)
{
	ks_record_frees((void *)ks_argument(regs, 2), ks_argument(regs, 1));
}

/* A krealloc that moves the object is seen as a kmalloc and a kfree. */
static void on_krealloc(struct ftrace_regs *regs)
{
	const void *object = (void *)ks_argument(regs, 0);
	size_t size = ks_argument(regs, 1);

	if (!ZERO_OR_NULL_PTR(object) && size)
		ks_record_resize(address_of(object), size);
}

static void on_ksize(struct ftrace_regs *regs)
{
	ks_record_slot_use(address_of((void *)ks_argument(regs, 0)));
}

#ifdef KS_HAVE_SLAB_RCU_FREE
static void on_free_rcu(struct ftrace_regs *regs)
{
	ks_record_free(address_of((void *)ks_argument(regs, 1)));
}
#endif

#ifdef KS_KMALLOC_NOLOCK
static int before_nolock(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	*(size_t *)instance->data = regs_get_kernel_argument(regs, 0);
	return !*(size_t *)instance->data;
}

/* The object's cache may be a size larger than asked for. A failure has none. */
static int after_nolock(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	const void *object = (void *)regs_return_value(regs);
	size_t size = *(size_t *)instance->data, bytes = size;
	struct ks_event event = {
		.origin = ks_origin_at_return(regs),
		.call_site = instruction_pointer(regs),
		.kind = KS_SLAB,
	};

	if (object)
		event.cache = ks_cache_of(object);
	else if (size <= KMALLOC_MAX_CACHE_SIZE)
		event.cache = kmalloc_caches[KMALLOC_NORMAL][__kmalloc_index(size, false)];
	if (event.cache) {
		event.variant = variant_of(event.cache);
		bytes = ks_cache_slot_size(event.cache);
	}
	ks_record_object(&event, address_of(object), size, bytes);
	return 0;
}

static void on_free_nolock(struct ftrace_regs *regs)
{
	ks_record_free(address_of((void *)ks_argument(regs, 0)));
}
#endif

/* Another cache may get the same address. */
static void on_cache_destroy(struct ftrace_regs *regs)
{
	ks_forget_trails();
}

struct ks_probe ks_slab_probes[] = {
	KS_TRACEPOINT(kmalloc, on_kmalloc),
	KS_TRACEPOINT(kmem_cache_alloc, on_cache_alloc),
	KS_TRACEPOINT(kfree, on_kfree),
#ifdef KS_HAVE_NODE_EVENTS
	KS_TRACEPOINT(kmalloc_node, on_kmalloc_node),
	KS_TRACEPOINT(kmem_cache_alloc_node, on_cache_alloc_node),
	KS_ENTRY(kmem_cache_free, void(struct kmem_cache *, void *), on_cache_free),
#else
	KS_TRACEPOINT(kmem_cache_free, on_cache_free),
#endif
	KS_RETURN(KS_NOPROF(kmem_cache_alloc_bulk), ks_slab_bulk_t,
		  before_alloc_bulk, after_alloc_bulk, struct bulk),
	KS_ENTRY(kmem_cache_free_bulk, void(struct kmem_cache *, size_t, void **), on_free_bulk),
	KS_ENTRY(KS_KREALLOC, ks_krealloc_t, on_krealloc),
	KS_ENTRY(ksize, size_t(const void *), on_ksize),
	KS_ENTRY(kmem_cache_destroy, void(struct kmem_cache *), on_cache_destroy),
#ifdef KS_HAVE_SLAB_RCU_FREE
	KS_ENTRY(kvfree_call_rcu, ks_free_rcu_t, on_free_rcu),
#endif
#ifdef kfree_rcu_nolock
	KS_ENTRY(kfree_call_rcu_nolock, ks_free_rcu_t, on_free_rcu),
#endif
#ifdef KS_KMALLOC_NOLOCK
	KS_RETURN(KS_KMALLOC_NOLOCK, void *(KS_SIZE_PARAMS, gfp_t, int), before_nolock,
		  after_nolock, size_t),
	KS_ENTRY(kfree_nolock, void(const void *), on_free_nolock),
#endif
	{}
};
