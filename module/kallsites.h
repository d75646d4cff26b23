/* SPDX-License-Identifier: GPL-2.0 */
/* What every part of the module shares. docs/design.md has the map of the parts. */
#ifndef KS_KALLSITES_H
#define KS_KALLSITES_H

#include <linux/jiffies.h>
#include <linux/mutex.h>

#include "tables/budget.h"

/* All of the module's memory; its limit is max_memory. */
extern struct ks_budget ks_budget;
/*
 * Serialises commands, settings, snapshots and module events. Its holder may walk all
 * objects or wait for grace periods, so the workers that grow the tables do not take it.
 */
extern struct mutex ks_lock;

/*
 * Seconds since some time before boot, in any context. The timekeeper's clocks warn
 * if they are read during a suspend, and hibernation allocates then. A product is
 * quicker than a division, and runs fast by under a second in a month.
 */
static __always_inline time64_t ks_now(void)
{
	return jiffies * DIV_ROUND_UP(BIT_ULL(32), HZ) >> 32;
}

#endif /* KS_KALLSITES_H */
