// SPDX-License-Identifier: GPL-2.0
/*
 * /proc/PID/fail-nth for the load of kallsites alone, without the many allocations
 * of insmod that come before. The parameters are:
 *
 *   fail_load  write N to fail the Nth allocation of each later load, or 0
 *   fail_left  what was left of N when the last load ended; 0 if one failed
 */
#include <linux/module.h>
#include <linux/sched.h>

#include "torture.h"

static unsigned int fail_left;
module_param(fail_left, uint, 0400);

static unsigned int armed;

static int on_module(struct notifier_block *block, unsigned long state, void *arg)
{
	struct module *module = arg;

	if (strcmp(module->name, "kallsites"))
		return NOTIFY_DONE;
	if (state == MODULE_STATE_COMING) {
		current->fail_nth = armed;
	} else if (current->fail_nth) {
		fail_left = current->fail_nth;
		current->fail_nth = 0;
	}
	return NOTIFY_OK;
}

/* After the kernel's own notifiers. */
static struct notifier_block notifier = { .notifier_call = on_module, .priority = INT_MIN };

int torture_fail(unsigned int nth)
{
	if (armed)
		unregister_module_notifier(&notifier);
	armed = nth;
	fail_left = 0;
	return armed ? register_module_notifier(&notifier) : 0;
}
TORTURE_SWITCH(fail_load, torture_fail);
