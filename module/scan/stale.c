// SPDX-License-Identifier: GPL-2.0
/*
 * Addresses are used again, so a pointer that the kernel has left behind can lead to
 * a newer object, and hide that it is lost. Each pass first lists the memory where
 * pointers are known to be dead.
 */
#include <linux/bsearch.h>
#include <linux/kasan.h>
#include <linux/sort.h>

#include "../compat.h"
#include "state.h"

void ks_add_stale(struct ks_scan *scan, unsigned long start, unsigned long bytes)
{
	/* Past the room, this only counts. */
	if (start && bytes && scan->stale_count++ < scan->stale_room)
		scan->stale[scan->stale_count - 1] = (struct ks_span){ start, bytes };
}

static void search_variables(struct ks_worker *worker, const unsigned long *words,
			     unsigned int count, unsigned long address)
{
	unsigned int i;

	count = ks_copy_words(worker, words, count);
	for (i = 0; i < count; i++) {
		unsigned long word = (unsigned long)kasan_reset_tag((void *)worker->words[i]);

		if (word == (unsigned long)delayed_work_timer_fn)
			ks_find_rcu_pages(worker, address + worker->source.shift + i * sizeof(long));
		else if (word >= PAGE_OFFSET)
			ks_find_dead_stack(worker, word);
	}
}

/* The kernel exports none of the per-CPU variables that we want. They are known by content. */
static void list_stale(struct ks_scan *scan)
{
	const struct ks_span *variables = &scan->static_percpu;
	struct ks_worker *worker = scan->workers;
	int cpu;

	scan->stale_count = 0;
	if (KS_SHEAVES)
		ks_find_sheaves(scan);
	ks_read_from(worker, KS_FROM_PERCPU);
	for_each_possible_cpu(cpu) {
		worker->source.shift = per_cpu_offset(cpu);
		ks_read_range(worker, variables->start, variables->start + variables->bytes,
			      search_variables);
	}
}

static int compare_starts(const void *a, const void *b)
{
	const struct ks_span *left = a, *right = b;

	return (left->start > right->start) - (left->start < right->start);
}

int ks_find_stale(struct ks_scan *scan)
{
	for (list_stale(scan); scan->stale_count > scan->stale_room; list_stale(scan)) {
		scan->stale_room = scan->stale_count + scan->stale_count / 4;
		scan->stale = ks_scan_alloc(scan, scan->stale_room, sizeof(*scan->stale));
		if (!scan->stale)
			return scan->err;
	}
	sort(scan->stale, scan->stale_count, sizeof(*scan->stale), compare_starts, NULL);
	return scan->err;
}

static int compare_place(const void *place, const void *element)
{
	const struct ks_span *span = element;

	return ks_within(span, (unsigned long)place) ? 0 : (unsigned long)place < span->start ? -1 : 1;
}

bool ks_is_stale(const struct ks_scan *scan, const unsigned long *place)
{
	return __inline_bsearch(place, scan->stale, scan->stale_count, sizeof(*scan->stale),
				compare_place);
}
