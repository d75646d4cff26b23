/* SPDX-License-Identifier: GPL-2.0 */
/* What differs between kernels in their headers. compat.mk defines the KS_HAVE_ names. */
#ifndef KS_COMPAT_H
#define KS_COMPAT_H

#include <linux/kernel_stat.h>
#include <linux/kernfs.h>
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/version.h>
#include <linux/vmalloc.h>

/* The headers have these two since 5.12. */
#ifdef LINUX_VERSION_MAJOR
#define KS_RELEASE (LINUX_VERSION_MAJOR * 100 + LINUX_VERSION_PATCHLEVEL)
#else
#define KS_RELEASE (KS_MAKE_VERSION * 100 + KS_MAKE_PATCHLEVEL)
#endif

#if KS_RELEASE < 510
#error "kallsites needs Linux 5.10 or later"
#endif
/* No header shows a new way to allocate or free that fires no event. */
#if KS_RELEASE > 703 && !defined(KS_UNCHECKED)
#error "kallsites is checked up to Linux 7.3 and may miscount on this one; KALLSITES_UNCHECKED=1 builds it anyway"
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
#if !defined(CONFIG_DYNAMIC_FTRACE_WITH_ARGS) && !defined(CONFIG_DYNAMIC_FTRACE_WITH_REGS)
#error "kallsites needs CONFIG_DYNAMIC_FTRACE_WITH_ARGS or CONFIG_DYNAMIC_FTRACE_WITH_REGS"
#endif
#ifndef CONFIG_KRETPROBES
#error "kallsites needs CONFIG_KPROBES and CONFIG_KRETPROBES"
#endif
#ifndef CONFIG_DEBUG_FS
#error "kallsites needs CONFIG_DEBUG_FS"
#endif

#include "compat/allocators.h"
#include "compat/tracing.h"

/* Before 5.14, kernel.h had this. */
#ifdef KS_HAVE_PANIC_NOTIFIER
#include <linux/panic_notifier.h>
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

/* The scan has never run on an older arm64. */
#define KS_CAN_SCAN (__is_defined(KS_HAVE_HUGE_AREAS) || IS_ENABLED(CONFIG_X86))

/*
 * The page that is mapped at @address, or NULL. With interrupts off. Before 5.13,
 * vmalloc_to_page() warns of huge mappings.
 */
static inline struct page *ks_mapped_page(unsigned long address)
{
#if !defined(KS_HAVE_HUGE_AREAS) && defined(CONFIG_X86)
	unsigned int level;
	pte_t *entry = lookup_address(address, &level);
	pte_t pte = entry ? READ_ONCE(*entry) : __pte(0);
	unsigned long mask;

	if (!(pte_flags(pte) & _PAGE_PRESENT))
		return NULL;
	mask = page_level_mask(level);
	return pfn_to_page(PHYS_PFN((PFN_PHYS(pte_pfn(pte)) & mask) | (address & ~mask)));
#elif !defined(KS_HAVE_HUGE_AREAS)
	u64 result;

	asm volatile("at s1e1r, %0" : : "r" (address));
	isb();
	result = read_sysreg(par_el1);
	return result & SYS_PAR_EL1_F ? NULL : pfn_to_page(PHYS_PFN(result & PHYS_MASK));
#else
	return vmalloc_to_page((void *)address);
#endif
}

/* 5.14 took the lists of free pages out of a larger struct. */
#ifdef KS_HAVE_PER_CPU_PAGES
#define ks_cpu_pages(zone, cpu)	per_cpu_ptr((zone)->per_cpu_pageset, cpu)
#else
#define ks_cpu_pages(zone, cpu)	(&per_cpu_ptr((zone)->pageset, cpu)->pcp)
#endif

/* 6.15 put a kernfs node's name and parent under RCU. */
#ifdef KS_HAVE_KERNFS_RCU
#define ks_kernfs_name(node)	rcu_dereference_sched((node)->name)
#else
#define ks_kernfs_name(node)	READ_ONCE((node)->name)
#endif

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
#define ks_saved_sp(task)		((task)->thread.cpu_context.sp)
#endif

#ifdef KS_HAVE_PROTECTED_KVM
#include <asm/virt.h>
#define ks_hypervisor_is_protected()	is_protected_kvm_enabled()
#else
#define ks_hypervisor_is_protected()	false
#endif

/* Before 5.16, only AMD's guests were encrypted. */
#ifdef KS_HAVE_CC_PLATFORM
#include <linux/cc_platform.h>
#define ks_guest_is_encrypted()		cc_platform_has(CC_ATTR_GUEST_MEM_ENCRYPT)
#elif defined(CONFIG_AMD_MEM_ENCRYPT)
#define ks_guest_is_encrypted()		(sme_me_mask && boot_cpu_has(X86_FEATURE_HYPERVISOR))
#else
#define ks_guest_is_encrypted()		false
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
