// SPDX-License-Identifier: GPL-2.0
#include <linux/kasan.h>
#include <linux/pid_namespace.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>

#include "kernel/compat.h"
#include "kernel/modules.h"
#include "regions.h"

struct ks_region {
	unsigned long start;
	unsigned long end;
	enum ks_source_kind kind;
	pid_t pid;
};

/* Past the room, this only counts. */
static void add(struct ks_regions *regions, enum ks_source_kind kind, unsigned long start,
		size_t bytes, pid_t pid)
{
	if (bytes && regions->count++ < regions->room)
		regions->list[regions->count - 1] =
			(struct ks_region){ start, start + bytes, kind, pid };
}

static unsigned long stack_of(const struct task_struct *task)
{
	return (unsigned long)kasan_reset_tag(READ_ONCE(task->stack));
}

static void add_stacks(struct ks_regions *regions)
{
	struct task_struct *process, *task;

	guard(rcu)();
	for_each_process_thread(process, task) {
		unsigned long stack = stack_of(task);

		if (stack)
			add(regions, KS_FROM_STACK, stack, THREAD_SIZE, task->pid);
	}
}

/* Also finds the end of the per-CPU variables: those of modules follow the kernel's. */
static void add_modules(struct ks_regions *regions)
{
	unsigned long percpu_end = ks_static_percpu_start();
	struct module *module;
	unsigned int part;

	guard(rcu)();
	ks_for_each_module(module) {
		for (part = 0; part < KS_MODULE_PARTS; part++) {
			struct ks_span span = ks_module_span(module, part);

			add(regions, KS_FROM_MODULE, span.start, span.bytes, 0);
		}
		if (ks_module_percpu_size(module))
			percpu_end = max(percpu_end,
					 ks_module_percpu(module) + ks_module_percpu_size(module));
	}
	regions->static_percpu.start = ks_static_percpu_start();
	regions->static_percpu.bytes = percpu_end - regions->static_percpu.start;
}

static void add_percpu_pages(struct ks_regions *regions, unsigned long start, unsigned long end)
{
	add(regions, KS_FROM_PERCPU, start & PAGE_MASK, PAGE_ALIGN(end) - (start & PAGE_MASK), 0);
}

static void list_regions(struct ks_regions *regions)
{
	const struct ks_heap *heap = regions->marking->heap;
	const struct ks_object *object;
	unsigned long reach = 0;

	regions->count = 0;
	add_stacks(regions);
	add_modules(regions);
	add_percpu_pages(regions, regions->static_percpu.start,
			 regions->static_percpu.start + regions->static_percpu.bytes);
	ks_for_each_object(object, heap) {
		if (ks_object_kind(object) == KS_PERCPU && object->end > reach) {
			add_percpu_pages(regions, max(object->start, reach), object->end);
			reach = PAGE_ALIGN(object->end);
		}
		ks_workers_yield(heap->workers);
	}
}

static void claim(struct ks_page_walk *walk, const struct ks_region *region)
{
	struct ks_object *object;
	int cpu;

	if (region->kind == KS_FROM_PERCPU) {
		for_each_possible_cpu(cpu)
			ks_page_walk_skip(walk, region->start + per_cpu_offset(cpu),
					  region->end + per_cpu_offset(cpu));
		return;
	}
	ks_page_walk_skip(walk, region->start, region->end);
	ks_for_each_object_in(object, walk->marking->heap, region->start, region->end)
		if (object->start >= region->start && object->end <= region->end)
			atomic_or(KS_OBJECT_COVERED, &object->state);
}

int ks_regions_find(struct ks_regions *regions, struct ks_page_walk *walk)
{
	struct ks_workers *workers = walk->marking->heap->workers;
	unsigned int i;

	regions->marking = walk->marking;
	for (list_regions(regions); regions->count > regions->room; list_regions(regions)) {
		regions->room = regions->count + regions->count / 4;
		regions->list = ks_workers_alloc(workers, regions->room, sizeof(*regions->list));
		if (!regions->list)
			return workers->err;
	}
	for (i = 0; i < regions->count; i++)
		claim(walk, &regions->list[i]);
	return workers->err;
}

/*
 * Where the part of a stack that is in use begins. That of a task that is running
 * is not known. @switches changes whenever the task has run.
 */
static unsigned long stack_in_use(struct ks_marker *marker, const struct ks_region *stack,
				  unsigned long *switches)
{
	const struct ks_workers *workers = marker->reader.heap->workers;
	struct task_struct *task;
	unsigned long sp;

	guard(rcu)();
	task = pid_task(find_pid_ns(stack->pid, &init_pid_ns), PIDTYPE_PID);
	if (!task || stack_of(task) != stack->start) {
		marker->source.kind = KS_FROM_UNTRACKED;
		return stack->start;
	}
	/* A torn name does no harm, and stays terminated. */
	data_race(memcpy(marker->source.comm, task->comm, TASK_COMM_LEN - 1));
	if (task == workers->leader)
		return workers->leader_sp;
	if (ks_workers_include(workers, task))
		return stack->end;
	*switches = READ_ONCE(task->nvcsw) + READ_ONCE(task->nivcsw);
	/* The caller asks again afterwards, in case the task ran. */
	sp = (unsigned long)kasan_reset_tag((void *)data_race(ks_saved_sp(task)));
	return ks_task_on_cpu(task) || sp < stack->start || sp > stack->end ? stack->start : sp;
}

static void read_stack(struct ks_marker *marker, const struct ks_region *stack)
{
	unsigned long before = 0, after = 0, from = stack_in_use(marker, stack, &before);

	marker->source.pid = stack->pid;
	ks_read_range(&marker->reader, from, stack->end, ks_mark_words);
	if (from != stack->end && (stack_in_use(marker, stack, &after) < from || after != before))
		ks_read_range(&marker->reader, stack->start, stack->end, ks_mark_words);
}

static void read_regions(void *arg, unsigned int id)
{
	struct ks_regions *regions = arg;
	struct ks_marker *marker = &regions->marking->markers[id];
	struct ks_reader *reader = &marker->reader;
	unsigned long number, to;
	int cpu;

	while (ks_workers_claim(reader->heap->workers, regions->count, 1, &number, &to)) {
		const struct ks_region *region = &regions->list[number];

		ks_set_source(marker, region->kind);
		if (region->kind == KS_FROM_STACK) {
			read_stack(marker, region);
		} else if (region->kind == KS_FROM_MODULE) {
			ks_read_range(reader, region->start, region->end, ks_mark_words);
		} else {
			for_each_possible_cpu(cpu) {
				reader->shift = per_cpu_offset(cpu);
				ks_read_gaps(reader, region->start, region->end, ks_mark_words);
			}
		}
	}
}

int ks_regions_read(struct ks_regions *regions)
{
	return ks_workers_run(regions->marking->heap->workers, read_regions, regions);
}
