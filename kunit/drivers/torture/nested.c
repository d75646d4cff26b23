// SPDX-License-Identifier: GPL-2.0
/*
 * Calls the bulk allocators inside a kprobe's handler, and then hits a second
 * kprobe. The kernel skips that one for as long as it knows that the first is
 * running. The parameters are:
 *
 *   in_kprobe      write a count, to hit the first kprobe that many times
 *   by_interrupt   if set, an interrupt inside the handler does the allocating
 *   inner_skipped  how often the second kprobe was skipped in the last run
 */
#include <linux/gfp.h>
#include <linux/irq_work.h>
#include <linux/kprobes.h>
#include <linux/slab.h>

#include "kernel/compat.h"
#include "torture.h"

#define BATCH 4

static bool by_interrupt;
module_param(by_interrupt, bool, 0600);

static unsigned long inner_skipped;
module_param(inner_skipped, ulong, 0400);

static struct kmem_cache *cache;
static bool allocated;

static noinline void torture_nested_bulk(struct irq_work *unused)
{
	struct page *pages[BATCH] = {};
	void *objects[BATCH];
	unsigned long count = 0, before;

	do {
		before = count;
		count = ks_alloc_pages_array(GFP_ATOMIC, BATCH, pages);
	} while (count > before && count < BATCH);
	while (count--)
		__free_page(pages[count]);
	if (!(KS_BULK_ENABLES_IRQS && irqs_disabled()) &&
	    kmem_cache_alloc_bulk(cache, GFP_ATOMIC, BATCH, objects))
		kmem_cache_free_bulk(cache, BATCH, objects);
	WRITE_ONCE(allocated, true);
}

static struct irq_work interrupt = IRQ_WORK_INIT_HARD(torture_nested_bulk);

static noinline __noclone void torture_outer(void)
{
	asm volatile("nop");
}

static noinline __noclone void torture_inner(void)
{
	asm volatile("nop; nop");
}

static int outer_handler(struct kprobe *unused, struct pt_regs *regs)
{
	WRITE_ONCE(allocated, false);
	if (!by_interrupt) {
		torture_nested_bulk(NULL);
	} else if (!irqs_disabled() && irq_work_queue(&interrupt)) {
		while (!READ_ONCE(allocated))
			cpu_relax();
	}
	torture_inner();
	return 0;
}

static int torture_in_kprobe(unsigned int count)
{
	static struct kprobe outer, inner, *probes[] = { &outer, &inner };
	int err;

	cache = kmem_cache_create("torture_nested", 64, 0, 0, NULL);
	if (!cache)
		return -ENOMEM;
	outer = (struct kprobe){ .symbol_name = "torture_outer", .pre_handler = outer_handler };
	inner = (struct kprobe){ .symbol_name = "torture_inner" };
	err = register_kprobes(probes, ARRAY_SIZE(probes));
	if (!err) {
		while (count--)
			torture_outer();
		unregister_kprobes(probes, ARRAY_SIZE(probes));
		inner_skipped = inner.nmissed;
	}
	kmem_cache_destroy(cache);
	return err;
}
TORTURE_SWITCH(in_kprobe, torture_in_kprobe);
