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

typedef int insert_t(struct address_space *mapping, pgoff_t index, struct folio *folio);

static int add(struct address_space *mapping, pgoff_t index, struct folio *folio)
{
	return filemap_add_folio(mapping, folio, index, GFP_KERNEL);
}

static int replace(struct address_space *mapping, pgoff_t index, struct folio *folio)
{
	struct page *old = find_lock_page(mapping, index);

	if (!old)
		return -ENOENT;
	folio_lock(folio);
	KS_REPLACE_PAGE_CACHE((void *)old, (void *)folio);
	folio_add_lru(folio);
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
		struct folio *folio = folio_alloc(GFP_KERNEL | __GFP_ZERO | __GFP_NOFAIL, 0);

		folio_mark_uptodate(folio);
		err = insert(file->f_mapping, i, folio);
		if (!err) {
			/* A clean page could be dropped. */
			folio_mark_dirty(folio);
			folio_unlock(folio);
		}
		folio_put(folio);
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
