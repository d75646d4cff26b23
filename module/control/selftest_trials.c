// SPDX-License-Identifier: GPL-2.0
/* The interfaces that the self-test goes through, and what each should leave in the table. */
#include <linux/dma-mapping.h>
#include <linux/file.h>
#include <linux/kasan.h>
#include <linux/magic.h>
#include <linux/mman.h>
#include <linux/module.h>
#include <linux/mount.h>
#include <linux/pagemap.h>
#include <linux/percpu.h>
#include <linux/pseudo_fs.h>
#include <linux/shmem_fs.h>
#include <linux/sizes.h>

#include "hooks/probes.h"
#include "kernel/compat.h"
#include "kernel/slub.h"
#include "record/record.h"
#include "record/review/taken.h"
#include "selftest.h"

#define GFP		(GFP_KERNEL | __GFP_NORETRY | __GFP_NOWARN)
#define OBJECT_SIZE	1000
#define LARGE_SIZE	(KMALLOC_MAX_CACHE_SIZE + 1)
/* More than the per-CPU allocator keeps in stock, so that it takes new pages. */
#define PERCPU_SIZE	SZ_32K

/* The allocator must be called from the function itself, which is then the first frame. */
#define DEFINE_GET(name, call, expect, size)					\
	static noinline void name(struct ks_round *round)			\
	{									\
		round->objects[0] = (void *)(unsigned long)(call);		\
		round->caller = _RET_IP_;					\
		if (round->objects[0])						\
			expect(round, round->objects[0], size);			\
	}

#define DEFINE_PUT(name, call)							\
	static void name(struct ks_round *round)					\
	{									\
		void *object __maybe_unused = round->objects[0];		\
										\
		call;								\
	}

/* kmalloc() calls another function if it knows the size when it is compiled. */
#define HIDDEN(size) ({ size_t hidden = size; OPTIMIZER_HIDE_VAR(hidden); hidden; })

static void expect_area(struct ks_round *round, void *object, size_t size)
{
	round->memory = kasan_reset_tag(object);
	round->address = (unsigned long)round->memory;
	round->size = size;
	round->bytes = size;
}

static void expect_slab(struct ks_round *round, void *object, size_t size)
{
	expect_area(round, object, size);
	round->bytes = size > KMALLOC_MAX_CACHE_SIZE ? PAGE_SIZE << get_order(size) :
						       ks_cache_slot_size(ks_cache_of(object));
}

static void expect_page(struct ks_round *round, void *page, size_t size)
{
	expect_area(round, page, size);
	round->memory = NULL;
}

static void expect_percpu(struct ks_round *round, void *object, size_t size)
{
	expect_area(round, per_cpu_ptr((void __percpu *)(unsigned long)object, 0), size);
	round->memory += size - 1;
	round->bytes = size * num_possible_cpus();
}

/* Both sizes fit one slot, so the object stays. KFENCE alone would move it. */
static void expect_resized(struct ks_round *round, void *object, size_t size)
{
	round->objects[0] = krealloc(object, size, GFP) ?: object;
	expect_slab(round, round->objects[0], size);
}

static void expect_whole_slot(struct ks_round *round, void *object, size_t size)
{
	expect_slab(round, object, size);
	round->fills_slot = ksize(object);
}

/* The second page counts as bytes alone, until the split makes it an object. */
static void expect_split(struct ks_round *round, struct page *page, size_t size)
{
	split_page(page, 1);
	expect_page(round, page + 1, size);
}

/* Leaves the page locked, so that reclaim cannot take it out again. */
static bool add_to_file(struct ks_round *round, struct page *page)
{
	return round->inode && !add_to_page_cache_lru(page, round->inode->i_mapping, 0, GFP);
}

static void empty_file(struct ks_round *round, struct page *cached)
{
	unlock_page(cached);
	truncate_inode_pages(round->inode->i_mapping, 0);
}

static bool cede_by_adding(struct ks_round *round)
{
	if (!add_to_file(round, round->objects[0]))
		return false;
	empty_file(round, round->objects[0]);
	return true;
}

static bool cede_by_replacing(struct ks_round *round)
{
	struct page *old = alloc_page(GFP), *new = round->objects[0];
	bool replaced = false;

	if (!old)
		return false;
	if (add_to_file(round, old)) {
		/* Nobody else knows the new page, so this does not fail. */
		if (trylock_page(new)) {
			replaced = !ks_replace_cached_page(old, new, GFP);
			unlock_page(new);
		}
		empty_file(round, old);
	}
	put_page(old);
	return replaced;
}

