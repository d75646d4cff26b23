// SPDX-License-Identifier: GPL-2.0
/*
 * The functions that stand between an allocator's caller and our hook, and those
 * where a stack ends. The lists cover every supported kernel, whatever it inlines.
 * Names are whole, less any "_noprof" and any ".suffix", unless they end in '*'.
 */
#include <linux/hash.h>
#include <linux/string.h>

#include "compat.h"
#include "functions.h"
#include "tables/frames.h"

/* Seen only if the graph tracer hides the address that a return probe returns to. */
#define RETURN_PROBE "rethook_trampoline_handler", "arch_rethook_*", "__kretprobe_trampoline_handler"

/* The kernel tells us the caller of the slab itself; these are its wrappers too. */
static const char *const in_slab[] = {
	"__do_kmalloc_node", "__kmalloc", "__kmalloc_cache", "__kmalloc_cache_node",
	"__kmalloc_large", "__kmalloc_large_node", "__kmalloc_node", "__kmalloc_node_track_caller",
	"kmalloc_trace", "kmalloc_node_trace", "kmalloc_large", "kmalloc_large_node",
	"kmem_cache_alloc_trace", "kmem_cache_alloc_node_trace", "__kmalloc_track_caller",
	"kmalloc_order", "kmalloc_order_trace",
	"kmem_cache_alloc", "kmem_cache_alloc_lru", "kmem_cache_alloc_node",
	"krealloc", "__do_krealloc", "kvmalloc_node", "__kvmalloc_node", "kvrealloc",
	"kstrdup", "kstrndup", "kstrdup_const", "kmemdup", "kmemdup_nul", "kmemdup_array",
	"krealloc_node_align", "kvrealloc_node_align", "__kmalloc_flags",
	"kmem_cache_alloc_from_sheaf", "kmalloc_node_track_caller",
	"kvmemdup", "kvasprintf", "kvasprintf_const", "kasprintf", "__traceiter_*",
	"trace_kmalloc*", "trace_kmem_cache_alloc*", RETURN_PROBE, NULL
};

static const char *const in_page[] = {
	"__alloc_pages", "__alloc_frozen_pages", "alloc_pages", "alloc_frozen_pages",
	"__alloc_pages_nodemask", "alloc_pages_current", "alloc_pages_vma", "__page_cache_alloc",
	"alloc_pages_node", "alloc_pages_nolock", "alloc_frozen_pages_nolock", "try_alloc_pages",
	"alloc_pages_mpol", "alloc_pages_preferred_many", "alloc_page_interleave",
	"__folio_alloc", "folio_alloc", "folio_alloc_mpol", "vma_alloc_folio",
	"filemap_alloc_folio", "__get_free_pages", "get_free_pages", "get_zeroed_page",
	"alloc_pages_exact", "alloc_pages_exact_nid", "alloc_pages_bulk_array_*",
	"alloc_pages_bulk_mempolicy", "alloc_pages_bulk_interleave",
	"alloc_pages_bulk_weighted_interleave", "alloc_pages_bulk_preferred_many",
	"shmem_read_mapping_page_gfp",
	"__traceiter_*", "trace_mm_page_alloc", RETURN_PROBE, NULL
};

static const char *const in_vmalloc[] = {
	"__vmalloc", "__vmalloc_node", "vmalloc", "vmalloc_node", "vmalloc_user", "vmalloc_huge",
	"vmalloc_huge_node", "vmalloc_no_huge",
	"vmalloc_32", "vmalloc_32_user", "vzalloc", "vzalloc_node",
	"__vmalloc_array", "vmalloc_array", "__vcalloc", "vcalloc", "vrealloc",
	"vrealloc_node_align", "kvrealloc_node_align",
#ifndef KS_HAVE_HUGE_AREAS
	"__vmalloc_node_range",
#endif
	"kvmalloc_node", "__kvmalloc_node", "kvrealloc", "kvmemdup", RETURN_PROBE, NULL
};

static const char *const in_percpu[] = {
	"pcpu_alloc", "__alloc_percpu", "__alloc_percpu_gfp", "__alloc_reserved_percpu",
	"__traceiter_*", "trace_percpu_*", NULL
};

