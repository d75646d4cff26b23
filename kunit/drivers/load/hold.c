// SPDX-License-Identifier: GPL-2.0
/*
 * Holds many objects, from many call stacks, reachable from a global.
 * The files are in /sys/module/kallsites_load/parameters/:
 *
 *   hold     write "OBJECTS STACKS SIZE" to allocate that many more
 *   worst    nanoseconds of the slowest kmalloc() of the last hold, of those
 *            that stayed on one slab
 *   release  write anything to free them all
 */
#include <linux/list.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/sched/clock.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#define MAX_OBJECTS 10000000
#define STACK_DIGITS 5
#define MAX_STACKS 100000

struct batch {
	struct list_head link;
	unsigned int count;
	void *objects[];
};

/* A stack is a number, and each of its decimal digits picks a frame. */
struct request {
	unsigned int size;
	unsigned int stack;
	unsigned int digits_left;
	void *object;
};

static LIST_HEAD(load_batches);
static unsigned long long worst;
module_param(worst, ullong, 0400);

/*
 * Interrupts are off so that the time is that of the call alone. Moving to a
 * new slab is left out: the page allocator's worst case would hide a hook's.
 */
static noinline void load_allocate(struct request *request)
{
	static struct page *last_slab;
	struct page *slab;
	u64 start, took;

	local_irq_disable();
	start = local_clock();
	request->object = kzalloc(request->size, GFP_NOWAIT | __GFP_NOWARN);
	took = local_clock() - start;
	local_irq_enable();
	if (!request->object)
		return;
	slab = virt_to_head_page(request->object);
	if (slab == last_slab)
		worst = max(worst, took);
	last_slab = slab;
}

static void (*const frames[10])(struct request *request);

static __always_inline void descend(struct request *request)
{
	unsigned int digit = request->stack % 10;

	request->stack /= 10;
	if (request->digits_left--)
		frames[digit](request);
	else
		load_allocate(request);
}

/* The last store keeps the compiler from merging frames or jumping over them. */
#define DEFINE_FRAME(digit)						\
	static noinline void frame_##digit(struct request *request)	\
	{								\
		descend(request);					\
		WRITE_ONCE(request->stack, digit);			\
	}

DEFINE_FRAME(0)
DEFINE_FRAME(1)
DEFINE_FRAME(2)
DEFINE_FRAME(3)
DEFINE_FRAME(4)
DEFINE_FRAME(5)
DEFINE_FRAME(6)
DEFINE_FRAME(7)
DEFINE_FRAME(8)
DEFINE_FRAME(9)

static void (*const frames[10])(struct request *request) = {
	frame_0, frame_1, frame_2, frame_3, frame_4,
	frame_5, frame_6, frame_7, frame_8, frame_9,
};

static int load_hold(const char *text, const struct kernel_param *param)
{
	unsigned int objects, stacks, size;
	struct batch *batch;

	if (sscanf(text, "%u %u %u", &objects, &stacks, &size) != 3 ||
	    objects > MAX_OBJECTS || !stacks || stacks > MAX_STACKS ||
	    !size || size > PAGE_SIZE)
		return -EINVAL;
	batch = vzalloc(struct_size(batch, objects, objects));
	if (!batch)
		return -ENOMEM;
	list_add(&batch->link, &load_batches);
	worst = 0;
	while (batch->count < objects) {
		struct request request = {
			.size = size,
			.stack = batch->count % stacks,
			.digits_left = STACK_DIGITS,
		};

		descend(&request);
		if (!request.object)
			return -ENOMEM;
		batch->objects[batch->count++] = request.object;
		cond_resched();
	}
	return 0;
}
module_param_call(hold, load_hold, NULL, NULL, 0200);

static int load_release(const char *text, const struct kernel_param *param)
{
	struct batch *batch, *next;

	list_for_each_entry_safe(batch, next, &load_batches, link) {
		while (batch->count) {
			kfree(batch->objects[--batch->count]);
			cond_resched();
		}
		list_del(&batch->link);
		vfree(batch);
	}
	return 0;
}
module_param_call(release, load_release, NULL, NULL, 0200);

static void __exit load_exit(void)
{
	load_release(NULL, NULL);
}

module_exit(load_exit);
MODULE_DESCRIPTION("Allocation load for the benchmarks of kallsites");
MODULE_LICENSE("GPL");
