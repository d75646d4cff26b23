// SPDX-License-Identifier: GPL-2.0
/*
 * Spreads retainers from the roots. A pointer adds the name of its source to its
 * target's set, but between objects of one site it passes the whole set along. An
 * object is read when it is first reached, and again when its set has grown and it
 * has such links. Sets only grow, up to MANY, so that ends.
 */
#include <linux/kasan.h>

#include "../compat.h"
#include "state.h"

#define PARTITION 256

/* The link that a pointer leads to has its pointer back among this many words. */
#define LINK_WORDS 2

static bool is_near(unsigned long word, unsigned long address)
{
	return address - (unsigned long)kasan_reset_tag((void *)word) <= LINK_WORDS * sizeof(long);
}

/* As the entries of a list, a hash chain or a red-black tree do. */
static bool points_back(const struct ks_worker *worker, unsigned long pointer,
			unsigned long address, const unsigned long *place)
{
	const struct ks_source *source = &worker->source;
	unsigned long link[LINK_WORDS];

	if (source->kind == KS_FROM_MEMMAP || !ks_peek(worker->scan, link, pointer, sizeof(link)))
		return false;
	address = source->kind == KS_FROM_IMAGE ? ks_image_address(__pa_nodebug(place)) :
						  address + source->shift;
	return is_near(link[0], address) || is_near(link[1], address);
}

void ks_mark(struct ks_worker *worker, struct ks_object *object, unsigned long pointer,
	     unsigned long address, const unsigned long *place)
{
	/* All roots come first, which spares most objects a second reading. */
	u32 queue = worker->source.kind == KS_FROM_OBJECT ? KS_OBJECT_LISTED : KS_OBJECT_DUE;
	int old = ks_object_state(object), new;
	struct ks_source *source = &worker->source;
	bool same_site = source->handle == ks_entry_handle(object->entry);
	u32 more, set;

	if (old & KS_OBJECT_SETTLED || ks_is_plain_number(object, pointer))
		return;
	if (ks_is_stale(worker->scan, place))
		return;
	if (ks_object_kind(object) == KS_VMALLOC && pointer == object->start &&
	    ks_is_vmalloc_record(worker->scan, object, place))
		return;

	source->linked |= same_site;
	more = same_site ? source->held_by : ks_source_set(worker, address);
	/* The source is a page that nothing was seen to hold. */
	if (!more)
		return;
	do {
		set = ks_join_sets(worker, old & KS_OBJECT_SET, more);
		if (set == (old & KS_OBJECT_SET))
			return;
		new = (old & ~KS_OBJECT_SET) | set;
		if (!(old & (KS_OBJECT_LISTED | KS_OBJECT_LEAF)))
			new = (new & ~KS_OBJECT_DUE) | queue;
	} while (!atomic_try_cmpxchg(&object->state, &old, new));

	if (!(new & KS_OBJECT_LINKED) && (same_site || points_back(worker, pointer, address, place)))
		atomic_or(KS_OBJECT_LINKED, &object->state);
	if (new & ~old & KS_OBJECT_LISTED)
		ks_list_object(worker, object);
}

/* Read @object, unless another worker has taken it off @queue. */
static void visit(struct ks_worker *worker, struct ks_object *object, u32 queue)
{
	u32 state = atomic_fetch_andnot(queue, &object->state);
	struct ks_source *source = &worker->source;

	if (!(state & queue) || state & KS_OBJECT_COVERED)
		return;
	ks_read_from(worker, KS_FROM_OBJECT);
	source->self = (struct ks_span){ object->start, object->end - object->start };
	source->handle = ks_entry_handle(object->entry);
	source->held_by = state & KS_OBJECT_SET;
	ks_read_object(worker, object, ks_read_words);
	atomic_or(source->linked ? KS_OBJECT_LINKED : KS_OBJECT_LEAF, &object->state);
}

static void visit_due(struct ks_worker *worker)
{
	struct ks_scan *scan = worker->scan;
	struct ks_object *object;
	unsigned long number, to;

	while (ks_claim(scan, scan->count, PARTITION, &number, &to)) {
		for (; number < to; number++) {
			if (ks_object_state(&scan->objects[number]) & KS_OBJECT_DUE)
				visit(worker, &scan->objects[number], KS_OBJECT_DUE);
			while ((object = ks_next_listed(worker)))
				visit(worker, object, KS_OBJECT_LISTED);
		}
	}
}

int ks_propagate(struct ks_scan *scan)
{
	return ks_workers_run(scan, visit_due);
}

void ks_acquit(struct ks_scan *scan, struct ks_object *object)
{
	atomic_or(scan->untracked | KS_OBJECT_DUE, &object->state);
}

/* Pages are roots. So is what an earlier pass reached, which needs no more retainers. */
static int prepare_objects(struct ks_scan *scan)
{
	struct ks_object *object;

	ks_for_each_object(object, scan) {
		u32 state = ks_object_state(object) & ~KS_OBJECT_COVERED;

		if (!ks_is_suspect(object))
			state |= KS_OBJECT_DUE | (scan->findings->passes > 1 ? KS_OBJECT_SETTLED : 0);
		atomic_set(&object->state, state);
		if (ks_object_kind(object) == KS_VMALLOC)
			ks_skip(scan, object->start, object->end);
		if (!ks_scan_goes_on(scan))
			break;
	}
	return scan->err;
}

int ks_mark_all(struct ks_scan *scan)
{
	scan->findings->passes++;
	ks_skip_afresh(scan);
	if (prepare_objects(scan) || ks_index_objects(scan) || ks_find_regions(scan) ||
	    ks_find_stale(scan))
		return scan->err;
	ks_skip_own_memory(scan);
	return ks_workers_run(scan, ks_read_regions) ?: ks_workers_run(scan, ks_read_frames) ?:
	       ks_propagate(scan);
}
