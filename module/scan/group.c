// SPDX-License-Identifier: GPL-2.0
/*
 * A first round searches from each lost object that no search has reached yet. No
 * earlier search led to that object, but a later one may. So a second round takes
 * those starting points last to first, and each claims all that is still unclaimed.
 */
#include "group.h"
#include "mark/read.h"

/* No lost object is due to be read, so the flag is free. */
#define STARTING_POINT KS_OBJECT_DUE

struct search {
	struct ks_reader reader;
	const struct ks_lookup *lookup;
	u32 mark;	/* for what it reaches: %KS_OBJECT_LOST, and in the second round a handle */
	u32 list;
};

static void claim(struct search *search, struct ks_object *object)
{
	if (!ks_is_suspect(object) || ks_object_state(object) & search->mark & KS_OBJECT_LOST)
		return;
	atomic_or(search->mark, &object->state);
	ks_heap_push(search->reader.heap, &search->list, object);
}

static void claim_targets(struct ks_reader *reader, const unsigned long *words, unsigned int count,
			  unsigned long address)
{
	struct search *search = container_of(reader, struct search, reader);
	unsigned int i;

	count = ks_sift_words(reader, search->lookup, words, count);
	for (i = 0; i < count; i++) {
		struct ks_object *object = ks_object_behind(search->lookup, reader->words[i]);

		if (object && !ks_is_plain_number(object, reader->words[i]))
			claim(search, object);
	}
}

static void search_from(struct search *search, struct ks_object *object, u32 mark)
{
	search->mark = mark;
	claim(search, object);
	while ((object = ks_heap_pop(search->reader.heap, &search->list))) {
		ks_read_object(&search->reader, object, claim_targets);
		ks_read_descriptors(&search->reader, object, claim_targets);
	}
}

int ks_group_lost(const struct ks_lookup *lookup)
{
	struct ks_heap *heap = lookup->heap;
	struct search *search = ks_workers_alloc(heap->workers, 1, sizeof(*search));
	struct ks_object *object;

	if (!search)
		return heap->workers->err;
	search->reader.heap = heap;
	search->lookup = lookup;
	ks_for_each_object(object, heap) {
		if (ks_is_suspect(object) && !(ks_object_state(object) & KS_OBJECT_LOST)) {
			atomic_or(STARTING_POINT, &object->state);
			search_from(search, object, KS_OBJECT_LOST);
		}
		if (!ks_workers_yield(heap->workers))
			break;
	}
	while (object-- > heap->objects && ks_workers_yield(heap->workers))
		if (ks_is_suspect(object) && ks_object_state(object) & STARTING_POINT)
			search_from(search, object, ks_object_handle(object));
	return heap->workers->err;
}
