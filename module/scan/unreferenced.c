// SPDX-License-Identifier: GPL-2.0
#include "kernel/mm/frames.h"
#include "unreferenced.h"

#define PARTITION 256

/* The suspects among the pages of one site, and how many of those have each sign. */
struct ks_page_tally {
	u32 suspects;
	u32 signs[KS_SIGNS];
};

bool ks_is_page_table(const struct ks_heap *heap, const struct ks_object *object)
{
	return ks_object_kind(object) == KS_PAGE &&
	       (heap->doubts[ks_object_handle(object)] == KS_DOUBT_TABLE ||
		ks_block_role(object->start, object->end) == KS_BLOCK_TABLE);
}

static bool is_suspect_page(const struct ks_object *object)
{
	return ks_object_kind(object) == KS_PAGE && ks_is_suspect(object);
}

/* No pass reads a suspect, but in a tree of tables most entries are in one. */
static void read_suspects(void *arg, unsigned int id)
{
	struct ks_marking *marking = arg;
	struct ks_marker *marker = &marking->markers[id];
	struct ks_heap *heap = marking->heap;
	unsigned long number, to;

	while (ks_workers_claim(heap->workers, heap->count, PARTITION, &number, &to)) {
		for (; number < to; number++) {
			const struct ks_object *page = &heap->objects[number];

			if (!is_suspect_page(page))
				continue;
			ks_set_source(marker, KS_FROM_OBJECT);
			marker->source.self = (struct ks_span){ page->start, page->end - page->start };
			ks_read_object(&marker->reader, page, ks_read_numbers);
			ks_read_descriptors(&marker->reader, page, ks_read_numbers);
		}
	}
}

static void tally_pages(struct ks_marking *marking, struct ks_page_tally *tallies)
{
	struct ks_heap *heap = marking->heap;
	const struct ks_object *page;
	unsigned int sign;

	memset(tallies, 0, heap->findings->handles * sizeof(*tallies));
	ks_for_each_object(page, heap) {
		if (is_suspect_page(page)) {
			struct ks_page_tally *tally = &tallies[ks_object_handle(page)];

			tally->suspects++;
			for (sign = 0; sign < KS_SIGNS; sign++)
				tally->signs[sign] += ks_has_sign(marking, page, sign);
		}
		ks_workers_yield(heap->workers);
	}
}

/* Returns whether the page is no suspect any more. */
static bool excuse(struct ks_marking *marking, struct ks_object *page, const struct ks_page_tally *tally)
{
	const struct ks_heap *heap = marking->heap;
	bool by_number = false, found = false;
	unsigned int sign;

	for (sign = 0; sign < KS_SIGNS; sign++) {
		if (tally->signs[sign] >= tally->suspects - tally->signs[sign]) {
			by_number = true;
			found |= ks_has_sign(marking, page, sign);
		}
	}
	if (found)
		ks_mark_held(marking, page);
	else if (by_number || ks_site_is_doubted(heap, page) ||
		 ks_block_role(page->start, page->end) != KS_BLOCK_PLAIN)
		ks_mark_unreferenced(page);
	return !ks_is_suspect(page);
}

void ks_excuse_pages(struct ks_marking *marking, struct ks_page_tally **tallies)
{
	struct ks_heap *heap = marking->heap;
	struct ks_object *page;
	bool any;

	if (marking->signs && !*tallies)
		*tallies = ks_workers_alloc(heap->workers, heap->findings->handles, sizeof(**tallies));
	if (!*tallies)
		return;
	if (ks_numbers_count(marking))
		ks_workers_run(heap->workers, read_suspects, marking);
	/* What those lead to can have more numbers. */
	do {
		tally_pages(marking, *tallies);
		any = false;
		ks_for_each_object(page, heap)
			if (ks_workers_yield(heap->workers) && is_suspect_page(page))
				any |= excuse(marking, page, &(*tallies)[ks_object_handle(page)]);
	} while (any && !ks_propagate(marking));
}
