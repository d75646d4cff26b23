/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The current call stack as a list of descriptors, found by our own walk or by
 * the kernel's unwinder. Frames are produced as they are asked for, and each step
 * is written down, so that a trail can repeat it. Hook context.
 */
#ifndef KS_WALK_H
#define KS_WALK_H

#include "origin.h"
#include "stacks.h"

#define KS_MAX_FRAMES 160
#define KS_MAX_OPS (2 * KS_MAX_FRAMES)
/* Enough to tell whether an allocation counts, with no room in the table for any frame. */
#define KS_SPARE_FRAMES 32

enum ks_stack_state {
	KS_STACK_OPEN,
	KS_STACK_ENDED,
	KS_STACK_UNUSUAL,	/* our own walk cannot go on */
	KS_STACK_NO_ROOM,	/* for another descriptor */
};

/* One for each CPU: starting a stack ends the one before. */
struct ks_stack {
	enum ks_stack_state state;
	unsigned int count;
	struct ks_frame *frames[KS_MAX_FRAMES];
	/* The kernel unwinder's list, ending in 0. */
	unsigned long unwound[KS_MAX_FRAMES + 1];
	/* Room for the caller to draft a context. */
	struct ks_context context;

	/* The rest is private. The walk has the registers of a trail. */
	struct ks_stacks *stacks;
	bool own_walk;
	bool named;
	unsigned long base;
	unsigned long bp;
	unsigned long floor;	/* of a chain */
	long slot;		/* of the latest return address, from base */
	long saved_bp;		/* where bp's value is, from base */
	bool bp_is_saved;	/* rather than in @bp */
	unsigned int nr_ops;
	unsigned int fixed_at;	/* the ops up to a frame whose callers need no check, or 0 */
	unsigned int nr_spares;
	struct ks_op ops[KS_MAX_OPS];
	struct ks_frame spares[KS_SPARE_FRAMES];
};

int ks_stack_init(void);
void ks_stack_exit(void);

/* The frames have names only if @named, and are drafts if they did not fit. */
struct ks_stack *ks_stack_walk(struct ks_stacks *stacks, bool named,
			       const struct ks_origin *origin);
/* @returning is as for ks_unwind(). */
struct ks_stack *ks_stack_unwind(struct ks_stacks *stacks, bool named,
				 const struct ks_origin *returning);

void ks_stack_advance(struct ks_stack *stack, unsigned int count);
void ks_stack_leave_trail(struct ks_stack *stack, const struct ks_trail_key *key, u32 answer);

/* Produce frames until there are @count. False if there are fewer. */
static inline bool ks_stack_reach(struct ks_stack *stack, unsigned int count)
{
	if (stack->count < count)
		ks_stack_advance(stack, count);
	return stack->count >= count;
}

#endif /* KS_WALK_H */
