// SPDX-License-Identifier: GPL-2.0
#include <linux/hugetlb.h>
#include <linux/poison.h>
#include <linux/sizes.h>
#include <linux/vmstat.h>

#include "blocks.h"
#include "kernel/compat.h"

/* The low bits of page->mapping. Without the first, the second marks a driver's movable page. */
#define MAPPING_ANON	1UL
#define MAPPING_FLAGS	3UL

#ifdef KS_HAVE_FOLIO_PINS
#define compound_is_pinned(head)	folio_maybe_dma_pinned((struct folio *)(head))
#else
#define compound_is_pinned(head)	page_maybe_dma_pinned(head)
#endif

#ifdef KS_HAVE_INLINE_FOLIO_MAPPED
#define compound_is_mapped(head)	folio_mapped((struct folio *)(head))
#else
/* Before 6.2 the kernel's own loop trusts a count of pages, which a split can overwrite. */
static bool compound_is_mapped(struct page *head)
{
	struct page *page = head;

	if (atomic_read(compound_mapcount_ptr(head)) >= 0)
		return true;
	do {
		if (atomic_read(&page->_mapcount) >= 0)
			return true;
	} while (!IS_ALIGNED(page_to_pfn(++page), MAX_ORDER_NR_PAGES) && PageTail(page));
	return false;
}
#endif

#ifdef KS_HAVE_FOLIO_PINCOUNT
#define compound_pins(head)		atomic_read(&((struct folio *)(head))->_pincount)
#else
#define compound_pins(head)		atomic_read(compound_pincount_ptr(head))
#endif

/* Before 6.10 no field has their number. */
#ifdef KS_HAVE_LARGE_MAPCOUNT
#define compound_mappings(head)		(atomic_read(&((struct folio *)(head))->_large_mapcount) + 1)
#else
#define compound_mappings(head)		((void)(head), 0)
#endif

#ifdef KS_HAVE_DENTRY_UNION
#define dentry_of_alias(link)		hlist_entry_safe(link, struct dentry, d_u.d_alias)
#else
#define dentry_of_alias(link)		hlist_entry_safe(link, struct dentry, d_alias)
#endif

static bool is_in_page_pool(const struct page *head)
{
#if defined(PP_MAGIC_MASK)
	return (head->pp_magic & PP_MAGIC_MASK) == PP_SIGNATURE;
#elif defined(PP_SIGNATURE)
	return (head->pp_magic & ~3UL) == PP_SIGNATURE;
#else
	return false;
#endif
}

static enum ks_ram_kind user_kind(struct page *head, unsigned long flags, unsigned long mapping)
{
	bool swap_backed = flags & BIT(PG_swapbacked), compound = flags & BIT(PG_head);
	bool in_file = mapping && !(mapping & MAPPING_ANON);
	bool in_swap_cache = swap_backed && flags & BIT(PG_swapcache);
	int mappings = atomic_read(&head->_mapcount) + 1;

	if (!in_file && !in_swap_cache && !(compound ? compound_is_mapped(head) : mappings > 0))
		return KS_RAM_ORPHANED;
	/* Each mapping of a small page takes a reference too, and there can be thousands. */
	if (compound ? compound_is_pinned(head) :
		       page_ref_count(head) - mappings >= (int)GUP_PIN_COUNTING_BIAS)
		return KS_RAM_PINNED;
	if (!in_file)
		return KS_RAM_USER;
	return swap_backed ? KS_RAM_SHMEM : KS_RAM_PAGE_CACHE;
}

static enum ks_ram_kind kind_of(struct page *head)
{
	unsigned long flags = ks_page_flags(head), mapping = (unsigned long)head->mapping;

	if (PageSlab(head))
		return KS_RAM_SLAB;
	if (PageOffline(head))
		return KS_RAM_BALLOON;
	if (flags & BIT(PG_reserved))
		return KS_RAM_RESERVED;
	if (flags & BIT(PG_head) && PageHuge(head))
		return KS_RAM_HUGETLB;
	if (!page_ref_count(head))
		return KS_RAM_OTHER;
	if (PageTable(head))
		return KS_RAM_PAGE_TABLES;
	if (flags & (BIT(PG_lru) | BIT(PG_swapbacked)) ||
	    (mapping && (mapping & MAPPING_FLAGS) <= MAPPING_ANON))
		return user_kind(head, flags, mapping);
	return is_in_page_pool(head) ? KS_RAM_PAGE_POOL : KS_RAM_OTHER;
}

