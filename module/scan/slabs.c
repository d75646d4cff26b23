// SPDX-License-Identifier: GPL-2.0
/*
 * Reads the slots of a slab that are neither tracked nor free. A free slot keeps
 * the pointers of its last owner, which would hide leaks.
 *
 * SLUB's lists are private and change as we look. So we place their fields by
 * those that caches.c found, and believe a list only if it stays within the slab
 * and ends as it should. If it does not, its slots are read like the others.
 */
#include <linux/kasan.h>
#include <linux/reciprocal_div.h>
#include <linux/swab.h>
#include <linux/uaccess.h>

#include "../caches.h"
#include "../compat.h"
#include "state.h"

/* These follow the cache and the list of slabs in a struct page. */
struct slab_state {
	unsigned long freelist;
	u32 in_use:16;
	u32 slots:15;
	u32 frozen:1;
};

#define SLAB_STATE_OFFSET (4 * sizeof(long))

struct slab_view {
	struct ks_span span;
	struct slab_state state;
	unsigned long cache;
	u32 slot_size;
	u32 link_offset;	/* in a free slot */
	unsigned long secret;	/* that hardened links are mixed with */
};

#define peek_cache(scan, slab, to, offset) ks_peek(scan, to, (slab)->cache + (offset), sizeof(*(to)))

static bool describe(const struct ks_scan *scan, struct slab_view *slab)
{
	const struct ks_cache_layout *layout = &ks_cache_layout;
	size_t link_offset = layout->object_size + sizeof(u32) + sizeof(struct reciprocal_value);

	return peek_cache(scan, slab, &slab->slot_size, layout->size) &&
	       peek_cache(scan, slab, &slab->link_offset, link_offset) &&
	       (!IS_ENABLED(CONFIG_SLAB_FREELIST_HARDENED) ||
		peek_cache(scan, slab, &slab->secret, ks_cache_tail_offset())) &&
	       slab->link_offset < slab->slot_size &&
	       (u64)slab->state.slots * slab->slot_size <= slab->span.bytes;
}

/* Returns the length of the list at @slot, or -1. Sets its bits in @map, if there is one. */
static int follow(const struct ks_scan *scan, const struct slab_view *slab, unsigned long slot,
		  unsigned long *map)
{
	int length;

	for (length = 0; slot; length++) {
		unsigned long link = slot + slab->link_offset;
		unsigned long offset = (unsigned long)kasan_reset_tag((void *)slot) - slab->span.start;

		if (length == slab->state.slots || offset / slab->slot_size >= slab->state.slots)
			return -1;
		if (map)
			__set_bit(offset / slab->slot_size, map);
		if (!ks_peek(scan, &slot, link, sizeof(slot)))
			return -1;
		if (IS_ENABLED(CONFIG_SLAB_FREELIST_HARDENED))
			slot ^= slab->secret ^ swab(link);
	}
	return length;
}

/* A CPU takes over the free slots of the slab that it allocates from. */
static void find_cpu_slots(struct ks_worker *worker, const struct slab_view *slab)
{
	const struct ks_scan *scan = worker->scan;
	unsigned long percpu, slot;
	int cpu;

	/* Both the per-CPU pointer and the list are the first of their structs. */
	if (!peek_cache(scan, slab, &percpu, 0))
		return;
	for_each_online_cpu(cpu) {
		unsigned long address = percpu + per_cpu_offset(cpu);
		const unsigned long *list;

		if (!ks_in_direct_map(address) && !is_vmalloc_addr((void *)address))
			return;
		list = ks_readable(scan, address);
		if (list && !get_kernel_nofault(slot, list) && follow(scan, slab, slot, NULL) > 0)
			follow(scan, slab, slot, worker->free_slots);
	}
}

static bool is_opaque(const struct ks_scan *scan, const struct slab_view *slab)
{
	char name[16] = {};
	const char *text;

	return (IS_ENABLED(CONFIG_DEBUG_KMEMLEAK) || IS_ENABLED(CONFIG_DEBUG_OBJECTS)) &&
	       peek_cache(scan, slab, &text, ks_cache_layout.name) &&
	       !copy_from_kernel_nofault(name, text, sizeof(name) - 1) && ks_cache_is_opaque(name);
}

/* Whatever the objects table says, an object in a free slot is not lost. */
static void pass_free_slots(struct ks_worker *worker, unsigned long start, unsigned long end)
{
	const struct ks_scan *scan = worker->scan;
	struct ks_object *object;

	worker->kernel_bytes -= end - start;
	if (!scan->thorough)
		return;
	for (object = ks_object_from(scan, start);
	     object < scan->objects + scan->count && object->end <= end; object++)
		if (ks_is_suspect(object))
			atomic_or(KS_OBJECT_GONE, &object->state);
}

void ks_read_slab(struct ks_worker *worker, unsigned long pfn, const struct page *head,
		  unsigned int order)
{
	struct slab_view slab = {
		.span = { (unsigned long)__va(PFN_PHYS(pfn)), PAGE_SIZE << order },
		.state = *(struct slab_state *)((void *)head + SLAB_STATE_OFFSET),
		.cache = *(unsigned long *)((void *)head + ks_cache_layout.slab_cache),
	};
	unsigned int slots = slab.state.slots, from, to;
	unsigned long at = slab.span.start;
	struct ks_scan *scan = worker->scan;

	if (is_opaque(scan, &slab))
		return;
	if ((slab.state.freelist || slab.state.frozen) && describe(scan, &slab)) {
		bitmap_zero(worker->free_slots, slots);
		if (follow(scan, &slab, slab.state.freelist, worker->free_slots) !=
		    slots - slab.state.in_use)
			bitmap_zero(worker->free_slots, slots);
		if (slab.state.frozen)
			find_cpu_slots(worker, &slab);
		for_each_set_bitrange(from, to, worker->free_slots, slots) {
			ks_read_gaps(worker, at, slab.span.start + from * slab.slot_size);
			at = slab.span.start + to * slab.slot_size;
			pass_free_slots(worker, slab.span.start + from * slab.slot_size, at);
		}
	}
	ks_read_gaps(worker, at, slab.span.start + slab.span.bytes);
}
