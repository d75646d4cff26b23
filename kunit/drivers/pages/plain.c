// SPDX-License-Identifier: GPL-2.0
/* Pages from the page allocator, and each way to know of them. The number is how many. */
#include <linux/dma-mapping.h>
#include <linux/scatterlist.h>
#include <linux/skbuff.h>
#include <linux/vmalloc.h>
#include <linux/xarray.h>

#include "pages.h"

#define MAX_KEPT	256
#define BLOCK_ORDER	2
#define EXACT_BYTES	(3 * PAGE_SIZE)
#define ENTRY_FLAGS	(BIT_ULL(63) | 0x163)

/* Nothing reads these, and the compiler must not notice. */
static struct page *pages_pointers[MAX_KEPT] __used;
static void *pages_addresses[MAX_KEPT] __used;
static struct page *pages_blocks[MAX_KEPT] __used;
static struct page *pages_splits[MAX_KEPT] __used;
static void *pages_rings[MAX_KEPT] __used;
static u32 pages_frames[MAX_KEPT] __used;
static u64 pages_entries[MAX_KEPT] __used;
unsigned long *pages_old_frames;
static struct scatterlist pages_extents[MAX_KEPT];
static struct page *pages_chain;
static LIST_HEAD(pages_list);
static DEFINE_XARRAY(pages_values);

/* Defines an operation that runs @keep for each new page. */
#define DEFINE_PAGES(name, allocate, release, keep)			\
	static noinline int pages_##name(unsigned int count)		\
	{								\
		unsigned int i;						\
									\
		for (i = 0; i < count; i++) {				\
			typeof(allocate) page = allocate;		\
			int err = pages_defer(release, page);		\
									\
			if (err)					\
				return err;				\
			keep;						\
		}							\
		return 0;						\
	}

#define DEFINE_SINGLES(name, keep)	DEFINE_PAGES(name, alloc_page(PAGES_GFP), pages_put, keep)
#define DROP				do { } while (0)
#define KEEP(array, value)		WRITE_ONCE(array[i % MAX_KEPT], value)

static void free_block(void *page)
{
	__free_pages(page, BLOCK_ORDER);
}

static void free_ring(void *ring)
{
	free_pages_exact(ring, EXACT_BYTES);
}

static __always_inline struct page *new_split_block(void)
{
	struct page *page = alloc_pages(PAGES_GFP, BLOCK_ORDER);

	if (page)
		split_page(page, BLOCK_ORDER);
	return page;
}

static void free_split_block(void *first)
{
	unsigned int i;

	for (i = 0; i < 1U << BLOCK_ORDER; i++)
		put_page((struct page *)first + i);
}

static void free_object(void *object)
{
	kfree(object);
}

static noinline void pages_child(struct page *page)
{
	void *child = kzalloc(100, GFP_KERNEL);

	if (!pages_defer(free_object, child))
		*(void **)page_address(page) = child;
}

static void link_to_chain(struct page *page)
{
	set_page_private(page, (unsigned long)pages_chain);
	pages_chain = page;
}

/* The device would keep the address, and the mapping needs no more than the page. */
static void give_to_device(struct page *page)
{
	dma_addr_t address = dma_map_page(pages_device, page, 0, PAGE_SIZE, DMA_FROM_DEVICE);

	if (!dma_mapping_error(pages_device, address))
		dma_unmap_page(pages_device, address, PAGE_SIZE, DMA_FROM_DEVICE);
}

static void unmap(void *area)
{
	vunmap(area);
}

DEFINE_PAGES(dropped, dev_alloc_page(), pages_put, DROP)
DEFINE_PAGES(dropped_block, alloc_pages(PAGES_GFP, BLOCK_ORDER), free_block, DROP)
DEFINE_PAGES(dropped_split, new_split_block(), free_split_block, DROP)
DEFINE_SINGLES(dropped_parent, pages_child(page))

