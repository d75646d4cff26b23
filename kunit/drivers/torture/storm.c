// SPDX-License-Identifier: GPL-2.0
/*
 * A storm of allocations in the background, with counts of its own to compare reports with.
 *
 * Threads, timer softirqs and timer interrupts take turns at a table of objects.
 * They fill it, replace every object, empty it and start again, so an object dies
 * on any CPU and in any context, and a large table makes waves. The parameters are:
 *
 *   slots   write a size: stops the storm, frees all, and clears the counts
 *   storm   write a seed to start, or 0 to stop
 *   counts  "name value" lines; exact while the storm is stopped
 *
 * Objects of the source NAME are allocated by torture_get_NAME().
 */
#include <linux/hash.h>
#include <linux/hrtimer.h>
#include <linux/kthread.h>
#include <linux/mm.h>
#include <linux/percpu.h>
#include <linux/slab.h>
#include <linux/sysfs.h>
#include <linux/timer.h>
#include <linux/vmalloc.h>

#include "kernel/compat.h"
#include "torture.h"

#define OBJECT_SIZE 64
/* No report may show this. */
#define CONTENTS "kallsites-torture-secret"
#define TICK_NS NSEC_PER_MSEC
#define TURNS_PER_SOFTIRQ 8
#define TURNS_PER_NAP 1024
#define MAX_THREADS 4

/* A slot is an address, with the source in its low bits. */
enum source { SLAB, BULK, PAGE, VMALLOC, PERCPU, SOURCES };
#define SOURCE_MASK 7UL

static const char *const names[SOURCES] = { "slab", "bulk", "page", "vmalloc", "percpu" };

static struct stormer {
	struct task_struct *thread;
	struct hrtimer hard;
	struct timer_list soft;
} stormers[MAX_THREADS];

static unsigned long *table;
static unsigned int slots;
static unsigned int seed;
static struct kmem_cache *cache;
static atomic_long_t turns, nested, made[SOURCES], freed[SOURCES];

static noinline void *torture_get_slab(gfp_t gfp)
{
	char *object = kmalloc(OBJECT_SIZE, gfp);

	if (object)
		strscpy(object, CONTENTS, OBJECT_SIZE);
	return object;
}

/* One object, so that a call that goes unseen is one loss. */
static noinline void *torture_get_bulk(gfp_t gfp)
{
	void *object;

	return kmem_cache_alloc_bulk(cache, gfp, 1, &object) ? object : NULL;
}

static noinline void *torture_get_page(gfp_t gfp)
{
	return (void *)__get_free_page(gfp);
}

static noinline void *torture_get_vmalloc(gfp_t gfp)
{
	return __vmalloc(PAGE_SIZE, gfp);
}

static noinline void *torture_get_percpu(gfp_t gfp)
{
	return (void *)(unsigned long __force)__alloc_percpu_gfp(OBJECT_SIZE, SOURCE_MASK + 1, gfp);
}

static void *(*const getters[SOURCES])(gfp_t gfp) = {
	torture_get_slab, torture_get_bulk, torture_get_page, torture_get_vmalloc,
	torture_get_percpu,
};

static enum source choose(u8 dice, bool may_sleep)
{
	if (dice < 2)
		return may_sleep ? VMALLOC : SLAB;
	if (dice < 4)
		return PERCPU;
	if (dice < 12)
		return PAGE;
	return dice < 40 && !(KS_BULK_ENABLES_IRQS && irqs_disabled()) ? BULK : SLAB;
}

static unsigned long get(enum source source, bool may_sleep)
{
	gfp_t gfp = may_sleep ? GFP_KERNEL | __GFP_NORETRY : GFP_NOWAIT;
	void *object = getters[source](gfp | __GFP_NOWARN);

	if (!object)
		return 0;
	atomic_long_inc(&made[source]);
	return (unsigned long)object | source;
}

static void put(unsigned long slot, bool in_bulk)
{
	enum source source = slot & SOURCE_MASK;
	void *object = (void *)(slot - source);

	if (!slot)
		return;
	if (source == PERCPU)
		free_percpu((void __percpu __force *)(unsigned long)object);
	else if (source == VMALLOC)
		vfree(object);
	else if (source == PAGE)
		free_page((unsigned long)object);
	else if (in_bulk)
		kfree_bulk(1, &object);
	else
		kfree(object);
	atomic_long_inc(&freed[source]);
}

