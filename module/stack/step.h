/* SPDX-License-Identifier: GPL-2.0 */
/* How a descriptor says where its caller's frame is. */
#ifndef KS_STEP_H
#define KS_STEP_H

#include "tables/frames.h"

/* Where the caller's stack pointer is. Its return address lies just below. */
enum ks_step_base {
	KS_STEP_UNUSUAL,	/* only the kernel's unwinder knows */
	KS_STEP_SP,		/* sp + sp_offset */
	KS_STEP_BP,		/* bp + sp_offset */
	KS_STEP_BP_INDIRECT,	/* *(bp + sp_offset), after realigning the stack */
};

/* If @saves_bp, the caller's bp is at @bp_offset from the register in @base. */
struct ks_step {
	u8 base;
	bool saves_bp;
	s16 sp_offset;
	s16 bp_offset;
};

/* With frame pointers, every function has this one. */
#define KS_CHAIN_STEP ((struct ks_step){ KS_STEP_BP, true, 2 * sizeof(long), 0 })

static __always_inline const struct ks_step *ks_step_of(const struct ks_frame *frame)
{
	BUILD_BUG_ON(sizeof(struct ks_step) > sizeof(frame->step));
	return (const struct ks_step *)&frame->step;
}

static inline void ks_set_step(struct ks_frame *frame, struct ks_step step)
{
	memcpy(&frame->step, &step, sizeof(step));
}

#endif /* KS_STEP_H */
