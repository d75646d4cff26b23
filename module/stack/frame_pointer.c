// SPDX-License-Identifier: GPL-2.0
/* The back end for x86-64 with frame pointers, where every function has the same step. */
#include "kernel/tracing/returns.h"
#include "step.h"
#include "tracers.h"
#include "unwinder.h"

/* In words: enough for a frame that is aligned to a cache line. */
#define COPY_REACH 10

/*
 * Beside the frame pointer lies only a copy of the return address if the function
 * realigns the stack, as kmalloc does, or if a probe has just caught its return.
 * Tracers know the original's slot alone, so find that.
 */
__no_sanitize_address unsigned long ks_unwinder_real_ip(const struct unwind_state *state)
{
	unsigned long *copy = state->regs ? &state->regs->ip : state->bp + 1, *slot;
	unsigned long ip = ks_saved_if_probed(copy);
	struct stack_info stack = state->stack_info;

	if (!ip && state->ip != *copy)
		ip = state->ip;
	for (slot = copy + 1; !ip && slot <= copy + COPY_REACH; slot++) {
		if (!on_stack(&stack, slot, sizeof(*slot)))
			break;
		if (*slot == *copy || ks_probe_has_saved((unsigned long)slot, *copy))
			ip = ks_saved_address(slot);
	}
	return ip ?: state->ip;
}

void ks_unwinder_init(void)
{
}

void ks_unwinder_learn(struct ks_frame *frame)
{
	ks_set_step(frame, KS_CHAIN_STEP);
}
