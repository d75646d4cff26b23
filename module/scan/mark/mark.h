/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Spreads retainers from the roots. A pointer adds the name of its source to its
 * target's set, but between objects of one site it passes the whole set along. An
 * object is read when it is first reached, and again when its set has grown and it
 * has such links. Sets only grow, up to MANY, so that ends. Groups pass nothing along,
 * as the millions of dentries and inodes would each be read many times.
 */
#ifndef KS_SCAN_MARK_H
#define KS_SCAN_MARK_H

#include "names.h"
#include "read.h"
#include "stale.h"

/**
 * struct ks_marker - one worker's
 * @marking: what all share
 * @reader: hands memory to ks_mark_words()
 * @source: what it is reading
 * @namer: for that
 * @list: objects that it has reached, and is still to read
 * @last_word: the last that it has read, for a reference that lies across two reads
 * @last_end: the address after that word
 */
struct ks_marker {
	struct ks_marking *marking;
	struct ks_reader reader;
	struct ks_source source;
	struct ks_namer namer;
	u32 list;
	unsigned long last_word;
	unsigned long last_end;
};

/**
 * struct ks_marking - what all workers share
 * @heap: the objects to mark
 * @lookup: of those that are not settled
 * @stale: memory whose pointers do not count
 * @names: of the retainers
 * @thorough: references in disguise count too
 * @markers: one for each worker
 */
struct ks_marking {
	struct ks_heap *heap;
	struct ks_lookup lookup;
	struct ks_stale stale;
	struct ks_names names;
	bool thorough;
	struct ks_marker *markers;
};

/* @marking starts zeroed. @static_percpu must be filled in before anything is marked. */
int ks_marking_init(struct ks_marking *marking, struct ks_heap *heap, struct ks_findings *findings,
		    const struct ks_span *static_percpu);

/* For a marker's reader: mark what the words point to. */
ks_read_t ks_mark_words;
/* The word at @address, which was read from @place, refers to @object as @pointer would. */
void ks_mark(struct ks_marker *marker, struct ks_object *object, unsigned long pointer,
	     unsigned long address, const unsigned long *place);
/* disguised.c: mark what the words refer to in other ways than by aligned pointers. */
void ks_mark_disguised(struct ks_marker *marker, const unsigned long *words, unsigned int count,
		       unsigned long address);

/* Count a suspect as held by untracked memory. ks_propagate() must follow. */
void ks_mark_held(struct ks_marking *marking, struct ks_object *object);
/* Read every object that has been reached, and all that they reach. */
int ks_propagate(struct ks_marking *marking);

static inline void ks_set_source(struct ks_marker *marker, enum ks_source_kind kind)
{
	marker->source = (struct ks_source){ .kind = kind };
	marker->reader.shift = 0;
}

#endif /* KS_SCAN_MARK_H */
