// SPDX-License-Identifier: GPL-2.0
/*
 * Allocates at the bottom of a suspend, where the clock has stopped, as hibernation
 * does. Write a count to the parameter "suspended" to allocate and free that many.
 */
#include <linux/slab.h>
#include <linux/stop_machine.h>
#include <linux/syscore_ops.h>

#include "torture.h"

static int torture_while_suspended(void *arg)
{
	unsigned int *count = arg;
	int err = syscore_suspend();

	if (err)
		return err;
	for (; *count; --*count) {
		void *object = kmalloc(sizeof(long), GFP_NOWAIT);

		barrier_data(object);
		kfree(object);
	}
	syscore_resume();
	return 0;
}

static int torture_suspend(unsigned int count)
{
	return stop_machine(torture_while_suspended, &count, cpumask_of(0));
}
TORTURE_SWITCH(suspended, torture_suspend);
