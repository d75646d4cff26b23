// SPDX-License-Identifier: GPL-2.0
/*
 * The back end for ORC.
 *
 * The ORC tables are not exported, but the unwinder is. We let it take one step
 * over a made-up stack, in which every word tells where it was read from, and
 * see from the result which rule it applied.
 *
 * The stack has three parts. sp starts at the bottom of the first and bp in its
 * upper half. Each word points to the same place in the next part, so a value that was
 * loaded lies one part above its slot.
 */
#include "step.h"
#include "tracers.h"
#include "unwinder.h"

#define PART_WORDS	1024
#define PART		(PART_WORDS * (long)sizeof(long))
#define BP_AT		(PART * 3 / 4)
/* How far from bp its rules reach. All below that is within reach of sp. */
#define BP_REACH	(PART / 8)

static unsigned long model[3 * PART_WORDS];

void ks_unwinder_init(void)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(model); i++)
		model[i] = (unsigned long)&model[i] + PART;
}

static bool near_sp(long at)
{
	return at >= 0 && at < BP_AT - BP_REACH;
}

static bool near_bp(long at)
{
	return abs(at - BP_AT) <= BP_REACH;
}

/* @sp and @bp are the caller's registers, as offsets in the model. */
static struct ks_step deduce(long sp, long bp)
{
	long bp_slot = bp - PART;

	if (near_sp(sp) && bp == BP_AT)
		return (struct ks_step){ KS_STEP_SP, false, sp, 0 };
	if (near_sp(sp) && near_sp(bp_slot))
		return (struct ks_step){ KS_STEP_SP, true, sp, bp_slot };
	if (near_bp(sp) && near_bp(bp_slot))
		return (struct ks_step){ KS_STEP_BP, true, sp - BP_AT, bp_slot - BP_AT };
	if (near_bp(sp - PART) && near_bp(bp_slot))
		return (struct ks_step){ KS_STEP_BP_INDIRECT, true, sp - PART - BP_AT,
					 bp_slot - BP_AT };
	return (struct ks_step){ KS_STEP_UNUSUAL };
}

void ks_unwinder_learn(struct ks_frame *frame)
{
	unsigned long bottom = (unsigned long)model;
	struct unwind_state state = {
		.stack_info = {
			.type = STACK_TYPE_TASK,
			.begin = model,
			.end = model + ARRAY_SIZE(model),
		},
		.task = current,
		.ip = frame->ip,
		.sp = bottom,
		.bp = bottom + BP_AT,
	};
	bool more = unwind_next_frame(&state);

	if (state.error)
		return;
	/* Saved registers mean the entry of a system call, interrupt or exception. */
	if (!more || state.regs)
		__set_bit(KS_FRAME_END, &frame->flags);
	else
		ks_set_step(frame, deduce(state.sp - bottom, state.bp - bottom));
}

unsigned long ks_unwinder_real_ip(const struct unwind_state *state)
{
	if (state->regs)
		return state->ip;
	return ks_saved_if_probed((unsigned long *)state->sp - 1) ?: state->ip;
}
