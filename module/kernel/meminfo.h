/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's own counters, to set beside ours. */
#ifndef KS_MEMINFO_H
#define KS_MEMINFO_H

#include <linux/types.h>

enum ks_meminfo_line {
	KS_MEM_UNRECLAIMABLE,
	KS_MEM_RECLAIMABLE,
	KS_MEM_VMALLOC,
	KS_MEM_PERCPU,
	KS_MEM_USER,		/* user pages, page cache and hugetlb */
	KS_MEM_OTHER,		/* in use, and in none of the above */
	KS_MEM_LINES
};

/**
 * struct ks_meminfo - bytes in use at one time
 * @known: /proc could be read
 * @lines: from /proc/meminfo
 * @free_on_cpus: the free pages that CPUs keep for themselves; set even if the lines are not
 * @own: what our budget had handed out
 */
struct ks_meminfo {
	bool known;
	s64 lines[KS_MEM_LINES];
	s64 free_on_cpus;
	s64 own;
};

/**
 * struct ks_ram_shares - all of RAM in four parts, in bytes
 * @total: MemTotal
 * @free: with the pages that CPUs keep for themselves
 * @user: user pages, page cache, tmpfs and hugetlb
 * @reclaimable: kernel memory that shrinkers can take back
 * @unreclaimable: the rest, which is the kernel's
 * @slab: the part of @unreclaimable that is in slabs
 */
struct ks_ram_shares {
	s64 total;
	s64 free;
	s64 user;
	s64 reclaimable;
	s64 unreclaimable;
	s64 slab;
};

/* Sleeps. */
void ks_meminfo_read(struct ks_meminfo *meminfo);
/* Any context. Unlike si_meminfo(), it takes no lock. */
void ks_ram_shares_read(struct ks_ram_shares *shares);

#endif /* KS_MEMINFO_H */
