/* SPDX-License-Identifier: GPL-2.0 */
/* What differs between kernels in their headers. compat.mk defines the KS_HAVE_ names. */
#ifndef KS_COMPAT_H
#define KS_COMPAT_H

#include <linux/ftrace.h>
#include <linux/kernel_stat.h>
#include <linux/kernfs.h>
#include <linux/kprobes.h>
#include <linux/slab.h>
#include <linux/version.h>
#include <linux/vmalloc.h>

#define KS_RELEASE (LINUX_VERSION_MAJOR * 100 + LINUX_VERSION_PATCHLEVEL)

#if KS_RELEASE < 601
#error "kallsites needs Linux 6.1 or later"
#endif
/* No header shows a new way to allocate or free that fires no event. */
#if KS_RELEASE > 703 && !defined(KS_UNCHECKED)
#error "kallsites is checked up to Linux 7.3 and may miscount on this one; KALLSITES_UNCHECKED=1 builds it anyway"
#endif
#ifndef KS_HAVE_GUARDS
#error "kallsites needs linux/cleanup.h: Linux 6.5 or later, or a recent 6.1"
#endif
#if !defined(CONFIG_X86_64) && !defined(CONFIG_ARM64)
#error "kallsites needs x86-64 or arm64"
#endif
#ifndef CONFIG_SLUB
#error "kallsites needs CONFIG_SLUB"
#endif
#ifdef CONFIG_SLUB_TINY
#error "kallsites needs a kernel without CONFIG_SLUB_TINY"
#endif
#ifndef CONFIG_TRACEPOINTS
#error "kallsites needs CONFIG_TRACEPOINTS"
#endif
#ifndef CONFIG_DYNAMIC_FTRACE
#error "kallsites needs CONFIG_DYNAMIC_FTRACE"
#endif
#ifndef CONFIG_KRETPROBES
#error "kallsites needs CONFIG_KPROBES and CONFIG_KRETPROBES"
#endif
#ifndef CONFIG_DEBUG_FS
#error "kallsites needs CONFIG_DEBUG_FS"
#endif

/* For the tests: kmem_cache_alloc_bulk() returns with interrupts on, whatever it found. */
#define KS_BULK_ENABLES_IRQS (KS_RELEASE == 601)

/* 6.10 renamed the allocators, to wrap them for allocation profiling. */
#ifdef KS_HAVE_NOPROF
#define KS_NOPROF(name)		name##_noprof
#define KS_ALLOC_PAGES_BULK	alloc_pages_bulk_noprof
#else
#define KS_NOPROF(name)		name
#define KS_ALLOC_PAGES_BULK	__alloc_pages_bulk
#endif

/* 6.14 dropped the list from the bulk page allocator's arguments. */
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

/* For the tests: 6.14 also renamed the wrapper that takes an array. */
#ifdef KS_HAVE_PAGE_BULK_LIST
#define ks_alloc_pages_array	alloc_pages_bulk_array
#else
#define ks_alloc_pages_array	alloc_pages_bulk
#endif

/* 6.2 made this take folios. */
#ifdef KS_HAVE_REPLACE_FOLIO
#define KS_REPLACE_PAGE_CACHE	replace_page_cache_folio
typedef void ks_replace_page_cache_t(struct folio *, struct folio *);
#else
#define KS_REPLACE_PAGE_CACHE	replace_page_cache_page
typedef void ks_replace_page_cache_t(struct page *, struct page *);
#endif

/* Since 6.2 ftrace gives arguments without full registers, which arm64 lacks. */
#if defined(KS_HAVE_FTRACE_ARGS) && defined(CONFIG_DYNAMIC_FTRACE_WITH_ARGS)
#define KS_FTRACE_FLAGS		FTRACE_OPS_FL_PERMANENT
#define ks_argument(fregs, n)	ftrace_regs_get_argument(fregs, n)
#elif defined(CONFIG_DYNAMIC_FTRACE_WITH_ARGS) && defined(CONFIG_X86_64)
#define KS_FTRACE_FLAGS		FTRACE_OPS_FL_PERMANENT
#define ks_argument(fregs, n)	regs_get_kernel_argument(&(fregs)->regs, n)
#elif defined(CONFIG_DYNAMIC_FTRACE_WITH_REGS)
#define KS_FTRACE_FLAGS		(FTRACE_OPS_FL_PERMANENT | FTRACE_OPS_FL_SAVE_REGS)
#define ks_argument(fregs, n)	regs_get_kernel_argument(ftrace_get_regs(fregs), n)
#else
#error "kallsites needs CONFIG_DYNAMIC_FTRACE_WITH_ARGS or CONFIG_DYNAMIC_FTRACE_WITH_REGS"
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

/* Later kernels call tracepoint probes preemptibly. This holds to the end of the block. */
#ifdef KS_HAVE_PREEMPTIBLE_TRACEPOINTS
#define ks_stay_on_cpu()	guard(preempt_notrace)()
#else
#define ks_stay_on_cpu()	do { } while (0)
#endif

/* Later kernels warn of a bound workqueue that does not say so, and of the old name. */
#ifdef KS_HAVE_WQ_PERCPU
#define KS_WQ_PERCPU		WQ_PERCPU
#else
#define KS_WQ_PERCPU		0
#endif
#ifdef KS_HAVE_WQ_DFL
#define ks_unbound_wq		system_dfl_wq
#else
#define ks_unbound_wq		system_unbound_wq
#endif

