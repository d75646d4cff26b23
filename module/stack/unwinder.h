/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The kernel's unwinder. Kbuild picks one back end for it: orc.c or frame_pointer.c on
 * x86-64, and otherwise generic.c.
 */
#ifndef KS_UNWINDER_H
#define KS_UNWINDER_H

#include "origin.h"
#include "tables/frames.h"

void ks_unwinder_init(void);
/* Any context. From the ip of @frame, set its step or %KS_FRAME_END, if the back end can. */
void ks_unwinder_learn(struct ks_frame *frame);
/*
 * Hook context. As stack_trace_save(), but right under other tracers too. A return
 * probe's handler gives its origin in @returning, and all others NULL.
 */
unsigned int ks_unwind(unsigned long *list, unsigned int room, const struct ks_origin *returning);

#endif /* KS_UNWINDER_H */
