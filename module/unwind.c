// SPDX-License-Identifier: GPL-2.0
/*
 * Return probes and the graph tracer replace a return address with a trampoline,
 * and each notes in the task what its slot held. The kernel's unwinders undo that,
 * but on x86 they miss two cases: a probe that has replaced the graph tracer's
 * trampoline, and a trampoline's copy. Here those are looked up in the tracers'
 * notes. The stack and the notes are only read.
 */
#include <linux/stacktrace.h>

#include "compat.h"
#include "unwind.h"

#if defined(CONFIG_X86) && defined(CONFIG_RETHOOK) && !defined(CONFIG_UNWINDER_GUESS)
#include <asm/unwind.h>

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

/*
 * The trampoline's address is not exported. But the unwinder turns it, and nothing
 * else, into 0 when it reads it from a slot that no probe has replaced.
 */
static bool is_probe_trampoline(unsigned long address)
{
	unsigned long frame[] = { 0, address };
	struct unwind_state state = {
		.stack_info = { STACK_TYPE_TASK, frame, frame + ARRAY_SIZE(frame) },
		.task = current,
#ifdef CONFIG_UNWINDER_ORC
		/* At address 0, ORC expects a return address on top of the stack. */
		.signal = true,
		.sp = (unsigned long)&frame[1],
#else
		.next_bp = frame,
#endif
	};

	unwind_next_frame(&state);
	return !state.ip;
}

/* What @slot held before any tracer replaced it, or 0 if none has. */
static unsigned long saved_address(const unsigned long *slot)
{
	unsigned long by_probe = ks_real_return_address((unsigned long)slot, 0);
	unsigned long by_graph = saved_by_graph_tracer(slot);

	/* Whichever came second has saved the other's trampoline. */
	if (by_probe && by_graph)
		return is_probe_trampoline(by_graph) ? by_probe : by_graph;
	return by_probe ?: by_graph;
}

/* The unwinder is right about a slot that the graph tracer has to itself. */
static unsigned long saved_if_probed(const unsigned long *slot)
{
	return ks_real_return_address((unsigned long)slot, 0) ? saved_address(slot) : 0;
}

#ifdef CONFIG_UNWINDER_ORC
static unsigned long real_ip(const struct unwind_state *state)
{
	return state->regs ? state->ip : saved_if_probed((unsigned long *)state->sp - 1) ?: state->ip;
}
#else
/* In words: enough for a frame that is aligned to a cache line. */
#define COPY_REACH 10

static bool probe_has_saved(const unsigned long *slot, unsigned long address)
{
	struct rethook_node *hook;

	llist_for_each_entry(hook, current->rethooks.first, llist)
		if (hook->frame == (unsigned long)slot && hook->ret_addr == address)
			return true;
	return false;
}

/*
 * Beside the frame pointer lies only a copy of the return address if the function
 * realigns the stack, as kmalloc does, or if a probe has just caught its return.
 * Tracers know the original's slot alone, so find that.
 */
static __no_sanitize_address unsigned long real_ip(const struct unwind_state *state)
{
	unsigned long *copy = state->regs ? &state->regs->ip : state->bp + 1, *slot;
	unsigned long ip = saved_if_probed(copy);
	struct stack_info stack = state->stack_info;

	if (!ip && state->ip != *copy)
		ip = state->ip;
	for (slot = copy + 1; !ip && slot <= copy + COPY_REACH; slot++) {
		if (!on_stack(&stack, slot, sizeof(*slot)))
			break;
		if (*slot == *copy || probe_has_saved(slot, *copy))
			ip = saved_address(slot);
	}
	return ip ?: state->ip;
}
#endif

unsigned int ks_unwind(unsigned long *list, unsigned int room)
{
	struct unwind_state state;
	unsigned int count = 0;

	if (!current->rethooks.first && ks_graph_stack_words() <= 0)
		return stack_trace_save(list, room, 0);

	for (unwind_start(&state, current, NULL, NULL); count < room && !unwind_done(&state);
	     unwind_next_frame(&state)) {
		if (state.regs && user_mode(state.regs))
			break;
		state.ip = real_ip(&state);
		list[count] = unwind_get_return_address(&state);
		if (!list[count])
			break;
		count++;
	}
	return count;
}
#else
unsigned int ks_unwind(unsigned long *list, unsigned int room)
{
	return stack_trace_save(list, room, 0);
}
#endif
