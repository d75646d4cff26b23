/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The three ways in which we hook the kernel. Each allocator lists its probes.
 * Their order is free, as a kind is recorded only while all are attached.
 * Handlers run with preemption off.
 */
#ifndef KS_PROBES_H
#define KS_PROBES_H

#include <linux/tracepoint.h>

#include "fentry.h"
#include "record/config.h"

struct ks_probe {
	const char *name;
	/* One of these three is set. */
	void *on_event;
	void (*on_entry)(struct ftrace_regs *regs);
	kretprobe_handler_t on_return;
	/* A return probe's entry handler, and the bytes that it passes on. */
	kretprobe_handler_t before;
	size_t data_size;
	/* Optional, and only a shortcut: at entry, says that the return is of no interest. */
	bool (*needless)(struct pt_regs *regs);
	/* Others do its work if the kernel has no such function. */
	bool optional;

	/* The rest is private. */
	bool attached;
	bool absent;
	struct tracepoint *tracepoint;
	struct ks_fentry fentry;
	struct kretprobe kretprobe;
};

/* Each of these breaks the build if the kernel's prototype is not what we expect. */
#define KS_TRACEPOINT(event, handler) {							\
	.name = #event,									\
	.on_event = _Generic((typeof(check_trace_callback_type_##event(handler)) *)0,	\
			     void * : handler),						\
}

#define KS_FUNCTION(function, type) \
	(&__stringify(function)[BUILD_BUG_ON_ZERO(!__same_type(function, type))])

/* Unlike a kprobe, this also sees calls from an interrupt inside another probe. */
#define KS_ENTRY(function, type, handler, ...) \
	{ .name = KS_FUNCTION(function, type), .on_entry = handler, __VA_ARGS__ }

#define KS_RETURN(function, type, entry_handler, handler, data, ...) {		\
	.name = KS_FUNCTION(function, type),						\
	.before = entry_handler, .on_return = handler, .data_size = sizeof(data),	\
	__VA_ARGS__									\
}

/* Each list ends in an empty probe. */
extern struct ks_probe ks_slab_probes[];
extern struct ks_probe ks_page_probes[];
extern struct ks_probe ks_vmalloc_probes[];
extern struct ks_probe ks_percpu_probes[];
/* private.c fills these in, and they come and go by twos. */
extern struct ks_probe ks_private_probes[KS_MAX_POOLS][2];

/* The kinds whose probes @track needs. User pages are seen by those of all pages. */
unsigned int ks_probes_kinds(unsigned int track);
/* Under ks_lock; @track is as in the config. A failure is logged, and may leave some attached. */
int ks_probes_attach(unsigned int track);
/* Under ks_lock. Returns once no handler of a detached probe runs. */
void ks_probes_detach_except(unsigned int track);
/* Under ks_lock. These two do the same for one of the pairs of private.c. */
int ks_probes_attach_pair(struct ks_probe pair[2]);
void ks_probes_detach_pair(struct ks_probe pair[2]);
/* The last step of an unload. It never returns if the kernel would go on to call freed code. */
void ks_probes_exit(void);
/* Under ks_lock. How often the kernel has skipped a return probe. */
unsigned long ks_probes_missed(void);
/* Under ks_lock. Whether root has switched off all kprobes, and some of ours with them. */
bool ks_probes_disarmed(void);
/*
 * Under ks_lock. Run the handlers of the return probe on @function, as if that had been
 * given @argument first and had returned @result. They must look at nothing else.
 */
int ks_probes_simulate(const char *function, void *argument, void *result);

#endif /* KS_PROBES_H */
