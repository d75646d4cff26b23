// SPDX-License-Identifier: GPL-2.0
/* Objects that threads hold. Each of these starts its thread once. */
#include <linux/completion.h>
#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/vmalloc.h>

#include "planted.h"

#define SLEEPER_OBJECTS	10
#define QUEUE_OBJECTS	5000
#define AREAS		8

static struct task_struct *sleeper, *shuffler;
static DECLARE_COMPLETION(started);

static noinline void planted_on_stack(void **chain)
{
	planted_push(chain);
}

static int sleep_on_objects(void *unused)
{
	void *chain = NULL;
	int i;

	for (i = 0; i < SLEEPER_OBJECTS; i++)
		planted_on_stack(&chain);
	complete(&started);
	while (!kthread_should_stop())
		schedule_timeout_idle(HZ);
	planted_free_chain(chain);
	return 0;
}

static noinline struct planted *planted_queued(void)
{
	return planted_new();
}

/* Turns a queue over under the scan, replaces some of it, and unmaps areas. */
static int shuffle_objects(void *unused)
{
	void *areas[AREAS] = {};
	struct planted *object, *next;
	LIST_HEAD(queue);
	unsigned int i;

	for (i = 0; i < QUEUE_OBJECTS; i++)
		list_add_tail(&planted_queued()->link, &queue);
	complete(&started);
	for (i = 0; !kthread_should_stop(); i++) {
		object = list_first_entry(&queue, struct planted, link);
		list_del(&object->link);
		if (i % 7 == 0) {
			kfree(object);
			object = planted_queued();
		}
		list_add_tail(&object->link, &queue);
		if (i % 50 == 0) {
			vfree(areas[i / 50 % AREAS]);
			areas[i / 50 % AREAS] = vzalloc(4 * PAGE_SIZE);
			usleep_range(1000, 2000);
		}
	}
	list_for_each_entry_safe(object, next, &queue, link)
		kfree(object);
	for (i = 0; i < AREAS; i++)
		vfree(areas[i]);
	return 0;
}

static void start(struct task_struct **task, int (*body)(void *unused), const char *name)
{
	struct task_struct *new = *task ? NULL : kthread_run(body, NULL, "%s", name);

	if (!IS_ERR_OR_NULL(new)) {
		*task = new;
		wait_for_completion(&started);
	}
}

/* The name has a character that reports must escape. */
static void planted_sleeper(void)
{
	start(&sleeper, sleep_on_objects, "planted;sleep");
}

static void planted_shuffler(void)
{
	start(&shuffler, shuffle_objects, "planted_shuffle");
}

const struct planted_op planted_thread_ops[] = {
	PLANTED_OP(sleeper),
	PLANTED_OP(shuffler),
	{}
};

void planted_threads_exit(void)
{
	if (sleeper)
		kthread_stop(sleeper);
	if (shuffler)
		kthread_stop(shuffler);
}
