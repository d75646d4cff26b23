// SPDX-License-Identifier: GPL-2.0
#include <linux/random.h>

#include "collect.h"
#include "kernel/functions.h"
#include "kernel/mm/hidden.h"
#include "kernel/slub.h"
#include "mark/lookup.h"
#include "record/review/taken.h"
#include "record/thinning.h"
#include "survey/survey.h"

/* Their copies are one block, which the kernel limits to 2 GiB. */
#define MAX_OBJECTS	64000000UL
/* With room for fewer, a scan would say too little to be of use. */
#define MIN_OBJECTS	SZ_16K

/**
 * struct site_plan - which objects of a site to copy
 * @wanted: any at all
 * @estimated: its figures are estimates already, so its findings may be too
 * @shift: there is room for only one in 2^@shift
 */
struct site_plan {
	bool wanted;
	bool estimated;
	u8 shift;
};

struct collection {
	struct ks_heap *heap;
	struct site_plan *plans;	/* by handle */
	u32 handles;
	const struct ks_quota *quota;	/* NULL if all objects fit */
	unsigned long room;
	atomic_long_t taken;
};

static bool is_exempt(const struct ks_site_key *key)
{
	const struct ks_context *context = key->context;
	unsigned int at;

	/* With the labels full, a frame may have no name to go by. */
	for (at = 0; at < min(context->depth, 2U); at++)
		if (!ks_frame_has_name(context->frames[at]) ||
		    ks_function_hides_pointers(context->frames[at]->function->text))
			return true;
	return key->kind == KS_VMALLOC && context->depth &&
	       ks_function_makes_stacks(context->frames[0]->function->text);
}

static enum ks_page_doubt doubt_of(const struct ks_context *context)
{
	unsigned int at;

	for (at = 0; at < min(context->depth, 2U); at++) {
		if (ks_function_makes_page_tables(context->frames[at]->function->text))
			return KS_DOUBT_TABLE;
		if (ks_function_gives_pages_away(context->frames[at]->function->text))
			return KS_DOUBT_DEVICE;
	}
	return KS_DOUBT_NONE;
}

static int plan_site(struct ks_site *site, void *arg)
{
	const struct ks_site_key *key = &site->key;
	struct collection *collection = arg;
	struct site_plan *plan;

	if (site->handle >= collection->handles || (key->kind == KS_PAGE && key->reclaimable) ||
	    key->piece || ks_cache_is_opaque(ks_label_text(key->cache)))
		return 0;
	__assign_bit(site->handle, collection->heap->exempt, is_exempt(key));
	plan = &collection->plans[site->handle];
	*plan = (struct site_plan){
		.wanted = true,
		.estimated = ks_site_is_estimated(site),
		.shift = collection->quota ? ks_quota_shift(collection->quota, site) : 0,
	};
	if (key->kind != KS_PAGE)
		return 0;
	collection->heap->doubts[site->handle] = doubt_of(key->context);
	if (READ_ONCE(site->split_order) && (plan->estimated || plan->shift))
		collection->heap->doubts[site->handle] = KS_DOUBT_DEVICE;
	return 0;
}

/* Where one free went unseen, others may have: of any object that was live at the time. */
static bool may_be_freed(const struct ks_site *site, u64 entry)
{
	time64_t now;

	if (!atomic_read(&site->missed_frees))
		return false;
	now = ks_now();
	return ks_entry_age(entry, now) >= min_t(u32, now - READ_ONCE(site->missed_at), KS_AGE_CAP);
}

/* Returns the entry for the scan's copy, or 0 to leave the object out. */
static u64 sample(const struct site_plan *plan, u64 entry)
{
	u64 weighted;

	if (!ks_entry_is_thinned_by(entry, plan->shift))
		return entry;
	weighted = ks_entry_thin(entry, plan->shift, get_random_u32());
	/* The findings of an exact site count just the objects that were judged. */
	return weighted && !plan->estimated ? entry : weighted;
}

