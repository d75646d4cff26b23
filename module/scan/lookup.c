// SPDX-License-Identifier: GPL-2.0
/*
 * From a word to the object that it points into. Two spans turn most words away,
 * a hash table of granules turns away most others, and a short binary search does
 * the rest, so the cost does not grow with the number of objects.
 */
#include <linux/sizes.h>

#include "state.h"

/* A key is never 0, and does not look like a pointer. */
static unsigned long key_of(unsigned long address)
{
	return (address >> KS_GRANULE_SHIFT) + 1;
}

/* The slot of @key, or the empty one where it belongs. */
static struct ks_granule *slot_of(const struct ks_scan *scan, unsigned long key)
{
	unsigned long at = hash_long(key, scan->granule_bits);

	while (scan->granules[at].key && scan->granules[at].key != key)
		at = (at + 1) & (BIT(scan->granule_bits) - 1);
	return &scan->granules[at];
}

static bool is_sought(struct ks_scan *scan, const struct ks_object *object)
{
	return ks_scan_goes_on(scan) && !(ks_object_state(object) & KS_OBJECT_SETTLED);
}

static unsigned long count_granules(struct ks_scan *scan)
{
	unsigned long count = 0, last = 0;
	struct ks_object *object;

	ks_for_each_object(object, scan) {
		if (is_sought(scan, object)) {
			count += key_of(object->end - 1) - max(key_of(object->start) - 1, last);
			last = key_of(object->end - 1);
		}
	}
	return count;
}

/* Objects come in ascending order. */
static void widen(struct ks_span *span, unsigned long start, unsigned long end)
{
	if (!span->bytes)
		span->start = start;
	span->bytes = end - span->start;
}

static void enter(struct ks_scan *scan, const struct ks_object *object)
{
	struct ks_span *span = ks_object_kind(object) == KS_PERCPU ? &scan->percpu_pointers :
								     &scan->pointers;
	unsigned long key;

	widen(span, object->start, object->end);
	if (ks_object_kind(object) == KS_PAGE)
		widen(&scan->page_pointers, (unsigned long)virt_to_page((void *)object->start),
		      (unsigned long)(virt_to_page((void *)object->end - 1) + 1));

	for (key = key_of(object->start); key <= key_of(object->end - 1); key++) {
		struct ks_granule *granule = slot_of(scan, key);

		granule->last = object - scan->objects;
		if (!granule->key) {
			granule->key = key;
			granule->first = granule->last;
		}
	}
}

/* Objects only ever become settled, so the first table is large enough for all. */
int ks_index_objects(struct ks_scan *scan)
{
	struct ks_object *object;

	scan->granule_bits = order_base_2(2 * count_granules(scan) + SZ_1K);
	if (scan->granules)
		memset(scan->granules, 0, sizeof(*scan->granules) << scan->granule_bits);
	else
		scan->granules = ks_scan_alloc(scan, BIT(scan->granule_bits),
					       sizeof(*scan->granules));
	scan->pointers.bytes = 0;
	scan->percpu_pointers.bytes = 0;
	scan->page_pointers.bytes = 0;
	ks_for_each_object(object, scan)
		if (is_sought(scan, object))
			enter(scan, object);
	return scan->err;
}

static struct ks_object *search(struct ks_object *objects, u32 from, u32 to, unsigned long address)
{
	while (from < to) {
		u32 middle = from + (to - from) / 2;

		if (objects[middle].end > address)
			to = middle;
		else
			from = middle + 1;
	}
	return objects + from;
}

struct ks_object *ks_object_at(const struct ks_scan *scan, unsigned long pointer)
{
	const struct ks_granule *granule = slot_of(scan, key_of(pointer));
	struct ks_object *object;

	if (!granule->key)
		return NULL;
	object = search(scan->objects, granule->first, granule->last, pointer);
	return pointer >= object->start && pointer < object->end ? object : NULL;
}

struct ks_object *ks_object_from(const struct ks_scan *scan, unsigned long address)
{
	return search(scan->objects, 0, scan->count, address);
}
