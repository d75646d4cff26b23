/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A return probe replaces a return address with its trampoline. This finds the address
 * again. The kernel keeps it in the task, as a rethook or a kretprobe instance. Before
 * 5.16 its unwinders cannot find it either, so we note those of our own probes.
 * Any context.
 */
#ifndef KS_RETURNS_H
#define KS_RETURNS_H

#include "kernel/compat.h"

/* Only without %KS_PROBES_ARE_TRANSPARENT: for the two handlers of a return probe. */
void ks_note_return(const struct kretprobe *probe, struct pt_regs *regs);
unsigned long ks_hidden_return(struct kretprobe_instance *instance);
void ks_forget_return(const struct kretprobe *probe, struct kretprobe_instance *instance,
		      struct pt_regs *regs);
/* Likewise: after @probe is removed, which leaves its pending returns without a handler. */
void ks_forget_returns(const struct kretprobe *probe);
/* Likewise. @word unless there is a note for @frame. */
unsigned long ks_noted_return(unsigned long frame, unsigned long word);

static inline void ks_set_first_argument(struct pt_regs *regs, unsigned long value)
{
#ifdef CONFIG_ARM64
	regs->regs[0] = value;
#else
	regs->di = value;
#endif
}

/*
 * A probe knows a call by the slot of its return address on x86. On arm64 it goes by
 * the caller's frame pointer, which is saved below that slot.
 */
static __always_inline unsigned long ks_probed_frame(unsigned long slot)
{
	return IS_ENABLED(CONFIG_ARM64) ? READ_ONCE_NOCHECK(((unsigned long *)slot)[-1]) : slot;
}

/* What @slot, which has @word, held at first. Of several probes on one slot, the oldest knows. */
static __always_inline unsigned long ks_real_return_address(unsigned long slot, unsigned long word)
{
#if defined(CONFIG_KRETPROBE_ON_RETHOOK)
	struct rethook_node *hook;

	llist_for_each_entry(hook, current->rethooks.first, llist)
		if (hook->frame == ks_probed_frame(slot))
			word = hook->ret_addr;
#elif KS_PROBES_ARE_TRANSPARENT
	struct kretprobe_instance *instance;

	llist_for_each_entry(instance, current->kretprobe_instances.first, llist)
		if ((unsigned long)instance->fp == ks_probed_frame(slot))
			word = (unsigned long)instance->ret_addr;
#else
	word = ks_noted_return(ks_probed_frame(slot), word);
#endif
	return word;
}

/* Whether any of the probes on @slot has found @word there. */
static inline bool ks_probe_has_saved(unsigned long slot, unsigned long word)
{
#ifdef CONFIG_KRETPROBE_ON_RETHOOK
	struct rethook_node *hook;

	llist_for_each_entry(hook, current->rethooks.first, llist)
		if (hook->frame == ks_probed_frame(slot) && hook->ret_addr == word)
			return true;
#endif
	return ks_real_return_address(slot, 0) == word;
}

/* False only if no probe has replaced a return address of this task. */
static __always_inline bool ks_returns_may_be_probed(void)
{
#if defined(CONFIG_KRETPROBE_ON_RETHOOK)
	return current->rethooks.first;
#elif KS_PROBES_ARE_TRANSPARENT
	return current->kretprobe_instances.first;
#else
	return true;
#endif
}

#endif /* KS_RETURNS_H */
