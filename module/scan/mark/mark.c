// SPDX-License-Identifier: GPL-2.0
#include <linux/kasan.h>

#include "kernel/compat.h"
#include "kernel/vmap.h"
#include "mark.h"

#define PARTITION 256
/* The link that a pointer leads to has its pointer back among this many words. */
#define LINK_WORDS 2

int ks_marking_init(struct ks_marking *marking, struct ks_heap *heap, struct ks_findings *findings,
		    const struct ks_span *static_percpu)
{
	struct ks_workers *workers = heap->workers;
	unsigned int id;

	marking->heap = heap;
	marking->names = (struct ks_names){ workers, findings, static_percpu };
	marking->names.site_sets = ks_workers_alloc(workers, ks_handle_places(findings),
						    sizeof(u32));
	marking->markers = ks_workers_alloc(workers, workers->count, sizeof(struct ks_marker));
	if (workers->err)
		return workers->err;
	for (id = 0; id < workers->count; id++) {
		marking->markers[id].marking = marking;
		marking->markers[id].reader.heap = heap;
		marking->markers[id].namer.names = &marking->names;
	}
	marking->names.untracked = ks_named_set(&marking->markers->namer, KS_UNTRACKED);
	findings->no_reference = ks_named_set(&marking->markers->namer, "(no reference found)");
	findings->page_table = ks_named_set(&marking->markers->namer, "(a page table)");
	return workers->err;
}

static bool is_near(unsigned long word, unsigned long address)
{
	return address - (unsigned long)kasan_reset_tag((void *)word) <= LINK_WORDS * sizeof(long);
}

/* As the entries of a list, a hash chain or a red-black tree do. */
static bool points_back(const struct ks_marker *marker, unsigned long pointer,
			unsigned long address, const unsigned long *place)
{
	enum ks_source_kind kind = marker->source.kind;
	unsigned long link[LINK_WORDS];

	if (kind == KS_FROM_MEMMAP ||
	    !ks_peek(marker->reader.heap->ram, link, pointer, sizeof(link)))
		return false;
	address = kind == KS_FROM_IMAGE ? ks_image_address(__pa_nodebug(place)) :
					  address + marker->reader.shift;
	return is_near(link[0], address) || is_near(link[1], address);
}

static bool holds(struct ks_marker *marker, const struct ks_object *object,
		  unsigned long pointer, const unsigned long *place)
{
	const struct ks_marking *marking = marker->marking;

	if (ks_is_plain_number(object, pointer))
		return false;
	/* A task's stack can pass for a cached one, by a stale pointer to its vm_struct. */
	if (marker->source.kind != KS_FROM_STACK &&
	    !ks_within(&marker->fresh, (unsigned long)place) &&
	    ks_find_stale(&marking->stale, place, &marker->fresh))
		return false;
	return ks_object_kind(object) != KS_VMALLOC || pointer != object->start ||
	       !ks_is_vmalloc_record(marking->heap->ram, object->end - object->start, place);
}

void ks_mark(struct ks_marker *marker, struct ks_object *object, unsigned long pointer,
	     unsigned long address, const unsigned long *place)
{
	struct ks_source *source = &marker->source;
	/* All roots come first, which spares most objects a second reading. */
	u32 queue = source->kind == KS_FROM_OBJECT ? KS_OBJECT_LISTED : KS_OBJECT_DUE;
	bool recorded = !ks_is_in_group(object);
	bool same_site = recorded && source->handle == ks_entry_handle(object->entry);
	int old = ks_object_state(object), new;
	u32 more, set;

	if (old & KS_OBJECT_SETTLED)
		return;
	source->linked |= same_site;
	/* Most links of a list lead back to where the set came from. */
	if (same_site && source->held_by && source->held_by == (old & KS_OBJECT_SET))
		return;
	if (!holds(marker, object, pointer, place))
		return;

	/* A page that nothing was seen to hold has no set to pass along. */
	more = same_site && source->held_by ? source->held_by :
					      ks_source_set(&marker->namer, source, address);
	do {
		set = ks_join_sets(&marker->namer, old & KS_OBJECT_SET, more);
		if (set == (old & KS_OBJECT_SET))
			return;
		new = (old & ~KS_OBJECT_SET) | set;
		if (!(old & (KS_OBJECT_LISTED | KS_OBJECT_LEAF)))
			new = (new & ~KS_OBJECT_DUE) | queue;
	} while (!atomic_try_cmpxchg(&object->state, &old, new));

	if (recorded && !(new & KS_OBJECT_LINKED) &&
	    (same_site || points_back(marker, pointer, address, place)))
		atomic_or(KS_OBJECT_LINKED, &object->state);
	if (new & ~old & KS_OBJECT_LISTED)
		ks_heap_push(marker->reader.heap,
			     old & KS_OBJECT_SET && !(old & KS_OBJECT_DUE) ? &marker->again :
									     &marker->list,
			     object);
}

