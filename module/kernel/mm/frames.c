// SPDX-License-Identifier: GPL-2.0
#include <linux/kasan.h>
#include <linux/memory_hotplug.h>
#include <linux/sched/task.h>
#include <linux/sizes.h>
#include <linux/uaccess.h>

#include "frames.h"

/* No kernel has more code and constants than this. */
#define MAX_CONSTANTS SZ_64M

static enum ks_block_role role_of(struct page *page, unsigned long pages)
{
	enum ks_page_use use = ks_page_use(page);

	if (use == KS_USE_NONE || use == KS_USE_SLAB)
		return KS_BLOCK_FREE;
	if (PageTable(page))
		return KS_BLOCK_TABLE;
	if (use != KS_USE_KERNEL)
		return KS_BLOCK_MARKED;
	/* A page that has a type keeps it in this field too. */
	for (pages = min_t(unsigned long, pages, MAX_ORDER_NR_PAGES); pages; pages--, page++)
		if (atomic_read(&page->_mapcount) != -1)
			return KS_BLOCK_MARKED;
	return KS_BLOCK_PLAIN;
}

enum ks_block_role ks_block_role(unsigned long start, unsigned long end)
{
	guard(preempt)();
	/* The pages are not ours, and can change at any time. */
	return data_race(role_of(pfn_to_online_page(ks_pfn_of(start)), PFN_DOWN(end - start)));
}

bool ks_copy_descriptor(unsigned long pfn, struct page *copy)
{
	struct page *page;

	guard(preempt)();
	page = pfn_to_online_page(pfn);
	if (!page || PageTail(page) || copy_from_kernel_nofault(copy, page, sizeof(*copy)))
		return false;
	ks_forget_lru(copy);
	return true;
}

/* Whether @number tells @place within its page. If so, @opposite gets the word half a page away. */
static bool follows_place(const unsigned long *place, unsigned long number, unsigned long *opposite)
{
	return offset_in_page(place) / sizeof(long) == number % KS_PAGE_WORDS &&
	       !get_kernel_nofault(*opposite, (unsigned long *)((unsigned long)place ^ PAGE_SIZE / 2));
}

/* The direct map has such tables wherever it was split, and on arm64 everywhere. */
bool ks_is_linear_entry(const unsigned long *place, unsigned long pfn)
{
	unsigned long opposite;

	return follows_place(place, pfn, &opposite) && ks_entry_pfn(opposite) == (pfn ^ KS_PAGE_WORDS / 2);
}

/* TCP's and conntrack's are such tables. A marker whose opposite bucket is in use is missed. */
bool ks_is_nulls_marker(const unsigned long *place)
{
	unsigned long word, opposite;

	return !get_kernel_nofault(word, place) && word & 1 && follows_place(place, word >> 1, &opposite) &&
	       opposite == (word ^ KS_PAGE_WORDS);
}

/* Their bounds are not exported, but the data that follows begins with the first task's stack. */
bool ks_is_image_constant(unsigned long address)
{
	unsigned long data = (unsigned long)kasan_reset_tag(init_task.stack);

	return data - ks_image_address(__pa_nodebug(address)) - 1 < MAX_CONSTANTS;
}
