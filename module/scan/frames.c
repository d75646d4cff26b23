// SPDX-License-Identifier: GPL-2.0
/* The walk of RAM: whatever the kernel uses, and no object or region claims, is a root. */
#include <linux/hugetlb.h>
#include <linux/memory_hotplug.h>

#include "state.h"

/* A huge page keeps pointers in the struct pages after its first, too. */
#define HUGE_DESCRIPTORS 3

/* What a frame was at one time. */
struct sighting {
	enum ks_frame_use use;
	unsigned int order;		/* of the block that it starts, if that is known */
	unsigned int descriptors;
	bool page_table;
	struct page pages[HUGE_DESCRIPTORS];
};

static void sight(unsigned long pfn, struct sighting *seen)
{
	struct page *page = pfn_to_online_page(pfn);

	seen->use = ks_frame_use(page);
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
}

/* Returns the number of frames that it has dealt with. */
static unsigned long read_frame(struct ks_worker *worker, unsigned long pfn, bool skipped)
{
	unsigned long address = (unsigned long)__va(PFN_PHYS(pfn));
	struct sighting seen;

	preempt_disable();
	/* The page is not ours, and can change at any time. */
	data_race(({ sight(pfn, &seen); 0; }));
	preempt_enable();
	if (seen.use == KS_USE_NONE)
		return BIT(seen.order);

	if (seen.use == KS_USE_SLAB)
		worker->kernel_bytes += PAGE_SIZE << seen.order;
	else if (seen.use == KS_USE_KERNEL || seen.page_table)
		worker->kernel_bytes += PAGE_SIZE;
	if (seen.descriptors) {
		ks_read_from(worker, KS_FROM_MEMMAP);
		/* A pointer into the block itself is a slab's list of free slots, or was. */
		worker->source.self = (struct ks_span){ address, PAGE_SIZE << seen.order };
		ks_read_words(worker, (unsigned long *)seen.pages,
			      seen.descriptors * sizeof(struct page) / sizeof(long), 0);
	}
	ks_read_from(worker, seen.use == KS_USE_BOOT ? KS_FROM_IMAGE : KS_FROM_UNTRACKED);
	if (seen.use == KS_USE_SLAB) {
		if (seen.descriptors)
			ks_read_slab(worker, pfn, seen.pages, seen.order);
		return BIT(seen.order);
	}
	if (seen.use != KS_USE_FOREIGN && !skipped)
		ks_read_gaps(worker, address, address + PAGE_SIZE);
	return 1;
}

void ks_read_frames(struct ks_worker *worker)
{
	struct ks_scan *scan = worker->scan;
	const struct ks_ram *ram = scan->ram;
	unsigned long bit, to;

	worker->kernel_bytes = 0;
	while (ks_claim(scan, scan->frames, KS_FRAME_PARTITION, &bit, &to)) {
		while (bit >= ram->bit + ram->end - ram->start)
			ram++;
		bit = max(bit, ram->bit);
		to = min(to, ram->bit + ram->end - ram->start);
		while (bit < to && ks_scan_goes_on(scan))
			bit += read_frame(worker, ram->start + bit - ram->bit,
					  test_bit(bit, scan->skipped));
	}
}
