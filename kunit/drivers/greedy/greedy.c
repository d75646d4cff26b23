// SPDX-License-Identifier: GPL-2.0
/*
 * A driver that brings the machine down. The files are in
 * /sys/module/kallsites_greedy/parameters/:
 *
 *   take     write a number of MiB to take as single pages. If the writer is killed
 *            first, it gives a fifth of RAM back, so that the guest can go on
 *   balloon  write such a number; all pages go back when memory runs out, which ends it
 *   panic    write anything to panic
 *   lock     0, or the address of a mutex that those three hold meanwhile
 *
 * The module cannot be unloaded.
 */
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/oom.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>

#define PAGES_PER_MIB (SZ_1M / PAGE_SIZE)

static unsigned long lock;
module_param(lock, ulong, 0600);

static LIST_HEAD(greedy_pages);
static DEFINE_SPINLOCK(pages_lock);
static bool deflates, deflated;

static unsigned long give_back(unsigned long most)
{
	unsigned long count;

	spin_lock(&pages_lock);
	for (count = 0; count < most && !list_empty(&greedy_pages); count++) {
		struct page *page = list_first_entry(&greedy_pages, struct page, lru);

		list_del(&page->lru);
		__free_page(page);
	}
	spin_unlock(&pages_lock);
	return count;
}

static noinline void greedy_take_page(void)
{
	struct page *page = alloc_page(GFP_KERNEL | __GFP_NOWARN);

	if (!page)
		return;
	spin_lock(&pages_lock);
	list_add(&page->lru, &greedy_pages);
	spin_unlock(&pages_lock);
}

static noinline int greedy_take(const char *text, const struct kernel_param *param)
{
	unsigned long pages;

	if (kstrtoul(text, 10, &pages))
		return -EINVAL;
	if (lock)
		mutex_lock((struct mutex *)lock);
	WRITE_ONCE(deflated, false);
	WRITE_ONCE(deflates, !!param->arg);
	for (pages *= PAGES_PER_MIB; pages && !READ_ONCE(deflated); pages--) {
		if (fatal_signal_pending(current)) {
			give_back(totalram_pages() / 5);
			break;
		}
		greedy_take_page();
		cond_resched();
	}
	WRITE_ONCE(deflates, false);
	if (lock)
		mutex_unlock((struct mutex *)lock);
	return 0;
}
module_param_call(take, greedy_take, NULL, NULL, 0200);
module_param_call(balloon, greedy_take, NULL, &deflates, 0200);

static int greedy_panic(const char *text, const struct kernel_param *param)
{
	if (lock)
		mutex_lock((struct mutex *)lock);
	panic("greedy was told to");
}
module_param_call(panic, greedy_panic, NULL, NULL, 0200);

static int deflate(struct notifier_block *block, unsigned long unused, void *freed)
{
	if (READ_ONCE(deflates)) {
		WRITE_ONCE(deflated, true);
		*(unsigned long *)freed += give_back(ULONG_MAX);
	}
	return NOTIFY_OK;
}

static struct notifier_block deflater = { .notifier_call = deflate };

static int __init greedy_init(void)
{
	return register_oom_notifier(&deflater);
}

module_init(greedy_init);
MODULE_DESCRIPTION("A driver that takes pages until the OOM killer runs");
MODULE_LICENSE("GPL");
