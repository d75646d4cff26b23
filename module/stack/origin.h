/* SPDX-License-Identifier: GPL-2.0 */
/* Where a walk of our own starts. */
#ifndef KS_ORIGIN_H
#define KS_ORIGIN_H

#include "kernel/tracing/returns.h"

/*
 * Our own walk follows the chain of frame pointers, or else the steps that ORC has taught
 * it. With neither, x86 only guesses at its stacks.
 */
#define KS_CHAIN_WALK	(IS_ENABLED(CONFIG_ARM64) || IS_ENABLED(CONFIG_UNWINDER_FRAME_POINTER))
#define KS_OWN_WALK	(IS_ENABLED(CONFIG_UNWINDER_ORC) || KS_CHAIN_WALK)

/* The registers that a stack walk starts from. A chain needs no @sp. */
struct ks_origin {
	unsigned long ip;
	unsigned long sp;
	unsigned long bp;
};

/* Here. The origin holds until the function that this is inlined in returns. */
static __always_inline struct ks_origin ks_origin_here(void)
{
	struct ks_origin origin = {};

#ifdef CONFIG_ARM64
	origin.bp = (unsigned long)__builtin_frame_address(0);
	asm volatile("adr %0, . + 4" : "=r" (origin.ip));
#else
	asm volatile("mov %%rbp, %2\n\tmov %%rsp, %1\n\tlea 0(%%rip), %0"
		     : "=r" (origin.ip), "=r" (origin.sp), "=r" (origin.bp), ASM_CALL_CONSTRAINT);
#endif
	return origin;
}

/* In the function that a return probe returns to. */
static __always_inline struct ks_origin ks_origin_at_return(struct pt_regs *regs)
{
	return (struct ks_origin){
		instruction_pointer(regs), kernel_stack_pointer(regs), frame_pointer(regs)
	};
}

/* The same, as it will be when a function that has just been entered returns. */
static __always_inline struct ks_origin ks_origin_at_entry(struct pt_regs *regs)
{
	struct ks_origin origin = ks_origin_at_return(regs);

#ifdef CONFIG_ARM64
	origin.ip = procedure_link_pointer(regs);
#else
	origin.ip = *(unsigned long *)origin.sp;
	origin.sp += sizeof(long);
#endif
	return origin;
}

#endif /* KS_ORIGIN_H */
