/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Roots that the walk of RAM could not name, or tell from the objects among them:
 * stacks, modules and per-CPU pages. One that is missed here is left to that walk.
 */
#ifndef KS_SCAN_REGIONS_H
#define KS_SCAN_REGIONS_H

#include "pages.h"

/**
 * struct ks_regions - those of one pass
 * @static_percpu: the per-CPU variables of the kernel and the modules
 * @marking: private, as is the rest
 * @list: read by their virtual addresses, or as per-CPU pointers
 * @count: of @list
 * @room: for @list
 */
struct ks_regions {
	struct ks_span static_percpu;
	struct ks_marking *marking;
	struct ks_region *list;
	unsigned int count;
	unsigned int room;
};

/* @regions starts zeroed. Each call replaces the list, and has @walk skip what is on it. */
int ks_regions_find(struct ks_regions *regions, struct ks_page_walk *walk);
int ks_regions_read(struct ks_regions *regions);

#endif /* KS_SCAN_REGIONS_H */
