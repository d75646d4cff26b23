/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The state of the search for holders. To claim an object is to give it a path. The first
 * claim stands, unless an equal one makes the object shared.
 */
#ifndef KS_CLAIMS_H
#define KS_CLAIMS_H

#include <linux/kallsyms.h>

#include "kernel/structs/mount.h"
#include "paths.h"
#include "scan/mark/read.h"

#define KS_STATIC_ANCHORS 8

/* What the search set out from. A namespace that one process keeps is still lasting. */
enum ks_origin {
	KS_LASTING,
	KS_VARIABLE,
	KS_PROCESS,
	KS_WINDOW,	/* a file of sysfs or the like, which shows what others hold */
};

/* How well a word shows that its owner holds its target. Each round follows weaker ones. */
enum ks_strength {
	KS_POINTER,	/* to the start of an object, and no link of a list or a tree */
	KS_HEAD,	/* of a list or a tree; or a pointer into an object */
	KS_NEIGHBOUR,	/* from one entry of a list or a tree to another */
};

/**
 * struct ks_claim - of one object or block
 * @step: the last of its path, or 0
 * @origin: an enum ks_origin
 * @anchored: it was claimed by its type, so no pointer changes that
 * @queued: it is to be read in this round
 * @pending: it is to be read in a later one: it has not been, or has weaker references
 * @followed: of an open file: what it leads to is claimed
 * @dying: it is a removed cgroup, or a controller's part of one
 * @cgroup: the former
 */
struct ks_claim {
	u32 step:KS_STEP_BITS;
	u32 origin:2;
	u32 anchored:1;
	u32 queued:1;
	u32 pending:1;
	u32 followed:1;
	u32 dying:1;
	u32 cgroup:1;
};

/**
 * struct ks_referrer - the memory that is being read
 * @step: its path; of variables, that of the one in @span, or 0 if that holds nothing
 * @origin: of its claim
 * @span: its addresses
 * @variables: it is static data, whose variables get their steps as they are needed
 * @percpu: each CPU's copy is read
 * @passed_over: it has references that are too weak for this round
 */
struct ks_referrer {
	u32 step;
	enum ks_origin origin;
	struct ks_span span;
	bool variables;
	bool percpu;
	bool passed_over;
};

/**
 * struct ks_claims - the search
 * @heap: the objects
 * @ram: the heap's
 * @paths: the result
 * @lookup: of the held objects
 * @sieve: only its spans are set: all that may lead to an object or to pages
 * @each: for the heap's objects, and then for @blocks
 * @blocks: memory that is no object of the heap, but is read as one
 * @block_count: of @blocks
 * @block_room: for @blocks
 * @charged: a bit for each page that a holder has been given, or that none is to get
 * @first: the queue: the number of its first object, plus one
 * @last: likewise
 * @weakest: that this round follows
 * @referrer: what is being read
 * @reader: for that
 * @last_step: a parent, a handle, and their ks_objects_step()
 * @statics: anchors that are variables, such as init_net
 * @static_count: of @statics
 * @things: see things.h
 * @thing_bits: the log2 of their room
 * @thing_count: of @things
 * @vfs: the layout of mounts
 * @name: room for a path
 * @text: and for a name
 */
struct ks_claims {
	struct ks_heap *heap;
	const struct ks_ram *ram;
	struct ks_paths *paths;
	struct ks_lookup *lookup;
	struct ks_lookup sieve;
	struct ks_claim *each;
	struct ks_object *blocks;
	u32 block_count;
	u32 block_room;
	unsigned long *charged;
	u32 first;
	u32 last;
	enum ks_strength weakest;
	struct ks_referrer referrer;
	struct ks_reader reader;
	u32 last_step[3];
	struct ks_span statics[KS_STATIC_ANCHORS];
	unsigned int static_count;
	struct ks_thing *things;
	unsigned int thing_bits;
	unsigned int thing_count;
	struct ks_vfs vfs;
	struct ks_name name;
	char text[KSYM_SYMBOL_LEN];
};

/* Claim an unclaimed object for the referrer, and queue it. */
void ks_claim(struct ks_claims *claims, struct ks_object *object);
/* A second holder has as good a claim as the first. */
void ks_share(struct ks_claims *claims, struct ks_object *object);
void ks_enqueue(struct ks_claims *claims, u32 number);
/* The number of the next object or block, plus one; 0 if the queue is empty. */
u32 ks_dequeue(struct ks_claims *claims);

/*
 * Claim what @pointer points into, whose type is known. If that is no object of the heap, its
 * @bytes are read all the same. Returns its claim, or NULL.
 */
struct ks_claim *ks_anchor(struct ks_claims *claims, u32 parent, enum ks_origin origin,
			   const void *pointer, size_t bytes);
/* The same for an object of the heap. */
struct ks_claim *ks_anchor_object(struct ks_claims *claims, u32 parent, enum ks_origin origin,
				  struct ks_object *object);
/* Have memory that is no object read in a later round. NULL if there is no room. */
struct ks_claim *ks_add_block(struct ks_claims *claims, u32 step, enum ks_origin origin,
			      unsigned long start, unsigned long end);

/* The held object that @pointer points into, or NULL. */
static inline struct ks_object *ks_held_at(const struct ks_claims *claims, const void *pointer)
{
	struct ks_object *object = ks_object_at(claims->lookup, (unsigned long)pointer);

	return object && ks_is_held(object) ? object : NULL;
}

static inline struct ks_claim *ks_claim_of(const struct ks_claims *claims,
					   const struct ks_object *object)
{
	return &claims->each[object - claims->heap->objects];
}

static inline struct ks_object *ks_numbered(const struct ks_claims *claims, u32 number)
{
	const struct ks_heap *heap = claims->heap;

	return number < heap->count ? &heap->objects[number] :
				      &claims->blocks[number - heap->count];
}

static inline bool ks_same_holder(const struct ks_claims *claims, u32 a, u32 b)
{
	return ks_step_at(claims->paths, a)->holder == ks_step_at(claims->paths, b)->holder;
}

static inline void ks_leave_out(const struct ks_claims *claims, const char *what)
{
	claims->paths->partial = claims->paths->partial ?: what;
}

/* False once the scan has failed. */
static inline bool ks_claims_yield(const struct ks_claims *claims)
{
	return ks_workers_yield(claims->heap->workers);
}

#define ks_text_step(claims, parent, ...) \
	ks_named_step((claims)->paths, parent, KS_STEP_TEXT, __VA_ARGS__)

#endif /* KS_CLAIMS_H */
