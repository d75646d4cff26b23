// SPDX-License-Identifier: GPL-2.0
#include "descriptors.h"
#include "step.h"
#include "unwinder.h"
#include "walk.h"

#define WORD ((long)sizeof(long))
/* The most that one step writes down, and the answer after it. */
#define OPS_PER_STEP 3

static struct ks_stack __percpu *buffers;

int ks_stack_init(void)
{
	ks_unwinder_init();
	buffers = ks_budget_alloc_percpu(&ks_budget, sizeof(struct ks_stack));
	return buffers ? 0 : -ENOMEM;
}

void ks_stack_exit(void)
{
	ks_budget_free_percpu(&ks_budget, buffers, sizeof(struct ks_stack));
}

static noinline struct ks_frame *learn(struct ks_stack *stack, unsigned long ip)
{
	struct ks_frame *spare = &stack->spares[stack->nr_spares], *frame;

	if (stack->nr_spares == KS_SPARE_FRAMES)
		return NULL;
	frame = ks_learn_frame(stack->stacks, ip, spare);
	stack->nr_spares += frame == spare;
	return frame;
}

static __always_inline enum ks_stack_state append(struct ks_stack *stack, unsigned long ip)
{
	struct ks_frame *frame = ks_frames_find(&stack->stacks->frames, ip) ?: learn(stack, ip);

	if (!frame || (stack->named && !ks_name_frame_now(stack->stacks, frame)))
		return KS_STACK_NO_ROOM;
	if (stack->own_walk && ks_step_of(frame)->base == KS_STEP_UNUSUAL &&
	    !ks_frame_is(frame, KS_FRAME_END))
		return KS_STACK_UNUSUAL;
	stack->frames[stack->count++] = frame;
	if (ks_frame_is(frame, KS_FRAME_FIXED))
		stack->fixed_at = stack->nr_ops;
	if (ks_frame_is(frame, KS_FRAME_END) || stack->count == KS_MAX_FRAMES)
		return KS_STACK_ENDED;
	return KS_STACK_OPEN;
}

static struct ks_stack *begin(struct ks_stacks *stacks, bool named, bool own_walk)
{
	struct ks_stack *stack = this_cpu_ptr(buffers);

	stack->stacks = stacks;
	stack->own_walk = own_walk;
	stack->named = named;
	stack->state = KS_STACK_OPEN;
	stack->nr_spares = 0;
	stack->count = 0;
	stack->nr_ops = 0;
	stack->fixed_at = 0;
	stack->slot = -WORD;
	stack->bp_is_saved = false;
	return stack;
}

struct ks_stack *ks_stack_walk(struct ks_stacks *stacks, bool named,
			       const struct ks_origin *origin)
{
	struct ks_stack *stack = begin(stacks, named, true);

	stack->base = KS_CHAIN_WALK ? origin->bp : origin->sp;
	stack->bp = origin->bp;
	stack->floor = ks_chain_floor(origin->bp);
	stack->state = append(stack, origin->ip);
	return stack;
}

struct ks_stack *ks_stack_unwind(struct ks_stacks *stacks, bool named,
				 const struct ks_origin *returning)
{
	struct ks_stack *stack = begin(stacks, named, false);

	stack->unwound[ks_unwind(stack->unwound, KS_MAX_FRAMES, returning)] = 0;
	stack->base = (unsigned long)stack->unwound;
	return stack;
}

/* Trails load without a guard, so they get only offsets that were readable here. */
static __always_inline bool load(struct ks_stack *stack, long offset, unsigned long *word)
{
	/* This near to the stack, it is a kernel address. */
	return offset == (s16)offset && ks_load_nofault(word, stack->base + offset);
}

/* Do what the op will do in a trail, and write it down. */
static bool run(struct ks_stack *stack, enum ks_op_code code, long offset, s32 operand)
{
	struct ks_op *op = &stack->ops[stack->nr_ops++];
	unsigned long word;

	*op = ks_op(code, offset);
	op->operand = operand;
	return load(stack, offset, &word) && ks_run_move(op, word, &stack->base, &stack->bp);
}

