/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The contexts table interns a sequence of frames, compared in full, to one
 * pointer. The idea is that of Callgrind's call contexts. rules.h decides which
 * frames of a stack make its context, and trails.h is the cache in front.
 *
 * Context:  ks_contexts_intern(): hook context, lock-free. Maintain the index
 *           and its arena from a worker.
 * Ordering: a context is complete when it is returned, and never changes.
 * Full:     the index grows at 80%. At 95%, or with the arena empty,
 *           ks_contexts_intern() returns NULL for new sequences.
 */
#ifndef KS_CONTEXTS_H
#define KS_CONTEXTS_H

#include "frames.h"

#define KS_MAX_DEPTH 64

/* An interrupt starts a context of its own. */
enum ks_level {
	KS_TASK,
	KS_SOFTIRQ,
	KS_HARDIRQ,
};

/* Why a context ends before its stack does. */
enum ks_cut {
	KS_CUT_NONE,
	KS_CUT_DEPTH,		/* by the depth setting or a depth rule */
	KS_CUT_UNWINDER,	/* the next frame could not be found */
	KS_CUT_MEMORY,		/* the tables had no room for more */
};

/**
 * struct ks_context - a call stack
 * @unloaded: bit i is set if frame i's module has unloaded since
 * @level: an &enum ks_level
 * @cut: an &enum ks_cut
 * @depth: the number of @frames; an interned context has no room for more
 * @frames: innermost first
 */
struct ks_context {
	u64 unloaded;
	u16 level;
	u16 cut;
	u32 depth;
	const struct ks_frame *frames[KS_MAX_DEPTH];
};

struct ks_contexts {
	struct ks_index index;
};

int ks_contexts_init(struct ks_contexts *contexts, struct ks_arena *arena, u32 slots);
void ks_contexts_destroy(struct ks_contexts *contexts);

u32 ks_context_hash(const struct ks_context *context);
const struct ks_context *ks_contexts_intern(struct ks_contexts *contexts,
					    const struct ks_context *draft, u32 hash);

/* The position of the innermost frame in a module, or -1. */
int ks_context_module_frame(const struct ks_context *context);

static inline size_t ks_context_bytes(const struct ks_context *context)
{
	return offsetof(struct ks_context, frames) + context->depth * sizeof(context->frames[0]);
}

#endif /* KS_CONTEXTS_H */
