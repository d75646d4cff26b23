// SPDX-License-Identifier: GPL-2.0
/*
 * Stacks on which nothing is held for long: those that wait in a CPU's cache for a
 * new task, those of the idle tasks, and on x86 those for interrupts. regions.c
 * leaves out the dead part of every other task's.
 */
#include <linux/kasan.h>
#include <linux/magic.h>
#include <linux/sched/task.h>
#include <linux/vmalloc.h>

#include "../compat.h"
#include "state.h"

static void add_stack(struct ks_scan *scan, unsigned long start, unsigned long bytes)
{
	unsigned long at;

	for (at = start; at < start + bytes; at += PAGE_SIZE)
		ks_add_stale(scan, (unsigned long)ks_readable(scan, at), PAGE_SIZE);
}

static unsigned long untagged(unsigned long pointer)
{
	return (unsigned long)kasan_reset_tag((void *)pointer);
}

/* On its way to the cache through RCU, a stack loses its end mark, and gains its vm_struct. */
static unsigned long cached_stack(const struct ks_scan *scan, unsigned long pointer)
{
	unsigned long stack;
	struct vm_struct vm;

	if (!ks_peek(scan, &vm, pointer, sizeof(vm)) || !(vm.flags & VM_ALLOC) ||
	    vm.nr_pages != THREAD_SIZE / PAGE_SIZE)
		return 0;
	stack = untagged((unsigned long)vm.addr);
	return ks_word_at(scan, stack) == STACK_END_MAGIC ||
	       ks_pointer_at(scan, stack + sizeof(struct rcu_head)) == pointer ? stack : 0;
}

static unsigned long idle_stack(const struct ks_scan *scan, unsigned long task)
{
	unsigned long stack = untagged(ks_word_at(scan, task + offsetof(struct task_struct, stack)));
	unsigned int flags;
	pid_t pid;

	return PAGE_ALIGNED(stack) && ks_word_at(scan, stack) == STACK_END_MAGIC &&
	       ks_peek(scan, &flags, task + offsetof(struct task_struct, flags), sizeof(flags)) &&
	       ks_peek(scan, &pid, task + offsetof(struct task_struct, pid), sizeof(pid)) &&
	       flags & PF_IDLE && !pid ? stack : 0;
}

/* x86 has the stack among the CPU's variables, maps it again with guards, and notes its top word. */
static bool is_irq_stack_top(const struct ks_worker *worker, unsigned long pointer)
{
	const struct ks_span *variables = &worker->scan->static_percpu;

	return IS_ENABLED(CONFIG_X86) && PAGE_ALIGNED(pointer + sizeof(long)) &&
	       is_vmalloc_addr((void *)pointer) &&
	       ks_within(variables, (unsigned long)ks_readable(worker->scan, pointer) -
				    worker->source.shift);
}

void ks_find_dead_stack(struct ks_worker *worker, unsigned long pointer)
{
	struct ks_scan *scan = worker->scan;
	unsigned long stack = 0;

	if (pointer == (unsigned long)&init_task)
		stack = (unsigned long)lm_alias(init_task.stack);
	else if (ks_in_direct_map(pointer))
		stack = cached_stack(scan, pointer) ?: idle_stack(scan, pointer);
	else if (is_irq_stack_top(worker, pointer))
		add_stack(scan, pointer + sizeof(long) - IRQ_STACK_SIZE, IRQ_STACK_SIZE);
	if (stack)
		add_stack(scan, stack, THREAD_SIZE);
}
