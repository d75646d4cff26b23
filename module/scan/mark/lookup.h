/* SPDX-License-Identifier: GPL-2.0 */
/*
 * From a word to the object that it points into. Spans turn most words away, a hash
 * table of 64 KiB granules turns away most others, and a short binary search does the
 * rest, so the cost does not grow with the number of objects.
 */
#ifndef KS_SCAN_LOOKUP_H
#define KS_SCAN_LOOKUP_H

#include "scan/heap.h"

/**
 * struct ks_lookup - an index of the objects that were not settled when it was built
 * @heap: the objects
 * @pointers: covers all but the per-CPU objects
 * @percpu_pointers: covers those
 * @wide_percpu_pointers: covers those of them that do not look like counts
 * @page_pointers: covers the struct pages of the objects that are pages
 * @frames: covers their frame numbers
 * @granules: private
 * @bits: private: the log2 of their number
 */
struct ks_lookup {
	struct ks_heap *heap;
	struct ks_span pointers;
	struct ks_span percpu_pointers;
	struct ks_span wide_percpu_pointers;
	struct ks_span page_pointers;
	struct ks_span frames;
	struct ks_granule *granules;
	unsigned int bits;
};

/* What an index takes if all of RAM holds objects. */
unsigned long ks_lookup_max_bytes(const struct ks_ram *ram);
/* @lookup starts zeroed. It can be built again once more objects are settled. */
int ks_lookup_build(struct ks_lookup *lookup, struct ks_heap *heap);
/* The object that @pointer points into, or NULL. It may miss settled ones. */
struct ks_object *ks_object_at(const struct ks_lookup *lookup, unsigned long pointer);
/* Likewise, but only a page. */
struct ks_object *ks_page_at(const struct ks_lookup *lookup, unsigned long pointer);
/* For a word of ks_sift_words(), which may also point into a struct page. */
struct ks_object *ks_object_behind(const struct ks_lookup *lookup, unsigned long word);

#endif /* KS_SCAN_LOOKUP_H */
