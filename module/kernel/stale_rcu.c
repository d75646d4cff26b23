// SPDX-License-Identifier: GPL-2.0
/*
 * kfree_rcu() collects pointers in pages, and each CPU keeps a few pages for next
 * time. It never clears them, so they point to slots that have been handed out again.
 */
#include <linux/hrtimer.h>
#include <linux/memory_hotplug.h>
#include <linux/sizes.h>
#include <linux/workqueue.h>

#include "stale.h"

#define REFILL_FUNCTION	"fill_page_cache_func"
#define MAX_BYTES	SZ_2K	/* of a struct kfree_rcu_cpu */
#define MAX_SPARE_PAGES	1024

/* The end of struct kfree_rcu_cpu, which is private. */
struct krc_tail {
	unsigned long self;	/* the last field of its last batch */
	raw_spinlock_t lock;
	struct delayed_work monitor_work;
	bool initialized;
	struct delayed_work page_cache_work;
	atomic_t flags[2];
	struct hrtimer hrtimer;
	unsigned long spare_pages;
};

/* A slab object that waits by its own rcu_head can be page-aligned too. */
static bool is_page(unsigned long pointer)
{
	guard(preempt)();

	return pointer && PAGE_ALIGNED(pointer) &&
	       ks_page_use(pfn_to_online_page(ks_pfn_of(pointer))) == KS_USE_KERNEL;
}

/* The count of its pointers is the first word of a page, or since 6.3 follows a list and a cookie. */
static void add_unused_part(struct ks_stale_search *search, unsigned long page)
{
	unsigned long at = ks_word_at(search->ram, page) < KS_PAGE_WORDS ? 0 : 4;
	unsigned long count = ks_word_at(search->ram, page + at * sizeof(long));
	unsigned long used = (at ? at + 1 : 2) + count;

	if (count && count < KS_PAGE_WORDS && used < KS_PAGE_WORDS)
		search->found(search, page + used * sizeof(long), PAGE_SIZE - used * sizeof(long));
}

void ks_find_rcu_pages(struct ks_stale_search *search, unsigned long timer_function)
{
	unsigned long tail = timer_function - offsetof(struct krc_tail, page_cache_work.timer.function);
	const struct ks_ram *ram = search->ram;
	unsigned long at, function, page, count;

	at = ks_word_at(ram, tail + offsetof(struct krc_tail, self));
	if (tail - at > MAX_BYTES)
		return;
	function = ks_word_at(ram, tail + offsetof(struct krc_tail, page_cache_work.work.func));
	sprint_symbol_no_offset(search->name, function);
	if (strcmp(search->name, REFILL_FUNCTION))
		return;

	/* Only the ends of its lists are seen here, but the pages between them are full. */
	for (; at < tail; at += sizeof(long)) {
		page = ks_pointer_at(ram, at);
		if (is_page(page))
			add_unused_part(search, page);
	}

	page = ks_pointer_at(ram, tail + offsetof(struct krc_tail, spare_pages));
	for (count = 0; is_page(page) && count < MAX_SPARE_PAGES; count++) {
		/* The first word links it to the next. */
		search->found(search, page + sizeof(long), PAGE_SIZE - sizeof(long));
		page = ks_pointer_at(ram, page);
	}
}