DEFINE_GET(get_kmalloc, kmalloc(100, GFP), expect_slab, 100)
DEFINE_GET(get_kmalloc_any, kmalloc(HIDDEN(100), GFP), expect_slab, 100)
DEFINE_GET(get_kmalloc_node, kmalloc_node(HIDDEN(100), GFP, numa_mem_id()), expect_slab, 100)
DEFINE_GET(get_large, kmalloc(LARGE_SIZE, GFP), expect_slab, LARGE_SIZE)
DEFINE_GET(get_large_any, kmalloc(HIDDEN(LARGE_SIZE), GFP), expect_slab, LARGE_SIZE)
DEFINE_GET(get_krealloc, kmalloc(100, GFP), expect_resized, 99)
DEFINE_GET(get_ksize, kmalloc(101, GFP), expect_whole_slot, 101)
DEFINE_GET(get_cache, kmem_cache_alloc(round->cache, GFP), expect_slab, OBJECT_SIZE)
DEFINE_GET(get_cache_node, kmem_cache_alloc_node(round->cache, GFP, numa_mem_id()), expect_slab,
	   OBJECT_SIZE)
DEFINE_GET(get_bulk,
	   kmem_cache_alloc_bulk(round->cache, GFP, 2, round->objects) ? round->objects[0] : NULL,
	   expect_slab, OBJECT_SIZE)
DEFINE_GET(get_page_alone, alloc_page(GFP), expect_page, PAGE_SIZE)
DEFINE_GET(get_compound, alloc_pages(GFP | __GFP_COMP, 1), expect_page, 2 * PAGE_SIZE)
DEFINE_GET(get_split, alloc_pages(GFP, 1), expect_split, PAGE_SIZE)
DEFINE_GET(get_area, __vmalloc(2 * PAGE_SIZE, GFP), expect_area, 2 * PAGE_SIZE)
DEFINE_GET(get_percpu, __alloc_percpu_gfp(PERCPU_SIZE, sizeof(long), GFP), expect_percpu,
	   PERCPU_SIZE)

DEFINE_PUT(put_kfree, kfree(object))
DEFINE_PUT(put_cache, kmem_cache_free(round->cache, object))
DEFINE_PUT(put_bulk, kmem_cache_free_bulk(round->cache, 2, round->objects))
DEFINE_PUT(put_pages, put_page(object))
DEFINE_PUT(put_split, put_page(object); put_page((struct page *)object + 1))
DEFINE_PUT(put_area, vfree(object))
DEFINE_PUT(put_deferred, local_bh_disable(); vfree(object); local_bh_enable())
DEFINE_PUT(put_percpu, free_percpu((void __percpu *)(unsigned long)object))

#ifdef KS_HAVE_PAGE_BULK
DEFINE_GET(get_page_bulk,
	   ks_alloc_pages_array(GFP, 2, (struct page **)round->objects) ? round->objects[0] : NULL,
	   expect_page, PAGE_SIZE)
DEFINE_PUT(put_page_bulk, release_pages((struct page **)round->objects, 1 + !!round->objects[1]))
#endif
#ifdef CONFIG_HAS_DMA
static void release_device(struct device *device)
{
	kfree(device);
}

/* The device is never added, so nobody else knows it. */
static void expect_mapped(struct ks_round *round, struct page *page, size_t size)
{
	struct device *device = kzalloc(sizeof(*device), GFP);
	dma_addr_t address;

	expect_page(round, page, size);
	if (!device)
		return;
	device_initialize(device);
	device->init_name = KBUILD_MODNAME;
	device->release = release_device;
	round->for_device = !dma_coerce_mask_and_coherent(device, DMA_BIT_MASK(64));
	if (round->for_device) {
		address = dma_map_page(device, page, 0, size, DMA_TO_DEVICE);
		if (!dma_mapping_error(device, address))
			dma_unmap_page(device, address, size, DMA_TO_DEVICE);
	}
	put_device(device);
}

DEFINE_GET(get_mapped, alloc_page(GFP), expect_mapped, PAGE_SIZE)
#endif

/* The page to pin is a new one, in the memory of the task that loads us. */
static bool map_area(struct ks_round *round)
{
	unsigned long area = !current->mm ? -EINVAL :
		vm_mmap(NULL, 0, PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, 0);

	round->area = IS_ERR_VALUE(area) ? 0 : area;
	return round->area;
}

/* By its name it is a user's file, whose pages a driver can take and give back. */
static bool open_file(struct ks_round *round)
{
	struct file *file = shmem_file_setup("memfd:" KBUILD_MODNAME, PAGE_SIZE, KS_SHMEM_NORESERVE);

	round->file = IS_ERR(file) ? NULL : file;
	return round->file;
}

static void close_source(struct ks_round *round)
{
	if (round->area)
		vm_munmap(round->area, PAGE_SIZE);
	if (round->file) {
		shmem_truncate_range(file_inode(round->file), 0, -1);
		fput(round->file);
	}
}

