// SPDX-License-Identifier: GPL-2.0
/*
 * Puts plain pages in the page cache of a ramfs file. Write the number of a file
 * descriptor to one of these parameters:
 *
 *   add_pages      adds 64 pages to an empty file, as btrfs does with its metadata
 *   replace_pages  replaces those pages, as FUSE does with pages from a pipe
 */
#include <linux/file.h>
#include <linux/pagemap.h>
#include <linux/swap.h>

#include "kernel/compat.h"
#include "torture.h"

#define PAGES 64

typedef int insert_t(struct address_space *mapping, pgoff_t index, struct page *page);

static int add(struct address_space *mapping, pgoff_t index, struct page *page)
{
#ifdef KS_HAVE_FILEMAP_FOLIO
	return filemap_add_folio(mapping, page_folio(page), index, GFP_KERNEL);
#else
	return add_to_page_cache_lru(page, mapping, index, GFP_KERNEL);
#endif
}

static int replace(struct address_space *mapping, pgoff_t index, struct page *page)
{
	struct page *old = find_lock_page(mapping, index);

	if (!old)
		return -ENOENT;
	lock_page(page);
#ifdef KS_HAVE_REPLACE_GFP
	replace_page_cache_page(old, page, GFP_KERNEL);
#else
	KS_REPLACE_PAGE_CACHE((void *)old, (void *)page);
#endif
#ifdef KS_HAVE_FILEMAP_FOLIO
	folio_add_lru(page_folio(page));
#else
	lru_cache_add(page);
#endif
	unlock_page(old);
	put_page(old);
	return 0;
}

static noinline __noclone int torture_fill_cache(unsigned int fd, insert_t *insert)
{
	struct file *file = fget(fd);
	int err = 0, i;

	if (!file)
		return -EBADF;
	for (i = 0; i < PAGES && !err; i++) {
		struct page *page = alloc_page(GFP_KERNEL | __GFP_ZERO | __GFP_NOFAIL);

		SetPageUptodate(page);
		err = insert(file->f_mapping, i, page);
		if (!err) {
			/* A clean page could be dropped. */
			set_page_dirty(page);
			unlock_page(page);
		}
		put_page(page);
	}
	fput(file);
	return err;
}

static int torture_add_pages(unsigned int fd)
{
	return torture_fill_cache(fd, add);
}
TORTURE_SWITCH(add_pages, torture_add_pages);

static int torture_replace_pages(unsigned int fd)
{
	return torture_fill_cache(fd, replace);
}
TORTURE_SWITCH(replace_pages, torture_replace_pages);
