// SPDX-License-Identifier: GPL-2.0
#include "lookup.h"

#define GRANULE_SHIFT 16

/* The objects that reach into one granule of addresses lie in @first to @last. */
struct ks_granule {
	unsigned long key;
	u32 first;
	u32 last;
};

/* A key is never 0, and does not look like a pointer. */
static unsigned long key_of(unsigned long address)
{
	return (address >> GRANULE_SHIFT) + 1;
}

/* The slot of @key, or the empty one where it belongs. */
static struct ks_granule *slot_of(const struct ks_lookup *lookup, unsigned long key)
{
	unsigned long at = hash_long(key, lookup->bits);

	while (lookup->granules[at].key && lookup->granules[at].key != key)
		at = (at + 1) & (BIT(lookup->bits) - 1);
	return &lookup->granules[at];
}

static bool is_sought(struct ks_heap *heap, const struct ks_object *object)
{
	return ks_workers_yield(heap->workers) && !(ks_object_state(object) & KS_OBJECT_SETTLED);
}

static unsigned long count_granules(struct ks_heap *heap)
{
	unsigned long count = 0, last = 0;
	struct ks_object *object;

	ks_for_each_object(object, heap) {
		if (is_sought(heap, object)) {
			count += key_of(object->end - 1) - max(key_of(object->start) - 1, last);
			last = key_of(object->end - 1);
		}
	}
	return count;
}

static unsigned int bits_for(unsigned long granules)
{
	return order_base_2(2 * granules + SZ_1K);
}

unsigned long ks_lookup_max_bytes(const struct ks_ram *ram)
{
	return sizeof(struct ks_granule) << bits_for(PFN_PHYS(ram->pages) >> GRANULE_SHIFT);
}

/* Objects come in ascending order. */
static void widen(struct ks_span *span, unsigned long start, unsigned long end)
{
	if (!span->bytes)
		span->start = start;
	span->bytes = end - span->start;
}

static void enter(struct ks_lookup *lookup, const struct ks_object *object)
{
	enum ks_kind kind = ks_object_kind(object);
	unsigned long key;

	widen(kind == KS_PERCPU ? &lookup->percpu_pointers : &lookup->pointers, object->start,
	      object->end);
	if (kind == KS_PERCPU && object->start >= SZ_4G)
		widen(&lookup->wide_percpu_pointers, object->start, object->end);
	if (kind == KS_PAGE) {
		widen(&lookup->frames, ks_pfn_of(object->start), ks_pfn_of(object->end - 1) + 1);
		widen(&lookup->page_pointers, (unsigned long)virt_to_page((void *)object->start),
		      (unsigned long)(virt_to_page((void *)object->end - 1) + 1));
	}

	for (key = key_of(object->start); key <= key_of(object->end - 1); key++) {
		struct ks_granule *granule = slot_of(lookup, key);

		granule->last = object - lookup->heap->objects;
		if (!granule->key) {
			granule->key = key;
			granule->first = granule->last;
		}
	}
}

/* Objects only ever become settled, so the first table is large enough for all. */
int ks_lookup_build(struct ks_lookup *lookup, struct ks_heap *heap)
{
	struct ks_granule *granules = lookup->granules;
	unsigned int bits = bits_for(count_granules(heap));
	struct ks_object *object;

	if (granules)
		memset(granules, 0, sizeof(*granules) << bits);
	else
		granules = ks_workers_alloc(heap->workers, BIT(bits), sizeof(*granules));
	*lookup = (struct ks_lookup){ .heap = heap, .granules = granules, .bits = bits };
	ks_for_each_object(object, heap)
		if (is_sought(heap, object))
			enter(lookup, object);
	return heap->workers->err;
}

struct ks_object *ks_object_at(const struct ks_lookup *lookup, unsigned long pointer)
{
	const struct ks_granule *granule = slot_of(lookup, key_of(pointer));
	struct ks_object *object;

	if (!granule->key)
		return NULL;
	/* Slabs that lie together are often full, and of one size. */
	object = &lookup->heap->objects[granule->first + ((granule->last - granule->first + 1) *
								  (pointer % BIT(GRANULE_SHIFT)) >>
							  GRANULE_SHIFT)];
	if (pointer >= object->start && pointer < object->end)
		return object;
	object = ks_heap_search(lookup->heap, granule->first, granule->last, pointer);
	return pointer >= object->start && pointer < object->end ? object : NULL;
}

struct ks_object *ks_page_at(const struct ks_lookup *lookup, unsigned long pointer)
{
	struct ks_object *object = ks_object_at(lookup, pointer);

	return object && ks_object_kind(object) == KS_PAGE ? object : NULL;
}

struct ks_object *ks_object_behind(const struct ks_lookup *lookup, unsigned long word)
{
	struct ks_object *page;
	unsigned long offset;

	if (!ks_within(&lookup->page_pointers, word))
		return ks_object_at(lookup, word);
	offset = (word - lookup->page_pointers.start) % sizeof(struct page);
	page = ks_page_at(lookup, ks_page_address(word - offset));
	/* Owners link their pages through the struct page, but a user page is on an LRU list. */
	return page && offset >= sizeof(long) && ks_is_taken(lookup->heap, page) ? NULL : page;
}