static u64 copy_object(unsigned long address, u64 entry, void *arg)
{
	struct collection *collection = arg;
	u32 handle = ks_entry_handle(entry);
	size_t size = ks_entry_size(entry);
	const struct ks_site *site;
	struct ks_object *object;
	unsigned long number;
	u64 copy;

	if (handle >= collection->handles || !collection->plans[handle].wanted)
		return entry;
	site = ks_entry_site(collection->heap, entry);
	copy = may_be_freed(site, entry) ? 0 : sample(&collection->plans[handle], entry);
	number = copy ? atomic_long_fetch_inc(&collection->taken) : collection->room;
	if (number >= collection->room)
		return entry;

	object = &collection->heap->objects[number];
	object->start = ks_object_start(site->key.kind, address);
	object->end = object->start + (site->key.kind == KS_PERCPU ? size : ks_bytes(&site->key, size));
	object->entry = copy;
	atomic_set(&object->state, (u32)site->key.kind << KS_OBJECT_KIND_SHIFT);
	return entry;
}

/* Memory that changed hands during the walk can be there twice. Trust neither. */
static void drop_overlaps(struct ks_heap *heap)
{
	struct ks_object *object, *kept = heap->objects, *end = kept + heap->count;
	unsigned long reach = 0;

	ks_for_each_object(object, heap) {
		bool alone = object->start >= reach &&
			     (object + 1 == end || object->end <= object[1].start);

		reach = max(reach, object->end);
		if (alone)
			*kept++ = *object;
		ks_workers_yield(heap->workers);
	}
	heap->count = kept - heap->objects;
}

/* Whether @page was allocated with the @block before it, or may have been split off it. */
static bool continues(const struct ks_heap *heap, const struct ks_object *block,
		      const struct ks_object *page)
{
	const struct ks_site *site = ks_entry_site(heap, page->entry);

	if (block->end != page->start || ks_object_handle(block) != site->handle ||
	    !ks_entry_size(block->entry) || site->key.sample || ks_entry_shift(block->entry) ||
	    ks_entry_shift(page->entry))
		return false;
	return !ks_entry_size(page->entry) ||
	       !IS_ALIGNED(ks_pfn_of(page->start), BIT(READ_ONCE(site->split_order)));
}

/* An owner keeps one pointer for a block of pages, so make one object of its entries. */
static void join_blocks(struct ks_heap *heap)
{
	struct ks_object *object, *kept = heap->objects;

	ks_for_each_object(object, heap) {
		bool is_page = ks_object_kind(object) == KS_PAGE;
		struct ks_object *block = kept - 1;

		if (is_page && kept > heap->objects && continues(heap, block, object)) {
			block->end = object->end;
			block->entry = ks_entry_change(block->entry, block->end - block->start, 0);
		} else {
			if (is_page && !ks_entry_size(object->entry))
				heap->doubts[ks_object_handle(object)] = KS_DOUBT_DEVICE;
			*kept++ = *object;
		}
		ks_workers_yield(heap->workers);
	}
	heap->count = kept - heap->objects;
}

/* Also if it may be from a site that is. */
static bool is_exempt_group(const struct ks_heap *heap, const struct ks_group *group)
{
	unsigned int n;

	for (n = 0; n < KS_MAX_CANDIDATES; n++) {
		u32 handle = READ_ONCE(group->guess.sites[n]);

		if (handle && is_exempt(&ks_site(&heap->profile->sites, handle)->key))
			return true;
	}
	return ks_cache_hides_pointers(ks_group_cache(heap->findings->survey, group)->name);
}

/* Such an object reaches to the end of its slot, as nothing tells how much of that it uses. */
static void copy_groups(struct ks_heap *heap, const struct ks_slabs *slabs, unsigned long room)
{
	const struct ks_survey *survey = heap->findings->survey;
	const struct ks_chosen_slab *slab;
	unsigned int n;

	for (n = 0; n < survey->count; n++)
		__assign_bit(ks_handle_place(heap->findings, KS_GROUP_HANDLE | (n + 1)), heap->exempt,
			     is_exempt_group(heap, &survey->groups[n]));
	ks_for_each_chosen_slab(slab, slabs) {
		u32 slot_size = ks_chosen_cache(slabs, slab)->slot_size;

		for (n = 0; n < slab->slots && heap->count < room; n++) {
			u32 id = slabs->slots[slab->first + n].content;

			if (id != KS_SLOT_UNUSED)
				heap->objects[heap->count++] = (struct ks_object){
					.start = ks_chosen_object(slabs, slab, n),
					.end = slab->start + (n + 1) * slot_size,
					.entry = KS_GROUP_HANDLE | id,
					.state = ATOMIC_INIT(KS_SLAB << KS_OBJECT_KIND_SHIFT),
				};
		}
		if (!ks_workers_yield(heap->workers))
			return;
	}
}

