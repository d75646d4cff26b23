// SPDX-License-Identifier: GPL-2.0
/*
 * Puts the kernel in a state that only its own faults lead to. Write the hexadecimal
 * address of an int to the parameter "raise", to set it to 1.
 */
#include <linux/kstrtox.h>

#include "torture.h"

static int raise(const char *text, const struct kernel_param *kp)
{
	unsigned long address;
	int err = kstrtoul(text, 16, &address);

	if (!err)
		WRITE_ONCE(*(int *)address, 1);
	return err;
}
module_param_call(raise, raise, NULL, NULL, 0200);
