// SPDX-License-Identifier: GPL-2.0
/*
 * Copies the objects table, or as much of it as there is room for. An object that
 * is left out is untracked memory to the scan: a root, and never a leak.
 */
#include <linux/glob.h>
#include <linux/random.h>
#include <linux/sizes.h>

#include "../thinning.h"
#include "state.h"

/* Their copies are one block, which the kernel limits to 2 GiB. */
#define MAX_OBJECTS	64000000UL
/* With room for fewer, a scan would say too little to be of use. */
#define MIN_OBJECTS	SZ_16K

struct plan {
	struct ks_scan *scan;
	const struct ks_quota *quota;	/* NULL if all objects fit */
};

/* A cached stack is held by its vm_struct, which looks like that of any lost area. */
static const char *const stack_makers[] = {
	"alloc_thread_stack_node", "dup_task_struct", "copy_process", NULL
};

/*
 * The only reference is out of our reach: in the page cache, in the tables of an
 * IOMMU, in the secure world, or biased by a frame number.
 */
static const char *const pointer_hiders[] = {
	"nfs_readdir_*", "__arm_v7s_alloc_table", "alloc_lv2entry", "exynos_iommu_map",
	"panthor_vm_prepare_*", "tee_shm_alloc_priv_buf", "*_page_ext", NULL
};

bool ks_cache_is_opaque(const char *name)
{
	return str_has_prefix(name, "kmemleak_") || str_has_prefix(name, "debug_objects");
}

static bool frame_is_in(const struct ks_context *context, unsigned int at, const char *const *pattern)
{
	for (; at < context->depth && *pattern; pattern++)
		if (glob_match(*pattern, context->frames[at]->function->text))
			return true;
	return false;
}

static int classify(struct ks_site *site, void *arg)
{
	const struct ks_site_key *key = &site->key;
	const struct plan *plan = arg;
	bool exempt;

	if (site->handle >= plan->scan->findings->handles ||
	    (key->kind == KS_PAGE && key->reclaimable) ||
	    ks_cache_is_opaque(ks_label_text(key->cache)))
		return 0;
	exempt = frame_is_in(key->context, 0, pointer_hiders) ||
		 frame_is_in(key->context, 1, pointer_hiders) ||
		 (key->kind == KS_VMALLOC && frame_is_in(key->context, 0, stack_makers));
	plan->scan->sites[site->handle] = (struct ks_scan_site){
		.class = exempt ? KS_SITE_EXEMPT : KS_SITE_ORDINARY,
		.shift = plan->quota ? ks_quota_shift(plan->quota, site) : 0,
		.estimated = ks_site_is_estimated(site),
	};
	return 0;
}

unsigned long ks_object_start(unsigned int kind, unsigned long address)
{
	if (kind == KS_PAGE)
		return ks_page_address(address);
	return kind == KS_PERCPU ? address - per_cpu_offset(0) : address;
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
static u64 sample(const struct ks_scan_site *plan, u64 entry)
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
	u32 handle = ks_entry_handle(entry);
	size_t size = ks_entry_size(entry);
	const struct ks_site *site;
	struct ks_scan *scan = arg;
	struct ks_object *object;
	unsigned long number;
	u64 copy;

	if (handle >= scan->findings->handles || scan->sites[handle].class == KS_SITE_LEFT_OUT)
		return entry;
	site = ks_site(&scan->books->sites, handle);
	copy = may_be_freed(site, entry) ? 0 : sample(&scan->sites[handle], entry);
	number = copy ? atomic_long_fetch_inc(&scan->claimed) : scan->room;
	if (number >= scan->room)
		return entry;

	object = &scan->objects[number];
	object->start = ks_object_start(site->key.kind, address);
	object->end = object->start + (site->key.kind == KS_PERCPU ? size : ks_bytes(&site->key, size));
	object->entry = copy;
	atomic_set(&object->state, (u32)site->key.kind << KS_OBJECT_KIND_SHIFT);
	return entry;
}

static void copy_objects(struct ks_worker *worker)
{
	struct ks_scan *scan = worker->scan;

	while (ks_scan_goes_on(scan) && ks_objects_walk_next(&scan->walk, copy_object, scan))
		;
}

/* Memory that changed hands during the walk can be there twice. Trust neither. */
static void drop_overlaps(struct ks_scan *scan)
{
	struct ks_object *object, *kept = scan->objects, *end = kept + scan->count;
	unsigned long reach = 0;

	ks_for_each_object(object, scan) {
		bool alone = object->start >= reach &&
			     (object + 1 == end || object->end <= object[1].start);

		reach = max(reach, object->end);
		if (alone) {
			scan->findings->objects += ks_object_kind(object) != KS_PAGE;
			*kept++ = *object;
		}
		ks_scan_goes_on(scan);
	}
	scan->count = kept - scan->objects;
}

/*
 * The objects that the budget has room for. Their index takes up to 64 bytes for each
 * granule, and the names and sets get an eighth of what is free, and a little more.
 */
static unsigned long affordable(const struct ks_scan *scan)
{
	unsigned long room = ks_budget_room(&ks_budget);
	unsigned long granules = scan->frames >> max(KS_GRANULE_SHIFT - PAGE_SHIFT, 0);

	room -= min(room, room / 8 + SZ_1M);
	room -= min(room / 2, 4 * granules * sizeof(struct ks_granule));
	room = ks_budget_fit(room);
	return clamp(room - min(room, PAGE_SIZE), MIN_OBJECTS * sizeof(struct ks_object),
		     MAX_OBJECTS * sizeof(struct ks_object)) / sizeof(struct ks_object);
}

int ks_take_census(struct ks_scan *scan)
{
	unsigned long count = ks_objects_count(&scan->books->objects);
	struct ks_sites *sites = &scan->books->sites;
	struct plan plan = { scan };
	struct ks_quota quota;

	scan->sites = ks_scan_alloc(scan, scan->findings->handles, sizeof(*scan->sites));
	count += count / 32 + SZ_4K;
	scan->room = min(count, affordable(scan));
	scan->objects = ks_scan_alloc(scan, scan->room, sizeof(*scan->objects));
	if (scan->err)
		return scan->err;

	ks_sites_flush(sites);
	if (scan->room < count) {
		quota = ks_quota_for(sites, scan->room - scan->room / 16);
		plan.quota = &quota;
	}
	ks_sites_walk(sites, classify, &plan);
	if (ks_workers_walk_books(scan, copy_objects))
		return scan->err;
	scan->count = min_t(unsigned long, atomic_long_read(&scan->claimed), scan->room);
	ks_sort_objects(scan, scan->objects, scan->count);
	drop_overlaps(scan);
	return scan->err;
}
