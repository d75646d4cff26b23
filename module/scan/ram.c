// SPDX-License-Identifier: GPL-2.0
/*
 * What the scan may read. It reads through the direct map alone, so an address
 * that is freed and mapped again cannot lead it to a device.
 */
#include <linux/bsearch.h>
#include <linux/hugetlb.h>
#include <linux/ioport.h>
#include <linux/kasan.h>
#include <linux/memory.h>
#include <linux/memory_hotplug.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "../compat.h"
#include "state.h"

#define NO_FRAME ULONG_MAX

static int add_ram(struct resource *resource, void *arg)
{
	struct ks_scan *scan = arg;
	struct ks_ram ram = { PFN_UP(resource->start), PFN_DOWN(resource->end + 1) };

	if (ram.start >= ram.end)
		return 0;
	if (!scan->ram) {
		scan->ram_room++;
	} else if (scan->ram_count < scan->ram_room) {
		ram.bit = scan->frames + ram.start % KS_FRAME_PARTITION;
		scan->ram[scan->ram_count++] = ram;
		scan->memmap.start = (unsigned long)pfn_to_page(scan->ram->start);
		scan->memmap.bytes = (ram.end - scan->ram->start) * sizeof(struct page);
		scan->frames = ALIGN(ram.bit + ram.end - ram.start, KS_FRAME_PARTITION);
	} else {
		WRITE_ONCE(scan->doubt, "memory was added during the scan");
	}
	return 0;
}

static void list_ram(struct ks_scan *scan)
{
	walk_iomem_res_desc(IORES_DESC_NONE, IORESOURCE_SYSTEM_RAM | IORESOURCE_BUSY, 0, -1, scan,
			    add_ram);
}

static int on_hotplug(struct notifier_block *block, unsigned long action, void *unused)
{
	struct ks_scan *scan = container_of(block, struct ks_scan, hotplug);

	if (action == MEM_ONLINE)
		WRITE_ONCE(scan->doubt, "memory came online during the scan");
	/* Its struct pages may go next. We use them with preemption off. */
	if (action == MEM_OFFLINE)
		synchronize_rcu();
	return NOTIFY_OK;
}

int ks_ram_init(struct ks_scan *scan)
{
	scan->forbidden = ks_gart_frames();
	scan->hotplug.notifier_call = on_hotplug;
	register_memory_notifier(&scan->hotplug);
	list_ram(scan);
	scan->ram = ks_scan_alloc(scan, scan->ram_room, sizeof(*scan->ram));
	if (scan->ram) {
		list_ram(scan);
		scan->skipped = ks_scan_alloc(scan, BITS_TO_LONGS(scan->frames), sizeof(long));
	}
	return scan->err;
}

void ks_ram_exit(struct ks_scan *scan)
{
	if (scan->hotplug.notifier_call)
		unregister_memory_notifier(&scan->hotplug);
}

static int compare_frame(const void *key, const void *element)
{
	unsigned long pfn = *(const unsigned long *)key;
	const struct ks_ram *ram = element;

	return (pfn >= ram->end) - (pfn < ram->start);
}

static const struct ks_ram *ram_of(const struct ks_scan *scan, unsigned long pfn)
{
	return __inline_bsearch(&pfn, scan->ram, scan->ram_count, sizeof(*scan->ram),
				compare_frame);
}

static unsigned long mapped_frame(unsigned long address)
{
	struct page *page;

	/* The page tables are not freed before every CPU has flushed its TLB. */
	scoped_guard(irqsave)
		page = vmalloc_to_page((void *)address);
	return page ? page_to_pfn(page) : NO_FRAME;
}

/* Free pages that a CPU keeps for itself bear no mark, but the first is on a list. */
static bool is_listed(const struct page *page)
{
	struct list_head *next = page->lru.next, *back;

	/* A link that is stale may lead to where a device has been mapped since. */
	if (is_vmalloc_addr(next) && !pfn_valid(mapped_frame((unsigned long)next)))
		return false;
	return next != &page->lru && (unsigned long)next >= PAGE_OFFSET &&
	       !get_kernel_nofault(back, &next->prev) && back == &page->lru;
}

/*
 * A block that is not compound counts references in its first page alone. So does
 * a free one: find the first page, by ever coarser alignment.
 */
static bool is_in_use(struct page *page)
{
	unsigned long pfn = page_to_pfn(page), first;

	for (first = pfn; !page_ref_count(page); page = pfn_to_page(first)) {
		if (PageBuddy(page) || is_listed(page) || IS_ALIGNED(first, MAX_ORDER_NR_PAGES))
			return false;
		first &= first - 1;
	}
	return true;
}

static enum ks_frame_use use_of(struct page *page)
{
	struct page *head = compound_head(page);
	unsigned long flags = ks_page_flags(head);

