// SPDX-License-Identifier: GPL-2.0
/* Each kind of object has one way to be reached. */
#include <linux/percpu.h>
#include <linux/reboot.h>
#include <linux/sched.h>
#include <linux/vmalloc.h>
#include <linux/xarray.h>

#include "planted.h"

#define AREA_BYTES	(3 * PAGE_SIZE)
#define OLD_ORDER	2

static void *planted_chain;
static LIST_HEAD(planted_list_head);
static DEFINE_XARRAY_ALLOC(planted_array);
static DEFINE_PER_CPU(void *, planted_cpu_chain);
static char *planted_middle;
static void *planted_first, *planted_second, *planted_third;

/* Memory with a chain in its last word. The old ones are allocated at load. */
static void **planted_table;
static void **planted_frame;
static void *__percpu *planted_cpu_table;
static void **planted_old_object;
static void **planted_old_block;

/* Negated, so that the kernel's list alone holds it. */
static unsigned long planted_hidden;

static void **last_word(void *memory, size_t bytes)
{
	return memory + bytes - sizeof(void *);
}

static int last_cpu(void)
{
	return cpumask_last(cpu_possible_mask);
}

static noinline void planted_global(void)
{
	planted_push(&planted_chain);
}

static noinline void planted_list(void)
{
	list_add_tail(&planted_new()->link, &planted_list_head);
}

static noinline void planted_xarray(void)
{
	struct planted *object = planted_new();
	u32 index;

	if (xa_alloc(&planted_array, &index, object, xa_limit_32b, GFP_KERNEL))
		kfree(object);
}

static noinline void planted_cpu_variable(void)
{
	planted_push(per_cpu_ptr(&planted_cpu_chain, last_cpu()));
}

static noinline void planted_cpu_holder(void)
{
	planted_cpu_table = planted_cpu_table ?: alloc_percpu(void *);
}

static noinline void planted_in_percpu(void)
{
	if (planted_cpu_table)
		planted_push(per_cpu_ptr(planted_cpu_table, last_cpu()));
}

static noinline void planted_area_holder(void)
{
	planted_table = planted_table ?: vzalloc(AREA_BYTES);
}

static noinline void planted_in_area(void)
{
	if (planted_table)
		planted_push(last_word(planted_table, AREA_BYTES));
}

static noinline void planted_page_holder(void)
{
	planted_frame = planted_frame ?: (void *)get_zeroed_page(GFP_KERNEL);
}

static noinline void planted_in_page(void)
{
	if (planted_frame)
		planted_push(last_word(planted_frame, PAGE_SIZE));
}

static struct planted *whole(char *middle)
{
	return middle ? container_of(middle, struct planted, text[61]) : NULL;
}

static noinline void planted_interior(void)
{
	struct planted *object = planted_new();

	object->child = whole(planted_middle);
	planted_middle = &object->text[61];
}

static noinline void planted_in_old_object(void)
{
	planted_push(planted_old_object);
}

/* Only the first page of such a block has a reference count. */
static noinline void planted_in_old_block(void)
{
	planted_push(last_word(planted_old_block, PAGE_SIZE << OLD_ORDER));
}

static noinline void planted_shared(void)
{
	planted_push(&planted_first);
	WRITE_ONCE(planted_second, planted_first);
	WRITE_ONCE(planted_third, planted_first);
}

static int ignore_reboot(struct notifier_block *block, unsigned long action, void *unused)
{
	return NOTIFY_DONE;
}

static noinline void planted_notifier(void)
{
	struct notifier_block *block = planted_hidden ? NULL : kzalloc(sizeof(*block), GFP_KERNEL);

	if (block) {
		*block = (struct notifier_block){ ignore_reboot, .priority = INT_MAX };
		register_reboot_notifier(block);
		planted_hidden = -(unsigned long)block;
	}
}

const struct planted_op planted_held_ops[] = {
	PLANTED_OP(global),
	PLANTED_OP(list),
	PLANTED_OP(xarray),
	PLANTED_OP(cpu_variable),
	PLANTED_OP(cpu_holder),
	PLANTED_OP(in_percpu),
	PLANTED_OP(area_holder),
	PLANTED_OP(in_area),
	PLANTED_OP(page_holder),
	PLANTED_OP(in_page),
	PLANTED_OP(interior),
	PLANTED_OP(in_old_object),
	PLANTED_OP(in_old_block),
	PLANTED_OP(shared),
	PLANTED_OP(notifier),
	{}
};

static void free_old(void)
{
	kfree(planted_old_object);
	free_pages((unsigned long)planted_old_block, OLD_ORDER);
}

int planted_held_init(void)
{
	planted_old_object = kzalloc(sizeof(struct planted), GFP_KERNEL);
	planted_old_block = (void *)__get_free_pages(GFP_KERNEL | __GFP_ZERO, OLD_ORDER);
	if (planted_old_object && planted_old_block)
		return 0;
	free_old();
	return -ENOMEM;
}

void planted_held_exit(void)
{
	struct planted *object, *next;
	unsigned long index;

	list_for_each_entry_safe(object, next, &planted_list_head, link) {
		kfree(object);
		cond_resched();
	}
	xa_for_each(&planted_array, index, object)
		kfree(object);
	xa_destroy(&planted_array);
	if (planted_hidden)
		unregister_reboot_notifier((void *)-planted_hidden);
	kfree((void *)-planted_hidden);

	planted_free_chain(planted_chain);
	planted_free_chain(planted_first);
	planted_free_chain(whole(planted_middle));
	planted_free_chain(per_cpu(planted_cpu_chain, last_cpu()));
	planted_free_chain(*planted_old_object);
	planted_free_chain(*last_word(planted_old_block, PAGE_SIZE << OLD_ORDER));
	if (planted_cpu_table)
		planted_free_chain(*per_cpu_ptr(planted_cpu_table, last_cpu()));
	if (planted_table)
		planted_free_chain(*last_word(planted_table, AREA_BYTES));
	if (planted_frame)
		planted_free_chain(*last_word(planted_frame, PAGE_SIZE));
	free_percpu(planted_cpu_table);
	vfree(planted_table);
	free_page((unsigned long)planted_frame);
	free_old();
}
