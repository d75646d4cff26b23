/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Reads memory that is not ours, and may be freed or unmapped at any time. All reads
 * go through the direct map, to RAM that the kernel is using, so an address that is
 * freed and mapped again cannot lead to a device.
 */
#ifndef KS_RAM_H
#define KS_RAM_H

#include <linux/mm.h>
#include <linux/notifier.h>

#include "tables/pool.h"

#define KS_PAGE_WORDS	(PAGE_SIZE / sizeof(long))
/* No block of pages straddles a multiple of this many. */
#define KS_RAM_ALIGN	MAX_ORDER_NR_PAGES
#define KS_NOT_RAM	ULONG_MAX

struct ks_span {
	unsigned long start;
	unsigned long bytes;
};

/*
 * The pfns from @start to @end. All ranges are numbered through without their holes,
 * and @index is the number of @start. It has the same offset from %KS_RAM_ALIGN.
 */
struct ks_ram_range {
	unsigned long start;
	unsigned long end;
	unsigned long index;
};

/**
 * struct ks_ram - the machine's RAM at one time
 * @ranges: ascending
 * @count: of @ranges
 * @pages: every page's number is below this
 * @memmap: the struct pages of all ranges
 * @changed: NULL, or how RAM has come to differ from @ranges
 * @room: private: for @ranges
 * @forbidden: private: pfns that must not be read
 * @hotplug: private
 */
struct ks_ram {
	struct ks_ram_range *ranges;
	unsigned int count;
	unsigned long pages;
	struct ks_span memmap;
	const char *changed;
	unsigned int room;
	struct ks_span forbidden;
	struct notifier_block hotplug;
};

enum ks_page_use {
	KS_USE_NONE,		/* free or absent */
	KS_USE_FOREIGN,		/* only its struct page may be read */
	KS_USE_SLAB,
	KS_USE_BOOT,
	KS_USE_KERNEL,
};

/* hazards.c: why this machine's RAM must not be read at all, or NULL. */
const char *ks_ram_hazard(void);
/* The pfns that must not be read, although they are listed as RAM. */
struct ks_span ks_gart_pfns(void);

/* @ram starts zeroed. Exit also after a failure. */
int ks_ram_init(struct ks_ram *ram, struct ks_pool *pool);
void ks_ram_exit(struct ks_ram *ram);

/* With preemption off, from before pfn_to_online_page() gave @page. */
enum ks_page_use ks_page_use(struct page *page);
/* The pfn behind an address of the direct map or the vmalloc area, or %KS_NOT_RAM. */
unsigned long ks_pfn_of(unsigned long address);
/* A page's number, or %KS_NOT_RAM. */
unsigned long ks_ram_index(const struct ks_ram *ram, unsigned long pfn);
/* Where such an address is in the direct map, or NULL if that is not the kernel's RAM now. */
const void *ks_readable(const struct ks_ram *ram, unsigned long address);

/* These take an address that may be anything. The first reads only the direct map. */
bool ks_peek(const struct ks_ram *ram, void *to, unsigned long address, size_t bytes);
/* 0 if it cannot be read. */
unsigned long ks_word_at(const struct ks_ram *ram, unsigned long address);
/* 0 also if the word does not point into the direct map. */
unsigned long ks_pointer_at(const struct ks_ram *ram, unsigned long address);

static inline bool ks_within(const struct ks_span *span, unsigned long address)
{
	return address - span->start < span->bytes;
}

/* Allows for the two flags that a scatterlist keeps in such a pointer. */
static inline bool ks_is_page_pointer(const struct ks_ram *ram, unsigned long word)
{
	return ks_within(&ram->memmap, word) && (word - ram->memmap.start) % sizeof(struct page) < 4;
}

static inline unsigned long ks_page_address(unsigned long page)
{
	return (unsigned long)__va(PFN_PHYS(page_to_pfn((struct page *)(page & ~3UL))));
}

#endif /* KS_RAM_H */
