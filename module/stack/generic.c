// SPDX-License-Identifier: GPL-2.0
/* The back end for an unwinder that needs no help, such as arm64's. */
#include <linux/stacktrace.h>

#include "step.h"
#include "unwinder.h"

void ks_unwinder_init(void)
{
}

void ks_unwinder_learn(struct ks_frame *frame)
{
	ks_set_step(frame, KS_CHAIN_STEP);
}

unsigned int ks_unwind(unsigned long *list, unsigned int room, const struct ks_origin *returning)
{
	return stack_trace_save(list, room, 0);
}
