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

/* Sleeps. */
void ks_meminfo_read(struct ks_meminfo *meminfo);

#endif /* KS_MEMINFO_H */