static bool leave_realigned_frame(struct ks_stack *stack, const struct ks_step *step)
{
	unsigned long bp = stack->bp, word;
	bool left;

	if (step->bp_offset || (stack->bp_is_saved && !load(stack, stack->saved_bp, &bp)) ||
	    !load(stack, bp - stack->base, &word) ||
	    !load(stack, bp + step->sp_offset - stack->base, &word))
		return false;
	left = stack->bp_is_saved ? run(stack, KS_OP_LOAD_UNALIGN, stack->saved_bp, step->sp_offset) :
				    run(stack, KS_OP_UNALIGN, stack->slot, step->sp_offset);
	stack->bp_is_saved = false;
	stack->slot = -WORD;
	return left;
}

/* Move to the caller's return address. A saved bp is loaded only once it is needed. */
static bool step_out(struct ks_stack *stack, const struct ks_step *step)
{
	long from = 0;

	if (step->base == KS_STEP_BP_INDIRECT)
		return leave_realigned_frame(stack, step);
	if (step->base == KS_STEP_SP)
		from = stack->slot + WORD;
	else if (stack->bp_is_saved ? !run(stack, KS_OP_LOAD_BASE, stack->saved_bp, 0) :
				      !run(stack, KS_OP_REBASE, stack->slot, 0))
		return false;

	if (step->saves_bp) {
		stack->bp_is_saved = true;
		stack->saved_bp = from + step->bp_offset;
	}
	stack->slot = from + step->sp_offset - WORD;
	return true;
}

/* The origin is at the first link already. An odd one stands for saved registers. */
static bool follow_link(struct ks_stack *stack)
{
	stack->slot = KS_CHAIN_SLOT;
	return (stack->count == 1 || ks_chain_next(&stack->base, stack->floor)) &&
	       IS_ALIGNED(stack->base, WORD) && stack->base >= PAGE_OFFSET;
}

/* The caller's return address, or 0 if our own walk cannot find it. */
static unsigned long next_address(struct ks_stack *stack, const struct ks_frame *frame)
{
	unsigned long ip;

	if (!(KS_CHAIN_WALK ? follow_link(stack) : step_out(stack, ks_step_of(frame))) ||
	    !load(stack, stack->slot, &ip) || !ip)
		return 0;
	return ks_real_return_address(stack->base + stack->slot, ks_strip_signature(ip));
}

static enum ks_stack_state advance(struct ks_stack *stack)
{
	unsigned long ip;

	if (!stack->own_walk) {
		stack->slot = stack->count * WORD;
		ip = stack->unwound[stack->count];
	} else {
		const struct ks_frame *frame = stack->frames[stack->count - 1];

		if (stack->nr_ops + OPS_PER_STEP > KS_MAX_OPS)
			return KS_STACK_UNUSUAL;
		ip = next_address(stack, frame);
		if (!ip)
			return KS_CHAIN_WALK && ks_frame_is(frame, KS_FRAME_ENTRY) ? KS_STACK_ENDED :
										     KS_STACK_UNUSUAL;
	}
	stack->ops[stack->nr_ops++] = ks_op_check(stack->slot, ip);
	return ip ? append(stack, ip) : KS_STACK_ENDED;
}

void ks_stack_advance(struct ks_stack *stack, unsigned int count)
{
	while (stack->count < count && stack->state == KS_STACK_OPEN)
		stack->state = advance(stack);
}

void ks_stack_leave_trail(struct ks_stack *stack, const struct ks_trail_key *key, u32 answer)
{
	struct ks_op *end;

	/* The answer must follow a check, whose slot it can load. */
	ks_stack_reach(stack, 2);
	stack->nr_ops = stack->fixed_at ?: stack->nr_ops;
	end = &stack->ops[stack->nr_ops];
	if (!stack->nr_ops || end[-1].code != KS_OP_CHECK)
		return;
	*end = ks_op(KS_OP_ANSWER, end[-1].offset);
	end->operand = answer;
	ks_trails_add(rcu_dereference_sched(stack->stacks->trails), key, stack->ops,
		      stack->nr_ops + 1);
}
