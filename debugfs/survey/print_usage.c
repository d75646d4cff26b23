// SPDX-License-Identifier: GPL-2.0
#include "print_survey.h"

const char *const ks_ram_kind_names[KS_RAM_KINDS][2] = {
	[KS_RAM_FREE]			= { "free", "free" },
	[KS_RAM_USER]			= { "user", "user pages" },
	[KS_RAM_PAGE_CACHE]		= { "page_cache", "page cache" },
	[KS_RAM_SHMEM]			= { "shmem", "shmem and tmpfs" },
	[KS_RAM_SLAB]			= { "slab", "slab, unreclaimable" },
	[KS_RAM_SLAB_RECLAIMABLE]	= { "slab_reclaimable", "slab, reclaimable" },
	[KS_RAM_KMALLOC_LARGE]		= { "kmalloc_large", "kmalloc of whole pages" },
	[KS_RAM_VMALLOC]		= { "vmalloc", "vmalloc" },
	[KS_RAM_PERCPU]			= { "percpu", "per-CPU" },
	[KS_RAM_PAGE_TABLES]		= { "page_tables", "page tables" },
	[KS_RAM_STACKS]			= { "stacks", "kernel stacks" },
	[KS_RAM_HUGETLB]		= { "hugetlb", "huge pages (hugetlb)" },
	[KS_RAM_ZSMALLOC]		= { "zsmalloc", "zsmalloc" },
	[KS_RAM_PAGE_POOL]		= { "page_pool", "network page pools" },
	[KS_RAM_PINNED]			= { "pinned", "pinned user pages" },
	[KS_RAM_ORPHANED]		= { "orphaned", "orphaned user pages" },
	[KS_RAM_BALLOON]		= { "balloon", "balloon" },
	[KS_RAM_OTHER]			= { "other", "other kernel pages" },
};

static int by_bytes(const void *left, const void *right, const void *unused)
{
	const struct ks_cache_usage *const *a = left, *const *b = right;

	return ks_larger_first((*a)->bytes, (*b)->bytes) ?: strcmp((*a)->is.name, (*b)->is.name);
}

const struct ks_cache_usage **ks_rank_caches(struct ks_snapshot *snapshot, const struct ks_usage *usage)
{
	const struct ks_cache_usage **caches = ks_snapshot_alloc(snapshot, usage->cache_count + 1,
								 sizeof(*caches));
	unsigned int number, count = 0;

	if (!caches)
		return NULL;
	for (number = 0; number < usage->cache_count; number++)
		if (usage->caches[number].bytes)
			caches[count++] = &usage->caches[number];
	ks_sort(caches, count, sizeof(*caches), by_bytes, NULL);
	return caches;
}

void ks_print_cache_title(struct seq_file *out, const struct ks_cache_copy *cache)
{
	if (cache->merged)
		ks_print_merged(out, cache->slot_size);
	else
		ks_print_text(out, cache->name);
}

static void print_share(struct seq_file *out, const struct ks_usage *usage, s64 bytes)
{
	unsigned int per_mille = DIV_ROUND_CLOSEST(1000 * bytes, usage->total);

	ks_print_size(out, bytes, 11, false);
	seq_printf(out, " %3u.%u%%", per_mille / 10, per_mille % 10);
}

static void print_kinds(struct seq_file *out, const struct ks_usage *usage, unsigned int lines)
{
	unsigned long left = GENMASK(KS_RAM_KINDS - 1, 0);
	unsigned int kind, largest;
	s64 rest = 0;

	seq_puts(out, "\nAll RAM: ");
	ks_print_size(out, usage->total, 0, false);
	seq_putc(out, '\n');
	for (; left; left &= ~BIT(largest)) {
		largest = __ffs(left);
		for_each_set_bit(kind, &left, KS_RAM_KINDS)
			if (usage->bytes[kind] > usage->bytes[largest])
				largest = kind;
		if (lines && usage->bytes[largest]) {
			print_share(out, usage, usage->bytes[largest]);
			seq_printf(out, "  %s\n", ks_ram_kind_names[largest][1]);
			lines--;
		} else {
			rest += usage->bytes[largest];
		}
	}
	if (rest) {
		print_share(out, usage, rest);
		seq_puts(out, "  the rest\n");
	}
}

void ks_print_usage(struct seq_file *out, const struct ks_usage *usage,
		    const struct ks_cache_usage *const *caches, unsigned int lines)
{
	print_kinds(out, usage, lines);
	seq_puts(out, "\nLargest slab caches\n      pages  of RAM    objects  used\n");
	for (; lines-- && *caches; caches++) {
		const struct ks_cache_usage *cache = *caches;

		print_share(out, usage, cache->bytes);
		seq_printf(out, " %11lld %4lld%%  ", cache->objects,
			   100 * cache->objects / (cache->slots ?: 1));
		ks_print_cache_title(out, &cache->is);
		if (cache->is.merged) {
			seq_puts(out, " (");
			ks_print_text(out, cache->is.name);
			seq_puts(out, " in /proc/slabinfo)");
		}
		seq_puts(out, cache->is.reclaimable ? ", reclaimable\n" : "\n");
	}
}
