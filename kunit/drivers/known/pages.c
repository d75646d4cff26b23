// SPDX-License-Identifier: GPL-2.0
/* Operations on pages. A slot holds the address of a block's first page. */
#include <linux/mm.h>
#include <linux/pagemap.h>

#include "kernel/compat.h"
#include "known.h"

#define ORDER get_order(r->size)

static void *address_of(struct page *page)
{
	return page ? page_address(page) : NULL;
}

KNOWN_GET(alloc_pages, address_of(alloc_pages(r->gfp, ORDER)))
KNOWN_GET(alloc_pages_node, address_of(alloc_pages_node(0, r->gfp, ORDER)))
KNOWN_GET(alloc_compound, address_of(alloc_pages(r->gfp | __GFP_COMP, ORDER)))
KNOWN_GET(get_free_pages, (void *)__get_free_pages(r->gfp, ORDER))
KNOWN_GET(get_zeroed_page, (void *)get_zeroed_page(r->gfp))
KNOWN_GET(alloc_pages_exact, alloc_pages_exact(r->size, r->gfp))

#ifdef KS_HAVE_PAGE_BULK
/* Fills the empty slots only, as the allocator does. */
KNOWN_FN(alloc_pages_bulk_array)
{
	struct page *pages[KNOWN_BULK];
	size_t i, filled = 0, before;

	for (i = 0; i < n; i++)
		pages[i] = at[i] ? virt_to_page(at[i]) : NULL;
	do {
		before = filled;
		filled = ks_alloc_pages_array(r->gfp, n, pages);
	} while (filled > before && filled < n);
	for (i = 0; i < n; i++)
		at[i] = address_of(pages[i]);
}
#endif

#ifdef KS_HAVE_PAGE_BULK_LIST
KNOWN_FN(alloc_pages_bulk_list)
{
	struct page *page, *next;
	LIST_HEAD(pages);
	size_t filled;

	do {
		filled = alloc_pages_bulk_list(r->gfp, n, &pages);
		n -= filled;
	} while (filled && n);
	list_for_each_entry_safe(page, next, &pages, lru) {
		list_del(&page->lru);
		*at++ = page_address(page);
	}
}
#endif

#ifdef alloc_pages_nolock
KNOWN_GET(alloc_pages_nolock, address_of(alloc_pages_nolock(0, NUMA_NO_NODE, ORDER)))
#endif

KNOWN_GET(split_page, (split_page(virt_to_page(*at), ORDER), *at))
KNOWN_GET(get_page, (get_page(virt_to_page(*at)), *at))

/* Frees the page at offset SIZE of a split block. */
KNOWN_GET(free_part, (free_page((unsigned long)*at + r->size), *at))

/* With a second reference on the first page, this frees only the others. */
KNOWN_GET(free_tail, (__free_pages(virt_to_page(*at), ORDER), *at))

KNOWN_PUT(free_pages, free_pages((unsigned long)*at, ORDER))
KNOWN_PUT(free_pages_exact, free_pages_exact(*at, r->size))
KNOWN_PUT(put_page, put_page(virt_to_page(*at)))

#ifdef KS_HAVE_FILEMAP_FOLIO
KNOWN_GET(folio_alloc, address_of((struct page *)folio_alloc(r->gfp, ORDER)))
KNOWN_PUT(folio_put, folio_put(virt_to_folio(*at)))
#endif

KNOWN_FN(release_pages)
{
	struct page *pages[KNOWN_BULK];
	size_t i;

	for (i = 0; i < n; i++) {
		pages[i] = virt_to_page(at[i]);
		at[i] = NULL;
	}
	release_pages(pages, n);
}

const struct known_op known_page_ops[] = {
	KNOWN_OP(alloc_pages),
	KNOWN_OP(alloc_pages_node),
	KNOWN_OP(alloc_compound),
	KNOWN_OP(get_free_pages),
	KNOWN_OP(get_zeroed_page),
	KNOWN_OP(alloc_pages_exact),
#ifdef KS_HAVE_PAGE_BULK
	KNOWN_STEP(alloc_pages_bulk_array, KNOWN_BULK),
#endif
#ifdef KS_HAVE_PAGE_BULK_LIST
	KNOWN_STEP(alloc_pages_bulk_list, KNOWN_BULK),
#endif
#ifdef alloc_pages_nolock
	KNOWN_OP(alloc_pages_nolock),
#endif
	KNOWN_OP(split_page),
	KNOWN_OP(get_page),
	KNOWN_OP(free_part),
	KNOWN_OP(free_tail),
	KNOWN_OP(free_pages),
	KNOWN_OP(free_pages_exact),
	KNOWN_OP(put_page),
#ifdef KS_HAVE_FILEMAP_FOLIO
	KNOWN_OP(folio_alloc),
	KNOWN_OP(folio_put),
#endif
	KNOWN_STEP(release_pages, KNOWN_BULK),
	{}
};
