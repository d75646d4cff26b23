// SPDX-License-Identifier: GPL-2.0
#include <linux/hugetlb.h>
#include <linux/ioport.h>
#include <linux/kasan.h>
#include <linux/memory_hotplug.h>
#include <linux/uaccess.h>

#include "kernel/mm/frames.h"
#include "kernel/mm/hidden.h"
#include "pages.h"

/* A huge page keeps pointers in the struct pages after its first, too. */
#define HUGE_DESCRIPTORS 3

/* What a page was at one time. */
struct page_copy {
	enum ks_page_use use;
	unsigned int order;		/* of the block that it starts, if that is known */
	unsigned int descriptors;
	bool page_table;
	struct page pages[HUGE_DESCRIPTORS];
};

static void copy_page_state(unsigned long pfn, struct page_copy *seen)
{
	struct page *page = pfn_to_online_page(pfn);

	seen->use = ks_page_use(page);
	seen->order = 0;
	seen->descriptors = 0;
	seen->page_table = page && PageTable(page);
	if (!page || PageTail(page))
		return;
	if (seen->use == KS_USE_NONE) {
		unsigned long order = READ_ONCE(page->private);

		if (PageBuddy(page) && order < BITS_PER_LONG)
			seen->order = order;
	} else {
		seen->order = compound_order(page);
		seen->descriptors = seen->order > 1 && PageHuge(page) ? HUGE_DESCRIPTORS : 1;
	}
	/* A block that is changing hands can give any order. */
	if (seen->order > ilog2(MAX_ORDER_NR_PAGES) || !IS_ALIGNED(pfn, BIT(seen->order)))
		seen->order = 0;
	if (copy_from_kernel_nofault(seen->pages, page, seen->descriptors * sizeof(*page)))
		seen->descriptors = 0;
	ks_forget_lru(seen->pages);
}

/* Whatever the objects table says, an object in a free slot is not lost. */
static void clear_suspects(struct ks_heap *heap, unsigned long start, unsigned long end)
{
	struct ks_object *object;

	ks_for_each_object_in(object, heap, start, end)
		if (ks_is_suspect(object))
			atomic_or(KS_OBJECT_GONE, &object->state);
}

/*
 * Read the slots that are neither tracked nor free. A free slot keeps the pointers
 * of its last owner, which would hide leaks. Returns the bytes of the free ones.
 */
static unsigned long read_slab(struct ks_marker *marker, const struct ks_slab *slab,
			       unsigned long end)
{
	unsigned long at = slab->start, free = 0;
	unsigned int from, to;

	for_each_set_bitrange(from, to, slab->free, slab->slots) {
		unsigned long start = slab->start + from * slab->slot_size;

		ks_read_gaps(&marker->reader, at, start, ks_mark_words);
		at = slab->start + to * slab->slot_size;
		free += at - start;
		if (marker->marking->thorough)
			clear_suspects(marker->reader.heap, start, at);
	}
	ks_read_gaps(&marker->reader, at, end, ks_mark_words);
	return free;
}

/* The struct page of a tracked page is read with that page, and is no root. */
static bool is_read_later(const struct ks_marker *marker, unsigned long pfn, const struct page_copy *seen)
{
	const struct ks_lookup *lookup = &marker->marking->lookup;

	return seen->use != KS_USE_SLAB && seen->descriptors == 1 &&
	       !(ks_page_flags(seen->pages) & BIT(PG_lru)) && ks_within(&lookup->frames, pfn) &&
	       ks_page_at(lookup, (unsigned long)__va(PFN_PHYS(pfn)));
}

/* Returns the number of pages that it has dealt with, and adds to @bytes what is in use. */
static unsigned long read_page(struct ks_marker *marker, struct ks_slab *slab, unsigned long pfn,
			       bool skipped, u64 *bytes)
{
	struct ks_span block = { (unsigned long)__va(PFN_PHYS(pfn)) };
	struct page_copy seen;

	preempt_disable();
	/* The page is not ours, and can change at any time. */
	data_race(({ copy_page_state(pfn, &seen); 0; }));
	preempt_enable();
	if (seen.use == KS_USE_NONE)
		return BIT(seen.order);

	block.bytes = PAGE_SIZE << seen.order;
	if (seen.descriptors && !is_read_later(marker, pfn, &seen)) {
		ks_set_source(marker, KS_FROM_MEMMAP);
		/* A pointer into the block itself is a slab's list of free slots, or was. */
		marker->source.self = block;
		ks_mark_words(&marker->reader, (unsigned long *)seen.pages,
			      seen.descriptors * sizeof(struct page) / sizeof(long), 0);
	}
	ks_set_source(marker, seen.use == KS_USE_BOOT ? KS_FROM_IMAGE : KS_FROM_UNTRACKED);
	if (seen.use == KS_USE_SLAB) {
		*bytes += block.bytes;
		if (seen.descriptors &&
		    ks_slab_read(marker->reader.heap->ram, pfn, seen.pages, seen.order, slab))
			*bytes -= read_slab(marker, slab, block.start + block.bytes);
		return BIT(seen.order);
	}
	if (seen.use == KS_USE_KERNEL || seen.page_table)
		*bytes += PAGE_SIZE;
	if (seen.use != KS_USE_FOREIGN && !skipped)
		ks_read_gaps(&marker->reader, block.start, block.start + PAGE_SIZE, ks_mark_words);
	else if (seen.page_table)
		ks_read_numbers(&marker->reader, (void *)block.start, KS_PAGE_WORDS, block.start);
	else if (marker->marking->thorough && seen.descriptors &&
		 ks_is_directory_page(marker->reader.heap->ram, seen.pages))
		ks_mark_words(&marker->reader, (void *)block.start, KS_PAGE_WORDS, block.start);
	return 1;
}

