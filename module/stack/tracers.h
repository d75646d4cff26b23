/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Return probes and the graph tracer replace a return address with a trampoline,
 * and each notes in the task what its slot held. The kernel's unwinders undo that,
 * but on x86 they miss a probe that has replaced the graph tracer's trampoline, a
 * trampoline's copy, and before 5.16 any probe.
 * tracers.c has the ks_unwind() of both x86 back
 * ends, which looks those up in the tracers' notes. It writes to neither stack nor notes.
 */
#ifndef KS_TRACERS_H
#define KS_TRACERS_H

#include <linux/sched.h>
#include <asm/unwind.h>

/* What @slot held before any tracer replaced it, or 0 if none has. */
unsigned long ks_saved_address(const unsigned long *slot);
/* The same, but 0 for a slot that the graph tracer has to itself, which the unwinder gets right. */
unsigned long ks_saved_if_probed(const unsigned long *slot);

/* From the back end: the return address that the unwinder has just stepped to. */
unsigned long ks_unwinder_real_ip(const struct unwind_state *state);

#endif /* KS_TRACERS_H */
