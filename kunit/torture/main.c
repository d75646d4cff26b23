// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

#include "torture.h"

static void __exit torture_exit(void)
{
	if (IS_ENABLED(CONFIG_FAULT_INJECTION))
		torture_fail(0);
	torture_reenter(0);
	torture_slots(0);
}
module_exit(torture_exit);

MODULE_DESCRIPTION("Hostile conditions for the tests of kallsites");
MODULE_LICENSE("GPL");
