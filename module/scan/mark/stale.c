// SPDX-License-Identifier: GPL-2.0
#include <linux/kasan.h>
#include <linux/sort.h>

#include "kernel/compat.h"
#include "stale.h"

/* Past the room, this only counts. */
static void add(struct ks_stale_search *search, unsigned long start, unsigned long bytes)
{
	struct ks_stale *stale = container_of(search, struct ks_stale, search);

	if (start && bytes && stale->count++ < stale->room)
		stale->spans[stale->count - 1] = (struct ks_span){ start, bytes };
}

static void search_variables(struct ks_reader *reader, const unsigned long *words,
			     unsigned int count, unsigned long address)
{
	struct ks_stale *stale = container_of(reader, struct ks_stale, reader);
	unsigned int i;

	count = ks_copy_words(reader, words, count);
	for (i = 0; i < count; i++) {
		unsigned long word = (unsigned long)kasan_reset_tag((void *)reader->words[i]);

		if (word == (unsigned long)delayed_work_timer_fn)
			ks_find_rcu_pages(&stale->search, address + reader->shift + i * sizeof(long));
		else if (word >= PAGE_OFFSET)
			ks_find_dead_stack(&stale->search, word);
	}
}

static void list(struct ks_stale *stale, const struct ks_span *variables)
{
	int cpu;

	stale->count = 0;
	if (KS_SHEAVES)
		ks_find_sheaves(&stale->search);
	for_each_possible_cpu(cpu) {
		stale->reader.shift = per_cpu_offset(cpu);
		stale->search.variables = (struct ks_span){ variables->start + per_cpu_offset(cpu),
							    variables->bytes };
		ks_read_range(&stale->reader, variables->start, variables->start + variables->bytes,
			      search_variables);
	}
}

static int compare_starts(const void *a, const void *b)
{
	const struct ks_span *left = a, *right = b;

	return (left->start > right->start) - (left->start < right->start);
}

int ks_stale_find(struct ks_stale *stale, struct ks_heap *heap, const struct ks_span *static_percpu)
{
	stale->search.ram = heap->ram;
	stale->search.found = add;
	stale->reader.heap = heap;
	for (list(stale, static_percpu); stale->count > stale->room; list(stale, static_percpu)) {
		stale->room = stale->count + stale->count / 4;
		stale->spans = ks_workers_alloc(heap->workers, stale->room, sizeof(*stale->spans));
		if (!stale->spans)
			return heap->workers->err;
	}
	sort(stale->spans, stale->count, sizeof(*stale->spans), compare_starts, NULL);
	return heap->workers->err;
}

bool ks_find_stale(const struct ks_stale *stale, const unsigned long *place, struct ks_span *fresh)
{
	unsigned long from = 0, to = stale->count, start = 0, end = ULONG_MAX;

	while (from < to) {
		unsigned long middle = from + (to - from) / 2;
		const struct ks_span *span = &stale->spans[middle];

		if (ks_within(span, (unsigned long)place))
			return true;
		if ((unsigned long)place < span->start) {
			end = span->start;
			to = middle;
		} else {
			start = span->start + span->bytes;
			from = middle + 1;
		}
	}
	*fresh = (struct ks_span){ start, end - start };
	return false;
}
