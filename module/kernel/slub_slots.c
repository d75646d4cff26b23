// SPDX-License-Identifier: GPL-2.0
/*
 * Finds the free slots of a slab by SLUB's lists. They change as we look, so we believe
 * a list only if it stays within the slab and ends as it should.
 */
#include <linux/kasan.h>
#include <linux/swab.h>
#include <linux/uaccess.h>

#include "compat.h"
#include "slub.h"

/* What it takes to follow a slab's lists. */
struct lists {
	const struct ks_ram *ram;
	const struct ks_slab *slab;
	unsigned long cache;
	u32 link_offset;	/* in a free slot */
	unsigned long secret;	/* that hardened links are mixed with */
};

/* Returns the length of the list at @slot, or -1. Sets its bits in @map, if there is one. */
static int follow(const struct lists *lists, unsigned long slot, unsigned long *map)
{
	const struct ks_slab *slab = lists->slab;
	int length;

	for (length = 0; slot; length++) {
		unsigned long link = slot + lists->link_offset;
		unsigned long offset = (unsigned long)kasan_reset_tag((void *)slot) - slab->start;

		if (length == slab->slots || offset / slab->slot_size >= slab->slots)
			return -1;
		if (map)
			__set_bit(offset / slab->slot_size, map);
		if (!ks_peek(lists->ram, &slot, link, sizeof(slot)))
			return -1;
		if (IS_ENABLED(CONFIG_SLAB_FREELIST_HARDENED))
			slot ^= lists->secret ^ swab(link);
	}
	return length;
}

/* A CPU takes over the free slots of the slab that it allocates from. */
static void follow_cpus(const struct lists *lists, unsigned long *map)
{
	unsigned long percpu;
	int cpu;

	if (!ks_slub_peek(lists->ram, &percpu, lists->cache, cpu_slab))
		return;
	for_each_online_cpu(cpu) {
		unsigned long slot = ks_word_at(lists->ram, percpu + per_cpu_offset(cpu) +
							    ks_slub_layout.cpu_freelist);

		if (follow(lists, slot, NULL) > 0)
			follow(lists, slot, map);
	}
}

static bool is_opaque(const struct ks_ram *ram, unsigned long cache)
{
	char name[16] = {};
	const char *text;

	return (IS_ENABLED(CONFIG_DEBUG_KMEMLEAK) || IS_ENABLED(CONFIG_DEBUG_OBJECTS)) &&
	       ks_slub_peek(ram, &text, cache, name) &&
	       !copy_from_kernel_nofault(name, text, sizeof(name) - 1) && ks_cache_is_opaque(name);
}

static void find_free_slots(struct lists *lists, const struct page *head, struct ks_slab *slab)
{
	struct ks_slab_counters counters = KS_SLUB_FIELD(head, struct ks_slab_counters, counters);
	unsigned long freelist = KS_SLUB_FIELD(head, unsigned long, freelist);

	slab->certain = !freelist && !counters.frozen && counters.in_use == slab->slots;
	if ((!freelist && !counters.frozen) ||
	    !ks_slub_peek(lists->ram, &lists->link_offset, lists->cache, free_pointer) ||
	    lists->link_offset >= slab->slot_size ||
	    (IS_ENABLED(CONFIG_SLAB_FREELIST_HARDENED) &&
	     !ks_slub_peek(lists->ram, &lists->secret, lists->cache, random)))
		return;
	if (follow(lists, freelist, slab->free) != slab->slots - counters.in_use)
		bitmap_zero(slab->free, slab->slots);
	else
		slab->certain = !counters.frozen;
	if (counters.frozen)
		follow_cpus(lists, slab->free);
}

#ifdef CONFIG_KASAN_GENERIC
/* What KASAN puts in the shadow of a freed object's start. */
#define SHADOW_FREE		0xfb
#define SHADOW_FREE_WITH_TRACK	0xfa

/* A freed object waits in KASAN's quarantine before it joins its slab's list. */
static void find_quarantined_slots(const struct lists *lists, struct ks_slab *slab)
{
	u32 red_zone, n;
	u8 shadow;

	if (!ks_slub_peek(lists->ram, &red_zone, lists->cache, red_left_pad) || red_zone >= slab->slot_size)
		return;
	for_each_clear_bit(n, slab->free, slab->slots) {
		void *object = (void *)slab->start + n * slab->slot_size + red_zone;

		if (!get_kernel_nofault(shadow, (u8 *)kasan_mem_to_shadow(object)) &&
		    (shadow == SHADOW_FREE || shadow == SHADOW_FREE_WITH_TRACK))
			__set_bit(n, slab->free);
	}
}
#else
static void find_quarantined_slots(const struct lists *lists, struct ks_slab *slab)
{
}
#endif

bool ks_slab_read(const struct ks_ram *ram, unsigned long pfn, const struct page *head,
		  unsigned int order, struct ks_slab *slab)
{
	struct lists lists = { ram, slab, KS_SLUB_FIELD(head, unsigned long, slab_cache) };

	if (is_opaque(ram, lists.cache))
		return false;
	slab->start = (unsigned long)__va(PFN_PHYS(pfn));
	slab->slots = KS_SLUB_FIELD(head, struct ks_slab_counters, counters).slots;
	if (!ks_slub_peek(ram, &slab->slot_size, lists.cache, size) ||
	    (u64)slab->slots * slab->slot_size > PAGE_SIZE << order) {
		slab->slots = 0;
		slab->slot_size = 0;
	}
	bitmap_zero(slab->free, slab->slots);
	find_free_slots(&lists, head, slab);
	find_quarantined_slots(&lists, slab);
	return true;
}
