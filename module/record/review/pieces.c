// SPDX-License-Identifier: GPL-2.0
#include <linux/bsearch.h>
#include <linux/math64.h>
#include <linux/memory_hotplug.h>
#include <linux/sort.h>

#include "kernel/compat.h"
#include "kernel/ram.h"
#include "pieces.h"
#include "record/entry.h"
#include "stack/descriptors.h"

/* More are allocated while we look. */
#define SPARE_AREAS 256
/* How far from an allocator a pool's own function can be. */
#define POOL_REACH 6U

struct area {
	struct ks_span span;
	u64 entry;
};

/**
 * struct review - one search for the objects around the pieces
 * @profile: of both
 * @lent: by handle: the bytes of the pieces in that site's objects
 * @handles: the length of @lent
 * @areas: the recorded vmalloc areas, in order
 * @count: of @areas
 * @room: for @areas
 * @any: some piece is live
 */
struct review {
	struct ks_profile *profile;
	s64 *lent;
	u32 handles;
	struct area *areas;
	unsigned long count;
	unsigned long room;
	bool any;
};

static const struct ks_site_key *key_of(const struct review *review, u64 entry)
{
	return &ks_site(&review->profile->sites, ks_entry_handle(entry))->key;
}

static int size_up(struct ks_site *site, void *arg)
{
	struct review *review = arg;

	if (site->key.kind == KS_VMALLOC)
		review->room += ks_whole_objects(&site->key, ks_site_objects(site));
	review->any |= site->key.piece && atomic64_read(&site->counters[KS_BYTES]) > 0;
	return 0;
}

static u64 list_area(unsigned long address, u64 entry, void *arg)
{
	struct review *review = arg;

	if (key_of(review, entry)->kind == KS_VMALLOC && review->count < review->room)
		review->areas[review->count++] = (struct area){ { address, ks_entry_size(entry) }, entry };
	return entry;
}

static int compare_address(const void *address, const void *element)
{
	const struct area *area = element;

	if (ks_within(&area->span, (unsigned long)address))
		return 0;
	return (unsigned long)address < area->span.start ? -1 : 1;
}

static int compare_areas(const void *left, const void *right)
{
	return compare_address((void *)((const struct area *)left)->span.start, right);
}

/* A kmalloc of a power of two is aligned to it. Other slab objects are found only by their start. */
static u64 slab_object_around(const struct review *review, unsigned long pointer, size_t slab_bytes)
{
	unsigned long start = ALIGN_DOWN(pointer, sizeof(long));
	u64 entry;

	for (; pointer - start < slab_bytes; start &= start - 1) {
		entry = ks_objects_find(&review->profile->objects, start);
		if (entry)
			return pointer - start < ks_bytes(key_of(review, entry), ks_entry_size(entry)) ? entry : 0;
	}
	return 0;
}

/* The entry of the object that @pointer points into, or 0. Nothing is read but struct pages. */
static u64 object_around(const struct review *review, unsigned long pointer)
{
	struct ks_objects *objects = &review->profile->objects;
	const struct area *area = bsearch((void *)pointer, review->areas, review->count, sizeof(*area),
					  compare_address);
	unsigned long pfn = KS_NOT_RAM;
	struct page *page;
	u64 entry;

	if (area)
		return area->entry;
	guard(irqsave)();
	/* The pool may pass a slab object on as it is, or hand out struct pages. */
	entry = IS_ALIGNED(pointer, sizeof(long)) ? ks_objects_find(objects, pointer) : 0;
	if (entry)
		return entry;
	if (ks_in_direct_map(pointer) || is_vmalloc_addr((void *)pointer))
		pfn = ks_pfn_of(pointer);
	page = pfn == KS_NOT_RAM ? NULL : pfn_to_online_page(pfn);
	if (!page)
		return 0;
	entry = ks_objects_find(objects, (unsigned long)compound_head(page));
	if (entry || !ks_in_direct_map(pointer))
		return entry;
	return slab_object_around(review, pointer, PAGE_SIZE * MAX_ORDER_NR_PAGES);
}

static u64 find_lender(unsigned long address, u64 entry, void *arg)
{
	struct review *review = arg;
	const struct ks_site_key *key = key_of(review, entry);
	u64 around = key->piece ? object_around(review, address >> 2 | ~(LONG_MAX >> 2)) : 0;
	const struct ks_site_key *lender;

	if (!around || ks_entry_handle(around) >= review->handles)
		return entry;
	/* If that object stands for several, so do the pieces in it. */
	lender = key_of(review, around);
	review->lent[ks_entry_handle(around)] +=
		mul_u64_u64_div_u64(ks_entry_amount(key, entry).bytes, ks_entry_amount(lender, around).bytes,
				    ks_bytes(lender, ks_entry_size(around)));
	return entry;
}

/* It need have no live piece. */
static bool grows_a_pool(const struct ks_context *context)
{
	const struct ks_pool_rules *pools = &ks_config_locked()->pools;
	unsigned int at, pool;

	for (at = 0; at < min(context->depth, POOL_REACH); at++)
		for (pool = 0; pool < pools->count && context->frames[at]->module; pool++)
			if (!strcmp(context->frames[at]->function->text, pools->text + pools->items[pool].alloc))
				return true;
	return false;
}

static int settle_loan(struct ks_site *site, void *arg)
{
	const struct review *review = arg;
	s64 lent = site->handle < review->handles ? review->lent[site->handle] : 0;

	if (!site->lends && (lent || (!site->key.piece && grows_a_pool(site->key.context))))
		WRITE_ONCE(site->lends, true);
	if (lent != site->history.lent) {
		atomic64_add(site->history.lent - lent, &site->counters[KS_BYTES]);
		atomic64_add(site->history.lent - lent, &site->counters[KS_REQUESTED]);
		site->history.lent = lent;
	}
	return 0;
}

static void find_lenders(struct review *review)
{
	struct ks_objects *objects = &review->profile->objects;

	ks_objects_walk(objects, list_area, review);
	sort(review->areas, review->count, sizeof(*review->areas), compare_areas, NULL);
	ks_objects_walk(objects, find_lender, review);
}

void ks_review_pieces(struct ks_profile *profile)
{
	struct review review = { .profile = profile, .room = SPARE_AREAS };
	struct ks_pool pool;

	lockdep_assert_held(&ks_lock);
	profile->has_pieces |= ks_config_locked()->pools.count > 0;
	if (!profile->has_pieces)
		return;
	ks_name_frames(&profile->stacks);
	ks_sites_flush(&profile->sites);
	ks_sites_walk(&profile->sites, size_up, &review);
	ks_pool_init(&pool, &ks_budget);
	if (review.any) {
		review.handles = ks_sites_end(&profile->sites);
		review.lent = ks_pool_alloc(&pool, review.handles, sizeof(*review.lent));
		review.areas = ks_pool_alloc(&pool, review.room, sizeof(*review.areas));
	}
	if (review.lent && review.areas)
		find_lenders(&review);
	if (!review.any || (review.lent && review.areas))
		ks_sites_walk(&profile->sites, settle_loan, &review);
	ks_pool_destroy(&pool);
}
