/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The heap is the scan's copy of the objects that it is to judge. The first step fills
 * it, and every later one works on the state of its objects.
 */
#ifndef KS_SCAN_HEAP_H
#define KS_SCAN_HEAP_H

#include <linux/sizes.h>

#include "findings.h"
#include "kernel/ram.h"
#include "record/entry.h"
#include "record/profile.h"
#include "workers.h"

/* An object's state is the id of its retainer set, and these. */
#define KS_OBJECT_SET		((1U << KS_SET_BITS) - 1)
#define KS_OBJECT_DUE		(1U << 22)	/* to be read, by whoever claims it */
#define KS_OBJECT_LISTED	(1U << 23)	/* to be read, and on a worker's list */
#define KS_OBJECT_LEAF		(1U << 24)	/* was read, and has no link within its site */
#define KS_OBJECT_SETTLED	(1U << 25)	/* pointers to it are of no more interest */
#define KS_OBJECT_COVERED	(1U << 26)	/* is read as a region, or is the scan's own */
#define KS_OBJECT_LOST		(1U << 27)	/* in place of a set, it has its root's handle */
#define KS_OBJECT_GONE		(1U << 28)	/* a suspect that was freed, or cannot be judged */
#define KS_OBJECT_LINKED	(1U << 29)	/* is part of a list or a tree */
#define KS_OBJECT_KIND_SHIFT	30

/**
 * struct ks_object - the scan's copy of an object
 * @start: a pointer to it; for a per-CPU object, the per-CPU pointer
 * @end: the first value that points past it
 * @entry: its word in the objects table, or if it has no site, just its group's handle
 * @state: see above
 * @next: while it is on a list: the number of the next object, plus one
 * @checksum: while it is a suspect: of its contents
 */
struct ks_object {
	unsigned long start;
	unsigned long end;
	u64 entry;
	atomic_t state;
	union {
		u32 next;
		u32 checksum;
	};
};

/* Who else may know the pages of a site, where no scan can look. */
enum ks_page_doubt {
	KS_DOUBT_NONE,
	KS_DOUBT_DEVICE,	/* or their owner, by a page of their block that the heap lacks */
	KS_DOUBT_TABLE,
};

/**
 * struct ks_heap - what every step of a scan is given
 * @workers: who does the work
 * @ram: what may be read
 * @profile: where the objects are recorded
 * @findings: has the groups
 * @objects: by address, and none overlaps another
 * @count: of @objects
 * @began: when the copy did, by ks_now()
 * @exempt: a bit for each site or group whose objects are held in a way that we cannot see
 * @sampled: there was no room for all recorded objects
 * @doubts: an &enum ks_page_doubt for each site
 */
struct ks_heap {
	struct ks_workers *workers;
	const struct ks_ram *ram;
	struct ks_profile *profile;
	struct ks_findings *findings;
	struct ks_object *objects;
	u32 count;
	time64_t began;
	unsigned long *exempt;
	bool sampled;
	u8 *doubts;
};

/* By their starts. */
void ks_heap_sort(struct ks_heap *heap);

static inline u32 ks_object_state(const struct ks_object *object)
{
	return atomic_read(&object->state);
}

static inline enum ks_kind ks_object_kind(const struct ks_object *object)
{
	return ks_object_state(object) >> KS_OBJECT_KIND_SHIFT;
}

/* Whether nothing is known to hold it. */
static inline bool ks_is_suspect(const struct ks_object *object)
{
	return !(ks_object_state(object) & (KS_OBJECT_SET | KS_OBJECT_SETTLED));
}

/* A page that is neither held nor lost. One that is %KS_OBJECT_GONE too is a page table. */
static inline bool ks_is_unreferenced(const struct ks_object *object)
{
	return (ks_object_state(object) & (KS_OBJECT_SET | KS_OBJECT_SETTLED)) == KS_OBJECT_SETTLED;
}