/* Their pages are counted as slab, vmalloc or per-CPU objects, or by the bulk hook. */
static const char *const backing[] = {
	"alloc_slab_page", "allocate_slab", "new_slab", "___slab_alloc",
	"___kmalloc_large_node", "vm_area_alloc_pages", "__vmalloc_area_node",
	"__vmalloc_node_range", "pcpu_alloc_pages", "pcpu_populate_chunk", "pcpu_balance_*",
	"__alloc_pages_bulk", "alloc_pages_bulk", NULL
};

/* On later kernels this has an event of its own, which the slab repeats if it is the caller. */
static const char *const repeats[] = { "__kmalloc_large_node", NULL };

/* Most user pages and page cache are known by their flags. These take the rest. */
static const char *const user[] = {
	"vma_alloc_folio", "filemap_alloc_folio", "__filemap_get_folio", "filemap_get_pages",
	"filemap_create_folio", "do_read_cache_folio", "page_cache_ra_unbounded",
	"page_cache_ra_order", "__filemap_get_folio_mpol", "alloc_migration_target",
	"alloc_pages_vma", "__page_cache_alloc", "pagecache_get_page", "do_read_cache_page",
	"generic_file_buffered_read*", "page_cache_read", NULL
};

static const char *const end[] = {
	"entry_SYS*", "entry_INT80*", "asm_int80_emulation", "asm_exc_*", "asm_sysvec_*",
	"sysvec_*", "__sysvec_*", "common_interrupt", "__common_interrupt",
	"handle_softirqs", "__do_softirq", "cpu_startup_entry", "gic_handle_irq", NULL
};

/* Without ORC, only its name tells the last frame of a stack from one that hides its caller. */
static const char *const entry[] = {
	"ret_from_fork", "ret_from_fork_asm", "el0t_*", "el0_sync", "asm_fred_entrypoint_*",
	"rewind_stack_and_make_dead", "start_secondary", "secondary_startup_64*",
	"common_startup_64", "__secondary_switched", NULL
};

/* Every system call comes through these, and by one way only until the next boot. */
static const char *const fixed[] = { "do_syscall_64", "do_el0_svc", NULL };

/* A cached stack is held by its vm_struct, which looks like that of any lost area. */
static const char *const stack_makers[] = {
	"alloc_thread_stack_node", "dup_task_struct", "copy_process", NULL
};

/*
 * The reference is in the page cache, in the tables of an IOMMU or in the secure
 * world, or it is biased by a pfn.
 */
static const char *const pointer_hiders[] = {
	"nfs_readdir_*", "__arm_v7s_alloc_table", "alloc_lv2entry", "exynos_iommu_map",
	"panthor_vm_prepare_*", "tee_shm_alloc_priv_buf", "alloc_page_ext", "init_section_page_ext",
	"online_page_ext", NULL
};

/* Only the table above it knows a page table. The same goes for these other pages. */
static const char *const table_makers[] = {
	"pte_alloc_one", "__pte_alloc", "__pte_alloc_kernel", "__pmd_alloc", "__pud_alloc",
	"__p4d_alloc", "__change_page_attr", "__change_page_attr_set_clr", "split_large_page",
	"alloc_low_pages", "init_espfix_ap", "pti_user_pagetable_walk_*", "__pgd_pgtable_alloc",
	"vmemmap_*", "alloc_vmemmap_page_list", "kasan_populate_vmalloc*", "__kasan_populate_vmalloc*",
	NULL
};

/* Their pages go to a device or a hypervisor, or are known by an encoded frame number. */
static const char *const page_givers[] = {
	"dma_alloc_*", "dma_direct_alloc*", "__dma_direct_alloc_pages", "dma_common_alloc_pages",
	"iommu_dma_alloc*", "__iommu_dma_alloc*", "iommu_alloc_page*", "alloc_pgtable_page",
	"pfn_to_dma_pte", "__arm_lpae_alloc_pages", "vring_alloc_queue*", "its_alloc*",
	"balloon_page_alloc", "fill_balloon", "update_balloon_size_func", "alloc_balloon_pages",
	"vmballoon_*", "xen_*", "gnttab_*",
	"hv_call_deposit_pages", "kvm_mmu_topup_memory_cache", "__kvm_mmu_topup_memory_cache",
	"alloc_zspage", "zs_malloc", NULL
};

