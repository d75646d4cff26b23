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
#include <linux/sched/signal.h>
#include <linux/sizes.h>

#include "slub.h"
#include "stale.h"

/* SLUB keeps ten sheaves on a list, but for races. */
#define MAX_LISTED	32
#define MAX_CACHES	SZ_64K
/* How far a pointer that we want can be into a CPU's or a node's struct, and into a cache's tail. */
#define NEAR_WORDS	24
#define TAIL_WORDS	16

struct cache {
	struct ks_stale_search *search;
	unsigned long address;
	u32 capacity;
	u32 slot_size;
};

/* Returns false if @sheaf is none. */
static bool add_sheaves(const struct cache *cache, unsigned long sheaf)
{
	struct ks_stale_search *search = cache->search;
	const struct ks_ram *ram = search->ram;
	u32 listed, count, node;

	for (listed = 0; listed < MAX_LISTED; listed++, sheaf = ks_pointer_at(ram, sheaf)) {
		unsigned long array = sheaf + ks_slub_layout.sheaf_objects;

		if (ks_pointer_at(ram, sheaf + ks_slub_layout.sheaf_cache) != cache->address ||
		    !ks_slub_peek(ram, &count, sheaf, sheaf_size) || count > cache->capacity ||
		    !ks_slub_peek(ram, &node, sheaf, sheaf_node) || node >= nr_node_ids)
			break;
		search->found(search, array, cache->capacity * sizeof(long));
		while (count--)
			search->found(search, ks_pointer_at(ram, array + count * sizeof(long)),
				      cache->slot_size);
	}
	return listed;
}

/* Look for sheaves among @words pointers at @address, and up to @hops structs beyond. */
static void explore(const struct cache *cache, unsigned long address, unsigned int words,
		    unsigned int hops)
{
	cond_resched();
	for (; words--; address += sizeof(long)) {
		unsigned long to = ks_pointer_at(cache->search->ram, address);

		if (to && !add_sheaves(cache, to) && hops)
			explore(cache, to, NEAR_WORDS, hops - 1);
	}
}

static void search_cache(struct ks_stale_search *search, unsigned long address)
{
	const struct ks_ram *ram = search->ram;
	struct cache cache = { search, address };
	unsigned int word;
	int cpu;

	if (!ks_slub_peek(ram, &cache.capacity, address, sheaf_capacity) || !cache.capacity ||
	    !ks_slub_peek(ram, &cache.slot_size, address, size))
		return;
	/* The per-CPU pointer is in the place of that of the CPU's slab, or follows it. */
	for (word = 0; word < 2; word++) {
		unsigned long percpu = ks_word_at(ram, address + ks_slub_layout.cpu_slab +
						       word * sizeof(long));

		for_each_online_cpu(cpu)
			explore(&cache, percpu + per_cpu_offset(cpu), NEAR_WORDS, 0);
	}
	/* The cache ends in one or two pointers for each node, to its barn or on the way there. */
	explore(&cache, address + ks_slub_layout.random, TAIL_WORDS + 2 * nr_node_ids, 2);
}

/* The list of caches has its head out of our reach, so go both ways from one of them. */
void ks_find_sheaves(struct ks_stale_search *search)
{
	void *first = kasan_reset_tag(kmalloc_caches[KMALLOC_NORMAL][KMALLOC_SHIFT_HIGH]);
	unsigned long list = ks_slub_layout.list, link;
	unsigned int way, steps;

	search_cache(search, (unsigned long)first);
	for (way = 0; way < sizeof(struct list_head); way += sizeof(long)) {
		link = ks_pointer_at(search->ram, (unsigned long)first + list + way);
		for (steps = 0; link && steps < MAX_CACHES && !signal_pending(current); steps++) {
			search_cache(search, link - list);
			link = ks_pointer_at(search->ram, link + way);
		}
	}
}
