// SPDX-License-Identifier: GPL-2.0
#include "pass.h"
#include "scan/scan.h"

int ks_passes_init(struct ks_passes *passes, struct ks_heap *heap, struct ks_findings *findings)
{
	passes->findings = findings;
	return ks_marking_init(&passes->marking, heap, findings, &passes->regions.static_percpu) ?:
	       ks_page_walk_init(&passes->pages, &passes->marking);
}

/* What an earlier pass reached is a root, and needs no more retainers. */
static int prepare_objects(struct ks_passes *passes)
{
	u32 root = KS_OBJECT_DUE | (passes->findings->passes > 1 ? KS_OBJECT_SETTLED : 0);
	struct ks_heap *heap = passes->marking.heap;
	struct ks_object *object;

	ks_for_each_object(object, heap) {
		u32 state = ks_object_state(object) & ~KS_OBJECT_COVERED;

		atomic_set(&object->state, ks_is_suspect(object) ? state : state | root);
		if (ks_object_kind(object) == KS_VMALLOC)
			ks_page_walk_skip(&passes->pages, object->start, object->end);
		if (!ks_workers_yield(heap->workers))
			break;
	}
	return heap->workers->err;
}

static void skip(const void *memory, size_t bytes, void *walk)
{
	ks_page_walk_skip(walk, (unsigned long)memory, (unsigned long)memory + bytes);
}

/* Their names, sets and steps are numbered through, which would pass for frame numbers. */
static void skip_findings(struct ks_page_walk *walk, const struct ks_findings *findings)
{
	if (findings)
		ks_arena_walk(&findings->arena, skip, walk);
	if (findings && findings->paths) {
		ks_arena_walk(&findings->paths->steps, skip, walk);
		ks_arena_walk(&findings->paths->arena, skip, walk);
	}
}

/* The scan's memory is full of addresses, and some of the tables point to code. */
void ks_skip_own_memory(struct ks_page_walk *walk, const struct ks_heap *heap)
{
	struct ks_pool_block *block;

	list_for_each_entry(block, &heap->workers->pool->blocks, link)
		skip(block, block->bytes, walk);
	ks_profile_walk_memory(heap->profile, skip, walk);
	skip_findings(walk, heap->findings);
	scoped_guard(mutex, &ks_lock)
		skip_findings(walk, ks_last_scan.findings);
}

int ks_run_pass(struct ks_passes *passes)
{
	struct ks_marking *marking = &passes->marking;
	struct ks_heap *heap = marking->heap;
	int err;

	marking->thorough = ++passes->findings->passes > 1;
	ks_page_walk_reset(&passes->pages);
	err = prepare_objects(passes) ?: ks_lookup_build(&marking->lookup, heap) ?:
	      ks_regions_find(&passes->regions, &passes->pages) ?:
	      ks_stale_find(&marking->stale, heap, &passes->regions.static_percpu);
	if (!err && ks_numbers_count(marking) && marking->lookup.frames.bytes) {
		marking->signs = ks_workers_alloc(heap->workers, BITS_TO_LONGS(heap->count * KS_SIGNS),
						  sizeof(long));
		err = heap->workers->err;
	}
	if (err)
		return err;
	ks_skip_own_memory(&passes->pages, heap);
	return ks_regions_read(&passes->regions) ?: ks_page_walk_run(&passes->pages) ?:
	       ks_propagate(marking);
}