static const char *const page_frag[] = {
	"__page_frag_cache_refill", "__page_frag_alloc_align", "page_frag_alloc",
	"page_frag_alloc_align", "skb_page_frag_refill", "sk_page_frag_refill",
	"page_frag_alloc_1k", "napi_alloc_skb", "__napi_alloc_skb", NULL
};

static const char *const page_pool[] = { "__page_pool_alloc_*", "page_pool_alloc_*", NULL };
static const char *const mempool[] = { "mempool_*", NULL };
static const char *const dma_pool[] = { "dma_pool_alloc", "pool_alloc_page", NULL };

static const char *const *const lists[] = {
	[KS_FRAME_IN_SLAB]	= in_slab,
	[KS_FRAME_IN_PAGE]	= in_page,
	[KS_FRAME_IN_VMALLOC]	= in_vmalloc,
	[KS_FRAME_IN_PERCPU]	= in_percpu,
	[KS_FRAME_BACKING]	= backing,
	[KS_FRAME_REPEATS]	= repeats,
	[KS_FRAME_USER]		= user,
	[KS_FRAME_FIXED]	= fixed,
	[KS_FRAME_END]		= end,
	[KS_FRAME_ENTRY]	= entry,
	[KS_FRAME_PAGE_FRAG]	= page_frag,
	[KS_FRAME_PAGE_POOL]	= page_pool,
	[KS_FRAME_MEMPOOL]	= mempool,
	[KS_FRAME_DMA_POOL]	= dma_pool,
};

/* The load asks about every function, and the first letters rule out nearly all. */
#define PREFIX_LETTERS	5
#define PREFIX_BITS	12
static DECLARE_BITMAP(prefixes, 1 << PREFIX_BITS);

/* Every name in those lists has that many letters before any '*'. */
static u32 hash_prefix(const char *name)
{
	u64 letters = 0;
	unsigned int i;

	for (i = 0; i < PREFIX_LETTERS && name[i]; i++)
		letters = letters << 8 | name[i];
	return hash_64(letters, PREFIX_BITS);
}

void ks_functions_init(void)
{
	const char *const *name;
	unsigned int flag;

	for (flag = 0; flag < ARRAY_SIZE(lists); flag++)
		for (name = lists[flag]; name && *name; name++)
			__set_bit(hash_prefix(*name), prefixes);
}

static bool is_named(const char *function, const char *name)
{
	while (*name && *name == *function) {
		name++;
		function++;
	}
	if (*name)
		return *name == '*';
	function += str_has_prefix(function, "_noprof");
	return !*function || *function == '.';
}

static bool is_in(const char *function, const char *const *list)
{
	for (; list && *list; list++)
		if (is_named(function, *list))
			return true;
	return false;
}

unsigned long ks_function_flags(const char *function, unsigned long ip)
{
	unsigned long flags = ks_is_irq_entry(ip) ? BIT(KS_FRAME_END) : 0;
	unsigned int flag;

	if (!test_bit(hash_prefix(function), prefixes))
		return flags;
	for (flag = 0; flag < ARRAY_SIZE(lists); flag++)
		if (is_in(function, lists[flag]))
			flags |= BIT(flag);
	/* Compilers inline the functions that take pages for the other allocators. */
	if (flags & (BIT(KS_FRAME_IN_SLAB) | BIT(KS_FRAME_IN_VMALLOC) | BIT(KS_FRAME_IN_PERCPU)))
		flags |= BIT(KS_FRAME_BACKING);
	return flags;
}

bool ks_function_makes_stacks(const char *function)
{
	return is_in(function, stack_makers);
}

bool ks_function_hides_pointers(const char *function)
{
	return is_in(function, pointer_hiders);
}

bool ks_function_makes_page_tables(const char *function)
{
	return is_in(function, table_makers);
}

bool ks_function_gives_pages_away(const char *function)
{
	return is_in(function, page_givers);
}

bool ks_is_return_trampoline(const char *function)
{
	static const char *const trampolines[] = {
		"return_to_handler", "arch_rethook_trampoline", "kretprobe_trampoline",
		"__kretprobe_trampoline", NULL
	};

	return is_in(function, trampolines);
}
