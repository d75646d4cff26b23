// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

#include "planted.h"
#include "scan/wipe.h"

static const struct planted_op *find_in(const struct planted_op *op, const char *name)
{
	while (op->name && strcmp(op->name, name))
		op++;
	return op->name ? op : NULL;
}

static int planted_run(const char *line, const struct kernel_param *unused)
{
	const struct planted_op *op;
	unsigned int count;
	char name[32];

	if (sscanf(line, "%31s %u", name, &count) != 2)
		return -EINVAL;
	op = find_in(planted_lost_ops, name) ?: find_in(planted_held_ops, name) ?:
	     find_in(planted_disguised_ops, name) ?: find_in(planted_thread_ops, name) ?:
	     find_in(planted_owned_ops, name);
	if (!op)
		return -EINVAL;
	while (count--) {
		op->plant();
		cond_resched();
	}
	ks_wipe_stack();
	return 0;
}

static const struct kernel_param_ops run_ops = { .set = planted_run };
module_param_cb(run, &run_ops, NULL, 0200);
MODULE_PARM_DESC(run, "NAME COUNT");

static int __init planted_init(void)
{
	int err = planted_lost_init();

	if (err)
		return err;
	err = planted_held_init();
	if (err)
		planted_lost_exit();
	return err;
}
module_init(planted_init);

static void __exit planted_exit(void)
{
	planted_threads_exit();
	planted_owned_exit();
	planted_disguised_exit();
	planted_held_exit();
	planted_lost_exit();
}
module_exit(planted_exit);

MODULE_DESCRIPTION("Plants lost and held objects for the tests of kallsites");
MODULE_LICENSE("GPL");
