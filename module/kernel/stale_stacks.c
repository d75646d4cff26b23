// SPDX-License-Identifier: GPL-2.0
/*
 * Stacks on which nothing is held for long: those that wait in a CPU's cache for a
 * new task, those of the idle tasks, and on x86 those for interrupts. The scan
 * reads every other task's from its stack pointer up.
 */
#include <linux/kasan.h>
#include <linux/magic.h>
#include <linux/sched/task.h>
#include <linux/vmalloc.h>

#include "compat.h"
#include "stale.h"

static void add_stack(struct ks_stale_search *search, unsigned long start, unsigned long bytes)
{
	unsigned long at;

	for (at = start; at < start + bytes; at += PAGE_SIZE)
		search->found(search, (unsigned long)ks_readable(search->ram, at), PAGE_SIZE);
}

static unsigned long untagged(unsigned long pointer)
{
	return (unsigned long)kasan_reset_tag((void *)pointer);
}

/* On its way to the cache through RCU, a stack loses its end mark, and gains its vm_struct. */
static unsigned long cached_stack(const struct ks_ram *ram, unsigned long pointer)
{
	unsigned long stack;
	struct vm_struct vm;

	if (!ks_peek(ram, &vm, pointer, sizeof(vm)) || !(vm.flags & VM_ALLOC) ||
	    vm.nr_pages != THREAD_SIZE / PAGE_SIZE)
		return 0;
	stack = untagged((unsigned long)vm.addr);
	return ks_word_at(ram, stack) == STACK_END_MAGIC ||
	       ks_pointer_at(ram, stack + sizeof(struct rcu_head)) == pointer ? stack : 0;
}

static unsigned long idle_stack(const struct ks_ram *ram, unsigned long task)
{
	unsigned long stack = untagged(ks_word_at(ram, task + offsetof(struct task_struct, stack)));
	unsigned int flags;
	pid_t pid;

	return PAGE_ALIGNED(stack) && ks_word_at(ram, stack) == STACK_END_MAGIC &&
	       ks_peek(ram, &flags, task + offsetof(struct task_struct, flags), sizeof(flags)) &&
	       ks_peek(ram, &pid, task + offsetof(struct task_struct, pid), sizeof(pid)) &&
	       flags & PF_IDLE && !pid ? stack : 0;
}

/* x86 has the stack among the CPU's variables, maps it again with guards, and notes its top word. */
static bool is_irq_stack_top(const struct ks_stale_search *search, unsigned long pointer)
{
	return IS_ENABLED(CONFIG_X86) && PAGE_ALIGNED(pointer + sizeof(long)) &&
	       is_vmalloc_addr((void *)pointer) &&
	       ks_within(&search->variables, (unsigned long)ks_readable(search->ram, pointer));
}

void ks_find_dead_stack(struct ks_stale_search *search, unsigned long pointer)
{
	const struct ks_ram *ram = search->ram;
	unsigned long stack = 0;

	if (pointer == (unsigned long)&init_task)
		stack = (unsigned long)lm_alias(init_task.stack);
	else if (ks_in_direct_map(pointer))
		stack = cached_stack(ram, pointer) ?: idle_stack(ram, pointer);
	else if (is_irq_stack_top(search, pointer))
		add_stack(search, pointer + sizeof(long) - IRQ_STACK_SIZE, IRQ_STACK_SIZE);
	if (stack)
		add_stack(search, stack, THREAD_SIZE);
}
