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
 * A name takes long to look up, so a descriptor can be added without one. It then
 * waits on a list for ks_frames_name().
 *
 * Context:  find and add: hook context, lock-free. Name and drop sleep, and the
 *           caller serialises them. Maintain the index and its arena from a worker.
 * Ordering: a descriptor is complete when it is found, but for its labels. They
 *           are once ks_frame_has_name() is true.
 * Full:     ks_frames_add() stops early, and ks_frames_add_unnamed() returns NULL.
 */
#ifndef KS_FRAMES_H
#define KS_FRAMES_H

#include <linux/bitops.h>

#include "labels.h"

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
	KS_FRAME_FIXED,		/* its callers are the same in every stack */
	KS_FRAME_ENTRY,		/* a stack is whole if it ends here, but it may go on */
	KS_FRAME_PAGE_FRAG,	/* makes a pool of this kind grow */
	KS_FRAME_PAGE_POOL,
	KS_FRAME_MEMPOOL,
	KS_FRAME_DMA_POOL,
};

/**
 * struct ks_frame - a descriptor
 * @ip: the return address; 0 once dropped
 * @flags: bits of &enum ks_frame_flag
 * @step: how to reach the caller, in the unwinder's own format; 0 if that is not known
 * @name: as reports print it; &ks_unnamed until it is known
 * @function: the function alone; likewise
 * @module: NULL in the kernel image
 * @ref: this descriptor in the arena; 0 in a draft
 * @namesake: private: the next descriptor with the same @name, or the next to be named
 */
struct ks_frame {
	unsigned long ip;
	unsigned long flags;
	u64 step;
	struct ks_label *name;
	const struct ks_label *function;
	const struct ks_label *module;
	u32 ref;
	u32 namesake;
};

struct ks_frames {
	struct ks_index index;
	u32 unnamed;	/* the first descriptor to be named */
};

extern struct ks_label ks_unnamed;

int ks_frames_init(struct ks_frames *frames, struct ks_arena *arena, u32 slots);
void ks_frames_destroy(struct ks_frames *frames);

/* Any context. Some descriptor that has had this name, or NULL. */
const struct ks_frame *ks_frames_of_name(struct ks_frames *frames, const struct ks_label *name);
/* Returns how many of @drafts are now in the table. Present ones stay as they are. */
unsigned int ks_frames_add(struct ks_frames *frames, const struct ks_frame *drafts,
			   unsigned int count);
/* Returns the descriptor of the draft's address. This never takes a dropped one. */
struct ks_frame *ks_frames_add_unnamed(struct ks_frames *frames, const struct ks_frame *draft);
/* Have @name set the labels of each descriptor that waits. False if some have to wait on. */
bool ks_frames_name(struct ks_frames *frames, bool (*name)(struct ks_frame *frame, void *arg),
		    void *arg);
/* Drop the batch of addresses that @gone picks. No CPU may be running that code. */
void ks_frames_drop(struct ks_frames *frames, bool (*gone)(unsigned long ip, void *arg),
		    void *arg);

static inline u32 ks_frames_hash(unsigned long ip)
{
	return hash_64(ip, 32);
}

static inline bool ks_frame_has_ip(const void *entry, const void *key)
{
	const struct ks_frame *frame = entry;

	return READ_ONCE(frame->ip) == *(const unsigned long *)key;
}

/* NULL is an ordinary result: the address has not been added. */
static __always_inline struct ks_frame *ks_frames_find(struct ks_frames *frames, unsigned long ip)
{
	return ks_index_find(&frames->index, ks_frames_hash(ip), ks_frame_has_ip, &ip);
}

static inline bool ks_frame_is(const struct ks_frame *frame, enum ks_frame_flag flag)
{
	return test_bit(flag, &frame->flags);
}

static inline bool ks_frame_has_name(const struct ks_frame *frame)
{
	/* Pairs with the release in ks_frame_set_name(). */
	return smp_load_acquire(&frame->name) != &ks_unnamed;
}

/* Several CPUs may do this at once, as they all have the same labels. */
static inline void ks_frame_set_name(struct ks_frame *frame, struct ks_label *name,
				     const struct ks_label *function, const struct ks_label *module)
{
	WRITE_ONCE(frame->function, function);
	WRITE_ONCE(frame->module, module);
	/* Pairs with the acquire in ks_frame_has_name(). */
	smp_store_release(&frame->name, name);
}

#endif /* KS_FRAMES_H */
