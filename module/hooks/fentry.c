// SPDX-License-Identifier: GPL-2.0
#include "fentry.h"

#define MAX_HOOKS 16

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

/* The set must have a hook, as an empty filter takes everything. */
static int set_filter(struct ks_fentry_set *set)
{
	unsigned long addresses[MAX_HOOKS];
	struct ks_fentry *hook;
	unsigned int count = 0;

	list_for_each_entry(hook, &set->hooks, link) {
		if (count == MAX_HOOKS)
			return -E2BIG;
		addresses[count++] = hook->address;
	}
	return ftrace_set_filter_ips(&set->ops, addresses, count, 0, 1);
}

int ks_fentry_add(struct ks_fentry_set *set, struct ks_fentry *hook, const char *function)
{
	int err = hook->address ? 0 : look_up(function, &hook->address);

	INIT_LIST_HEAD_RCU(&hook->link);
	if (err)
		return err;
	list_add_tail_rcu(&hook->link, &set->hooks);
	if (set->registered)
		return set_filter(set);

	set->ops = (struct ftrace_ops){ .func = set->callback, .flags = set->flags };
	err = set_filter(set) ?: register_ftrace_function(&set->ops);
	if (err)
		ftrace_free_filter(&set->ops);
	set->registered = !err;
	return err;
}

void ks_fentry_remove(struct ks_fentry *hook)
{
	list_del_rcu(&hook->link);
}

void ks_fentry_settle(struct ks_fentry_set *set)
{
	if (!set->registered)
		return;
	if (!list_empty(&set->hooks)) {
		/* If this fails, callbacks go on for some functions, and find no hook. */
		set_filter(set);
		return;
	}
	/* After any fault of its own, ftrace patches no code, and so keeps calling us. */
	if (unregister_ftrace_function(&set->ops))
		return;
	ftrace_free_filter(&set->ops);
	set->registered = false;
}
