// SPDX-License-Identifier: GPL-2.0
#include <linux/hash.h>
#include <linux/memory_hotplug.h>

#include "kallsites.h"
#include "kernel/meminfo.h"
#include "usage.h"
#include "yield.h"

/* With @visit, a walk passes over all but slabs, and counts nothing. */
struct errand {
	ks_slab_visit_t *visit;
	void *arg;
};

unsigned int ks_cache_number(struct ks_frame_walk *walk, const struct page *head)
{
	unsigned long address = ks_slab_cache(head);
	unsigned int at = hash_long(address, ilog2(ARRAY_SIZE(walk->addresses)));
	struct ks_usage *usage = walk->usage;

	for (; walk->addresses[at]; at = (at + 1) % ARRAY_SIZE(walk->addresses))
		if (walk->addresses[at] == address)
			return walk->numbers[at];
	if (usage->cache_count == KS_MAX_CACHES ||
	    !ks_cache_copy(&walk->ram, address, &usage->caches[usage->cache_count].is))
		return 0;
	walk->addresses[at] = address;
	walk->numbers[at] = usage->cache_count;
	return usage->cache_count++;
}

/* Returns the kind that its pages count as. */
static enum ks_ram_kind count_slab(struct ks_frame_walk *walk, struct page *head, unsigned long pages)
{
	struct ks_cache_usage *cache = &walk->usage->caches[ks_cache_number(walk, head)];
	struct ks_slab_counters counters = ks_slab_counters(head);

	cache->bytes += PFN_PHYS(pages);
	cache->slabs++;
	cache->slots += counters.slots;
	cache->objects += counters.in_use;
	return cache->is.reclaimable ? KS_RAM_SLAB_RECLAIMABLE : KS_RAM_SLAB;
}

/* Walk @count frames whose struct pages are contiguous. Returns whether any is a slab. */
static bool walk_part(struct ks_frame_walk *walk, const struct errand *errand, unsigned long pfn,
		      unsigned long count)
{
	bool has_slabs = false;
	unsigned long pages;
	struct page *page;

	guard(preempt)();
	for (page = pfn_to_online_page(pfn); page && count; page += pages, count -= pages) {
		enum ks_ram_kind kind = ks_block_kind(page, &pages);

		pages = min(pages, count);
		if (kind == KS_RAM_SLAB) {
			has_slabs = true;
			/* The slab was made under us. */
			if (PageTail(page))
				continue;
			if (errand->visit)
				errand->visit(page, ks_cache_number(walk, page), errand->arg);
			else
				kind = count_slab(walk, page, pages);
		}
		if (!errand->visit && kind != KS_RAM_RESERVED)
			walk->usage->bytes[kind] += PFN_PHYS(pages);
	}
	return has_slabs;
}

static int walk_frames(struct ks_frame_walk *walk, const struct errand *errand)
{
	const struct ks_ram_range *range;
	unsigned long pfn, end;

	for (range = walk->ram.ranges; range < walk->ram.ranges + walk->ram.count; range++) {
		for (pfn = range->start; pfn < range->end; pfn = end) {
			unsigned long part = (range->index + pfn - range->start) / KS_RAM_ALIGN;

			end = min(ALIGN(pfn + 1, KS_RAM_ALIGN), range->end);
			if ((!errand->visit || test_bit(part, walk->has_slabs)) &&
			    walk_part(walk, errand, pfn, end - pfn))
				__set_bit(part, walk->has_slabs);
			if (ks_yield())
				return -EINTR;
		}
	}
	return 0;
}

static void take_from_other(struct ks_usage *usage, enum ks_ram_kind kind, s64 bytes)
{
	bytes = clamp_t(s64, bytes, 0, usage->bytes[KS_RAM_OTHER]);
	usage->bytes[kind] += bytes;
	usage->bytes[KS_RAM_OTHER] -= bytes;
}

/* Pages that bear no mark have been counted as "other". The kernel's counters divide those. */
static void divide_other(struct ks_usage *usage)
{
	s64 stacks = ks_counted_stacks(), *bytes = usage->bytes, rest;
	struct ks_meminfo meminfo;
	unsigned int kind;

	ks_meminfo_read(&meminfo);
	take_from_other(usage, KS_RAM_FREE, meminfo.free_on_cpus);
	take_from_other(usage, KS_RAM_STACKS, stacks);
	take_from_other(usage, KS_RAM_VMALLOC,
			meminfo.lines[KS_MEM_VMALLOC] - (IS_ENABLED(CONFIG_VMAP_STACK) ? stacks : 0));
	take_from_other(usage, KS_RAM_ZSMALLOC, ks_counted_zsmalloc());
	take_from_other(usage, KS_RAM_PERCPU, meminfo.lines[KS_MEM_PERCPU]);
	take_from_other(usage, KS_RAM_KMALLOC_LARGE,
			ks_counted_slab() - bytes[KS_RAM_SLAB] - bytes[KS_RAM_SLAB_RECLAIMABLE]);

	/* Some balloons take their pages out of MemTotal, and some do not. */
	usage->total = PFN_PHYS(totalram_pages());
	for (rest = usage->total, kind = 0; kind < KS_RAM_KINDS; kind++)
		rest -= kind == KS_RAM_BALLOON ? 0 : bytes[kind];
	bytes[KS_RAM_BALLOON] = clamp_t(s64, rest, 0, bytes[KS_RAM_BALLOON]);
}

int ks_frame_walk_begin(struct ks_frame_walk *walk, struct ks_pool *pool, struct ks_usage *usage)
{
	int err = ks_ram_init(&walk->ram, pool);

	if (err)
		return err;
	walk->has_slabs = ks_pool_alloc(pool, BITS_TO_LONGS(walk->ram.pages / KS_RAM_ALIGN),
					sizeof(long));
	if (!walk->has_slabs)
		return -ENOMEM;
	walk->usage = usage;
	strscpy(usage->caches[usage->cache_count++].is.name, "(unknown)", KS_CACHE_NAME);
	err = walk_frames(walk, &(struct errand){});
	if (!err)
		divide_other(usage);
	return err;
}

void ks_frame_walk_end(struct ks_frame_walk *walk)
{
	ks_ram_exit(&walk->ram);
}

int ks_frame_walk_slabs(struct ks_frame_walk *walk, ks_slab_visit_t *visit, void *arg)
{
	return walk_frames(walk, &(struct errand){ visit, arg });
}

int ks_usage_count(struct ks_usage *usage)
{
	struct ks_frame_walk *walk;
	struct ks_pool pool;
	int err = -ENOMEM;

	ks_pool_init(&pool, &ks_budget);
	walk = ks_pool_alloc(&pool, 1, sizeof(*walk));
	if (walk) {
		err = ks_frame_walk_begin(walk, &pool, usage);
		ks_frame_walk_end(walk);
	}
	ks_pool_destroy(&pool);
	return err;
}