/* 6.18 gave some caches sheaves of free objects, and 7.0 nearly all. */
#define KS_SHEAVES __is_defined(KS_HAVE_SHEAVES)

/* 6.18 wrapped a page's flags in a struct. */
#ifdef KS_HAVE_MEMDESC_FLAGS
#define ks_page_flags(page)	((page)->flags.f)
#else
#define ks_page_flags(page)	((page)->flags)
#endif

/* 6.15 put a kernfs node's name and parent under RCU. */
#ifdef KS_HAVE_KERNFS_RCU
#define ks_kernfs_name(node)	rcu_dereference_sched((node)->name)
#else
#define ks_kernfs_name(node)	READ_ONCE((node)->name)
#endif

/* x86 runs kprobes with interrupts on, and skips those that an interrupt hits meanwhile. */
#define KS_KPROBES_MISS_NESTED \
	(IS_ENABLED(CONFIG_KPROBES_ON_FTRACE) && IS_ENABLED(CONFIG_KRETPROBE_ON_RETHOOK))

/* Later kernels also pass the return address to a rethook's handler. Defines one. */
#define KS_DEFINE_RETHOOK_HANDLER(name, function)						\
	static __maybe_unused void name##_3(struct rethook_node *node, void *data,		\
					    struct pt_regs *regs)				\
	{											\
		function(node, data, regs);							\
	}											\
	static __maybe_unused void name##_4(struct rethook_node *node, void *data,		\
					    unsigned long address, struct pt_regs *regs)	\
	{											\
		function(node, data, regs);							\
	}											\
	static const rethook_handler_t name =							\
		__builtin_choose_expr(__same_type(&name##_3, rethook_handler_t), name##_3, name##_4)

/* Since 6.7 each CPU has a ring with room for all of a return probe's instances. */
#define KS_KRETPROBE_RINGS (__is_defined(KS_HAVE_OBJPOOL) ? num_possible_cpus() : 0)

/* How far a function's call to ftrace can be from its start: past a landing pad and a move. */
#define KS_FENTRY_REACH 8

/* Where ftrace does not serve it, a kprobe is a breakpoint in place of an instruction. */
#define ks_kprobe_is_armed(kp) (READ_ONCE(*(kp)->addr) != (kp)->opcode)

/*
 * The words in use on the graph tracer's stack for this task, or less than 1. Before
 * 6.11 that is an array of entries, and the index is that of the last one.
 */
static inline long ks_graph_stack_words(void)
{
#ifdef CONFIG_FUNCTION_GRAPH_TRACER
	const long unit = sizeof(*current->ret_stack) / sizeof(long);

	/* The tracer sets these from another CPU when it starts, the index first. */
	if (data_race(smp_load_acquire(&current->ret_stack)))
		return (current->curr_ret_stack + (unit > 1)) * unit;
#endif
	return 0;
}

/* 6.4 split a module's memory from two parts into seven. */
#ifdef KS_HAVE_MODULE_MEMORY
#define KS_MODULE_PARTS			MOD_MEM_NUM_TYPES
#define ks_module_part(module, n)	(&(module)->mem[n])
#else
#define KS_MODULE_PARTS			2
#define ks_module_part(module, n)	((n) ? &(module)->init_layout : &(module)->core_layout)
#endif

/* With one CPU, per-CPU variables are ordinary ones. */
#ifdef CONFIG_SMP
#define ks_module_percpu(module)	((__force unsigned long)(module)->percpu)
#define ks_module_percpu_size(module)	((module)->percpu_size)
#define ks_task_on_cpu(task)		READ_ONCE((task)->on_cpu)
#else
#define ks_module_percpu(module)	((void)(module), 0UL)
#define ks_module_percpu_size(module)	((void)(module), 0U)
#define ks_task_on_cpu(task)		((task) == current)
#endif

/*
 * ks_in_image() tells the kernel's data from a module's. An image address is where
 * the kernel's symbols would have a physical one.
 */
#ifdef CONFIG_X86_64
#define ks_in_direct_map(address)	((address) - PAGE_OFFSET < VMALLOC_START - PAGE_OFFSET)
#define ks_in_image(pointer)		((unsigned long)(pointer) < MODULES_VADDR)
#define ks_image_address(physical)	((physical) - phys_base + __START_KERNEL_map)
#define ks_saved_sp(task)		((task)->thread.sp)
#else
#define ks_in_direct_map(address)	__is_lm_address(address)
#define ks_in_image(pointer)		PageReserved(vmalloc_to_page(pointer))
#define ks_image_address(physical)	__phys_to_kimg(physical)
#define ks_saved_sp(task)		thread_saved_sp(task)
#endif

#ifdef CONFIG_ARM64
#include <asm/virt.h>
#define ks_hypervisor_is_protected()	is_protected_kvm_enabled()
#else
#define ks_hypervisor_is_protected()	false
#endif

/* 6.16 moved the header of AMD's northbridges. */
#ifdef KS_HAVE_AMD_DIRECTORY
#define KS_AMD_NB_HEADER "asm/amd/nb.h"
#else
#define KS_AMD_NB_HEADER "asm/amd_nb.h"
#endif

/*
 * Until 6.15, x86 numbers per-CPU variables from 0. Elsewhere their start is not
 * exported, and this is a page near it.
 */
static inline unsigned long ks_static_percpu_start(void)
{
	unsigned long early = (__force unsigned long)&kernel_cpustat;

	OPTIMIZER_HIDE_VAR(early);
	return early < PAGE_OFFSET ? 0 : early & PAGE_MASK;
}

#endif /* KS_COMPAT_H */