	if (PageHWPoison(page) || PageOffline(page))
		return KS_USE_FOREIGN;
	if (PageSlab(head))
		return KS_USE_SLAB;
	if (!(flags & (BIT(PG_head) | BIT(PG_reserved))) && !is_in_use(head))
		return KS_USE_NONE;
	if (flags & (BIT(PG_lru) | BIT(PG_swapbacked)) || head->mapping || PageTable(head) ||
	    PageHuge(head))
		return KS_USE_FOREIGN;
	return flags & BIT(PG_reserved) ? KS_USE_BOOT : KS_USE_KERNEL;
}

enum ks_frame_use ks_frame_use(struct page *page)
{
	/* The page is not ours, so the answer may be out of date at once. */
	return page ? data_race(use_of(page)) : KS_USE_NONE;
}

bool ks_is_mapped(unsigned long address)
{
	return mapped_frame(address) != NO_FRAME;
}

static unsigned long frame_of(unsigned long address)
{
	return ks_in_direct_map(address) ? PHYS_PFN(__pa_nodebug(address)) : mapped_frame(address);
}

const void *ks_readable(const struct ks_scan *scan, unsigned long address)
{
	unsigned long pfn = frame_of(address);
	enum ks_frame_use use;

	if (!ram_of(scan, pfn) || ks_within(&scan->forbidden, pfn))
		return NULL;
	preempt_disable();
	use = ks_frame_use(pfn_to_online_page(pfn));
	preempt_enable();
	return use >= KS_USE_SLAB ? __va(PFN_PHYS(pfn)) + offset_in_page(address) : NULL;
}

bool ks_peek(const struct ks_scan *scan, void *to, unsigned long address, size_t bytes)
{
	unsigned long last = address + bytes - 1;

	return ks_in_direct_map(address) && ks_readable(scan, address) &&
	       (PFN_DOWN(last) == PFN_DOWN(address) || ks_readable(scan, last)) &&
	       !copy_from_kernel_nofault(to, (void *)address, bytes);
}

unsigned long ks_word_at(const struct ks_scan *scan, unsigned long address)
{
	const unsigned long *place = NULL;
	unsigned long word;

	if (IS_ALIGNED(address, sizeof(long)) &&
	    (ks_in_direct_map(address) || is_vmalloc_addr((void *)address)))
		place = ks_readable(scan, address);
	return place && !get_kernel_nofault(word, place) ? word : 0;
}

unsigned long ks_pointer_at(const struct ks_scan *scan, unsigned long address)
{
	unsigned long word = (unsigned long)kasan_reset_tag((void *)ks_word_at(scan, address));

	return ks_in_direct_map(word) ? word : 0;
}

static void skip_frame(struct ks_scan *scan, unsigned long pfn)
{
	const struct ks_ram *ram = ram_of(scan, pfn);

	if (ram)
		__set_bit(ram->bit + pfn - ram->start, scan->skipped);
}

void ks_skip(struct ks_scan *scan, unsigned long start, unsigned long end)
{
	for (start = PAGE_ALIGN(start); start + PAGE_SIZE <= end && ks_scan_goes_on(scan);
	     start += PAGE_SIZE)
		skip_frame(scan, frame_of((unsigned long)kasan_reset_tag((void *)start)));
}

static int skip_resource(struct resource *resource, void *scan)
{
	unsigned long pfn;

	for (pfn = PFN_UP(resource->start); pfn < PFN_DOWN(resource->end + 1); pfn++)
		skip_frame(scan, pfn);
	return 0;
}

/* Those that are in use are read one by one. They are contiguous within a section. */
static void skip_struct_pages(struct ks_scan *scan, const struct ks_ram *ram)
{
	unsigned long pfn, end;

	for (pfn = ram->start; pfn < ram->end; pfn = end) {
		struct page *page = pfn_to_online_page(pfn);

		end = min(ALIGN(pfn + 1, PAGES_PER_SECTION), ram->end);
		if (page)
			ks_skip(scan, (unsigned long)page, (unsigned long)(page + end - pfn));
	}
}

void ks_skip_afresh(struct ks_scan *scan)
{
	const struct ks_ram *ram;

	bitmap_zero(scan->skipped, scan->frames);
	walk_iomem_res_desc(IORES_DESC_CRASH_KERNEL, IORESOURCE_MEM, 0, -1, scan, skip_resource);
	/* It would object to vmalloc_to_page() on these. Reading them does no harm. */
	if (IS_ENABLED(CONFIG_DEBUG_VIRTUAL))
		return;
	for (ram = scan->ram; ram < scan->ram + scan->ram_count; ram++) {
		skip_struct_pages(scan, ram);
#ifdef CONFIG_KASAN_GENERIC
		ks_skip(scan, (unsigned long)kasan_mem_to_shadow(__va(PFN_PHYS(ram->start))),
			(unsigned long)kasan_mem_to_shadow(__va(PFN_PHYS(ram->end))));
#endif
	}
}
