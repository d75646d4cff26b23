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
/* Of every kernel address that has no tag. */
#define TOP_BYTE	REPEAT_BYTE(0xff)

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

static __always_inline unsigned long word_across(const struct pair *pair, unsigned int bits)
{
	return IS_ENABLED(CONFIG_CPU_BIG_ENDIAN) ?
	       pair->first << bits | pair->second >> (BITS_PER_LONG - bits) :
	       pair->first >> bits | pair->second << (BITS_PER_LONG - bits);
}

static void follow_unaligned(struct ks_marker *marker, const struct pair *pair)
{
	const struct ks_span percpu = marker->marking->lookup.percpu_pointers;
	unsigned int bits;

	for (bits = BITS_PER_BYTE; bits < BITS_PER_LONG; bits += BITS_PER_BYTE) {
		unsigned long word = word_across(pair, bits);

		follow(marker, pair, ks_within(&percpu, word) ? word :
			     (unsigned long)kasan_reset_tag((void *)word));
	}
}

/* A packed struct seldom puts a pointer anywhere but at a multiple of four. */
static void follow_packed_page(struct ks_marker *marker, const struct pair *pair)
{
	unsigned long word = word_across(pair, 32);
	struct ks_object *page;

	if (!ks_within(&marker->marking->lookup.page_pointers, word))
		return;
	page = ks_object_behind(&marker->marking->lookup, word);
	if (page)
		ks_mark(marker, page, word, pair->address, pair->place);
}

static bool is_from_a_sample(const struct ks_heap *heap, const struct ks_object *page)
{
	return heap->sampled || ks_entry_shift(page->entry) ||
	       ks_entry_site(heap, page->entry)->key.sample;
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
	return marker->source.kind == KS_FROM_IMAGE &&
	       ks_is_image_constant((unsigned long)pair->place);
}

static void follow_second(struct ks_marker *marker, const struct pair *pair)
{
	unsigned long start = (unsigned long)__va(pair->second & ~FLAG_BITS);
	struct ks_object *object = NULL;

	if (ks_numbers_count(marker->marking) && ks_in_direct_map(start))
		object = suspect_at(marker, start);
	/* Many round numbers are the start of an object, and no constant is that of a new one. */
	if (object &&
	    (object->start != start || (!ks_is_in_group(object) && is_constant(marker, pair))))
		object = NULL;
	if (!object && PAGE_ALIGNED(pair->second)) {
		object = suspect_at(marker, pair->second - 1);
		if (object && ks_object_kind(object) != KS_VMALLOC)
			object = NULL;
	}
	if (object)
		ks_mark(marker, object, object->end - 1, pair->address, pair->place);
}

static noinline void follow_pair(struct ks_marker *marker, struct pair pair, bool unaligned)
{
	if (unaligned) {
		follow_unaligned(marker, &pair);
		follow_packed_page(marker, &pair);
	}
	if (ks_is_page_pointer(marker->reader.heap->ram, pair.first))
		follow_fragment(marker, &pair);
	follow_second(marker, &pair);
}

/*
 * A byte that all addresses in @span have, repeated. The lowest is the rarest; the top one may
 * be a tag.
 */
static unsigned long telltale(const struct ks_span *span)
{
	unsigned int shift = round_up(fls64(span->start ^ (span->start + span->bytes)),
				      BITS_PER_BYTE);

	for (; shift < BITS_PER_LONG - BITS_PER_BYTE; shift += BITS_PER_BYTE)
		if ((u8)(span->start >> shift))
			return REPEAT_BYTE((unsigned long)(u8)(span->start >> shift));
	return 0;
}

static __always_inline bool has_byte(unsigned long word, unsigned long repeated)
{
	word ^= repeated;
	return (word - REPEAT_BYTE(1)) & ~word & REPEAT_BYTE(0x80);
}

/* A pointer that starts within a word leaves no pointer into RAM there. One that ends in it can. */
static __always_inline bool may_hide_pointer(const struct ks_sought *sought, unsigned long first,
					     unsigned long second)
{
	if (ks_within(&sought->ram, first))
		return false;
	return sought->anything || has_byte(first, TOP_BYTE) || has_byte(second, TOP_BYTE) ||
	       has_byte(first, sought->percpu_byte) || has_byte(second, sought->percpu_byte);
}

void ks_mark_disguised(struct ks_marker *marker, const unsigned long *words, unsigned int count,
		       unsigned long address)
{
	const struct ks_sought *sought = &marker->marking->sought;
	unsigned long start = address + marker->reader.shift;
	unsigned long before = marker->last_end == start ? marker->last_word : 0;
	const unsigned long *copy = marker->reader.words;
	const struct ks_ram *ram = marker->reader.heap->ram;
	unsigned long at;

	count = ks_copy_words(&marker->reader, words, count);
	for (at = 0; at < count; before = copy[at++]) {
		unsigned long word = copy[at];
		bool unaligned, fragment, whole;

		if (likely(!(before | word)))
			continue;
		unaligned = may_hide_pointer(sought, before, word);
		fragment = ks_is_page_pointer(ram, before);
		whole = word && (word < sought->physical_end || PAGE_ALIGNED(word));
		if (unlikely(unaligned || fragment || whole))
			follow_pair(marker,
				    (struct pair){ before, word, address + at * sizeof(long),
						   words + at },
				    unaligned);
	}
	ks_note_numbers(marker, words, count);
	marker->last_word = before;
	marker->last_end = start + count * sizeof(long);
}

void ks_seek_disguised(struct ks_marking *marking)
{
	const struct ks_ram *ram = marking->heap->ram;
	const struct ks_lookup *lookup = &marking->lookup;
	unsigned long end = PFN_PHYS(ram->ranges[ram->count - 1].end);
	struct ks_sought *sought = &marking->sought;

	sought->ram = (struct ks_span){ (unsigned long)__va(PFN_PHYS(ram->ranges->start)),
					end - PFN_PHYS(ram->ranges->start) };
	sought->physical_end = end;
	sought->percpu_byte = lookup->wide_percpu_pointers.bytes ?
				      telltale(&lookup->wide_percpu_pointers) :
				      TOP_BYTE;
	sought->anything = !sought->percpu_byte || IS_ENABLED(CONFIG_KASAN_SW_TAGS) ||
			   IS_ENABLED(CONFIG_KASAN_HW_TAGS);
}