void ks_mark_words(struct ks_reader *reader, const unsigned long *words, unsigned int count,
		   unsigned long address)
{
	struct ks_marker *marker = container_of(reader, struct ks_marker, reader);
	const struct ks_lookup *lookup = &marker->marking->lookup;
	unsigned int found = ks_sift_words(reader, lookup, words, count), i;

	for (i = 0; i < found; i++) {
		unsigned long pointer = reader->words[i];
		unsigned int at = reader->places[i];
		struct ks_object *object;

		if (ks_within(&marker->source.self, pointer))
			continue;
		object = ks_object_behind(lookup, pointer);
		if (object && !ks_within(&marker->source.self, object->start))
			ks_mark(marker, object, pointer, address + at * sizeof(long), words + at);
	}
	if (marker->marking->thorough && marker->source.kind != KS_FROM_MEMMAP)
		ks_mark_disguised(marker, words, count, address);
}

/* Read @object, unless another worker has taken it off @queue. */
static void visit(struct ks_marker *marker, struct ks_object *object, u32 queue)
{
	u32 state = atomic_fetch_andnot(queue, &object->state);
	struct ks_source *source = &marker->source;

	if (!(state & queue) || state & KS_OBJECT_COVERED)
		return;
	ks_set_source(marker, KS_FROM_OBJECT);
	source->self = (struct ks_span){ object->start, object->end - object->start };
	source->handle = ks_object_handle(object);
	source->held_by = state & KS_OBJECT_SET;
	ks_read_object(&marker->reader, object, ks_mark_words);
	ks_read_descriptors(&marker->reader, object, ks_mark_words);
	atomic_or(source->linked ? KS_OBJECT_LINKED : KS_OBJECT_LEAF, &object->state);
}

static void visit_listed(struct ks_marker *marker)
{
	struct ks_object *object;

	while ((object = ks_heap_pop(marker->reader.heap, &marker->list)))
		visit(marker, object, KS_OBJECT_LISTED);
}

static void visit_due(void *arg, unsigned int id)
{
	struct ks_marking *marking = arg;
	struct ks_marker *marker = &marking->markers[id];
	struct ks_heap *heap = marking->heap;
	struct ks_object *object;
	unsigned long number, to;

	while (ks_workers_claim(heap->workers, heap->count, PARTITION, &number, &to)) {
		for (; number < to; number++) {
			if (ks_object_state(&heap->objects[number]) & KS_OBJECT_DUE)
				visit(marker, &heap->objects[number], KS_OBJECT_DUE);
			visit_listed(marker);
		}
	}
	/*
	 * Each stale pointer into a list would have all of it read again. By now they are all
	 * known.
	 */
	while ((object = ks_heap_pop(heap, &marker->again))) {
		visit(marker, object, KS_OBJECT_LISTED);
		visit_listed(marker);
	}
}

int ks_propagate(struct ks_marking *marking)
{
	return ks_workers_run(marking->heap->workers, visit_due, marking);
}

void ks_mark_held(struct ks_marking *marking, struct ks_object *object)
{
	atomic_or(marking->names.untracked | KS_OBJECT_DUE, &object->state);
}

void ks_mark_unreferenced(struct ks_object *page)
{
	atomic_or(KS_OBJECT_SETTLED | KS_OBJECT_DUE, &page->state);
}
