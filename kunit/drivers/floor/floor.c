// SPDX-License-Identifier: GPL-2.0
/*
 * The hooks of kallsites, left empty: what the kernel charges for calling a
 * profiler before the profiler has done anything.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/ftrace.h>
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/tracepoint.h>
#include <trace/events/filemap.h>
#include <trace/events/kmem.h>
#include <trace/events/percpu.h>

#include "kernel/compat.h"

#define ALLOCATOR(name) __stringify(KS_NOPROF(name))

#define DEFINE_PROBE(event, ...)					\
	static void on_##event(void *data, __VA_ARGS__)			\
	{								\
		check_trace_callback_type_##event(on_##event);		\
	}

DEFINE_PROBE(kmalloc, unsigned long site, const void *ptr, size_t asked,
	     size_t given, gfp_t gfp, int node)
DEFINE_PROBE(kmem_cache_alloc, unsigned long site, const void *ptr,
	     struct kmem_cache *cache, gfp_t gfp, int node)
DEFINE_PROBE(kfree, unsigned long site, const void *ptr)
DEFINE_PROBE(kmem_cache_free, unsigned long site, const void *ptr,
	     const struct kmem_cache *cache)
DEFINE_PROBE(mm_page_alloc, struct page *page, unsigned int order, gfp_t gfp,
	     int migratetype)
DEFINE_PROBE(mm_page_free, struct page *page, unsigned int order)
DEFINE_PROBE(mm_filemap_add_to_page_cache, struct folio *folio)
DEFINE_PROBE(percpu_alloc_percpu, unsigned long site, bool reserved,
	     bool atomic, size_t size, size_t align, void *base, int off,
	     void __percpu *ptr, size_t given, gfp_t gfp)
DEFINE_PROBE(percpu_free_percpu, void *base, int off, void __percpu *ptr)

static struct event {
	const char *name;
	void *probe;
	struct tracepoint *attached;
} events[] = {
	{ "kmalloc", on_kmalloc },
	{ "kmem_cache_alloc", on_kmem_cache_alloc },
	{ "kfree", on_kfree },
	{ "kmem_cache_free", on_kmem_cache_free },
	{ "mm_page_alloc", on_mm_page_alloc },
	{ "mm_page_free", on_mm_page_free },
	{ "mm_filemap_add_to_page_cache", on_mm_filemap_add_to_page_cache },
	{ "percpu_alloc_percpu", on_percpu_alloc_percpu },
	{ "percpu_free_percpu", on_percpu_free_percpu },
};

/* An ops to a function, so that each gets a trampoline of its own. */
static struct entry {
	char *name;
	bool attached;
	struct ftrace_ops ops;
} entries[] = {
	{ "kmem_cache_free_bulk" },
	{ __stringify(KS_KREALLOC) },
	{ "kmem_cache_destroy" },
	{ "split_page" },
	{ __stringify(KS_REPLACE_PAGE_CACHE) },
	{ "vfree" },
#ifdef vrealloc
	{ "remove_vm_area" },
#else
	{ "vfree_atomic" },
#endif
	{ "ksize" },
};

static struct kretprobe bulk_objects = {
	.kp.symbol_name = ALLOCATOR(kmem_cache_alloc_bulk),
};

static struct kretprobe bulk_pages = {
	.kp.symbol_name = __stringify(KS_ALLOC_PAGES_BULK),
};

static struct kretprobe areas = {
	.kp.symbol_name = ALLOCATOR(__vmalloc_node_range),
};

static struct kretprobe *returns[] = { &bulk_objects, &bulk_pages, &areas };

static void notrace on_entry(unsigned long ip, unsigned long parent_ip,
			     struct ftrace_ops *ops, struct ftrace_regs *regs)
{
}

static int on_return(struct kretprobe_instance *call, struct pt_regs *regs)
{
	return 0;
}

static void attach_if_named(struct tracepoint *point, void *data)
{
	struct event *event = data;

	if (!strcmp(point->name, event->name) &&
	    !tracepoint_probe_register(point, event->probe, NULL))
		event->attached = point;
}

static bool attach_entry(struct entry *entry)
{
	struct ftrace_ops *ops = &entry->ops;

	ops->func = on_entry;
	ops->flags = FTRACE_OPS_FL_PERMANENT;
	if (!IS_ENABLED(CONFIG_DYNAMIC_FTRACE_WITH_ARGS))
		ops->flags |= FTRACE_OPS_FL_SAVE_REGS;
	entry->attached =
		!ftrace_set_filter(ops, entry->name, strlen(entry->name), 1) &&
		!register_ftrace_function(ops);
	return entry->attached;
}

static void detach_events_and_entries(void)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(events); i++)
		if (events[i].attached)
			tracepoint_probe_unregister(events[i].attached,
						    events[i].probe, NULL);
	for (i = 0; i < ARRAY_SIZE(entries); i++) {
		if (entries[i].attached)
			unregister_ftrace_function(&entries[i].ops);
		ftrace_free_filter(&entries[i].ops);
	}
	tracepoint_synchronize_unregister();
}

static int __init give_up(const char *hook)
{
	pr_err("cannot attach to %s\n", hook);
	detach_events_and_entries();
	return -ENODEV;
}

static int __init floor_init(void)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(events); i++) {
		for_each_kernel_tracepoint(attach_if_named, &events[i]);
		if (!events[i].attached)
			return give_up(events[i].name);
	}
	for (i = 0; i < ARRAY_SIZE(entries); i++)
		if (!attach_entry(&entries[i]))
			return give_up(entries[i].name);
	for (i = 0; i < ARRAY_SIZE(returns); i++)
		returns[i]->handler = on_return;
	if (register_kretprobes(returns, ARRAY_SIZE(returns)))
		return give_up("the returns of the bulk allocators and vmalloc");
	return 0;
}

static void __exit floor_exit(void)
{
	unregister_kretprobes(returns, ARRAY_SIZE(returns));
	detach_events_and_entries();
}

module_init(floor_init);
module_exit(floor_exit);
MODULE_DESCRIPTION("The hooks of kallsites, left empty");
MODULE_LICENSE("GPL");
