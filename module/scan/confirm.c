// SPDX-License-Identifier: GPL-2.0
#include <linux/delay.h>
#include <linux/jhash.h>

#include "confirm.h"
#include "kernel/mm/caches.h"
#include "kernel/mm/frames.h"
#include "kernel/mm/hidden.h"
#include "unreferenced.h"

#define MAX_PASSES	6
/* On a busy machine, some word passes for a pointer into a large leak in every pass. */
#define CHANCE		100
#define PARTITION	256

/* One for each worker. */
struct checker {
	struct ks_reader reader;
	struct ks_marking *marking;
	u32 checksum;
	struct ks_slab slab;	/* the last that it has read in this round */
};

typedef void check_t(struct checker *checker, struct ks_object *object);

struct round {
	struct checker *checkers;
	check_t *check;
};

static void sum_words(struct ks_reader *reader, const unsigned long *words, unsigned int count,
		      unsigned long address)
{
	struct checker *checker = container_of(reader, struct checker, reader);
	size_t bytes = ks_copy_words(reader, words, count) * sizeof(long);

	checker->checksum = jhash2((u32 *)reader->words, bytes / sizeof(u32), checker->checksum);
}

static u32 checksum(struct checker *checker, const struct ks_object *object)
{
	checker->checksum = 0;
	ks_read_object(&checker->reader, object, sum_words);
	/* The kernel keeps changing the flags of a user page. */
	if (!ks_is_taken(checker->reader.heap, object))
		ks_read_descriptors(&checker->reader, object, sum_words);
	return checker->checksum;
}

/*
 * No hook tells us of the free of an object in a group, so ask its slab. The free slots of one
 * that a CPU allocates from cannot be known for sure, and a free slot looks just like a leak.
 */
static bool is_surely_in_use(struct checker *checker, const struct ks_object *object)
{
	const struct ks_heap *heap = checker->reader.heap;
	const struct ks_group *group = ks_handle_group(heap->findings, ks_object_handle(object));
	struct ks_slab *slab = &checker->slab;

	if (object->start - slab->start >= slab->slots * slab->slot_size &&
	    !ks_slab_at(heap->ram, object->start, slab)) {
		slab->slots = 0;
		return false;
	}
	/* The page may have gone to another cache since the survey. */
	if (slab->slot_size != ks_group_cache(heap->findings->survey, group)->slot_size)
		return false;
	return object->end - slab->start <= slab->slots * slab->slot_size && slab->certain &&
	       !((object->end - slab->start) % slab->slot_size) &&
	       !test_bit((object->start - slab->start) / slab->slot_size, slab->free) &&
	       !ks_is_stale(&checker->marking->stale, (void *)object->start);
}

/* What the objects table has at its address now, or 0. */
static u64 entry_now(const struct ks_heap *heap, const struct ks_object *object)
{
	guard(irqsave)();
	return ks_objects_find(&heap->profile->objects, ks_object_address(object));
}

static bool is_still_recorded(const struct ks_heap *heap, const struct ks_object *object)
{
	u64 entry = entry_now(heap, object);

	/* Its site changes if a module unloads, and the scan may have given it another weight. */
	return entry && !((object->entry ^ entry) & KS_ENTRY_BORN) &&
	       (ks_entry_size(object->entry) == ks_entry_size(entry) ||
		ks_object_kind(object) == KS_PAGE);
}

static void take_checksum(struct checker *checker, struct ks_object *object)
{
	const struct ks_heap *heap = checker->reader.heap;

	if (ks_is_in_group(object) &&
	    (!is_surely_in_use(checker, object) || ks_is_kept_for_good(heap->ram, object->start)))
		atomic_or(KS_OBJECT_GONE, &object->state);
	if (ks_is_page_table(heap, object)) {
		atomic_or(KS_OBJECT_GONE, &object->state);
		if (is_still_recorded(heap, object)) {
			ks_mark_unreferenced(object);
			return;
		}
	}
	if (ks_object_state(object) & KS_OBJECT_GONE || ks_is_exempt(heap, object))
		ks_mark_held(checker->marking, object);
	else
		object->checksum = checksum(checker, object);
}

static bool is_in_used_memory(const struct ks_heap *heap, const struct ks_object *object)
{
	enum ks_kind kind = ks_object_kind(object);

	if (kind == KS_PAGE)
		return ks_block_role(object->start, object->end) != KS_BLOCK_FREE;
	return ks_readable(heap->ram, object->start + (kind == KS_PERCPU ? per_cpu_offset(0) : 0));
}

static void clear_if_changed(struct checker *checker, struct ks_object *object)
{
	const struct ks_heap *heap = checker->reader.heap;
	bool live = ks_is_in_group(object) ?
			    !entry_now(heap, object) && is_surely_in_use(checker, object) :
			    is_still_recorded(heap, object);

	/* The table would still have an object whose free went unseen. */
	if (!live || ks_object_state(object) & KS_OBJECT_GONE || !is_in_used_memory(heap, object))
		atomic_or(KS_OBJECT_GONE, &object->state);
	else if (object->checksum == checksum(checker, object))
		return;
	ks_mark_held(checker->marking, object);
}

static void check_partitions(void *arg, unsigned int id)
{
	const struct round *round = arg;
	struct checker *checker = &round->checkers[id];
	struct ks_heap *heap = checker->reader.heap;
	unsigned long number, to;

	checker->slab.slots = 0;
	while (ks_workers_claim(heap->workers, heap->count, PARTITION, &number, &to))
		for (; number < to; number++)
			if (ks_is_suspect(&heap->objects[number]))
				round->check(checker, &heap->objects[number]);
}

static void check_suspects(struct checker *checkers, check_t *check)
{
	ks_workers_run(checkers->reader.heap->workers, check_partitions,
		       &(struct round){ checkers, check });
	ks_propagate(checkers->marking);
}

/* 0 once the scan has failed. */
static u32 count_suspects(struct ks_heap *heap)
{
	struct ks_object *object;
	u32 count = 0;

	ks_for_each_object(object, heap) {
		if (!ks_workers_yield(heap->workers))
			return 0;
		count += ks_is_suspect(object);
	}
	return count;
}

int ks_confirm(struct ks_confirmation *result, struct ks_passes *passes, unsigned int min_age)
{
	struct ks_heap *heap = passes->marking.heap;
	struct ks_workers *workers = heap->workers;
	struct checker *checkers = ks_workers_alloc(workers, workers->count, sizeof(*checkers));
	struct ks_page_tally *tallies = NULL;
	u32 suspects, before, id;
	ktime_t began;

	if (!checkers)
		return workers->err;
	for (id = 0; id < workers->count; id++) {
		checkers[id].reader.heap = heap;
		checkers[id].marking = &passes->marking;
	}
	check_suspects(checkers, take_checksum);
	if (!count_suspects(heap) || READ_ONCE(heap->ram->changed))
		return workers->err;

	began = ktime_get();
	msleep_interruptible(min_age * MSEC_PER_SEC);
	result->waited = ktime_sub(ktime_get(), began);

	check_suspects(checkers, clear_if_changed);
	for (suspects = count_suspects(heap), before = 0; suspects && suspects != before;) {
		if (passes->findings->passes == MAX_PASSES) {
			result->unsettled = before - suspects > suspects / CHANCE;
			break;
		}
		before = suspects;
		ks_run_pass(passes);
		check_suspects(checkers, clear_if_changed);
		ks_excuse_pages(&passes->marking, &tallies);
		suspects = count_suspects(heap);
	}
	return workers->err;
}
