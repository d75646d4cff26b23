// SPDX-License-Identifier: GPL-2.0
/*
 * Later kernels keep free objects in arrays called sheaves, off their slabs' lists.
 * An array still points to the objects that it has handed out, and a free object
 * to whatever it last held. Both would hide leaks, so each pass lists them first.
 *
 * The way from a cache to its sheaves is private and differs between releases. So
 * we follow every pointer near it, and know a sheaf by its pointer back.
 */
#include <linux/kasan.h>

#include "../caches.h"
#include "../compat.h"
#include "state.h"

/* SLUB keeps ten sheaves on a list, but for races. */
#define MAX_LISTED	32
#define MAX_CACHES	SZ_64K
/* How far a pointer that we want can be into a CPU's or a node's struct, and into a cache's tail. */
#define NEAR_WORDS	24
#define TAIL_WORDS	16

/* Its array follows. */
struct sheaf {
	unsigned long next, prev;
	unsigned long cache;
	u32 count;
	u32 node;
};

struct search {
	struct ks_scan *scan;
	unsigned long cache;
	u32 capacity;
	u32 slot_size;
};

/* Returns false if @address is no sheaf. */
static bool add_sheaves(const struct search *search, unsigned long address)
{
	struct ks_scan *scan = search->scan;
	unsigned int listed, i;
	struct sheaf sheaf;

	for (listed = 0; listed < MAX_LISTED; listed++, address = ks_pointer_at(scan, address)) {
		unsigned long array = address + sizeof(sheaf);

		if (ks_pointer_at(scan, address + offsetof(struct sheaf, cache)) != search->cache ||
		    !ks_peek(scan, &sheaf, address, sizeof(sheaf)) ||
		    sheaf.count > search->capacity || sheaf.node >= nr_node_ids)
			break;
		ks_add_stale(scan, array, search->capacity * sizeof(long));
		for (i = 0; i < sheaf.count; i++)
			ks_add_stale(scan, ks_pointer_at(scan, array + i * sizeof(long)),
				     search->slot_size);
	}
	return listed;
}

/* Look for sheaves among @words pointers at @address, and up to @hops structs beyond. */
static void explore(const struct search *search, unsigned long address, unsigned int words,
		    unsigned int hops)
{
	for (; words-- && ks_scan_goes_on(search->scan); address += sizeof(long)) {
		unsigned long to = ks_pointer_at(search->scan, address);

		if (to && !add_sheaves(search, to) && hops)
			explore(search, to, NEAR_WORDS, hops - 1);
	}
}

static void search_cache(struct ks_scan *scan, unsigned long cache)
{
	const struct ks_cache_layout *layout = &ks_cache_layout;
	struct search search = { scan, cache };
	unsigned int word;
	int cpu;

	/* The capacity comes before two orders and the flags. */
	if (!ks_peek(scan, &search.capacity, cache + layout->allocflags - 3 * sizeof(u32),
		     sizeof(u32)) || !search.capacity ||
	    !ks_peek(scan, &search.slot_size, cache + layout->size, sizeof(u32)))
		return;
	/* The per-CPU pointer is first, or follows that of the CPU's slab. */
	for (word = 0; word < 2; word++) {
		unsigned long percpu = ks_word_at(scan, cache + word * sizeof(long));

		for_each_online_cpu(cpu)
			explore(&search, percpu + per_cpu_offset(cpu), NEAR_WORDS, 0);
	}
	/* The cache ends in one or two pointers for each node, to its barn or on the way there. */
	explore(&search, cache + ks_cache_tail_offset(), TAIL_WORDS + 2 * nr_node_ids, 2);
}

/* The list of caches has its head out of our reach, so go both ways from one of them. */
void ks_find_sheaves(struct ks_scan *scan)
{
	void *first = kasan_reset_tag(kmalloc_caches[KMALLOC_NORMAL][KMALLOC_SHIFT_HIGH]);
	unsigned long list = ks_cache_layout.name + sizeof(char *), link;
	unsigned int way, steps;

	search_cache(scan, (unsigned long)first);
	for (way = 0; way < sizeof(struct list_head); way += sizeof(long)) {
		link = ks_pointer_at(scan, (unsigned long)first + list + way);
		for (steps = 0; link && steps < MAX_CACHES && ks_scan_goes_on(scan); steps++) {
			search_cache(scan, link - list);
			link = ks_pointer_at(scan, link + way);
		}
	}
}
