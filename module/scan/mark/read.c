// SPDX-License-Identifier: GPL-2.0
#include <linux/kasan.h>
#include <linux/uaccess.h>

#include "kernel/mm/frames.h"
#include "read.h"

/* The scan's innermost loop. No sanitizer sees the loads, and a fault just ends it. */
noinline unsigned int ks_sift_words(struct ks_reader *reader, const struct ks_lookup *lookup,
				    const unsigned long *words, unsigned int count)
{
	const struct ks_span pointers = lookup->pointers;
	const struct ks_span percpu = lookup->percpu_pointers;
	const struct ks_span pages = lookup->page_pointers;
	unsigned long found = 0, at, word;

	pagefault_disable();
#pragma GCC unroll 4
	for (at = 0; at < count; at++) {
		__get_kernel_nofault(&word, words + at, unsigned long, fault);
		if (likely(!word))
			continue;
		if (!ks_within(&percpu, word)) {
			word = (unsigned long)kasan_reset_tag((void *)word);
			if (!ks_within(&pointers, word) && !ks_within(&pages, word))
				continue;
		}
		reader->words[found] = word;
		reader->places[found++] = at;
	}
fault:
	pagefault_enable();
	return found;
}

noinline unsigned int ks_copy_words(struct ks_reader *reader, const unsigned long *words,
				    unsigned int count)
{
	unsigned long at, word;

	pagefault_disable();
#pragma GCC unroll 4
	for (at = 0; at < count; at++) {
		__get_kernel_nofault(&word, words + at, unsigned long, fault);
		reader->words[at] = word;
	}
fault:
	pagefault_enable();
	return at;
}

void ks_read_range(struct ks_reader *reader, unsigned long start, unsigned long end, ks_read_t *read)
{
	const struct ks_heap *heap = reader->heap;
	unsigned long next;

	end = ALIGN_DOWN(end, sizeof(long));
	for (start = ALIGN(start, sizeof(long)); start < end && ks_workers_yield(heap->workers);
	     start = next) {
		const void *words = ks_reader_map(reader, start + reader->shift);

		next = min(end, PAGE_ALIGN(start + 1));
		if (words)
			read(reader, words, (next - start) / sizeof(long), start);
	}
}

void ks_read_gaps(struct ks_reader *reader, unsigned long start, unsigned long end, ks_read_t *read)
{
	const struct ks_object *object;

	ks_for_each_object_in(object, reader->heap, start, end) {
		if (start < object->start)
			ks_read_range(reader, start, object->start, read);
		start = object->end;
	}
	ks_read_range(reader, start, end, read);
}

/*
 * What lies in a slot beyond the size that was asked for is left from earlier owners.
 * The slot may have changed hands since it was copied, so ask the table for its size now.
 */
static unsigned long written_end(const struct ks_heap *heap, const struct ks_object *object)
{
	u64 entry;

	if (ks_object_kind(object) != KS_SLAB || ks_is_in_group(object) ||
	    object->start + ALIGN(ks_entry_size(object->entry), sizeof(long)) >= object->end)
		return object->end;
	scoped_guard(irqsave)
		entry = ks_objects_find(&heap->profile->objects, object->start);
	if (!entry || READ_ONCE(ks_entry_site(heap, entry)->fills_slots))
		return object->end;
	return min(object->start + ALIGN(ks_entry_size(entry), sizeof(long)), object->end);
}

void ks_read_object(struct ks_reader *reader, const struct ks_object *object, ks_read_t *read)
{
	int cpu;

	if (ks_object_kind(object) != KS_PERCPU) {
		reader->shift = 0;
		ks_read_range(reader, object->start, written_end(reader->heap, object), read);
		return;
	}
	for_each_possible_cpu(cpu) {
		reader->shift = per_cpu_offset(cpu);
		ks_read_range(reader, object->start, object->end, read);
	}
}

void __ks_read_descriptors(struct ks_reader *reader, const struct ks_object *object,
			   ks_read_t *read)
{
	unsigned long at = object->start;
	struct page copy;

	for (; at < object->end && ks_copy_descriptor(ks_pfn_of(at), &copy); at += PAGE_SIZE)
		read(reader, (unsigned long *)&copy, sizeof(copy) / sizeof(long), at);
}