/* @call may use `page`, and says whether it has got that. */
#define DEFINE_TAKE(name, open_source, call)					\
	static noinline void name(struct ks_round *round)			\
	{									\
		struct page *page = NULL;					\
										\
		round->caller = _RET_IP_;					\
		if (open_source(round) && (call)) {				\
			page = compound_head(page);				\
			round->objects[0] = page;				\
			expect_page(round, page, page_size(page));		\
		} else {							\
			close_source(round);					\
		}								\
	}

#define LOCKED(call) ({							\
	long pinned;							\
									\
	mmap_read_lock(current->mm);					\
	pinned = call;							\
	mmap_read_unlock(current->mm);					\
	pinned;								\
})

DEFINE_TAKE(get_fast_pin, map_area, pin_user_pages_fast(round->area, 1, FOLL_WRITE, &page) == 1)
DEFINE_TAKE(get_pin, map_area, LOCKED(ks_pin_pages(round->area, 1, FOLL_WRITE, &page)) == 1)
DEFINE_TAKE(get_remote_pin, map_area, LOCKED(ks_pin_remote(current->mm, round->area, 1, FOLL_WRITE, &page)) == 1)
DEFINE_TAKE(get_unlocked_pin, map_area, pin_user_pages_unlocked(round->area, 1, &page, FOLL_WRITE) == 1)
DEFINE_TAKE(get_shmem_page, open_file,
	    !IS_ERR(page = shmem_read_mapping_page_gfp(round->file->f_mapping, 0, GFP)))
#ifdef KS_HAVE_SHMEM_FOLIO
DEFINE_TAKE(get_shmem_folio, open_file,
	    !IS_ERR(page = (struct page *)shmem_read_folio_gfp(round->file->f_mapping, 0, GFP)))
#endif
#ifdef KS_MEMFD_PINS
DEFINE_TAKE(get_memfd_pin, open_file,
	    memfd_pin_folios(round->file, 0, PAGE_SIZE - 1, (struct folio **)&page, 1, &(pgoff_t){ 0 }) == 1)
#endif

DEFINE_PUT(put_pin, unpin_user_page(object); ks_review_page(ks_profile_locked(), object);
	   close_source(round))
DEFINE_PUT(put_shmem, put_page(object); ks_review_page(ks_profile_locked(), object); close_source(round))

#ifdef CONFIG_MIGRATION
/*
 * A module can start a migration only through alloc_contig_range(), which isolates a
 * whole block of pages and waits for every CPU. So the hook is called without the kernel.
 */
static void expect_migrated(struct ks_round *round, struct page *from, const char *function)
{
	struct page *to = alloc_page(GFP);

	/* As in a compaction, the new page comes with no record. */
	scoped_guard(preempt)
		ks_record_free((unsigned long)to);
	if (to && ks_probes_simulate(function, from, to) == -ENOMEM) {
		put_page(to);
		to = NULL;
	}
	put_page(from);
	round->objects[0] = to;
	expect_page(round, to, PAGE_SIZE);
}

DEFINE_GET(get_migrated, alloc_page(GFP), expect_migrated, "alloc_migration_target")
#endif
#ifdef CONFIG_COMPACTION
DEFINE_GET(get_compacted, alloc_page(GFP), expect_migrated, "compaction_alloc")
#endif
#ifdef vrealloc
/* Only some kernels give the second page back. */
static void expect_shrunk(struct ks_round *round, void *area, size_t size)
{
	area = kvrealloc(area, size, GFP) ?: area;
	round->objects[0] = area;
	expect_area(round, area, vmalloc_to_page(area + size) ? 2 * size : size);
}

DEFINE_GET(get_shrunk, __vmalloc(2 * PAGE_SIZE, GFP), expect_shrunk, PAGE_SIZE)
/* The area moves, so vrealloc() frees it. */
DEFINE_PUT(put_moved, kvfree(kvrealloc(object, 4 * PAGE_SIZE, GFP) ?: object))
#endif
#ifdef KS_HAVE_SLAB_RCU_FREE
struct delayed {
	struct rcu_head rcu;
};

DEFINE_PUT(put_rcu, kfree_rcu((struct delayed *)object, rcu))
#endif
#ifdef KS_KMALLOC_NOLOCK
DEFINE_GET(get_nolock, kmalloc_nolock(100, 0, NUMA_NO_NODE), expect_slab, 100)
DEFINE_PUT(put_nolock, kfree_nolock(object))
#endif

