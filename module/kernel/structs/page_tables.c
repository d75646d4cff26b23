// SPDX-License-Identifier: GPL-2.0
#include <linux/memory_hotplug.h>
#include <linux/pgtable.h>

#include "kernel/tracing/nofault.h"
#include "page_tables.h"
#include "peek.h"

/* ks_peek() keeps off page tables, so ask the struct page here. */
static bool may_be_table(const struct ks_ram *ram, unsigned long pfn)
{
	struct page *page;

	if (ks_ram_index(ram, pfn) == KS_NOT_RAM || ks_within(&ram->forbidden, pfn))
		return false;
	guard(preempt)();
	page = pfn_to_online_page(pfn);
	/* Not all kernels mark the upper tables. */
	if (ks_page_use(page) == KS_USE_KERNEL)
		return true;
	/* The page is not ours, and can change at any time. */
	return page && data_race(PageTable(compound_head(page)));
}

/* On x86 and arm64, the entries of all levels are laid out as a PMD is. */
static void walk(const struct ks_ram *ram, unsigned long table, unsigned int entries,
		 unsigned int levels_below, ks_table_visit_t *visit, void *arg)
{
	unsigned long word, pfn;
	unsigned int i;

	if (!visit(table, arg) || !levels_below)
		return;
	for (i = 0; i < entries; i++) {
		bool read;

		pagefault_disable();
		read = ks_load_nofault(&word, table + i * sizeof(word));
		pagefault_enable();
		if (!read || !(word & 1) || pmd_leaf(__pmd(word)))
			continue;
		pfn = pte_pfn(__pte(word));
		if (may_be_table(ram, pfn))
			walk(ram, (unsigned long)__va(PFN_PHYS(pfn)), KS_PAGE_WORDS,
			     levels_below - 1, visit, arg);
	}
}

void ks_walk_page_tables(const struct ks_ram *ram, const struct mm_struct *mm,
			 ks_table_visit_t *visit, void *arg)
{
	unsigned long top = (unsigned long)ks_peek_pointer(ram, &mm->pgd);
	unsigned int levels = 2 + !mm_p4d_folded(NULL) + !mm_pud_folded(NULL) +
			      !mm_pmd_folded(NULL);

	/* x86 keeps the kernel's tables in the upper half of every process's top one. */
	if (virt_addr_valid((void *)top) && may_be_table(ram, PHYS_PFN(__pa(top))))
		walk(ram, top, PTRS_PER_PGD >> IS_ENABLED(CONFIG_X86), levels - 1, visit, arg);
}
