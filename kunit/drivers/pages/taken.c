// SPDX-License-Identifier: GPL-2.0
/* User pages that are pinned or taken from shmem. The number is of MiB, unless a comment says. */
#include <linux/file.h>
#include <linux/mman.h>
#include <linux/shmem_fs.h>
#include <linux/sizes.h>

#include "kernel/compat.h"
#include "pages.h"

#define BATCH 64

enum way { FAST, SLOW, REMOTE, UNLOCKED };

/* Where the last area is in the writer's memory. */
static unsigned long area;

static void unpin(void *page)
{
	unpin_user_page(page);
}

static void close_file(void *file)
{
	fput(file);
}

static __always_inline long pin_batch(unsigned long at, enum way way, struct page **pages)
{
	long got;

	if (way == FAST)
		return pin_user_pages_fast(at, BATCH, FOLL_WRITE, pages);
	if (way == UNLOCKED)
		return pin_user_pages_unlocked(at, BATCH, pages, FOLL_WRITE);
	mmap_read_lock(current->mm);
	if (way == SLOW)
		got = ks_pin_pages(at, BATCH, FOLL_WRITE | FOLL_LONGTERM, pages);
	else
		got = ks_pin_remote(current->mm, at, BATCH, FOLL_WRITE, pages);
	mmap_read_unlock(current->mm);
	return got;
}

static __always_inline int pin_area(unsigned int mib, enum way way)
{
	struct page *pages[BATCH];
	unsigned long at;
	int i, err = 0;

	for (at = area; at < area + mib * SZ_1M && !err; at += BATCH * PAGE_SIZE) {
		long got = pin_batch(at, way, pages);

		for (i = 0; i < got; i++)
			err |= pages_defer(unpin, pages[i]);
		if (got != BATCH)
			err = -EFAULT;
	}
	return err;
}

/* A new area, which shares no huge page with another. */
static int pages_map(unsigned int mib)
{
	area = vm_mmap(NULL, 0, mib * SZ_1M + 2 * PMD_SIZE, PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS, 0);
	if (IS_ERR_VALUE(area))
		return area;
	area = ALIGN(area, PMD_SIZE);
	return 0;
}

#define DEFINE_PIN(name, way) static noinline int pages_##name(unsigned int mib) { return pin_area(mib, way); }

DEFINE_PIN(pin, FAST)
DEFINE_PIN(pin_slow, SLOW)
DEFINE_PIN(pin_remote, REMOTE)
DEFINE_PIN(pin_unlocked, UNLOCKED)

/* Returns the page, and a reference to it. */
static __always_inline struct page *read_shmem(struct file *file, pgoff_t index)
{
#ifdef KS_HAVE_SHMEM_FOLIO
	if (index % 2)
		return (struct page *)shmem_read_folio(file->f_mapping, index);
#endif
	return shmem_read_mapping_page(file->f_mapping, index);
}

static __always_inline int read_file(struct file *file, bool keep_pages)
{
	pgoff_t index;
	int err = 0;

	for (index = 0; index < PFN_DOWN(i_size_read(file_inode(file))) && !err; index++) {
		struct page *page = read_shmem(file, index);

		if (keep_pages || IS_ERR(page))
			err = pages_defer(pages_put, page);
		else
			put_page(page);
	}
	return err;
}

static struct file *new_file(unsigned int mib)
{
	return shmem_file_setup("buffer", mib * SZ_1M, KS_SHMEM_NORESERVE);
}

/* Keeps the pages, and drops the file. */
static noinline int pages_shmem_pages(unsigned int mib)
{
	struct file *file = new_file(mib);
	int err;

	if (IS_ERR(file))
		return PTR_ERR(file);
	err = read_file(file, true);
	fput(file);
	return err;
}

/* Keeps the file, and drops the pages. */
static noinline int pages_shmem_buffer(unsigned int mib)
{
	struct file *file = new_file(mib);

	return pages_defer(close_file, file) ?: read_file(file, false);
}

/* Keeps the pages of the writer's file. The number is its descriptor. */
static noinline int pages_shmem_of_user(unsigned int descriptor)
{
	struct file *file = fget(descriptor);
	int err;

	if (!file)
		return -EBADF;
	err = read_file(file, true);
	fput(file);
	return err;
}

#ifdef KS_MEMFD_PINS
/* Likewise, but pins them. */
static noinline int pages_pin_memfd(unsigned int descriptor)
{
	struct file *file = fget(descriptor);
	struct folio *folio;
	pgoff_t offset;
	int err = 0;
	loff_t at;

	if (!file)
		return -EBADF;
	for (at = 0; at < i_size_read(file_inode(file)) && !err; at += PAGE_SIZE)
		err = memfd_pin_folios(file, at, at + PAGE_SIZE - 1, &folio, 1, &offset) == 1 ?
		      pages_defer(unpin, folio) : -EFAULT;
	fput(file);
	return err;
}
#endif

const struct pages_op pages_taken_ops[] = {
	PAGES_OP(map), PAGES_OP(pin), PAGES_OP(pin_slow), PAGES_OP(pin_remote), PAGES_OP(pin_unlocked),
	PAGES_OP(shmem_pages), PAGES_OP(shmem_buffer), PAGES_OP(shmem_of_user),
#ifdef KS_MEMFD_PINS
	PAGES_OP(pin_memfd),
#endif
	{}
};
