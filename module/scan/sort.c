// SPDX-License-Identifier: GPL-2.0
/*
 * A radix sort in place, from the top bit down. The kernel's heapsort would take
 * longer than all the rest of a scan, and could not be interrupted.
 */
#include "heap.h"

/* Narrow digits keep the counters small enough for the stack. */
#define DIGIT_BITS	5
#define BUCKETS		BIT(DIGIT_BITS)
#define FEW		12

static unsigned int digit(const struct ks_object *object, unsigned int shift)
{
	return (object->start >> shift) % BUCKETS;
}

static void insertion_sort(struct ks_object *objects, u32 count)
{
	u32 i, at;

	for (i = 1; i < count; i++) {
		struct ks_object object = objects[i];

		for (at = i; at && objects[at - 1].start > object.start; at--)
			objects[at] = objects[at - 1];
		objects[at] = object;
	}
}

static noinline void distribute(struct ks_workers *workers, struct ks_object *objects, u32 count,
				unsigned int shift)
{
	u32 next[BUCKETS], end[BUCKETS] = {}, i, bucket;

	for (i = 0; i < count; i++)
		end[digit(&objects[i], shift)]++;
	for (i = 0, bucket = 0; bucket < BUCKETS; bucket++) {
		next[bucket] = i;
		i += end[bucket];
		end[bucket] = i;
	}
	for (i = 0, bucket = 0; bucket < BUCKETS; bucket++) {
		while (next[bucket] < end[bucket]) {
			struct ks_object *object = &objects[next[bucket]];
			struct ks_object *home = &objects[next[digit(object, shift)]++];

			if (home != object)
				swap(*home, *object);
			if (!(++i % 1024) && !ks_workers_yield(workers))
				return;
		}
	}
}

/* Each level uses up a digit, so this recurses no more than 13 deep. */
static void radix_sort(struct ks_workers *workers, struct ks_object *objects, u32 count)
{
	unsigned long differing = 0;
	unsigned int shift;
	u32 from, to;

	if (count <= FEW) {
		insertion_sort(objects, count);
		return;
	}
	for (to = 1; to < count; to++)
		differing |= objects[to].start ^ objects[0].start;
	if (!differing)
		return;
	shift = max(fls64(differing) - DIGIT_BITS, 0);
	distribute(workers, objects, count, shift);

	for (from = 0; from < count && ks_workers_yield(workers); from = to) {
		for (to = from + 1; to < count; to++)
			if (digit(&objects[to], shift) != digit(&objects[from], shift))
				break;
		radix_sort(workers, objects + from, to - from);
	}
}

void ks_heap_sort(struct ks_heap *heap)
{
	radix_sort(heap->workers, heap->objects, heap->count);
}
