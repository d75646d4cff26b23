// SPDX-License-Identifier: GPL-2.0
/* Parses a request and runs it in the context that it names. */
#include <linux/completion.h>
#include <linux/interrupt.h>
#include <linux/irq_work.h>
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/vmalloc.h>

#include "known.h"

static unsigned long slots = 1 << 16;
module_param(slots, ulong, 0444);
MODULE_PARM_DESC(slots, "Size of the table of pointers");

static unsigned long empty;
module_param(empty, ulong, 0444);
MODULE_PARM_DESC(empty, "Slots that the last request left empty");

static void **table;

/* The module's parameter lock lets in one request at a time. */
static struct known_request request;
static DECLARE_COMPLETION(served);

static noinline void known_serve(bool may_sleep)
{
	size_t done = 0;

	while (done < request.count) {
		done += known_follow(&request, done);
		if (may_sleep)
			cond_resched();
	}
	complete(&served);
}

static void known_softirq(struct tasklet_struct *unused)
{
	known_serve(false);
}

static void known_hardirq(struct irq_work *unused)
{
	known_serve(false);
}

static DECLARE_TASKLET(softirq, known_softirq);
static struct irq_work hardirq = IRQ_WORK_INIT_HARD(known_hardirq);

static const struct known_op *find_op(const char *name)
{
	static const struct known_op *const lists[] = {
		known_slab_ops, known_page_ops, known_virtual_ops,
		known_race_ops,
	};
	const struct known_op *op;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(lists); i++)
		for (op = lists[i]; op->name; op++)
			if (!strcmp(op->name, name))
				return op;
	return NULL;
}

static int known_run(const char *line, const struct kernel_param *unused)
{
	char name[40], flags[8], context[8];
	size_t first, i;

	if (!table ||
	    sscanf(line, "%39s %zu %zu %zu %7s %7s %80s", name, &first,
		   &request.count, &request.size, flags, context,
		   request.route) != 7)
		return -EINVAL;
	request.op = find_op(name);
	if (!request.op || first > slots || request.count > slots - first)
		return -EINVAL;
	request.slots = table + first;

	request.gfp = strcmp(context, "task") ? GFP_ATOMIC : GFP_KERNEL;
	if (strchr(flags, 'n'))
		request.gfp = GFP_NOWAIT;
	if (strchr(flags, 'a'))
		request.gfp |= __GFP_ACCOUNT;
	if (strchr(flags, 'd'))
		request.gfp |= __GFP_DMA;
	request.gfp |= __GFP_NOWARN;

	if (!strcmp(context, "task"))
		known_serve(true);
	else if (!strcmp(context, "softirq"))
		tasklet_schedule(&softirq);
	else if (!strcmp(context, "hardirq") && !IS_ENABLED(CONFIG_PREEMPT_RT))
		irq_work_queue(&hardirq);
	else
		return -EINVAL;
	wait_for_completion(&served);

	empty = 0;
	for (i = 0; i < request.count; i++)
		empty += !request.slots[i];
	return 0;
}

static const struct kernel_param_ops run_ops = { .set = known_run };
module_param_cb(run, &run_ops, NULL, 0200);
MODULE_PARM_DESC(run, "OPERATION FIRST COUNT SIZE FLAGS CONTEXT ROUTE");

static int __init known_init(void)
{
	table = vcalloc(slots, sizeof(*table));
	return table ? 0 : -ENOMEM;
}
module_init(known_init);

static void __exit known_exit(void)
{
	tasklet_kill(&softirq);
	irq_work_sync(&hardirq);
	known_race_exit();
	known_slab_exit();
	vfree(table);
}
module_exit(known_exit);

MODULE_DESCRIPTION("Allocates known amounts for the tests of kallsites");
MODULE_LICENSE("GPL");