static void read_pages(void *arg, unsigned int id)
{
	struct ks_page_walk *walk = arg;
	const struct ks_heap *heap = walk->marking->heap;
	const struct ks_ram_range *range = heap->ram->ranges;
	unsigned long index, to;
	u64 bytes = 0;

	while (ks_workers_claim(heap->workers, heap->ram->pages, KS_RAM_ALIGN, &index, &to)) {
		while (index >= range->index + range->end - range->start)
			range++;
		index = max(index, range->index);
		to = min(to, range->index + range->end - range->start);
		while (index < to && ks_workers_yield(heap->workers))
			index += read_page(&walk->marking->markers[id], &walk->slabs[id],
					   range->start + index - range->index,
					   test_bit(index, walk->skipped), &bytes);
	}
	atomic64_add(bytes, &walk->kernel_bytes);
}

int ks_page_walk_run(struct ks_page_walk *walk)
{
	atomic64_set(&walk->kernel_bytes, 0);
	return ks_workers_run(walk->marking->heap->workers, read_pages, walk);
}

int ks_page_walk_init(struct ks_page_walk *walk, struct ks_marking *marking)
{
	struct ks_workers *workers = marking->heap->workers;

	walk->marking = marking;
	walk->skipped = ks_workers_alloc(workers, BITS_TO_LONGS(marking->heap->ram->pages),
					 sizeof(long));
	walk->slabs = ks_workers_alloc(workers, workers->count, sizeof(*walk->slabs));
	return workers->err;
}

static void skip_pfn(struct ks_page_walk *walk, unsigned long pfn)
{
	unsigned long index = ks_ram_index(walk->marking->heap->ram, pfn);

	if (index != KS_NOT_RAM)
		__set_bit(index, walk->skipped);
}

void ks_page_walk_skip(struct ks_page_walk *walk, unsigned long start, unsigned long end)
{
	for (start = PAGE_ALIGN(start);
	     start + PAGE_SIZE <= end && ks_workers_yield(walk->marking->heap->workers);
	     start += PAGE_SIZE)
		skip_pfn(walk, ks_pfn_of((unsigned long)kasan_reset_tag((void *)start)));
}

static int skip_resource(struct resource *resource, void *walk)
{
	unsigned long pfn;

	for (pfn = PFN_UP(resource->start); pfn < PFN_DOWN(resource->end + 1); pfn++)
		skip_pfn(walk, pfn);
	return 0;
}

/* Those that are in use are read one by one. They are contiguous within a section. */
static void skip_struct_pages(struct ks_page_walk *walk, const struct ks_ram_range *range)
{
	unsigned long pfn, end;

	for (pfn = range->start; pfn < range->end; pfn = end) {
		struct page *page = pfn_to_online_page(pfn);

		end = min(ALIGN(pfn + 1, PAGES_PER_SECTION), range->end);
		if (page)
			ks_page_walk_skip(walk, (unsigned long)page, (unsigned long)(page + end - pfn));
	}
}

void ks_page_walk_reset(struct ks_page_walk *walk)
{
	const struct ks_ram *ram = walk->marking->heap->ram;
	const struct ks_ram_range *range;

	bitmap_zero(walk->skipped, ram->pages);
	walk_iomem_res_desc(IORES_DESC_CRASH_KERNEL, IORESOURCE_MEM, 0, -1, walk, skip_resource);
	/* It would object to vmalloc_to_page() on these. Reading them does no harm. */
	if (IS_ENABLED(CONFIG_DEBUG_VIRTUAL))
		return;
	for (range = ram->ranges; range < ram->ranges + ram->count; range++) {
		skip_struct_pages(walk, range);
#ifdef CONFIG_KASAN_GENERIC
		ks_page_walk_skip(walk, (unsigned long)kasan_mem_to_shadow(__va(PFN_PHYS(range->start))),
				  (unsigned long)kasan_mem_to_shadow(__va(PFN_PHYS(range->end))));
#endif
	}
}
