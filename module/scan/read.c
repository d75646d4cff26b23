// SPDX-License-Identifier: GPL-2.0
/* Reads memory that is not ours, and may be freed or unmapped at any time. */
#include <linux/kasan.h>
#include <linux/uaccess.h>

#include "state.h"

/* The scan's innermost loop. No sanitizer sees the loads, and a fault just ends it. */
noinline unsigned int ks_sift(struct ks_worker *worker, const unsigned long *words,
			      unsigned int count)
{
	const struct ks_span pointers = worker->scan->pointers;
	const struct ks_span percpu = worker->scan->percpu_pointers;
	const struct ks_span pages = worker->scan->page_pointers;
	unsigned long found = 0, at, word;

	pagefault_disable();
	for (at = 0; at < count; at++) {
		__get_kernel_nofault(&word, words + at, unsigned long, fault);
		if (!word)
			continue;
		if (!ks_within(&percpu, word)) {
			word = (unsigned long)kasan_reset_tag((void *)word);
			if (!ks_within(&pointers, word) && !ks_within(&pages, word))
				continue;
		}
		worker->words[found] = word;
		worker->places[found++] = at;
	}
fault:
	pagefault_enable();
	return found;
}

noinline unsigned int ks_copy_words(struct ks_worker *worker, const unsigned long *words,
				    unsigned int count)
{
	unsigned long at, word;

	pagefault_disable();
	for (at = 0; at < count; at++) {
		__get_kernel_nofault(&word, words + at, unsigned long, fault);
		worker->words[at] = word;
	}
fault:
	pagefault_enable();
	return at;
}

/* The tracked page that @page is the struct page of. Those in the memmap only list pages. */
static struct ks_object *page_at(const struct ks_worker *worker, unsigned long page)
{
	struct ks_object *object;

	if (worker->source.kind == KS_FROM_MEMMAP || !ks_is_page_pointer(worker->scan, page))
		return NULL;
	object = ks_object_at(worker->scan, ks_page_address(page));
	return object && ks_object_kind(object) == KS_PAGE ? object : NULL;
}

void ks_read_words(struct ks_worker *worker, const unsigned long *words, unsigned int count,
		   unsigned long address)
{
	unsigned int found = ks_sift(worker, words, count), i;

	for (i = 0; i < found; i++) {
		unsigned long pointer = worker->words[i];
		unsigned int at = worker->places[i];
		struct ks_object *object;

		if (ks_within(&worker->source.self, pointer))
			continue;
		object = ks_within(&worker->scan->page_pointers, pointer) ?
			 page_at(worker, pointer) : ks_object_at(worker->scan, pointer);
		if (object)
			ks_mark(worker, object, pointer, address + at * sizeof(long), words + at);
	}
	if (worker->scan->thorough && worker->source.kind != KS_FROM_MEMMAP)
		ks_read_disguised(worker, words, count, address);
}

void ks_read_range(struct ks_worker *worker, unsigned long start, unsigned long end,
		   ks_reader_t *reader)
{
	unsigned long next;

	end = ALIGN_DOWN(end, sizeof(long));
	for (start = ALIGN(start, sizeof(long)); start < end && ks_scan_goes_on(worker->scan);
	     start = next) {
		const void *words = ks_readable(worker->scan, start + worker->source.shift);

		next = min(end, PAGE_ALIGN(start + 1));
		if (words)
			reader(worker, words, (next - start) / sizeof(long), start);
	}
}

void ks_read_gaps(struct ks_worker *worker, unsigned long start, unsigned long end)
{
	const struct ks_scan *scan = worker->scan;
	const struct ks_object *object;

	for (object = ks_object_from(scan, start);
	     object < scan->objects + scan->count && object->start < end; object++) {
		if (start < object->start)
			ks_read_range(worker, start, object->start, ks_read_words);
		start = object->end;
	}
	ks_read_range(worker, start, end, ks_read_words);
}

/* What lies in a slot beyond the size that was asked for is left from earlier owners. */
static unsigned long written_end(const struct ks_scan *scan, const struct ks_object *object)
{
	if (ks_object_kind(object) != KS_SLAB ||
	    READ_ONCE(ks_site(&scan->books->sites, ks_entry_handle(object->entry))->fills_slots))
		return object->end;
	return object->start + ALIGN(ks_entry_size(object->entry), sizeof(long));
}

void ks_read_object(struct ks_worker *worker, const struct ks_object *object, ks_reader_t *reader)
{
	int cpu;

	if (ks_object_kind(object) == KS_PERCPU) {
		for_each_possible_cpu(cpu) {
			worker->source.shift = per_cpu_offset(cpu);
			ks_read_range(worker, object->start, object->end, reader);
		}
	} else {
		ks_read_range(worker, object->start, written_end(worker->scan, object), reader);
	}
}
