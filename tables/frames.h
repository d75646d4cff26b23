/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The frames table maps a return address to a descriptor: how to reach the
 * caller's frame, what part the code plays, and its name. The idea is that of
 * OCaml's frame descriptors. The index is at most half full.
 *
 * A dropped descriptor keeps its name, for the contexts that point to it. It is
 * used again when code of the same name returns, at whatever address, so that
 * reloading a module takes no more memory.
 *
 * Context:  find and add: hook context, lock-free. Drop sleeps. Maintain the
 *           index and its arena from a worker.
 * Ordering: a descriptor is complete when it is found.
 * Full:     ks_frames_add() stops early.
 */
#ifndef KS_FRAMES_H
#define KS_FRAMES_H

#include <linux/bitops.h>

#include "labels.h"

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

enum ks_frame_flag {
	KS_FRAME_CALL_SITE,	/* the first frame of some site */
	KS_FRAME_IN_SLAB,	/* inside an allocator, on the way from its caller */
	KS_FRAME_IN_PAGE,
	KS_FRAME_IN_VMALLOC,
	KS_FRAME_IN_PERCPU,
	KS_FRAME_BACKING,	/* takes pages that another hook accounts for */
	KS_FRAME_REPEATS,	/* its event is repeated, if the slab is its caller */
	KS_FRAME_USER,		/* takes user pages or page cache */
	KS_FRAME_OWN,		/* in this module */
	KS_FRAME_END,		/* the outermost frame of a thread or an interrupt */
	KS_FRAME_DROPPED,	/* the code is gone */
	KS_FRAME_FLAGS,		/* reports show those above */
	KS_FRAME_ENTRY,		/* a stack is whole if it ends here, but it may go on */
};

/**
 * struct ks_frame - a descriptor
 * @ip: the return address; 0 once dropped
 * @flags: bits of &enum ks_frame_flag
 * @step: how to reach the caller
 * @name: as reports print it
 * @function: the function alone
 * @module: NULL in the kernel image
 * @ref: private: this descriptor in the arena
 * @namesake: private: the next descriptor with the same @name
 */
struct ks_frame {
	unsigned long ip;
	unsigned long flags;
	struct ks_step step;
	struct ks_label *name;
	const struct ks_label *function;
	const struct ks_label *module;
	u32 ref;
	u32 namesake;
};

struct ks_frames {
	struct ks_index index;
};

int ks_frames_init(struct ks_frames *frames, struct ks_arena *arena, u32 slots);
void ks_frames_destroy(struct ks_frames *frames);

/* NULL is an ordinary result: the address has not been added. */
struct ks_frame *ks_frames_find(struct ks_frames *frames, unsigned long ip);
/* Returns how many of @drafts are now in the table. Present ones stay as they are. */
unsigned int ks_frames_add(struct ks_frames *frames, const struct ks_frame *drafts,
			   unsigned int count);
/* Drop the batch of addresses that @gone picks. No CPU may be running that code. */
void ks_frames_drop(struct ks_frames *frames, bool (*gone)(unsigned long ip, void *arg),
		    void *arg);

static inline u32 ks_frames_hash(unsigned long ip)
{
	return hash_64(ip, 32);
}

static inline bool ks_frame_is(const struct ks_frame *frame, enum ks_frame_flag flag)
{
	return test_bit(flag, &frame->flags);
}

#endif /* KS_FRAMES_H */