static void take_turn(bool may_sleep)
{
	unsigned long turn = atomic_long_inc_return(&turns), slot = 0;
	u32 dice = hash_64(hash_64(turn, 32) ^ (u64)seed << 32, 32);

	if (turn / slots % 3 != 2)
		slot = get(choose(dice >> 24, may_sleep), may_sleep);
	put(xchg(&table[turn % slots], slot), dice & BIT(16));
}

/* On the real-time kernel this too runs as a softirq. */
static enum hrtimer_restart torture_hard_tick(struct hrtimer *timer)
{
	if (in_hardirq() && in_serving_softirq())
		atomic_long_inc(&nested);
	take_turn(false);
	WARN_ONCE(in_hardirq() && !irqs_disabled(), "an allocator or a hook enabled interrupts");
	hrtimer_set_expires(timer, ktime_add_ns(ktime_get(), TICK_NS));
	return HRTIMER_RESTART;
}

static void torture_soft_tick(struct timer_list *timer)
{
	int i;

	for (i = 0; i < TURNS_PER_SOFTIRQ; i++)
		take_turn(false);
	mod_timer(timer, jiffies + 1);
}

static int torture_thread(void *arg)
{
	struct stormer *stormer = arg;
	int i;

	/* What is under test needs the CPUs too. */
	set_user_nice(current, 5);
#ifdef KS_HAVE_HRTIMER_SETUP
	hrtimer_setup(&stormer->hard, torture_hard_tick, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED);
#else
	hrtimer_init(&stormer->hard, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED);
	stormer->hard.function = torture_hard_tick;
#endif
	hrtimer_start(&stormer->hard, TICK_NS, HRTIMER_MODE_REL_PINNED);
	timer_setup(&stormer->soft, torture_soft_tick, 0);
	mod_timer(&stormer->soft, jiffies + 1);

	while (!kthread_should_stop()) {
		for (i = 0; i < TURNS_PER_NAP; i++) {
			take_turn(true);
			cond_resched();
		}
		/* Detaching from ftrace waits until every thread has slept. */
		schedule_timeout_interruptible(1);
	}
	hrtimer_cancel(&stormer->hard);
	timer_delete_sync(&stormer->soft);
	return 0;
}

int torture_storm(unsigned int new_seed)
{
	unsigned int i;

	for (i = 0; i < MAX_THREADS && stormers[i].thread; i++) {
		kthread_stop(stormers[i].thread);
		stormers[i].thread = NULL;
	}
	seed = new_seed;
	if (seed && !table)
		return -EINVAL;
	for (i = 0; seed && i < min_t(unsigned int, num_online_cpus(), MAX_THREADS); i++) {
		struct task_struct *thread = kthread_run(torture_thread, &stormers[i], "torture");

		if (IS_ERR(thread))
			return PTR_ERR(thread);
		stormers[i].thread = thread;
	}
	return 0;
}
TORTURE_SWITCH(storm, torture_storm);

int torture_slots(unsigned int count)
{
	unsigned int i;

	torture_storm(0);
	while (slots) {
		slots--;
		put(table[slots], slots & 1);
		cond_resched();
	}
	vfree(table);
	table = NULL;
	kmem_cache_destroy(cache);
	cache = NULL;
	for (i = 0; i < SOURCES; i++) {
		atomic_long_set(&made[i], 0);
		atomic_long_set(&freed[i], 0);
	}
	atomic_long_set(&turns, 0);
	atomic_long_set(&nested, 0);
	if (!count)
		return 0;

	cache = kmem_cache_create("torture", OBJECT_SIZE, 0, 0, NULL);
	table = cache ? vcalloc(count, sizeof(*table)) : NULL;
	if (!table)
		return -ENOMEM;
	slots = count;
	return 0;
}
TORTURE_SWITCH(slots, torture_slots);

static int show_counts(char *buffer, const struct kernel_param *kp)
{
	int i, length = sysfs_emit(buffer, "turns %ld\nnested %ld\n", atomic_long_read(&turns),
				   atomic_long_read(&nested));

	for (i = 0; i < SOURCES; i++)
		length += sysfs_emit_at(buffer, length, "made_%s %ld\nfreed_%s %ld\n", names[i],
					atomic_long_read(&made[i]), names[i],
					atomic_long_read(&freed[i]));
	return length;
}
module_param_call(counts, NULL, show_counts, NULL, 0400);
