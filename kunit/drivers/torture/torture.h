/* SPDX-License-Identifier: GPL-2.0 */
/* Each part of this module is off until its parameter is written. */
#ifndef TORTURE_H
#define TORTURE_H

#include <linux/moduleparam.h>

/* A parameter that passes a number to @function, under the module's parameter lock. */
#define TORTURE_SWITCH(name, function)						\
	static int set_##name(const char *text, const struct kernel_param *kp)	\
	{									\
		unsigned int value;						\
										\
		return kstrtouint(text, 10, &value) ?: function(value);		\
	}									\
	module_param_call(name, set_##name, NULL, NULL, 0200)

int torture_emulator_init(void);
void torture_emulator_exit(void);

/* Each of these switches its part off when given 0. */
int torture_storm(unsigned int seed);
int torture_slots(unsigned int count);
int torture_reenter(unsigned int on);
int torture_fail(unsigned int nth);

#endif