static enum ks_ram_kind describe(struct page *page, unsigned long *pages)
{
	struct page *head = compound_head(page);
	bool free = head == page && PageBuddy(page);
	unsigned long order = free ? READ_ONCE(page->private) : compound_order(head);
	unsigned long before = page_to_pfn(page) - page_to_pfn(head);

	/* A block that is changing hands can give any order. */
	if (order >= BITS_PER_LONG || !IS_ALIGNED(page_to_pfn(head), BIT(order)) || before >= BIT(order))
		*pages = 1;
	else
		*pages = BIT(order) - before;
	return free ? KS_RAM_FREE : kind_of(head);
}

enum ks_ram_kind ks_block_kind(struct page *page, unsigned long *pages)
{
	/* The page is not ours, and can change at any time. */
	return data_race(describe(page, pages));
}

bool ks_is_user_page(struct page *head)
{
	unsigned long pages;

	if (is_zone_device_page(head))
		return false;
	switch (ks_block_kind(head, &pages)) {
	case KS_RAM_USER:
	case KS_RAM_PAGE_CACHE:
	case KS_RAM_SHMEM:
	case KS_RAM_HUGETLB:
	case KS_RAM_PINNED:
	case KS_RAM_ORPHANED:
		return true;
	default:
		return false;
	}
}

static bool is_orphaned(struct page *head)
{
	enum ks_ram_kind kind = kind_of(head);

	if (kind == KS_RAM_HUGETLB && page_ref_count(head))
		kind = user_kind(head, ks_page_flags(head), (unsigned long)head->mapping);
	return kind == KS_RAM_ORPHANED;
}

bool ks_is_orphaned(struct page *head)
{
	/* The page is not ours. */
	return data_race(is_orphaned(head));
}

static int mappings_of(struct page *head)
{
	return PageHead(head) ? compound_mappings(head) : atomic_read(&head->_mapcount) + 1;
}

unsigned int ks_pins(struct page *head)
{
	if (PageHead(head))
		return max(compound_pins(head), 0);
	return max(page_ref_count(head) - mappings_of(head), 0) / GUP_PIN_COUNTING_BIAS;
}

static int extra_references(struct page *head)
{
	unsigned long mapping = (unsigned long)head->mapping;
	int extra = page_ref_count(head) - mappings_of(head);

	if (!mapping || mapping & MAPPING_ANON)
		return extra;
	/* A file has one for each page, and a batch has one on the way to an LRU list. */
	return extra - compound_nr(head) - !(ks_page_flags(head) & BIT(PG_lru));
}

int ks_extra_references(struct page *head)
{
	/* The page is not ours. */
	return data_race(extra_references(head));
}

/* Such a file is on a mount that no user sees, and has one dentry for life. So has a memfd. */
bool ks_is_driver_file(const struct address_space *mapping)
{
	const struct inode *inode = mapping->host;
	const struct dentry *dentry;

	if (!(inode->i_sb->s_flags & SB_KERNMOUNT) || inode->i_nlink)
		return false;
	dentry = dentry_of_alias(READ_ONCE(inode->i_dentry.first));
	return dentry && !str_has_prefix((const char *)dentry->d_name.name, "memfd:");
}

/* This includes the kmallocs that are too large for a slab. */
s64 ks_counted_slab(void)
{
	return PFN_PHYS(global_node_page_state_pages(NR_SLAB_RECLAIMABLE_B) +
			global_node_page_state_pages(NR_SLAB_UNRECLAIMABLE_B));
}

s64 ks_counted_stacks(void)
{
	return global_node_page_state(NR_KERNEL_STACK_KB) * SZ_1K;
}

s64 ks_counted_zsmalloc(void)
{
#if IS_ENABLED(CONFIG_ZSMALLOC)
	return PFN_PHYS(global_zone_page_state(NR_ZSPAGES));
#else
	return 0;
#endif
}
