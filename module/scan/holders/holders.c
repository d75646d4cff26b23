// SPDX-License-Identifier: GPL-2.0
#include <linux/sizes.h>

#include "anchors/anchors.h"
#include "anchors/things.h"
#include "count.h"
#include "holders.h"
#include "spread.h"
#include "variables.h"

/* A descriptor can keep a namespace that nothing else shows. */
#define SPARE_THINGS	SZ_4K
#define MAX_BLOCKS	SZ_256K

/* A failure of these does not fail the scan. */
static void *allocate(const struct ks_heap *heap, size_t count, size_t size)
{
	return ks_pool_alloc(heap->workers->pool, count, size);
}

/* Later passes have left out of the lookup what was held by then. */
static int index_held_objects(struct ks_heap *heap, struct ks_lookup *lookup)
{
	struct ks_object *object;

	if (heap->findings->passes == 1)
		return 0;
	ks_for_each_object(object, heap) {
		if (ks_is_held(object))
			atomic_set(&object->state, ks_object_state(object) & ~KS_OBJECT_SETTLED);
		if (!ks_workers_yield(heap->workers))
			break;
	}
	return ks_lookup_build(lookup, heap);
}

static bool init(struct ks_claims *claims, struct ks_heap *heap, struct ks_lookup *lookup,
		 unsigned int tasks)
{
	claims->heap = heap;
	claims->ram = heap->ram;
	claims->lookup = lookup;
	claims->reader.heap = heap;
	claims->sieve = (struct ks_lookup){
		.pointers = { PAGE_OFFSET, VMALLOC_END - PAGE_OFFSET },
		.percpu_pointers = lookup->percpu_pointers,
		.page_pointers = heap->ram->memmap,
	};
	ks_vfs_init(claims->ram, &claims->vfs);

	claims->block_room = min_t(unsigned long, SZ_4K + heap->count / 64 + tasks, MAX_BLOCKS);
	claims->thing_bits = order_base_2(2 * (ks_count_mounts(claims) + tasks) + SPARE_THINGS);
	claims->each = allocate(heap, heap->count + claims->block_room, sizeof(*claims->each));
	claims->blocks = allocate(heap, claims->block_room, sizeof(*claims->blocks));
	claims->things = allocate(heap, BIT(claims->thing_bits), sizeof(*claims->things));
	return claims->each && claims->blocks && claims->things;
}

static void spread_from(struct ks_claims *claims, enum ks_origin origin)
{
	ks_resume(claims, origin);
	ks_spread(claims);
}

/* The rounds are those of holders.h. */
static void search(struct ks_claims *claims, const struct ks_span *percpu_variables,
		   const struct ks_task *tasks, unsigned int count)
{
	enum ks_origin origin;
	unsigned int i;

	claims->weakest = KS_POINTER;
	ks_resume(claims, KS_LASTING);
	ks_read_variables(claims);
	ks_spread(claims);

	claims->weakest = KS_HEAD;
	spread_from(claims, KS_PROCESS);

	spread_from(claims, KS_LASTING);
	ks_read_variables(claims);
	spread_from(claims, KS_VARIABLE);
	ks_read_percpu_variables(claims, percpu_variables);
	ks_spread(claims);
	ks_anchor_unpinned_cgroups(claims);
	spread_from(claims, KS_LASTING);

	for (i = 0; i < count && ks_claims_yield(claims); i++)
		ks_read_stack(claims, &tasks[i]);
	spread_from(claims, KS_WINDOW);
	claims->weakest = KS_NEIGHBOUR;
	for (origin = KS_LASTING; origin <= KS_WINDOW; origin++)
		spread_from(claims, origin);
}

int ks_find_holders(struct ks_passes *passes)
{
	struct ks_heap *heap = passes->marking.heap;
	u32 places = ks_handle_places(heap->findings);
	unsigned int count = ks_list_tasks(NULL, 0), room = count + count / 4;
	struct ks_claims *claims = allocate(heap, 1, sizeof(*claims));
	struct ks_task *tasks = allocate(heap, room, sizeof(*tasks));
	u32 *scratch = allocate(heap, places, sizeof(*scratch));

	if (index_held_objects(heap, &passes->marking.lookup) || !claims || !tasks || !scratch ||
	    !init(claims, heap, &passes->marking.lookup, count))
		return heap->workers->err;
	claims->paths = ks_paths_create(places);
	if (!claims->paths)
		return heap->workers->err;

	/* What the passes keep off is ours, or is no holder's pages. */
	ks_skip_own_memory(&passes->pages, heap);
	claims->charged = passes->pages.skipped;
	count = ks_list_tasks(tasks, room);
	if (count > room) {
		ks_leave_out(claims, "some processes are left out, as they began during the scan");
		count = room;
	}
	ks_anchor_processes(claims, tasks, count);
	ks_find_mounts(claims);
	ks_anchor_namespaces(claims);
	ks_anchor_mounts(claims);
	ks_anchor_inodes(claims, scratch);
	ks_anchor_cgroups(claims);
	search(claims, &passes->regions.static_percpu, tasks, count);

	if (ks_count_claims(claims, memset(scratch, 0, places * sizeof(*scratch))))
		heap->findings->paths = claims->paths;
	else
		ks_paths_free(claims->paths);
	return heap->workers->err;
}
