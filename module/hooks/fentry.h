/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Hooks on the entries of functions. A set of them shares one ftrace_ops, because
 * removing an ftrace_ops waits until every task has slept, which on a busy machine
 * takes seconds. The caller serialises changes to a set; they all sleep.
 */
#ifndef KS_FENTRY_H
#define KS_FENTRY_H

#include <linux/rculist.h>

#include "kernel/compat.h"

struct ks_fentry {
	struct list_head link;
	unsigned long address;	/* looked up if 0, which takes a grace period */
	unsigned long filtered;	/* the address that ftrace was given */
	struct ks_fentry *next_removed;
};

struct ks_fentry_set {
	ftrace_func_t callback;
	unsigned long flags;
	struct list_head hooks;
	struct ks_fentry *removed;	/* but still in the filter */
	bool registered;
	struct ftrace_ops ops;
};

#define KS_DEFINE_FENTRY_SET(name, function, more_flags)	\
	struct ks_fentry_set name = {				\
		.callback = function,				\
		.flags = KS_FTRACE_FLAGS | (more_flags),	\
		.hooks = LIST_HEAD_INIT(name.hooks),		\
	}

/* Even if this fails, the hook must be removed. */
int ks_fentry_add(struct ks_fentry_set *set, struct ks_fentry *hook, const char *function);
/* A callback can still have the hook until a grace period has passed. */
void ks_fentry_remove(struct ks_fentry_set *set, struct ks_fentry *hook);
/* Stop tracing the functions whose hooks were removed. The set may stay @registered. */
void ks_fentry_settle(struct ks_fentry_set *set);

/* For a callback, with preemption off. NULL if the hook has just been removed. */
static __always_inline struct ks_fentry *ks_fentry_at(struct ks_fentry_set *set, unsigned long ip)
{
	struct ks_fentry *hook;

	list_for_each_entry_rcu(hook, &set->hooks, link, !preemptible())
		if (likely(ip - hook->address <= KS_FENTRY_REACH))
			return hook;
	return NULL;
}

#endif /* KS_FENTRY_H */
