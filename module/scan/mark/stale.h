/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Addresses are used again, so a pointer that the kernel has left behind can lead to
 * a newer object, and hide that it is lost. Each pass first lists the memory where
 * pointers are known to be dead.
 */
#ifndef KS_SCAN_STALE_H
#define KS_SCAN_STALE_H

#include "kernel/stale.h"
#include "read.h"

/* All fields are private. */
struct ks_stale {
	struct ks_span *spans;		/* in the direct map, ascending */
	unsigned long count;
	unsigned long room;
	struct ks_stale_search search;
	struct ks_reader reader;
};

/* @stale starts zeroed, and each call replaces its list. */
int ks_stale_find(struct ks_stale *stale, struct ks_heap *heap,
		  const struct ks_span *static_percpu);
/* If @place is not stale, @fresh gets the memory around it that is not either. */
bool ks_find_stale(const struct ks_stale *stale, const unsigned long *place, struct ks_span *fresh);

static inline bool ks_is_stale(const struct ks_stale *stale, const unsigned long *place)
{
	return ks_find_stale(stale, place, &(struct ks_span){});
}

#endif /* KS_SCAN_STALE_H */
