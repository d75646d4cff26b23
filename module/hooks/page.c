// SPDX-License-Identifier: GPL-2.0
#include <linux/bitmap.h>
#include <linux/dma-mapping.h>
#include <linux/hugetlb.h>
#include <linux/migrate.h>
#include <linux/mm.h>
#include <linux/pagemap.h>
#include <trace/events/filemap.h>
#include <trace/events/kmem.h>

#include "page_cache.h"
#include "probes.h"
#include "record/record.h"
#include "record/review/taken.h"
#include "taken.h"

/* A folio that can be moved is a user page or page cache. */
#define USER_FLAGS (__GFP_MOVABLE | __GFP_COMP)
#define BULK_SLOTS 512

/* The bulk allocator fills the empty slots of an array, or adds to a list. */
struct bulk {
	struct list_head *list;
	struct page **pages;	/* from the first empty slot on */
	int count;
	bool filled_beyond;	/* some slot past the bitmap was filled already */
	DECLARE_BITMAP(filled, BULK_SLOTS);
};

static void record_page(struct ks_event *event, struct page *page, size_t size)
{
	ks_record_object(event, (unsigned long)page, size, size ?: PAGE_SIZE);
}

static noinline void record_whole(const struct ks_config *config, struct page *page, size_t bytes)
{
	struct ks_event event = { .origin = ks_origin_here(), .kind = KS_PAGE };

	ks_record(config, &event, (unsigned long)page, bytes, bytes);
}

/* Plain blocks may be freed in parts, and user folios are split without notice. */
static noinline void record_each(enum ks_kind kind, struct page *page, unsigned int order)
{
	struct ks_event event = { .origin = ks_origin_here(), .kind = kind, .order = order };
	unsigned int i;

	record_page(&event, page, PAGE_SIZE);
	for (i = 1; page && i < 1U << order; i++)
		record_page(&event, page + i, 0);
}

static void on_alloc(void *unused, struct page *page, unsigned int order, gfp_t gfp,
		     int migratetype)
{
	const struct ks_config *config;

	ks_stay_on_cpu();
	if ((gfp & USER_FLAGS) == USER_FLAGS) {
		if (ks_tracks(KS_USER))
			record_each(KS_USER, page, order);
	} else if (order && !(gfp & __GFP_COMP)) {
		record_each(KS_PAGE, page, order);
	} else {
		config = ks_sample((unsigned long)page, PAGE_SIZE << order);
		if (config)
			record_whole(config, page, PAGE_SIZE << order);
	}
}

static noinline void free_each(struct page *page, unsigned int order)
{
	unsigned int i;

	for (i = 0; i < 1U << order; i++)
		ks_record_free((unsigned long)(page + i));
}

static void on_free(void *unused, struct page *page, unsigned int order)
{
	ks_stay_on_cpu();
	if (unlikely(order) && (!PageHead(page) || ks_tracks(KS_USER)))
		free_each(page, order);
	else
		ks_record_free((unsigned long)page);
}

/* Each page becomes an object. */
static void on_split(struct ftrace_regs *regs)
{
	struct page *page = (void *)ks_argument(regs, 0);
	unsigned int i, order = ks_argument(regs, 1);

	for (i = 0; i < 1U << order; i++)
		ks_record_split((unsigned long)(page + i), order);
}

#ifdef CONFIG_HAS_DMA
typedef dma_addr_t dma_map_t(struct device *, struct page *, size_t, size_t, enum dma_data_direction,
			     unsigned long);

/* Whoever maps a scatterlist has to keep it, and that points to the pages. */
static void on_dma_map(struct ftrace_regs *regs)
{
	struct page *page = (struct page *)ks_argument(regs, 1) + PFN_DOWN(ks_argument(regs, 2));

	if (pfn_valid(page_to_pfn(page)))
		ks_record_device_use((unsigned long)compound_head(page));
}
#endif

static void on_cache_add(void *unused, KS_CACHED_PAGE *page)
{
	ks_stay_on_cpu();
	ks_record_page_cache((struct page *)page);
}

/* FUSE moves a pipe's page into the page cache this way, which fires no event. */
static void on_cache_replace(struct ftrace_regs *regs)
{
	ks_record_page_cache((void *)ks_argument(regs, 1));
}

#ifdef KS_HAVE_PAGE_BULK
/* Most calls are for vmalloc. */
static bool bulk_is_ignored(struct pt_regs *regs)
{
	struct ks_origin caller = ks_origin_at_entry(regs);

	return ks_record_would_ignore(&(struct ks_event){
		.origin = caller, .call_site = caller.ip, .kind = KS_PAGE,
	});
}

