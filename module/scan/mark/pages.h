/* SPDX-License-Identifier: GPL-2.0 */
/* The walk of RAM: whatever the kernel uses, and no object or region claims, is a root. */
#ifndef KS_SCAN_PAGES_H
#define KS_SCAN_PAGES_H

#include "kernel/slub.h"
#include "mark.h"

/* After the last pass, @skipped is free for other use. The rest is private. */
struct ks_page_walk {
	struct ks_marking *marking;
	unsigned long *skipped;		/* by their numbers, the pages that are not read */
	struct ks_slab *slabs;		/* one for each worker */
	atomic64_t kernel_bytes;
};

int ks_page_walk_init(struct ks_page_walk *walk, struct ks_marking *marking);
/* Skip nothing but the RAM that describes other RAM. */
void ks_page_walk_reset(struct ks_page_walk *walk);
/* Keep the walk off the whole pages in a range of virtual addresses. */
void ks_page_walk_skip(struct ks_page_walk *walk, unsigned long start, unsigned long end);
int ks_page_walk_run(struct ks_page_walk *walk);

/* The kernel memory that the last walk found in use. */
static inline s64 ks_page_walk_bytes(const struct ks_page_walk *walk)
{
	return atomic64_read(&walk->kernel_bytes);
}

#endif /* KS_SCAN_PAGES_H */
