// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel does not always keep an aligned pointer to what it holds. Before an
 * object is called lost, these count as references too:
 *
 *  - a pointer at any byte offset, as in netlink attributes and packed structs;
 *  - a struct page followed by a 32-bit offset and length, in either order, as in
 *    a bio_vec, a scatterlist, an skb's fragment or a pipe's buffer. That also
 *    holds the later pages of the extent, as those are merged into one entry;
 *  - the physical address of its start, as devices and hypervisors are given;
 *  - the end of a vmalloc area, which is how a stack is known.
 *
 * A struct page alone holds no slab object. The kernel is full of stale ones, and each
 * would hide every leak in its page. numbers.c has the weaker signs of a page.
 */
#include <linux/kasan.h>
#include <linux/sizes.h>

#include "kernel/compat.h"
#include "kernel/mm/frames.h"
#include "mark.h"

/* Neither half of a pointer passes for an offset and a length. */
#define MAX_EXTENT	SZ_1G
#define MAX_PACKET	SZ_128K
#define FLAG_BITS	7UL

/* Two neighbouring words. The second lies at @address, and was read from @place. */
struct pair {
	unsigned long first;
	unsigned long second;
	unsigned long address;
	const unsigned long *place;
};

static __always_inline struct ks_object *suspect_at(const struct ks_marker *marker,
						    unsigned long pointer)
{
	const struct ks_lookup *lookup = &marker->marking->lookup;

	/* A per-CPU pointer that looks like a count is believed only where it is aligned. */
	if (likely(!ks_within(&lookup->pointers, pointer) &&
		   (!ks_within(&lookup->percpu_pointers, pointer) || pointer < SZ_4G)))
		return NULL;
	return ks_within(&marker->source.self, pointer) ? NULL : ks_object_at(lookup, pointer);
}

static __always_inline void follow(struct ks_marker *marker, const struct pair *pair,
				   unsigned long pointer)
{
	struct ks_object *object = suspect_at(marker, pointer);

	if (object)
		ks_mark(marker, object, pointer, pair->address, pair->place);
}

static void follow_unaligned(struct ks_marker *marker, const struct pair *pair)
{
	unsigned int bits;

	for (bits = BITS_PER_BYTE; bits < BITS_PER_LONG; bits += BITS_PER_BYTE) {
		unsigned long word = IS_ENABLED(CONFIG_CPU_BIG_ENDIAN) ?
				     pair->first << bits | pair->second >> (BITS_PER_LONG - bits) :
				     pair->first >> bits | pair->second << (BITS_PER_LONG - bits);

		follow(marker, pair, ks_within(&marker->marking->lookup.percpu_pointers, word) ?
				     word : (unsigned long)kasan_reset_tag((void *)word));
	}
}

/* A packed struct seldom puts a pointer anywhere but at a multiple of four. */
static void follow_packed_page(struct ks_marker *marker, const struct pair *pair)
{
	unsigned long word = IS_ENABLED(CONFIG_CPU_BIG_ENDIAN) ? pair->first << 32 | pair->second >> 32 :
								 pair->first >> 32 | pair->second << 32;
	struct ks_object *page;

	if (!ks_within(&marker->marking->lookup.page_pointers, word))
		return;
	page = ks_object_behind(&marker->marking->lookup, word);
	if (page)
		ks_mark(marker, page, word, pair->address, pair->place);
}

static bool is_from_a_sample(const struct ks_heap *heap, const struct ks_object *page)
{
	return heap->sampled || ks_entry_shift(page->entry) || ks_entry_site(heap, page->entry)->key.sample;
}

/* A gap in the tracked pages shows that the extent is just a pointer and some number. */
static void follow_extent(struct ks_marker *marker, const struct pair *pair, unsigned long start,
			  unsigned long end)
{
	unsigned long reach = start;
	struct ks_object *page;

	ks_for_each_object_in(page, marker->reader.heap, start, end) {
		if (ks_object_kind(page) != KS_PAGE ||
		    (page->start > reach && !is_from_a_sample(marker->reader.heap, page)))
			break;
		ks_mark(marker, page, page->start, pair->address, pair->place);
		reach = page->end;
	}
}

static void follow_fragment(struct ks_marker *marker, const struct pair *pair)
{
	u32 low = lower_32_bits(pair->second), high = upper_32_bits(pair->second);

	if (!pair->second || (low | high) >= MAX_EXTENT)
		return;
	/* Whichever is the offset, the other is a length, and so not 0. */
	if (high)
		follow(marker, pair, ks_page_address(pair->first) + low);
	if (low)
		follow(marker, pair, ks_page_address(pair->first) + high);
	/* A long extent is one of a disk or a graphics buffer, and so is made of sectors. */
	if (low + high > PAGE_SIZE && marker->marking->lookup.frames.bytes &&
	    (low + high <= MAX_PACKET || IS_ALIGNED(max(low, high), SZ_512)))
		follow_extent(marker, pair, ks_page_address(pair->first),
			      ks_page_address(pair->first) + low + high);
}

static bool is_constant(const struct ks_marker *marker, const struct pair *pair)
{
	return marker->source.kind == KS_FROM_IMAGE && ks_is_image_constant((unsigned long)pair->place);
}

static void follow_second(struct ks_marker *marker, const struct pair *pair)
{
	unsigned long start = (unsigned long)__va(pair->second & ~FLAG_BITS);
	struct ks_object *object = NULL;

	if (ks_numbers_count(marker->marking) && ks_in_direct_map(start))
		object = suspect_at(marker, start);
	/* Many round numbers are the start of a page, and no constant is that of a new one. */
	if (object && (object->start != start || (ks_object_kind(object) == KS_PAGE && is_constant(marker, pair))))
		object = NULL;
	if (!object && PAGE_ALIGNED(pair->second)) {
		object = suspect_at(marker, pair->second - 1);
		if (object && ks_object_kind(object) != KS_VMALLOC)
			object = NULL;
	}
	if (object)
		ks_mark(marker, object, object->end - 1, pair->address, pair->place);
}

void ks_mark_disguised(struct ks_marker *marker, const unsigned long *words, unsigned int count,
		       unsigned long address)
{
	unsigned long start = address + marker->reader.shift;
	unsigned long before = marker->last_end == start ? marker->last_word : 0;
	const unsigned long *copy = marker->reader.words;
	unsigned int at;

	count = ks_copy_words(&marker->reader, words, count);
	for (at = 0; at < count; before = copy[at++]) {
		struct pair pair;

		if (!(before | copy[at]))
			continue;
		pair = (struct pair){ before, copy[at], address + at * sizeof(long), words + at };
		follow_unaligned(marker, &pair);
		follow_packed_page(marker, &pair);
		if (ks_is_page_pointer(marker->reader.heap->ram, pair.first))
			follow_fragment(marker, &pair);
		follow_second(marker, &pair);
	}
	ks_note_numbers(marker, words, count);
	marker->last_word = before;
	marker->last_end = start + count * sizeof(long);
}