const struct ks_trial ks_trials[] = {
	{ "kmalloc", KS_SLAB, get_kmalloc, put_kfree },
	{ "kmalloc of any size", KS_SLAB, get_kmalloc_any, put_kfree },
	{ "kmalloc_node", KS_SLAB, get_kmalloc_node, put_kfree },
	{ "a large kmalloc", KS_SLAB, get_large, put_kfree },
	{ "a large kmalloc of any size", KS_SLAB, get_large_any, put_kfree },
	{ "krealloc", KS_SLAB, get_krealloc, put_kfree },
	{ "ksize", KS_SLAB, get_ksize, put_kfree },
	{ "kmem_cache_alloc", KS_SLAB, get_cache, put_cache },
	{ "kmem_cache_alloc_node", KS_SLAB, get_cache_node, put_cache },
	{ "kmem_cache_alloc_bulk", KS_SLAB, get_bulk, put_bulk },
#ifdef KS_HAVE_SLAB_RCU_FREE
	{ "kfree_rcu", KS_SLAB, get_kmalloc, put_rcu },
#endif
#ifdef KS_KMALLOC_NOLOCK
	{ "kmalloc_nolock", KS_SLAB, get_nolock, put_nolock },
#endif
	{ "alloc_page", KS_PAGE, get_page_alone, put_pages },
	{ "a compound page", KS_PAGE, get_compound, put_pages },
	{ "split_page", KS_PAGE, get_split, put_split },
#ifdef KS_HAVE_PAGE_BULK
	{ "alloc_pages_bulk", KS_PAGE, get_page_bulk, put_page_bulk },
#endif
	{ "a page for the page cache", KS_PAGE, get_page_alone, put_pages, cede_by_adding },
	{ "a replacement in the page cache", KS_PAGE, get_page_alone, put_pages, cede_by_replacing },
#ifdef CONFIG_HAS_DMA
	{ "a page that is mapped for DMA", KS_PAGE, get_mapped, put_pages },
#endif
	{ "a fast pin", KS_PAGE, get_fast_pin, put_pin },
	{ "a pin", KS_PAGE, get_pin, put_pin },
	{ "a remote pin", KS_PAGE, get_remote_pin, put_pin },
	{ "an unlocked pin", KS_PAGE, get_unlocked_pin, put_pin },
#ifdef KS_MEMFD_PINS
	{ "a pin of a memfd", KS_PAGE, get_memfd_pin, put_pin },
#endif
	{ "a page from shmem", KS_PAGE, get_shmem_page, put_shmem },
#ifdef KS_HAVE_SHMEM_FOLIO
	{ "a folio from shmem", KS_PAGE, get_shmem_folio, put_shmem },
#endif
#ifdef CONFIG_MIGRATION
	{ "a migrated page", KS_PAGE, get_migrated, put_pages, .stands_in = true },
#endif
#ifdef CONFIG_COMPACTION
	{ "a compacted page", KS_PAGE, get_compacted, put_pages, .stands_in = true },
#endif
	{ "vmalloc", KS_VMALLOC, get_area, put_area },
#ifdef vrealloc
	{ "vrealloc", KS_VMALLOC, get_area, put_moved },
	{ "a vrealloc that shrinks", KS_VMALLOC, get_shrunk, put_area },
	{ "an area that an interrupt frees", KS_VMALLOC, get_area, put_deferred },
#else
	/* Here vfree_atomic() has a hook. It is not exported, and this takes the same way on. */
	{ "an area that an interrupt frees", KS_VMALLOC, get_area, put_deferred, .stands_in = true },
#endif
	{ "alloc_percpu", KS_PERCPU, get_percpu, put_percpu },
};

const unsigned int ks_trial_count = ARRAY_SIZE(ks_trials);

static int init_fs_context(struct fs_context *context)
{
	return init_pseudo(context, ANON_INODE_FS_MAGIC) ? 0 : -ENOMEM;
}

/* It is never registered, so only we can mount it. */
static struct file_system_type file_system = {
	.name = KBUILD_MODNAME,
	.owner = THIS_MODULE,
	.init_fs_context = init_fs_context,
	.kill_sb = kill_anon_super,
};

/* A cache with a constructor is never merged, so its first object needs a new slab. */
static void construct(void *object)
{
}

int ks_fixture_create(struct ks_fixture *fixture)
{
	*fixture = (struct ks_fixture){
		.cache = kmem_cache_create("kallsites_selftest", OBJECT_SIZE, 0, 0, construct),
	};
	if (!fixture->cache)
		return -ENOMEM;
	if (!simple_pin_fs(&file_system, &fixture->mount, &fixture->mounts)) {
		struct inode *inode = alloc_anon_inode(fixture->mount->mnt_sb);

		fixture->inode = IS_ERR(inode) ? NULL : inode;
	}
	return 0;
}

void ks_fixture_destroy(struct ks_fixture *fixture)
{
	if (fixture->inode)
		iput(fixture->inode);
	if (fixture->mount)
		simple_release_fs(&fixture->mount, &fixture->mounts);
	kmem_cache_destroy(fixture->cache);
}
