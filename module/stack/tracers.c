// SPDX-License-Identifier: GPL-2.0
#include <linux/stacktrace.h>

#include "kernel/tracing/returns.h"
#include "text.h"
#include "tracers.h"
#include "unwinder.h"

/* What @slot held before the graph tracer first replaced it, or 0. */
static unsigned long saved_by_graph_tracer(const unsigned long *slot)
{
#ifdef CONFIG_FUNCTION_GRAPH_TRACER
	long i, count = ks_graph_stack_words();
	/* If another CPU is only now setting this, the count is 0. */
	unsigned long **words = (void *)data_race(current->ret_stack);

	/* Other words lie between the entries, in a format that is private. */
	for (i = offsetof(struct ftrace_ret_stack, retp) / sizeof(*words); i < count; i++)
		if (words[i] == slot)
			return container_of(&words[i], struct ftrace_ret_stack, retp)->ret;
#endif
	return 0;
}

unsigned long ks_saved_address(const unsigned long *slot)
{
	unsigned long by_probe = ks_real_return_address((unsigned long)slot, 0);
	unsigned long by_graph = saved_by_graph_tracer(slot), flags;

	/* Whichever came second has saved the other's trampoline, which the map leaves out. */
	if (by_probe && by_graph)
		return ks_text_find(by_probe, &flags) ? by_probe : by_graph;
	return by_probe ?: by_graph;
}

unsigned long ks_saved_if_probed(const unsigned long *slot)
{
	return ks_real_return_address((unsigned long)slot, 0) ? ks_saved_address(slot) : 0;
}

unsigned int ks_unwind(unsigned long *list, unsigned int room, const struct ks_origin *returning)
{
	struct unwind_state state;
	struct pt_regs regs, *from = NULL;
	unsigned int count = 0;

	if (!ks_returns_may_be_probed() && ks_graph_stack_words() <= 0)
		return stack_trace_save(list, room, 0);

	/* An old unwinder cannot get out of the trampoline, so start beyond it. */
	if (!KS_PROBES_ARE_TRANSPARENT && returning) {
		regs = (struct pt_regs){
			.ip = returning->ip, .sp = returning->sp, .bp = returning->bp, .cs = __KERNEL_CS,
		};
		from = &regs;
		list[count++] = regs.ip;
	}
	for (unwind_start(&state, current, from, NULL); count < room && !unwind_done(&state);
	     unwind_next_frame(&state)) {
		if (state.regs && user_mode(state.regs))
			break;
		state.ip = ks_unwinder_real_ip(&state);
		list[count] = unwind_get_return_address(&state);
		if (!list[count])
			break;
		count++;
	}
	return count;
}
