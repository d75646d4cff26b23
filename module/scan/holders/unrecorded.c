// SPDX-License-Identifier: GPL-2.0
#include <linux/memory_hotplug.h>

#include "kernel/compat.h"
#include "unrecorded.h"

static bool mark(struct ks_claims *claims, unsigned long pfn)
{
	unsigned long index = ks_ram_index(claims->ram, pfn);

	return index != KS_NOT_RAM && !__test_and_set_bit(index, claims->charged) &&
	       !ks_held_at(claims, __va(PFN_PHYS(pfn)));
}

void ks_count_pages(struct ks_claims *claims, u32 parent, unsigned long pages)
{
	u32 step = ks_named_step(claims->paths, parent, KS_STEP_PAGES, "pages");

	/* Without room for their step, they are left out. */
	if (ks_step_at(claims->paths, step)->kind == KS_STEP_PAGES)
		ks_step_at(claims->paths, step)->bytes += PFN_PHYS(pages);
}

bool ks_charge_page(struct ks_claims *claims, u32 parent, unsigned long address)
{
	bool fresh = mark(claims, ks_pfn_of(address));

	if (fresh)
		ks_count_pages(claims, parent, 1);
	return fresh;
}

/* Only the first page of a block that is not compound counts references. */
static bool continues_block(unsigned long pfn)
{
	struct page *page = pfn_to_online_page(pfn);

	return ks_page_use(page) == KS_USE_KERNEL && !page_ref_count(page);
}

/* The pfns of the block that @pfn is in; none unless the kernel uses it, and not for slab. */
static struct ks_span kernel_block(const struct ks_claims *claims, unsigned long pfn)
{
	unsigned long index = ks_ram_index(claims->ram, pfn), order;
	struct page *page;

	if (index == KS_NOT_RAM || test_bit(index, claims->charged))
		return (struct ks_span){};
	guard(preempt)();
	page = pfn_to_online_page(pfn);
	if (ks_page_use(page) != KS_USE_KERNEL)
		return (struct ks_span){};
	/* The page is not ours, and one that is changing hands can give any order. */
	order = data_race(compound_order(compound_head(page)));
	if (order > ilog2(MAX_ORDER_NR_PAGES))
		order = 0;
	if (!order)
		while (BIT(order) < MAX_ORDER_NR_PAGES && IS_ALIGNED(pfn, BIT(order + 1)) &&
		       continues_block(pfn + BIT(order)))
			order++;
	return (struct ks_span){ round_down(pfn, BIT(order)), BIT(order) };
}

static unsigned long charge_block(struct ks_claims *claims, u32 parent, unsigned long address)
{
	struct ks_span block = kernel_block(claims, ks_pfn_of(address));
	unsigned long pfn, pages = 0;

	for (pfn = block.start; ks_within(&block, pfn); pfn++)
		pages += mark(claims, pfn);
	if (!pages)
		return 0;
	ks_count_pages(claims, parent, pages);
	return (unsigned long)__va(PFN_PHYS(pfn)) - address;
}

/* A guard page lies between any two areas. */
static unsigned long charge_area(struct ks_claims *claims, u32 parent, unsigned long start)
{
	unsigned long end, pfn, pages = 0;

	if (ks_pfn_of(start - PAGE_SIZE) != KS_NOT_RAM)
		return 0;
	for (end = start; ks_claims_yield(claims); end += PAGE_SIZE) {
		pfn = ks_pfn_of(end);
		if (!kernel_block(claims, pfn).bytes)
			break;
		pages += mark(claims, pfn);
	}
	if (pages)
		ks_count_pages(claims, parent, pages);
	return end - start;
}

unsigned long ks_charge_pages(struct ks_claims *claims, u32 parent, unsigned long address)
{
	if (ks_in_direct_map(address))
		return charge_block(claims, parent, address);
	return is_vmalloc_addr((void *)address) ? charge_area(claims, parent, address & PAGE_MASK) :
						  0;
}

struct ks_claim *ks_claim_pages(struct ks_claims *claims, u32 parent, enum ks_origin origin,
				unsigned long address)
{
	unsigned long bytes = ks_charge_pages(claims, parent, address);

	return bytes ? ks_add_block(claims, parent, origin, address, address + bytes) : NULL;
}
