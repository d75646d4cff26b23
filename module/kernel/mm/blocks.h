/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tells what a block of pages is used for, by its struct page alone. No lock is taken,
 * so an answer may be out of date at once.
 */
#ifndef KS_BLOCKS_H
#define KS_BLOCKS_H

#include <linux/mm.h>

/* The kinds of RAM. A struct page shows those above %KS_RAM_FIRST_UNMARKED. */
enum ks_ram_kind {
	KS_RAM_FREE,
	KS_RAM_USER,
	KS_RAM_PAGE_CACHE,
	KS_RAM_SHMEM,
	KS_RAM_SLAB,
	KS_RAM_PAGE_TABLES,
	KS_RAM_HUGETLB,
	KS_RAM_PAGE_POOL,
	KS_RAM_PINNED,
	KS_RAM_ORPHANED,	/* a user page that has outlived its file or its mappings */
	KS_RAM_BALLOON,
	KS_RAM_OTHER,
	KS_RAM_FIRST_UNMARKED,
	KS_RAM_SLAB_RECLAIMABLE = KS_RAM_FIRST_UNMARKED,
	KS_RAM_KMALLOC_LARGE,
	KS_RAM_VMALLOC,
	KS_RAM_PERCPU,
	KS_RAM_STACKS,
	KS_RAM_ZSMALLOC,
	KS_RAM_KINDS,
	/* Not part of MemTotal. */
	KS_RAM_RESERVED = KS_RAM_KINDS,
};

/* With preemption off. @pages gets the number of pages from @page to the end of its block. */
enum ks_ram_kind ks_block_kind(struct page *page, unsigned long *pages);

/* These take the head of a user page or of page cache, which may change at any time. */
bool ks_is_user_page(struct page *head);
bool ks_is_orphaned(struct page *head);
unsigned int ks_pins(struct page *head);
/* The references that neither its file nor a page table has. May be too high, but not too low. */
int ks_extra_references(struct page *head);
/* Whether the shmem file, to which the caller has a reference, is one that a driver made. */
bool ks_is_driver_file(const struct address_space *mapping);

/* What the kernel counts of the pages that bear no mark, in bytes. */
s64 ks_counted_slab(void);
s64 ks_counted_stacks(void);
s64 ks_counted_zsmalloc(void);

#endif /* KS_BLOCKS_H */
