/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KS_CLOCK_H
#define KS_CLOCK_H

#include <linux/jiffies.h>

/*
 * Seconds since some time before boot, in any context. The timekeeper's clocks warn
 * if they are read during a suspend, and hibernation allocates then.
 */
static __always_inline time64_t ks_now(void)
{
	return jiffies / HZ;
}

#endif /* KS_CLOCK_H */
