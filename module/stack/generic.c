// SPDX-License-Identifier: GPL-2.0
/* The back end for an unwinder that needs no help, such as arm64's. The kernel does every walk. */
#include <linux/stacktrace.h>

#include "unwinder.h"

void ks_unwinder_init(void)
{
}

void ks_unwinder_learn(struct ks_frame *frame)
{
}

unsigned int ks_unwind(unsigned long *list, unsigned int room)
{
	return stack_trace_save(list, room, 0);
}
