/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KS_SURVEY_YIELD_H
#define KS_SURVEY_YIELD_H

#include <linux/sched/signal.h>

/* Yield the CPU. Returns -EINTR if this task has a signal. */
static inline int ks_yield(void)
{
	if (need_resched())
		cond_resched();
	return signal_pending(current) ? -EINTR : 0;
}

#endif /* KS_SURVEY_YIELD_H */
