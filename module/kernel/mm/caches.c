// SPDX-License-Identifier: GPL-2.0
#include <linux/kasan.h>
#include <linux/memory_hotplug.h>
#include <linux/uaccess.h>

#include "caches.h"
#include "kernel/compat.h"

/* For a slab whose list changes while we follow it. */
#define ATTEMPTS 3

struct page *ks_slab_head(unsigned long address)
{
	struct page *page = pfn_to_online_page(PHYS_PFN(__pa_nodebug(address)));

	if (!page)
		return NULL;
	page = compound_head(page);
	/* The page is not ours, so the answer may be out of date at once. */
	return data_race(PageSlab(page)) ? page : NULL;
}

/* All caches are objects of one cache. */
static bool is_cache(unsigned long address)
{
	struct page *head = ks_in_direct_map(address) ? ks_slab_head(address) : NULL;

	return head && ks_slab_cache(head) ==
		       (unsigned long)ks_cache_of(kmalloc_caches[KMALLOC_NORMAL][KMALLOC_SHIFT_HIGH]);
}

bool ks_cache_copy(const struct ks_ram *ram, unsigned long address, struct ks_cache_copy *copy)
{
	const char *name;
	unsigned int at;
	int users;
	gfp_t gfp;

	address = (unsigned long)kasan_reset_tag((void *)address);
	if (!is_cache(address) || !ks_slub_peek(ram, &copy->slot_size, address, size) ||
	    !ks_slub_peek(ram, &copy->object_size, address, object_size) ||
	    !ks_slub_peek(ram, &copy->red_zone, address, red_left_pad) ||
	    !ks_slub_peek(ram, &users, address, refcount) ||
	    !ks_slub_peek(ram, &gfp, address, allocflags) || !ks_slub_peek(ram, &name, address, name) ||
	    !copy->object_size || (u64)copy->red_zone + copy->object_size > copy->slot_size)
		return false;
	copy->merged = users > 1;
	copy->reclaimable = gfp & __GFP_RECLAIMABLE;
	memset(copy->name, 0, sizeof(copy->name));
	for (at = 0; at < sizeof(copy->name) - 1; at++)
		if (get_kernel_nofault(copy->name[at], name + at) || !copy->name[at])
			break;
	/* The name of a cache that is gone has been freed, and may now be anyone's data. */
	if (!users)
		strscpy(copy->name, "(destroyed)", sizeof(copy->name));
	return true;
}

/* Returns the slab's pfn, or %KS_NOT_RAM. */
static unsigned long copy_head(unsigned long address, struct page *copy, unsigned int *order)
{
	struct page *head;

	guard(preempt)();
	head = ks_slab_head(address);
	if (!head || copy_from_kernel_nofault(copy, head, sizeof(*copy)))
		return KS_NOT_RAM;
	/* As above. */
	*order = data_race(compound_order(head));
	return *order <= ilog2(MAX_ORDER_NR_PAGES) ? page_to_pfn(head) : KS_NOT_RAM;
}

bool ks_slab_at(const struct ks_ram *ram, unsigned long address, struct ks_slab *slab)
{
	unsigned int attempt, order;
	struct page head;

	for (attempt = 0; attempt < ATTEMPTS; attempt++) {
		unsigned long pfn = copy_head(address, &head, &order);

		if (pfn == KS_NOT_RAM || !ks_slab_read(ram, pfn, &head, order, slab) || !slab->slots)
			return false;
		if (slab->certain || ks_slab_counters(&head).frozen)
			break;
	}
	return true;
}
