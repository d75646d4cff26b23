/* SPDX-License-Identifier: GPL-2.0 */
/* Where a walk of our own starts, and how it sees through return probes. */
#ifndef KS_ORIGIN_H
#define KS_ORIGIN_H

#include "kernel/compat.h"

/* Only ORC is slow enough to be worth a walk of our own. */
#define KS_OWN_WALK IS_ENABLED(CONFIG_UNWINDER_ORC)

/* The registers that a stack walk starts from. */
struct ks_origin {
	unsigned long ip;
	unsigned long sp;
	unsigned long bp;
};

/* Here. The origin holds until the function that this is inlined in returns. */
static __always_inline struct ks_origin ks_origin_here(void)
{
	struct ks_origin origin = {};

#ifdef CONFIG_UNWINDER_ORC
	asm volatile("mov %%rbp, %2\n\tmov %%rsp, %1\n\tlea 0(%%rip), %0"
		     : "=r" (origin.ip), "=r" (origin.sp), "=r" (origin.bp), ASM_CALL_CONSTRAINT);
#endif
	return origin;
}

/* In the function that a return probe returns to. */
static __always_inline struct ks_origin ks_origin_at_return(struct pt_regs *regs)
{
#ifdef CONFIG_UNWINDER_ORC
	return (struct ks_origin){ regs->ip, regs->sp, regs->bp };
#else
	return (struct ks_origin){};
#endif
}

/* The same, as it will be when a function that has just been entered returns. */
static __always_inline struct ks_origin ks_origin_at_entry(struct pt_regs *regs)
{
	struct ks_origin origin = ks_origin_at_return(regs);

	if (KS_OWN_WALK) {
		origin.ip = *(unsigned long *)origin.sp;
		origin.sp += sizeof(long);
	}
	return origin;
}

/*
 * A return probe replaces a return address with its trampoline, and keeps the
 * address in the task. Of several probes on one slot, the oldest has it.
 */
static __always_inline unsigned long ks_real_return_address(unsigned long slot, unsigned long word)
{
#ifdef CONFIG_RETHOOK
	struct llist_node *link;

	llist_for_each(link, current->rethooks.first) {
		struct rethook_node *hook = llist_entry(link, struct rethook_node, llist);

		if (hook->frame == slot)
			word = hook->ret_addr;
	}
#endif
	return word;
}

#endif /* KS_ORIGIN_H */
