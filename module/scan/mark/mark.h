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
 * @again: those that it is to read once more, as their sets have grown
 * @fresh: memory of which no part is stale in this pass
 * @last_word: the last that it has read, for a reference that lies across two reads
 * @last_end: the address after that word
 */
struct ks_marker {
	struct ks_marking *marking;
	struct ks_reader reader;
	struct ks_source source;
	struct ks_namer namer;
	u32 list;
	u32 again;
	struct ks_span fresh;
	unsigned long last_word;
	unsigned long last_end;
};

/*
 * The ways in which some number may stand for a page. An owner keeps to one, and chance is spread
 * over all. Those of frame numbers come in threes, by where the number is; see numbers.c.
 */
enum ks_sign {
	KS_SIGN_ADDRESS,
	KS_SIGN_WORD,
	KS_SIGN_HALF = KS_SIGN_WORD + 3,
	KS_SIGNS = KS_SIGN_HALF + 3,
};

/**
 * struct ks_sought - what turns most words away before they are tried in disguise
 * @ram: its addresses in the direct map
 * @physical_end: of RAM
 * @percpu_byte: repeated: one that the pointers to all per-CPU suspects have
 * @anything: no byte is known that a pointer must have
 */
struct ks_sought {
	struct ks_span ram;
	unsigned long physical_end;
	unsigned long percpu_byte;
	bool anything;
};

/**
 * struct ks_marking - what all workers share
 * @heap: the objects to mark
 * @lookup: of those that are not settled
 * @stale: memory whose pointers do not count
 * @names: of the retainers
 * @thorough: references in disguise count too
 * @signs: for each object, a bit for each &enum ks_sign; NULL until a page is a suspect
 * @sought: for those
 * @markers: one for each worker
 */
struct ks_marking {
	struct ks_heap *heap;
	struct ks_lookup lookup;
	struct ks_stale stale;
	struct ks_names names;
	bool thorough;
	struct ks_sought sought;
	unsigned long *signs;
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
/* disguised.c: call this each time the lookup has been built. */
void ks_seek_disguised(struct ks_marking *marking);
/* Then mark what the words refer to in other ways than by aligned pointers. */
void ks_mark_disguised(struct ks_marker *marker, const unsigned long *words, unsigned int count,
		       unsigned long address);
/* numbers.c: note the pages that words may stand for. The reader has a copy of these. */
void ks_note_numbers(struct ks_marker *marker, const unsigned long *words, unsigned int count);
/* The same for words that are read for nothing else. */
ks_read_t ks_read_numbers;

/* Count a suspect as held by untracked memory. ks_propagate() must follow. */
void ks_mark_held(struct ks_marking *marking, struct ks_object *object);
/* Likewise, count a page as neither held nor lost, so that it is a root. */
void ks_mark_unreferenced(struct ks_object *page);
/* Read every object that has been reached, and all that they reach. */
int ks_propagate(struct ks_marking *marking);

/*
 * A physical address or a frame number looks like any number. When a leak fills much of RAM, some
 * counter passes for one in every pass, and no pass would be the last. A real one stays put, so
 * one look will do.
 */
static inline bool ks_numbers_count(const struct ks_marking *marking)
{
	return marking->heap->findings->passes == 2;
}

static inline bool ks_has_sign(const struct ks_marking *marking, const struct ks_object *page,
			       enum ks_sign sign)
{
	return test_bit((page - marking->heap->objects) * KS_SIGNS + sign, marking->signs);
}

static inline void ks_note_sign(struct ks_marking *marking, const struct ks_object *page, enum ks_sign sign)
{
	if (!ks_has_sign(marking, page, sign))
		set_bit((page - marking->heap->objects) * KS_SIGNS + sign, marking->signs);
}

static inline void ks_set_source(struct ks_marker *marker, enum ks_source_kind kind)
{
	marker->source = (struct ks_source){ .kind = kind };
	marker->reader.shift = 0;
}

#endif /* KS_SCAN_MARK_H */