/* No entry of the objects table looks like a group's handle: a special one has a size. */
static inline bool ks_is_in_group(const struct ks_object *object)
{
	BUILD_BUG_ON(KS_GROUP_HANDLE != KS_ENTRY_SPECIAL);
	return object->entry >> KS_HANDLE_BITS == 1;
}

/* Once the lost objects have their roots. */
static inline bool ks_is_held(const struct ks_object *object)
{
	return ks_object_state(object) & KS_OBJECT_SET &&
	       !(ks_object_state(object) & (KS_OBJECT_LOST | KS_OBJECT_GONE));
}

/* Of its site or group. */
static inline u32 ks_object_handle(const struct ks_object *object)
{
	return ks_is_in_group(object) ? object->entry : ks_entry_handle(object->entry);
}

static inline bool ks_is_exempt(const struct ks_heap *heap, const struct ks_object *object)
{
	return test_bit(ks_handle_place(heap->findings, ks_object_handle(object)), heap->exempt);
}

static inline const struct ks_site *ks_entry_site(const struct ks_heap *heap, u64 entry)
{
	return ks_site(&heap->profile->sites, ks_entry_handle(entry));
}

/* A user page that its site has pinned or taken from shmem. */
static inline bool ks_is_taken(const struct ks_heap *heap, const struct ks_object *object)
{
	return ks_object_kind(object) == KS_PAGE && ks_entry_site(heap, object->entry)->key.taken;
}

/* Whether the site of a page gives any reason not to call it lost. */
static inline bool ks_site_is_doubted(const struct ks_heap *heap, const struct ks_object *page)
{
	const struct ks_site *site = ks_entry_site(heap, page->entry);

	return heap->doubts[site->handle] || site->key.taken || READ_ONCE(site->for_devices);
}

/* Turn an address in the objects table into an object's start. */
static inline unsigned long ks_object_start(unsigned int kind, unsigned long address)
{
	if (kind == KS_PAGE)
		return ks_page_address(address);
	return kind == KS_PERCPU ? address - per_cpu_offset(0) : address;
}

/* And back. */
static inline unsigned long ks_object_address(const struct ks_object *object)
{
	if (ks_object_kind(object) == KS_PAGE)
		return (unsigned long)virt_to_page((void *)object->start);
	return ks_object_kind(object) == KS_PERCPU ? object->start + per_cpu_offset(0) : object->start;
}

/* Per-CPU pointers can be as small as counts and sizes. Allow those only three tag bits. */
static inline bool ks_is_plain_number(const struct ks_object *object, unsigned long pointer)
{
	return pointer < SZ_4G && pointer - object->start >= sizeof(long);
}

/* The first of the objects numbered @from to @to that ends after @address, or else @to. */
static inline struct ks_object *ks_heap_search(const struct ks_heap *heap, u32 from, u32 to,
					       unsigned long address)
{
	while (from < to) {
		u32 middle = from + (to - from) / 2;

		if (heap->objects[middle].end > address)
			to = middle;
		else
			from = middle + 1;
	}
	return heap->objects + from;
}

/* A list is the number of its first object, plus one. */
static inline void ks_heap_push(const struct ks_heap *heap, u32 *list, struct ks_object *object)
{
	object->next = *list;
	*list = object - heap->objects + 1;
}

/* NULL if @list is empty. */
static inline struct ks_object *ks_heap_pop(const struct ks_heap *heap, u32 *list)
{
	struct ks_object *object = *list ? &heap->objects[*list - 1] : NULL;

	if (object)
		*list = object->next;
	return object;
}

#define ks_for_each_object(object, heap) \
	for (object = (heap)->objects; object < (heap)->objects + (heap)->count; object++)

/* Those that reach into the addresses from @from to @to. */
#define ks_for_each_object_in(object, heap, from, to)				\
	for (object = ks_heap_search(heap, 0, (heap)->count, from);		\
	     object < (heap)->objects + (heap)->count && object->start < (to); object++)

#endif /* KS_SCAN_HEAP_H */
