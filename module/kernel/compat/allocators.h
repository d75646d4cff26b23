/* SPDX-License-Identifier: GPL-2.0 */
/* Part of compat.h: the names and prototypes of the allocators and their events. */
#ifndef KS_COMPAT_ALLOCATORS_H
#define KS_COMPAT_ALLOCATORS_H

#include <linux/gfp.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

/*
 * KS_HAVE_NODE_EVENTS: until 6.1, the slab has a second pair of events for calls that
 * name a node, and all four have these parameters. Only 6.0 tells the cache.
 */
#ifdef KS_HAVE_NODE_EVENT_CACHE
#define KS_NODE_EVENT_PARAMS	unsigned long call_site, const void *object, \
				struct kmem_cache *untold, size_t size, size_t bytes, gfp_t gfp
#else
#define KS_NODE_EVENT_PARAMS	unsigned long call_site, const void *object, size_t size, \
				size_t bytes, gfp_t gfp
#endif

/* For the tests: an event with no allocation behind it. */
#if !defined(KS_HAVE_NODE_EVENTS)
#define ks_trace_kmalloc(object, size, gfp) trace_kmalloc(0, object, size, size, gfp, -1)
#elif defined(KS_HAVE_NODE_EVENT_CACHE)
#define ks_trace_kmalloc(object, size, gfp) trace_kmalloc(0, object, NULL, size, size, gfp)
#else
#define ks_trace_kmalloc(object, size, gfp) trace_kmalloc(0, object, size, size, gfp)
#endif

/* 5.19 added to the per-CPU event. Its own count of bytes includes what the memory cgroup keeps. */
#define __KS_PERCPU_EVENT_PARAMS bool reserved, bool is_atomic, size_t size, size_t align, \
				 void *chunk, int offset, void __percpu *object
#ifdef KS_HAVE_PERCPU_CALL_SITE
#define KS_PERCPU_EVENT_PARAMS	unsigned long call_site, __KS_PERCPU_EVENT_PARAMS, \
				size_t with_overhead, gfp_t gfp
#define KS_PERCPU_CALL_SITE	call_site
#else
#define KS_PERCPU_EVENT_PARAMS	__KS_PERCPU_EVENT_PARAMS
#define KS_PERCPU_CALL_SITE	0
#endif

/* 5.17 gave the page cache's event a folio. */
#ifdef KS_HAVE_FILEMAP_FOLIO
#define KS_CACHED_PAGE		struct folio
#else
#define KS_CACHED_PAGE		struct page
#endif

/* What finds a page its new place in a migration. 6.5 made it take folios. */
#ifdef KS_HAVE_NEW_FOLIO
#define KS_MIGRATION_CALLBACK	new_folio_t
typedef struct folio *(ks_migration_t)(struct folio *, unsigned long);
#else
#define KS_MIGRATION_CALLBACK	new_page_t
typedef struct page *(ks_migration_t)(struct page *, unsigned long);
#endif

/* Until 6.5, two of the functions that pin user pages can list their areas too. */
#ifdef KS_HAVE_PIN_VMAS
#define KS_PIN_PARAMS		unsigned long, unsigned long, unsigned int, struct page **, \
				struct vm_area_struct **
#define ks_pin_pages(...)	pin_user_pages(__VA_ARGS__, NULL)
#define ks_pin_remote(...)	pin_user_pages_remote(__VA_ARGS__, NULL, NULL)
#else
#define KS_PIN_PARAMS		unsigned long, unsigned long, unsigned int, struct page **
#define ks_pin_pages(...)	pin_user_pages(__VA_ARGS__)
#define ks_pin_remote(...)	pin_user_pages_remote(__VA_ARGS__, NULL)
#endif

/* 6.11 added memfd_pin_folios(), which is of no use without memfds. */
#if defined(KS_HAVE_MEMFD_PIN) && defined(CONFIG_MEMFD_CREATE)
#define KS_MEMFD_PINS
#endif

/* Later kernels give the flags of a shmem file a type. */
#ifdef KS_HAVE_SHMEM_VMA_FLAGS
#define KS_SHMEM_NORESERVE	mk_vma_flags(VMA_NORESERVE_BIT)
#else
#define KS_SHMEM_NORESERVE	VM_NORESERVE
#endif

/* For the tests: kmem_cache_alloc_bulk() returns with interrupts on, whatever it found. */
#define KS_BULK_ENABLES_IRQS (KS_RELEASE <= 601)

/* 6.10 renamed the allocators, to wrap them for allocation profiling. */
#ifdef KS_HAVE_NOPROF
#define KS_NOPROF(name)		name##_noprof
#define KS_ALLOC_PAGES_BULK	alloc_pages_bulk_noprof
#else
#define KS_NOPROF(name)		name
#define KS_ALLOC_PAGES_BULK	__alloc_pages_bulk
#endif

/*
 * The function that every vmalloc passes, and the size by its first argument. Until huge
 * pages made it long in 5.13, compilers inline the usual one. The other is in no header.
 */
#ifdef KS_HAVE_HUGE_AREAS
#define KS_VMALLOC_CORE		KS_NOPROF(__vmalloc_node_range)
#define ks_vmalloc_size(first)	(first)
typedef void *(ks_vmalloc_core_t)(unsigned long, unsigned long, unsigned long, unsigned long, gfp_t,
				  pgprot_t, unsigned long, int, const void *);