static int before_bulk(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct bulk *bulk = (void *)instance->data;
	int i;

	*bulk = (struct bulk){
		.count = regs_get_kernel_argument(regs, 3),
		.list = (void *)ks_page_bulk_list(regs),
		.pages = (void *)ks_page_bulk_array(regs),
	};
	if (bulk->pages) {
		for (; bulk->count > 0 && *bulk->pages; bulk->count--)
			bulk->pages++;
		for (i = 0; i < bulk->count; i++) {
			if (bulk->pages[i] && i < BULK_SLOTS)
				__set_bit(i, bulk->filled);
			else if (bulk->pages[i])
				bulk->filled_beyond = true;
		}
	}
	return bulk->count <= 0;
}

static int after_bulk(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct bulk *bulk = (void *)instance->data;
	struct ks_event event = {
		.origin = ks_origin_at_return(regs),
		.call_site = instruction_pointer(regs),
		.kind = KS_PAGE,
	};
	int i = 0;

	if (bulk->list) {
		struct list_head *link = bulk->list->next;

		for (; i < (int)regs_return_value(regs); i++, link = link->next)
			record_page(&event, list_entry(link, struct page, lru), PAGE_SIZE);
	} else {
		for (; i < bulk->count && bulk->pages[i]; i++) {
			if (i >= BULK_SLOTS && bulk->filled_beyond)
				ks_record_drop(KS_DROP_PROBE_MISSED);
			else if (i >= BULK_SLOTS || !test_bit(i, bulk->filled))
				record_page(&event, bulk->pages[i], PAGE_SIZE);
		}
	}
	if (!i)
		record_page(&event, NULL, PAGE_SIZE);
	return 0;
}
#endif

#ifdef CONFIG_MIGRATION
static int before_migration(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct page *from = (void *)regs_get_kernel_argument(regs, 0);

	*(struct page **)instance->data = from;
	/* These only trade places within their pool. */
	return PageHuge(from);
}

/*
 * The kernel moves the pages of zram, balloons and users. The new page comes with
 * no event, or under the stack of whoever moves it, so it gets the old page's entry.
 * An event then frees the old page, or the new one if the move fails.
 */
static int after_migration(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct page *from = *(struct page **)instance->data, *to = (void *)regs_return_value(regs);

	if (to)
		ks_record_migration(from, to);
	return 0;
}

/* No header declares it, but it is passed to migrate_pages(), which fixes its type. */
KS_MIGRATION_CALLBACK compaction_alloc;

#define MIGRATION(function) \
	KS_RETURN(function, ks_migration_t, before_migration, after_migration, struct page *)
#endif

struct ks_probe ks_page_probes[] = {
	KS_TRACEPOINT(mm_page_alloc, on_alloc),
	KS_TRACEPOINT(mm_page_free, on_free),
	KS_ENTRY(split_page, void(struct page *, unsigned int), on_split),
#ifdef CONFIG_HAS_DMA
	KS_ENTRY(dma_map_page_attrs, dma_map_t, on_dma_map),
#endif
	KS_TRACEPOINT(mm_filemap_add_to_page_cache, on_cache_add),
	KS_ENTRY(KS_REPLACE_PAGE_CACHE, ks_replace_page_cache_t, on_cache_replace),
#ifdef KS_HAVE_PAGE_BULK
	KS_RETURN(KS_ALLOC_PAGES_BULK, ks_alloc_pages_bulk_t, before_bulk, after_bulk, struct bulk,
		  .needless = bulk_is_ignored),
#endif
#ifdef CONFIG_COMPACTION
	MIGRATION(compaction_alloc),
#endif
#ifdef CONFIG_MIGRATION
	MIGRATION(alloc_migration_target),
#endif
	KS_RETURN(pin_user_pages_fast, int(unsigned long, int, unsigned int, struct page **),
		  ks_before_pin, ks_after_fast_pin, struct page **, .needless = ks_pin_is_brief),
	KS_PIN_PROBE(pin_user_pages, long(KS_PIN_PARAMS), ks_before_pin),
	KS_PIN_PROBE(pin_user_pages_remote, long(struct mm_struct *, KS_PIN_PARAMS, int *),
		     ks_before_remote_pin),
	KS_PIN_PROBE(pin_user_pages_unlocked, long(unsigned long, unsigned long, struct page **, unsigned int),
		     ks_before_unlocked_pin),
#ifdef KS_MEMFD_PINS
	KS_PIN_PROBE(memfd_pin_folios,
		     long(struct file *, loff_t, loff_t, struct folio **, unsigned int, pgoff_t *),
		     ks_before_memfd_pin),
#endif
	KS_SHMEM_PROBE(shmem_read_mapping_page_gfp, struct page *),
#ifdef KS_HAVE_SHMEM_FOLIO
	KS_SHMEM_PROBE(shmem_read_folio_gfp, struct folio *),
#endif
	{}
};
