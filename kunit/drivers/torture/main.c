// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

#include "torture.h"

static int __init torture_init(void)
{
	return IS_ENABLED(CONFIG_X86) ? torture_emulator_init() : 0;
}
module_init(torture_init);

static void __exit torture_exit(void)
{
	if (IS_ENABLED(CONFIG_FAULT_INJECTION))
		torture_fail(0);
	torture_reenter(0);
	torture_slots(0);
	if (IS_ENABLED(CONFIG_X86))
		torture_emulator_exit();
}
module_exit(torture_exit);

MODULE_DESCRIPTION("Hostile conditions for the tests of kallsites");
MODULE_LICENSE("GPL");
