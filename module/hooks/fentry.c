// SPDX-License-Identifier: GPL-2.0
#include "fentry.h"

/*
 * A disabled kprobe looks up the address. A filter by name would also take namesakes
 * in modules, and one that runs out of memory succeeds and takes everything.
 */
static int look_up(const char *function, unsigned long *address)
{
	struct kprobe probe = { .symbol_name = function, .flags = KPROBE_FLAG_DISABLED };
	int err = register_kprobe(&probe);

	if (!err) {
		*address = (unsigned long)probe.addr;
		unregister_kprobe(&probe);
	}
	return err;
}

/* Before 5.18, ftrace wants the very address of its call, which may follow other instructions. */
static int add_to_filter(struct ks_fentry_set *set, struct ks_fentry *hook)
{
	unsigned long at;
	int err = -EINVAL;

	for (at = 0; err == -EINVAL && at <= KS_FENTRY_REACH; at += sizeof(u32)) {
		hook->filtered = hook->address + at;
		err = ftrace_set_filter_ip(&set->ops, hook->filtered, 0, 0);
	}
	return err;
}

int ks_fentry_add(struct ks_fentry_set *set, struct ks_fentry *hook, const char *function)
{
	int err = hook->address ? 0 : look_up(function, &hook->address);

	INIT_LIST_HEAD_RCU(&hook->link);
	hook->filtered = 0;
	if (err)
		return err;
	list_add_tail_rcu(&hook->link, &set->hooks);
	if (set->registered)
		return add_to_filter(set, hook);

	set->ops = (struct ftrace_ops){ .func = set->callback, .flags = set->flags };
	err = add_to_filter(set, hook) ?: register_ftrace_function(&set->ops);
	if (err)
		ftrace_free_filter(&set->ops);
	set->registered = !err;
	return err;
}

void ks_fentry_remove(struct ks_fentry_set *set, struct ks_fentry *hook)
{
	list_del_rcu(&hook->link);
	hook->next_removed = set->removed;
	set->removed = hook;
}

void ks_fentry_settle(struct ks_fentry_set *set)
{
	struct ks_fentry *hook = set->removed;

	set->removed = NULL;
	if (!set->registered)
		return;
	/* The filter must never be empty, as it would then take everything. */
	if (!list_empty(&set->hooks)) {
		/* If this fails, callbacks go on for the function, and find no hook. */
		for (; hook; hook = hook->next_removed)
			if (hook->filtered)
				ftrace_set_filter_ip(&set->ops, hook->filtered, 1, 0);
		return;
	}
	/* After any fault of its own, ftrace patches no code, and so keeps calling us. */
	if (unregister_ftrace_function(&set->ops))
		return;
	ftrace_free_filter(&set->ops);
	set->registered = false;
}
