// SPDX-License-Identifier: GPL-2.0
#include <linux/bsearch.h>
#include <linux/hugetlb.h>
#include <linux/ioport.h>
#include <linux/kasan.h>
#include <linux/memory.h>
#include <linux/memory_hotplug.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "compat.h"
#include "ram.h"

/* Until there is an array, this only counts. */
static int take_range(struct resource *resource, void *arg)
{
	struct ks_ram_range range = { PFN_UP(resource->start), PFN_DOWN(resource->end + 1) };
	struct ks_ram *ram = arg;

	if (range.start >= range.end)
		return 0;
	if (!ram->ranges) {
		ram->room++;
	} else if (ram->count < ram->room) {
		range.index = ram->pages + range.start % KS_RAM_ALIGN;
		ram->ranges[ram->count++] = range;
		ram->memmap.start = (unsigned long)pfn_to_page(ram->ranges->start);
		ram->memmap.bytes = (range.end - ram->ranges->start) * sizeof(struct page);
		ram->pages = ALIGN(range.index + range.end - range.start, KS_RAM_ALIGN);
	} else {
		WRITE_ONCE(ram->changed, "memory was added during the scan");
	}
	return 0;
}

static void list_ranges(struct ks_ram *ram)
{
	walk_iomem_res_desc(IORES_DESC_NONE, IORESOURCE_SYSTEM_RAM | IORESOURCE_BUSY, 0, -1, ram,
			    take_range);
}

static int on_hotplug(struct notifier_block *block, unsigned long action, void *unused)
{
	struct ks_ram *ram = container_of(block, struct ks_ram, hotplug);

	if (action == MEM_ONLINE)
		WRITE_ONCE(ram->changed, "memory came online during the scan");
	/* Its struct pages may go next. We use them with preemption off. */
	if (action == MEM_OFFLINE)
		synchronize_rcu();
	return NOTIFY_OK;
}

int ks_ram_init(struct ks_ram *ram, struct ks_pool *pool)
{
	ram->forbidden = ks_gart_pfns();
	ram->hotplug.notifier_call = on_hotplug;
	register_memory_notifier(&ram->hotplug);
	list_ranges(ram);
	ram->ranges = ks_pool_alloc(pool, ram->room, sizeof(*ram->ranges));
	if (!ram->ranges)
		return -ENOMEM;
	list_ranges(ram);
	return 0;
}

void ks_ram_exit(struct ks_ram *ram)
{
	unregister_memory_notifier(&ram->hotplug);
}

static int compare_pfn(const void *key, const void *element)
{
	unsigned long pfn = *(const unsigned long *)key;
	const struct ks_ram_range *range = element;

	return (pfn >= range->end) - (pfn < range->start);
}

unsigned long ks_ram_index(const struct ks_ram *ram, unsigned long pfn)
{
	const struct ks_ram_range *range = __inline_bsearch(&pfn, ram->ranges, ram->count,
							    sizeof(*range), compare_pfn);

	return range ? range->index + pfn - range->start : KS_NOT_RAM;
}

static unsigned long mapped_pfn(unsigned long address)
{
	struct page *page;

	/* The page tables are not freed before every CPU has flushed its TLB. */
	scoped_guard(irqsave)
		page = ks_mapped_page(address);
	/* Without a virtual memmap, a device's frame gives a small offset for its struct page. */
	return (unsigned long)page >= PAGE_OFFSET ? page_to_pfn(page) : KS_NOT_RAM;
}

/* Free pages that a CPU keeps for itself bear no mark, but the first is on a list. */
static bool is_listed(const struct page *page)
{
	struct list_head *next = page->lru.next, *back;

	/* A link that is stale may lead to where a device has been mapped since. */
	if (is_vmalloc_addr(next) && !pfn_valid(mapped_pfn((unsigned long)next)))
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

static enum ks_page_use use_of(struct page *page)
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

enum ks_page_use ks_page_use(struct page *page)
{
	/* The page is not ours, so the answer may be out of date at once. */
	return page ? data_race(use_of(page)) : KS_USE_NONE;
}

unsigned long ks_pfn_of(unsigned long address)
{
	return ks_in_direct_map(address) ? PHYS_PFN(__pa_nodebug(address)) : mapped_pfn(address);
}

const void *ks_readable(const struct ks_ram *ram, unsigned long address)
{
	unsigned long pfn = ks_pfn_of(address);
	enum ks_page_use use;

	if (ks_ram_index(ram, pfn) == KS_NOT_RAM || ks_within(&ram->forbidden, pfn))
		return NULL;
	preempt_disable();
	use = ks_page_use(pfn_to_online_page(pfn));
	preempt_enable();
	return use >= KS_USE_SLAB ? __va(PFN_PHYS(pfn)) + offset_in_page(address) : NULL;
}

bool ks_peek(const struct ks_ram *ram, void *to, unsigned long address, size_t bytes)
{
	unsigned long last = address + bytes - 1;

	return ks_in_direct_map(address) && ks_readable(ram, address) &&
	       (PFN_DOWN(last) == PFN_DOWN(address) || ks_readable(ram, last)) &&
	       !copy_from_kernel_nofault(to, (void *)address, bytes);
}

unsigned long ks_word_at(const struct ks_ram *ram, unsigned long address)
{
	const unsigned long *place = NULL;
	unsigned long word;

	if (IS_ALIGNED(address, sizeof(long)) &&
	    (ks_in_direct_map(address) || is_vmalloc_addr((void *)address)))
		place = ks_readable(ram, address);
	return place && !get_kernel_nofault(word, place) ? word : 0;
}

unsigned long ks_pointer_at(const struct ks_ram *ram, unsigned long address)
{
	unsigned long word = (unsigned long)kasan_reset_tag((void *)ks_word_at(ram, address));

	return ks_in_direct_map(word) ? word : 0;
}
