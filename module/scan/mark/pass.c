// SPDX-License-Identifier: GPL-2.0
#include <linux/kasan.h>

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

static void cover(const struct ks_heap *heap, unsigned long start, unsigned long end)
{
	struct ks_object *object;

	ks_for_each_object_in(object, heap, start, end)
		atomic_or(KS_OBJECT_COVERED, &object->state);
}

/* An object can have been freed since it was copied, and its memory be the scan's by now. */
static void cover_block(const struct ks_heap *heap, const struct ks_pool_block *block)
{
	unsigned long start = (unsigned long)kasan_reset_tag(block), at;

	cover(heap, start, start + block->bytes);
	for (at = start; is_vmalloc_addr(block) && at < start + block->bytes; at += PAGE_SIZE) {
		unsigned long alias = (unsigned long)__va(PFN_PHYS(ks_pfn_of(at)));

		cover(heap, alias, alias + PAGE_SIZE);
		ks_workers_yield(heap->workers);
	}
}

/* The scan's memory is full of addresses, and some of the tables point to code. */
void ks_skip_own_memory(struct ks_page_walk *walk, const struct ks_heap *heap)
{
	struct ks_pool_block *block;

	list_for_each_entry(block, &heap->workers->pool->blocks, link) {
		skip(block, block->bytes, walk);
		cover_block(heap, block);
	}
	ks_profile_walk_memory(heap->profile, skip, walk);
	skip_findings(walk, heap->findings);
	scoped_guard(mutex, &ks_lock)
		skip_findings(walk, ks_last_scan.findings);
}

int ks_run_pass(struct ks_passes *passes)
{
	struct ks_marking *marking = &passes->marking;
	struct ks_heap *heap = marking->heap;
	unsigned int id;
	int err;

	marking->thorough = ++passes->findings->passes > 1;
	for (id = 0; id < heap->workers->count; id++)
		marking->markers[id].fresh.bytes = 0;
	ks_page_walk_reset(&passes->pages);
	err = prepare_objects(passes) ?: ks_lookup_build(&marking->lookup, heap) ?:
	      ks_regions_find(&passes->regions, &passes->pages) ?:
	      ks_stale_find(&marking->stale, heap, &passes->regions.static_percpu);
	if (!err && ks_numbers_count(marking) && marking->lookup.frames.bytes) {
		marking->signs = ks_workers_alloc(heap->workers,
						  BITS_TO_LONGS(heap->count * KS_SIGNS),
						  sizeof(long));
		err = heap->workers->err;
	}
	if (err)
		return err;
	ks_seek_disguised(marking);
	ks_skip_own_memory(&passes->pages, heap);
	return ks_regions_read(&passes->regions) ?: ks_page_walk_run(&passes->pages) ?:
	       ks_propagate(marking);
}
