// SPDX-License-Identifier: GPL-2.0
/*
 * Allocates and frees in a loop. The parameters are:
 *
 *   hammer   write "COUNT CPUS REMOTE": each of 1 or 2 CPUs allocates COUNT
 *            objects at one site; with REMOTE 1, the other CPU frees them
 *   elapsed  nanoseconds that the last hammer took
 *   vmalloc  write COUNT to allocate and free that many areas of four pages
 */
#include <linux/llist.h>
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>
#include <linux/vmalloc.h>
#include <linux/workqueue.h>

#define OBJECT_SIZE 64
/* Half a slab. A whole one would not fit once anyone else had an object in it. */
#define BATCH 32

static struct hammer {
	struct work_struct work;
	unsigned int left;
	struct llist_head *outbox;
	struct llist_head inbox ____cacheline_aligned;
} hammers[2];

static atomic_t allocating;
static unsigned long long elapsed;
module_param(elapsed, ullong, 0400);

static void free_inbox(struct hammer *hammer)
{
	struct llist_node *object, *next;

	llist_for_each_safe(object, next, llist_del_all(&hammer->inbox))
		kfree(object);
	cond_resched();
}

/* A batch at a time, so that handing objects over costs next to nothing. */
static void fill_outbox(struct hammer *hammer)
{
	struct llist_node *first = NULL, *last = NULL, *object;
	unsigned int count = min_t(unsigned int, hammer->left, BATCH);

	hammer->left -= count;
	while (count--) {
		object = kmalloc(OBJECT_SIZE, GFP_KERNEL | __GFP_NOFAIL);
		object->next = first;
		first = object;
		last = last ?: object;
	}
	llist_add_batch(first, last, hammer->outbox);
}

static void hammer_work(struct work_struct *work)
{
	struct hammer *hammer = container_of(work, struct hammer, work);
	bool more;

	while (hammer->left) {
		fill_outbox(hammer);
		free_inbox(hammer);
	}
	atomic_dec_return(&allocating);
	do {
		/* Pairs with the decrement: at zero, every batch is in. */
		more = atomic_read_acquire(&allocating);
		free_inbox(hammer);
	} while (more);
}

static int load_hammer(const char *text, const struct kernel_param *param)
{
	unsigned int count, cpus, remote, cpu;
	u64 start = ktime_get_ns();

	if (sscanf(text, "%u %u %u", &count, &cpus, &remote) != 3 || !cpus ||
	    cpus > ARRAY_SIZE(hammers) || remote >= cpus ||
	    !cpu_online(cpus - 1))
		return -EINVAL;
	atomic_set(&allocating, cpus);
	for (cpu = 0; cpu < cpus; cpu++) {
		hammers[cpu].left = count;
		hammers[cpu].outbox = &hammers[cpu ^ remote].inbox;
		INIT_WORK(&hammers[cpu].work, hammer_work);
		queue_work_on(cpu, system_long_wq, &hammers[cpu].work);
	}
	for (cpu = 0; cpu < cpus; cpu++)
		flush_work(&hammers[cpu].work);
	elapsed = ktime_get_ns() - start;
	return 0;
}
module_param_call(hammer, load_hammer, NULL, NULL, 0200);

static int load_vmalloc(const char *text, const struct kernel_param *param)
{
	unsigned int count;
	int err = kstrtouint(text, 10, &count);

	if (err)
		return err;
	while (count--) {
		void *area = vmalloc(4 * PAGE_SIZE);

		if (!area)
			return -ENOMEM;
		vfree(area);
		cond_resched();
	}
	return 0;
}
module_param_call(vmalloc, load_vmalloc, NULL, NULL, 0200);
