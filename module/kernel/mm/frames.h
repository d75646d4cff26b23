/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the scan needs to know of page frames that are not ours: their struct pages, and
 * the entries of page tables that name them. An answer may be out of date at once.
 */
#ifndef KS_MM_FRAMES_H
#define KS_MM_FRAMES_H

#include "kernel/compat.h"
#include "kernel/ram.h"

/* What the struct pages of a block say of it. */
enum ks_block_role {
	KS_BLOCK_FREE,
	KS_BLOCK_PLAIN,		/* nothing: its owner must know where it is */
	KS_BLOCK_TABLE,		/* a page table */
	KS_BLOCK_MARKED,	/* mapped to a user, in a balloon, movable, or the like */
};

/* Of the pages from @start to @end in the direct map. */
enum ks_block_role ks_block_role(unsigned long start, unsigned long end);
/* Copy a struct page, less its place on an LRU list. False for a tail, or an absent page. */
bool ks_copy_descriptor(unsigned long pfn, struct page *copy);

/* Whether the entry for @pfn at @place is one of a table that maps 512 frames in their order. */
bool ks_is_linear_entry(const unsigned long *place, unsigned long pfn);
/* Whether the word at @place is in a hash table whose empty buckets hold their own numbers. */
bool ks_is_nulls_marker(const unsigned long *place);
/* Whether @address of the direct map is among the code and constants of the kernel's image. */
bool ks_is_image_constant(unsigned long address);

/*
 * The frame in an entry of a CPU's or an IOMMU's page table, whatever its flags. Memory
 * encryption takes bits from 46 up, so a frame beyond 64 TiB is not recognised.
 */
static inline unsigned long ks_entry_pfn(unsigned long word)
{
	return PHYS_PFN(word & GENMASK(45, 0));
}

/* The kernel's list of user pages holds none of them. */
static inline void ks_forget_lru(struct page *copy)
{
	if (ks_page_flags(copy) & BIT(PG_lru))
		copy->lru = (struct list_head){};
}

#endif /* KS_MM_FRAMES_H */