/* The bytes that the budget has for objects, beside the memory of the later steps. */
static unsigned long affordable_bytes(const struct ks_heap *heap)
{
	unsigned long room = ks_budget_room(&ks_budget);

	/* Half for the names and sets, and half to find the holders. */
	room -= min(room, room / 4 + SZ_2M);
	room -= min(room / 2, ks_lookup_max_bytes(heap->ram));
	return ks_budget_fit(room);
}

static unsigned long affordable(const struct ks_heap *heap)
{
	unsigned long room = affordable_bytes(heap);

	return clamp(room - min(room, PAGE_SIZE), MIN_OBJECTS * sizeof(struct ks_object),
		     MAX_OBJECTS * sizeof(struct ks_object)) / sizeof(struct ks_object);
}

/* More come while we copy. */
static unsigned long recorded_objects(const struct ks_heap *heap)
{
	unsigned long count = ks_objects_count(&heap->profile->objects);

	return count + count / 32 + SZ_4K;
}

static unsigned long objects_in_groups(const struct ks_survey *survey)
{
	unsigned long count = 0;
	unsigned int i;

	for (i = 0; survey && i < survey->count; i++)
		count += survey->groups[i].kind == KS_SLAB ? survey->groups[i].read : 0;
	return count;
}

/* If not all objects fit, the recorded ones may take all but a quarter of the room. */
static unsigned long left_for_groups(unsigned long room, unsigned long recorded)
{
	return room - min(recorded, room - room / 4);
}

static int copy_objects(struct ks_heap *heap, const struct ks_stock *stock)
{
	struct collection collection = { .heap = heap, .handles = heap->findings->handles };
	unsigned long count = recorded_objects(heap), grouped, room;
	struct ks_sites *sites = &heap->profile->sites;
	struct ks_workers *workers = heap->workers;
	struct ks_quota quota;

	collection.plans = ks_workers_alloc(workers, collection.handles, sizeof(struct site_plan));
	heap->exempt = ks_workers_alloc(workers, BITS_TO_LONGS(ks_handle_places(heap->findings)),
					sizeof(long));
	heap->doubts = ks_workers_alloc(workers, collection.handles, sizeof(*heap->doubts));
	room = affordable(heap);
	grouped = min(objects_in_groups(stock->survey), left_for_groups(room, count));
	collection.room = min(count, room - grouped);
	heap->objects = ks_workers_alloc(workers, collection.room + grouped, sizeof(*heap->objects));
	if (workers->err)
		return workers->err;

	heap->began = ks_now();
	ks_sites_flush(sites);
	if (collection.room < count) {
		quota = ks_quota_for(sites, collection.room - collection.room / 16);
		collection.quota = &quota;
		heap->sampled = true;
	}
	ks_sites_walk(sites, plan_site, &collection);
	if (ks_workers_walk(workers, &heap->profile->objects, copy_object, &collection))
		return workers->err;
	heap->count = min_t(unsigned long, atomic_long_read(&collection.taken), collection.room);
	if (grouped)
		copy_groups(heap, stock->slabs, heap->count + grouped);
	return workers->err;
}

int ks_collect(struct ks_heap *heap)
{
	struct ks_allowance allowance = {
		.bytes = left_for_groups(affordable_bytes(heap),
					 recorded_objects(heap) * sizeof(struct ks_object)),
		.extra_per_slot = sizeof(struct ks_object),
		.slots = MAX_OBJECTS,
		.sample = MAX_OBJECTS,
	};
	struct ks_stock stock;
	int err;

	/* Without room for a survey, the recorded objects can still be judged. */
	err = ks_take_stock(&stock, heap->profile, allowance);
	if (err == -EINTR)
		return err;
	scoped_guard(mutex, &ks_lock) {
		heap->findings->survey = ks_survey_get(stock.survey);
		ks_review_taken(heap->profile);
	}
	err = copy_objects(heap, &stock);
	ks_stock_release(&stock);
	if (err)
		return err;
	ks_heap_sort(heap);
	drop_overlaps(heap);
	join_blocks(heap);
	heap->findings->objects = heap->count;
	return heap->workers->err;
}