DEFINE_SINGLES(by_pointer, KEEP(pages_pointers, page))
DEFINE_SINGLES(by_address, KEEP(pages_addresses, page_address(page) + 100))
DEFINE_PAGES(block, alloc_pages(PAGES_GFP, BLOCK_ORDER), free_block, KEEP(pages_blocks, page))
DEFINE_PAGES(ring, alloc_pages_exact(EXACT_BYTES, PAGES_GFP), free_ring, KEEP(pages_rings, page))
DEFINE_PAGES(split, new_split_block(), free_split_block, KEEP(pages_splits, page))
DEFINE_SINGLES(in_list, list_add(&page->lru, &pages_list))
DEFINE_SINGLES(in_chain, link_to_chain(page))
DEFINE_SINGLES(by_frame, KEEP(pages_frames, page_to_pfn(page)))
DEFINE_SINGLES(by_old_frame, KEEP(pages_old_frames, page_to_pfn(page)))
DEFINE_SINGLES(by_entry, KEEP(pages_entries, PFN_PHYS(page_to_pfn(page)) | ENTRY_FLAGS))
DEFINE_SINGLES(by_value, xa_store(&pages_values, i, xa_mk_value(page_to_pfn(page)), GFP_KERNEL))
DEFINE_SINGLES(by_mapping, pages_defer(unmap, vmap(&page, 1, VM_MAP, PAGE_KERNEL)))

DEFINE_SINGLES(for_device, give_to_device(page); pages_child(page))

/* Neighbours share an entry, as in the scatterlists of graphics drivers. */
static noinline int pages_in_extent(unsigned int count)
{
	struct scatterlist *last = NULL;

	while (count--) {
		struct page *page = alloc_page(PAGES_GFP);

		if (last == pages_extents + MAX_KEPT - 1 || pages_defer(pages_put, page))
			return -ENOMEM;
		if (last && page == sg_page(last) + PFN_DOWN(last->length)) {
			last->length += PAGE_SIZE;
		} else if (last && page + 1 == sg_page(last)) {
			sg_set_page(last, page, last->length + PAGE_SIZE, 0);
		} else {
			last = last ? last + 1 : pages_extents;
			sg_set_page(last, page, PAGE_SIZE, 0);
		}
	}
	return 0;
}

/* Where there is a CMA area, more than a page comes from there, and has no site. */
#if defined(CONFIG_CMA_SIZE_MBYTES) && CONFIG_CMA_SIZE_MBYTES
#define COHERENT_BYTES PAGE_SIZE
#else
#define COHERENT_BYTES (2 * PAGE_SIZE)
#endif

/* Its device has no IOMMU, so the handle is the physical address. */
static void free_coherent(void *buffer)
{
	dma_free_coherent(pages_device, COHERENT_BYTES, buffer, __pa(buffer));
}

static noinline int pages_coherent(unsigned int count)
{
	dma_addr_t handle;
	int err = 0;

	while (count-- && !err)
		err = pages_defer(free_coherent,
				  dma_alloc_coherent(pages_device, COHERENT_BYTES, &handle, GFP_KERNEL));
	return err;
}

void pages_plain_release(void)
{
	struct page *page;

	INIT_LIST_HEAD(&pages_list);
	while ((page = pages_chain)) {
		pages_chain = (struct page *)page_private(page);
		set_page_private(page, 0);
	}
	xa_destroy(&pages_values);
}

const struct pages_op pages_plain_ops[] = {
	PAGES_OP(dropped), PAGES_OP(dropped_block), PAGES_OP(dropped_split), PAGES_OP(dropped_parent),
	PAGES_OP(by_pointer), PAGES_OP(by_address), PAGES_OP(block), PAGES_OP(ring),
	PAGES_OP(split), PAGES_OP(in_list), PAGES_OP(in_chain), PAGES_OP(in_extent), PAGES_OP(by_frame),
	PAGES_OP(by_old_frame), PAGES_OP(by_entry), PAGES_OP(by_value), PAGES_OP(by_mapping),
	PAGES_OP(for_device), PAGES_OP(coherent),
	{}
};
