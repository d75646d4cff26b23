// SPDX-License-Identifier: GPL-2.0
/* Several of these counters are not exported, so we read them as a user would. */
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/memory_hotplug.h>
#include <linux/mm.h>
#include <linux/seq_file.h>
#include <linux/sizes.h>
#include <linux/uio.h>

#include "compat.h"
#include "kallsites.h"
#include "meminfo.h"
#include "mm/blocks.h"

#define BUFFER SZ_8K

static ssize_t read_all(struct kiocb *request, struct iov_iter *iter)
{
	struct seq_file *source __maybe_unused = request->ki_filp->private_data;
	static struct lock_class_key key __maybe_unused;
	ssize_t got;

	/* Readers of our files take ks_lock inside such a lock, but this one is ours alone. */
	lockdep_set_class(&source->lock, &key);
	do {
		got = seq_read_iter(request, iter);
	} while (got > 0);
	return got;
}

static bool read_meminfo(char *text)
{
	struct kvec buffer = { text, BUFFER - 1 };
	struct file *file = filp_open("/proc/meminfo", O_RDONLY | O_NONBLOCK, 0);
	struct iov_iter iter;
	struct kiocb request;
	ssize_t got = -EINVAL;

	if (IS_ERR(file))
		return false;
	init_sync_kiocb(&request, file);
	iov_iter_kvec(&iter, READ, &buffer, 1, buffer.iov_len);
	/* A container may have mounted something else there. */
	if (file_inode(file)->i_sb->s_magic == PROC_SUPER_MAGIC &&
	    !strcmp(file->f_path.dentry->d_name.name, "meminfo"))
		got = read_all(&request, &iter);
	filp_close(file, NULL);
	text[request.ki_pos] = '\0';
	return !got && iov_iter_count(&iter);
}

/* MemFree leaves out the free pages that CPUs keep for themselves, even once a panic stops them. */
static s64 free_on_cpus(void)
{
	struct zone *zone;
	s64 pages = 0;
	int node, cpu;

	for_each_online_node(node)
		for (zone = NODE_DATA(node)->node_zones;
		     zone < NODE_DATA(node)->node_zones + MAX_NR_ZONES; zone++)
			if (managed_zone(zone))
				for_each_possible_cpu(cpu)
					pages += READ_ONCE(ks_cpu_pages(zone, cpu)->count);
	return pages * PAGE_SIZE;
}

static s64 bytes_of(const char *text, const char *label)
{
	const char *line = strstr(text, label);
	s64 kib;

	return line && sscanf(line + strlen(label), "%lld", &kib) == 1 ? kib * SZ_1K : 0;
}

static void parse_meminfo(const char *text, s64 *lines)
{
	unsigned int i;

	lines[KS_MEM_UNRECLAIMABLE] = bytes_of(text, "\nSUnreclaim:");
	lines[KS_MEM_RECLAIMABLE] = bytes_of(text, "\nSReclaimable:");
	lines[KS_MEM_VMALLOC] = bytes_of(text, "\nVmallocUsed:");
	lines[KS_MEM_PERCPU] = bytes_of(text, "\nPercpu:");
	lines[KS_MEM_USER] = bytes_of(text, "\nActive:") + bytes_of(text, "\nInactive:") +
			     bytes_of(text, "\nUnevictable:") + bytes_of(text, "\nHugetlb:");
	lines[KS_MEM_OTHER] = bytes_of(text, "MemTotal:") - bytes_of(text, "\nMemFree:") -
			      free_on_cpus();
	for (i = 0; i < KS_MEM_OTHER; i++)
		lines[KS_MEM_OTHER] -= lines[i];
}

void ks_meminfo_read(struct ks_meminfo *meminfo)
{
	char *text = ks_budget_alloc(&ks_budget, BUFFER);

	*meminfo = (struct ks_meminfo){ .own = atomic_long_read(&ks_budget.used) };
	meminfo->free_on_cpus = free_on_cpus();
	if (!text)
		return;
	meminfo->known = read_meminfo(text);
	if (meminfo->known)
		parse_meminfo(text, meminfo->lines);
	ks_budget_free(&ks_budget, text, BUFFER);
}

/* Its counter is not exported. One frame in 2 MiB finds every huge page of that size or more. */
static s64 hugetlb_bytes(void)
{
	unsigned long step = SZ_2M / PAGE_SIZE, pfn, pages;
	s64 bytes = 0;
	int node;

	for_each_online_node(node) {
		for (pfn = ALIGN(node_start_pfn(node), step); pfn < node_end_pfn(node); pfn += step) {
			struct page *page;

			guard(preempt)();
			page = pfn_to_online_page(pfn);
			if (page && ks_block_kind(page, &pages) == KS_RAM_HUGETLB &&
			    page_to_nid(page) == node)
				bytes += SZ_2M;
		}
	}
	return bytes;
}

static s64 node_bytes(enum node_stat_item item)
{
	return PFN_PHYS(global_node_page_state_pages(item));
}

void ks_ram_shares_read(struct ks_ram_shares *shares)
{
	enum lru_list lru;

	shares->total = PFN_PHYS(totalram_pages());
	shares->free = PFN_PHYS(global_zone_page_state(NR_FREE_PAGES)) + free_on_cpus();
	shares->user = hugetlb_bytes() + node_bytes(NR_ISOLATED_ANON) + node_bytes(NR_ISOLATED_FILE);
	for_each_lru(lru)
		shares->user += node_bytes(NR_LRU_BASE + (int)lru);
	shares->reclaimable = node_bytes(NR_SLAB_RECLAIMABLE_B) +
			      node_bytes(NR_KERNEL_MISC_RECLAIMABLE);
	shares->slab = node_bytes(NR_SLAB_UNRECLAIMABLE_B);
	shares->unreclaimable = max(shares->total - shares->free - shares->user - shares->reclaimable,
				    shares->slab);
}