#else
#define KS_VMALLOC_CORE		__vmalloc_area_node
#define ks_vmalloc_size(first)	get_vm_area_size((struct vm_struct *)(first))
typedef void *(ks_vmalloc_core_t)(struct vm_struct *, gfp_t, pgprot_t, int);
ks_vmalloc_core_t KS_VMALLOC_CORE;
#endif

/* 5.13 brought the bulk page allocator, and 6.14 dropped the list from its arguments. */
#ifdef KS_HAVE_PAGE_BULK_LIST
typedef unsigned long ks_alloc_pages_bulk_t(gfp_t, int, nodemask_t *, int, struct list_head *,
					    struct page **);
#define ks_page_bulk_list(regs)		regs_get_kernel_argument(regs, 4)
#define ks_page_bulk_array(regs)	regs_get_kernel_argument(regs, 5)
#else
typedef unsigned long ks_alloc_pages_bulk_t(gfp_t, int, nodemask_t *, int, struct page **);
#define ks_page_bulk_list(regs)		((void)(regs), 0UL)
#define ks_page_bulk_array(regs)	regs_get_kernel_argument(regs, 4)
#endif

/* 6.14 also renamed the wrapper that takes an array. */
#ifdef KS_HAVE_PAGE_BULK_LIST
#define ks_alloc_pages_array	alloc_pages_bulk_array
#elif defined(KS_HAVE_PAGE_BULK)
#define ks_alloc_pages_array	alloc_pages_bulk
#else
#define ks_alloc_pages_array(gfp, count, pages) ((void)(count), !!(*(pages) = alloc_page(gfp)))
#endif

/* Until 5.12 this could allocate and fail, and 6.2 made it take folios. */
#ifdef KS_HAVE_REPLACE_FOLIO
#define KS_REPLACE_PAGE_CACHE	replace_page_cache_folio
typedef void ks_replace_page_cache_t(struct folio *, struct folio *);
#define ks_replace_cached_page(old, new, gfp) \
	((void)(gfp), replace_page_cache_folio(page_folio(old), page_folio(new)), 0)
#elif defined(KS_HAVE_REPLACE_GFP)
#define KS_REPLACE_PAGE_CACHE	replace_page_cache_page
typedef int ks_replace_page_cache_t(struct page *, struct page *, gfp_t);
#define ks_replace_cached_page	replace_page_cache_page
#else
#define KS_REPLACE_PAGE_CACHE	replace_page_cache_page
typedef void ks_replace_page_cache_t(struct page *, struct page *);
#define ks_replace_cached_page(old, new, gfp) ((void)(gfp), replace_page_cache_page(old, new), 0)
#endif

/*
 * Since 6.6 the caller can pick among several copies of the kmalloc caches. Later
 * a token does, which no event tells: a failure then goes by the first copy.
 */
#ifdef DECL_TOKEN_PARAMS
#define ks_kmalloc_type(gfp, caller)	((void)(caller), kmalloc_type(gfp, (kmalloc_token_t){}))
#elif defined(KS_HAVE_KMALLOC_TYPE_CALLER)
#define ks_kmalloc_type(gfp, caller)	kmalloc_type(gfp, caller)
#else
#define ks_kmalloc_type(gfp, caller)	((void)(caller), kmalloc_type(gfp))
#endif

/* A size that may have a token after it. */
#ifdef DECL_TOKEN_PARAMS
#define KS_SIZE_PARAMS		DECL_TOKEN_PARAMS(size, token)
#else
#define KS_SIZE_PARAMS		size_t size
#endif

/* 6.18 gave krealloc and vrealloc an alignment and a node. */
#ifdef krealloc_node_align
#define KS_KREALLOC		krealloc_node_align_noprof
typedef void *(ks_krealloc_t)(const void *, KS_SIZE_PARAMS, unsigned long, gfp_t, int);
#else
#define KS_KREALLOC		KS_NOPROF(krealloc)
typedef void *(ks_krealloc_t)(const void *, size_t, gfp_t);
#endif

/* Some kernels that have this one give pages back when an area shrinks in place. */
#ifdef vrealloc_node_align
#define KS_VREALLOC		vrealloc_node_align_noprof
typedef void *(ks_vrealloc_t)(const void *, size_t, unsigned long, gfp_t, int);
#endif

/* The bulk slab allocator gives all or nothing. A bool sets only a register's low byte. */
#ifdef KS_HAVE_SLAB_BULK_BOOL
typedef bool ks_slab_bulk_t(struct kmem_cache *, gfp_t, size_t, void **);
#define ks_slab_bulk_succeeded(regs)	((u8)regs_return_value(regs))
#else
typedef int ks_slab_bulk_t(struct kmem_cache *, gfp_t, size_t, void **);
#define ks_slab_bulk_succeeded(regs)	((int)regs_return_value(regs))
#endif

/* 6.18 added kmalloc_nolock() and kfree_nolock(), which fire no event. */
#ifdef kmalloc_nolock_noprof
#define KS_KMALLOC_NOLOCK	_kmalloc_nolock_noprof
#elif defined(kmalloc_nolock)
#define KS_KMALLOC_NOLOCK	kmalloc_nolock_noprof
#endif

/*
 * KS_HAVE_SLAB_RCU_FREE: since 6.15 the slab finishes some kfree_rcu() calls itself,
 * and since 6.18 whole sheaves of them, with no event. So we hook the request.
 */
#ifdef KS_HAVE_KVFREE_RCU_HEAD
typedef void ks_free_rcu_t(struct kvfree_rcu_head *, void *);
#else
typedef void ks_free_rcu_t(struct rcu_head *, void *);
#endif

#endif /* KS_COMPAT_ALLOCATORS_H */
