/* SPDX-License-Identifier: GPL-2.0 */
/* Part of compat.h: ftrace, tracepoints and kprobes. */
#ifndef KS_COMPAT_TRACING_H
#define KS_COMPAT_TRACING_H

#include <linux/ftrace.h>
#include <linux/kprobes.h>
#include <linux/stacktrace.h>

/* Before 5.11, a callback of ftrace gets plain registers, and an instance names its probe. */
#ifndef KS_HAVE_FTRACE_REGS
#define ftrace_regs		pt_regs
#define ftrace_get_regs(regs)	(regs)
#endif
#ifndef KS_HAVE_GET_KRETPROBE
#define get_kretprobe(instance)	((instance)->rp)
#endif

/* An empty filter takes no memory. */
#ifndef KS_HAVE_FREE_FILTER
#define ftrace_free_filter(ops)	ftrace_set_filter(ops, NULL, 0, 1)
#endif

/* Whether @ip is in the section of interrupt handlers. Older kernels do not tell. */
static inline bool ks_is_irq_entry(unsigned long ip)
{
#ifdef KS_HAVE_IRQ_STACKS
	unsigned long trace[] = { ip, 0 };

	return filter_irq_stacks(trace, ARRAY_SIZE(trace)) == 1;
#else
	return false;
#endif
}

/* Since 6.2 ftrace gives arguments without full registers, which arm64 lacks. */
#if defined(KS_HAVE_FTRACE_ARGS) && defined(CONFIG_DYNAMIC_FTRACE_WITH_ARGS)
#define KS_FTRACE_FLAGS		FTRACE_OPS_FL_PERMANENT
#define ks_argument(fregs, n)	ftrace_regs_get_argument(fregs, n)
#elif defined(CONFIG_DYNAMIC_FTRACE_WITH_ARGS) && defined(CONFIG_X86_64)
#define KS_FTRACE_FLAGS		FTRACE_OPS_FL_PERMANENT
#define ks_argument(fregs, n)	regs_get_kernel_argument(&(fregs)->regs, n)
#elif defined(KS_HAVE_RECURSION_SAFE)
#define KS_FTRACE_FLAGS		(FTRACE_OPS_FL_PERMANENT | FTRACE_OPS_FL_SAVE_REGS | \
				 FTRACE_OPS_FL_RECURSION_SAFE)
#define ks_argument(fregs, n)	regs_get_kernel_argument(ftrace_get_regs(fregs), n)
#else
#define KS_FTRACE_FLAGS		(FTRACE_OPS_FL_PERMANENT | FTRACE_OPS_FL_SAVE_REGS)
#define ks_argument(fregs, n)	regs_get_kernel_argument(ftrace_get_regs(fregs), n)
#endif

/* Later kernels call tracepoint probes preemptibly. This holds to the end of the block. */
#ifdef KS_HAVE_PREEMPTIBLE_TRACEPOINTS
#define ks_stay_on_cpu()	guard(preempt_notrace)()
#else
#define ks_stay_on_cpu()	do { } while (0)
#endif

/* x86 runs kprobes with interrupts on, and skips those that an interrupt hits meanwhile. */
#define KS_KPROBES_MISS_NESTED \
	(IS_ENABLED(CONFIG_KPROBES_ON_FTRACE) && IS_ENABLED(CONFIG_KRETPROBE_ON_RETHOOK))

/* Since 5.16, a return probe's handler is told where it returns to, and unwinders see through it. */
#define KS_PROBES_ARE_TRANSPARENT __is_defined(KS_HAVE_KRETPROBE_RET_ADDR)

/* Later kernels also pass the return address to a rethook's handler. Defines one. */
#define KS_DEFINE_RETHOOK_HANDLER(name, function)						\
	static __maybe_unused void name##_3(struct rethook_node *node, void *data,		\
					    struct pt_regs *regs)				\
	{											\
		function(node, data, regs);							\
	}											\
	static __maybe_unused void name##_4(struct rethook_node *node, void *data,		\
					    unsigned long address, struct pt_regs *regs)	\
	{											\
		function(node, data, regs);							\
	}											\
	static const rethook_handler_t name =							\
		__builtin_choose_expr(__same_type(&name##_3, rethook_handler_t), name##_3, name##_4)

/* Since 6.7 each CPU has a ring with room for all of a return probe's instances. */
#define KS_KRETPROBE_RINGS (__is_defined(KS_HAVE_OBJPOOL) ? num_possible_cpus() : 0)

/* How far a function's call to ftrace can be from its start: past a landing pad and a move. */
#define KS_FENTRY_REACH 8

/* Where ftrace does not serve it, a kprobe is a breakpoint in place of an instruction. */
#define ks_kprobe_is_armed(kp) (READ_ONCE(*(kp)->addr) != (kp)->opcode)

/*
 * The words in use on the graph tracer's stack for this task, or less than 1. Before
 * 6.11 that is an array of entries, and the index is that of the last one.
 */
static inline long ks_graph_stack_words(void)
{
#ifdef CONFIG_FUNCTION_GRAPH_TRACER
	const long unit = sizeof(*current->ret_stack) / sizeof(long);

	/* The tracer sets these from another CPU when it starts, the index first. */
	if (data_race(smp_load_acquire(&current->ret_stack)))
		return (current->curr_ret_stack + (unit > 1)) * unit;
#endif
	return 0;
}

#endif /* KS_COMPAT_TRACING_H */
