// SPDX-License-Identifier: GPL-2.0
/*
 * An owner may know a page by a number alone:
 *
 *  - a physical address with flags or an offset, as in a page table or a descriptor;
 *  - the physical address of its start in 32 bits;
 *  - its frame number, in either half of a word or as a value in an xarray.
 *
 * Memory is full of counters that look the same, so a match holds nothing yet. It is
 * noted, and unreferenced.c weighs the matches of each site together.
 */
#include <linux/sizes.h>

#include "kernel/mm/frames.h"
#include "mark.h"

#define FLAG_BITS	7U
/* The kernel has tables of 32-bit indices that hold nearly every number below this. */
#define SMALL_NUMBERS	SZ_32K

/* Where a number is. */
enum { IN_NEW_MEMORY, IN_OLD_MEMORY, IN_UNKNOWN_MEMORY };

/* What the numbers in some memory can be, beside addresses. */
enum content { ANYTHING, XARRAY_VALUES, COUNTERS };

static noinline void note_frame(struct ks_marker *marker, unsigned long pfn, enum ks_sign sign,
				const unsigned long *place)
{
	unsigned long start = (unsigned long)__va(PFN_PHYS(pfn));
	struct ks_object *page = ks_page_at(&marker->marking->lookup, start);

	if (!page || ks_within(&marker->source.self, start))
		return;
	if (sign == KS_SIGN_ADDRESS ? !ks_is_linear_entry(place, pfn) :
				      page->start == start && !ks_is_nulls_marker(place))
		ks_note_sign(marker->marking, page, sign);
}

static __always_inline void note(struct ks_marker *marker, const struct ks_span *frames,
				 unsigned long pfn, enum ks_sign sign, const unsigned long *place)
{
	if (unlikely(ks_within(frames, pfn)))
		note_frame(marker, pfn, sign, place);
}

static __always_inline void note_half(struct ks_marker *marker, const struct ks_span *frames, u32 half,
				      unsigned int where, const unsigned long *place)
{
	if (where != IN_UNKNOWN_MEMORY || half >= SMALL_NUMBERS)
		note(marker, frames, half, KS_SIGN_HALF + where, place);
	if (PAGE_ALIGNED(half & ~FLAG_BITS))
		note(marker, frames, PHYS_PFN(half), KS_SIGN_ADDRESS, place);
}

static unsigned int where_is(const struct ks_source *source)
{
	if (source->kind == KS_FROM_UNTRACKED)
		return IN_UNKNOWN_MEMORY;
	if (source->kind == KS_FROM_OBJECT)
		return source->handle & KS_GROUP_HANDLE ? IN_OLD_MEMORY : IN_NEW_MEMORY;
	return source->kind == KS_FROM_MODULE ? IN_NEW_MEMORY : IN_OLD_MEMORY;
}

/* Inodes and the like are numbered through, and no owner keeps a frame number in an old one. */
static enum content content_of(const struct ks_marker *marker)
{
	const struct ks_heap *heap = marker->reader.heap;
	const struct ks_group *group = ks_handle_group(heap->findings, marker->source.handle);
	const char *cache;

	if (!marker->source.handle)
		return ANYTHING;
	cache = group ? ks_group_cache(heap->findings->survey, group)->name :
			ks_label_text(ks_site(&heap->profile->sites, marker->source.handle)->key.cache);
	if (!strcmp(cache, "radix_tree_node"))
		return XARRAY_VALUES;
	return group && !str_has_prefix(cache, "kmalloc") ? COUNTERS : ANYTHING;
}

static bool is_seeking(const struct ks_marking *marking)
{
	return marking->signs && ks_numbers_count(marking);
}

void ks_note_numbers(struct ks_marker *marker, const unsigned long *words, unsigned int count)
{
	const struct ks_span frames = marker->marking->lookup.frames;
	unsigned int at, where = where_is(&marker->source);
	enum content content;

	if (!is_seeking(marker->marking) ||
	    (marker->source.kind == KS_FROM_IMAGE && ks_is_image_constant((unsigned long)words)))
		return;
	content = content_of(marker);
	for (at = 0; at < count; at++) {
		unsigned long word = marker->reader.words[at];

		if (!word)
			continue;
		note(marker, &frames, ks_entry_pfn(word), KS_SIGN_ADDRESS, words + at);
		if (word & 1 && content != COUNTERS && where != IN_UNKNOWN_MEMORY)
			note(marker, &frames, word >> 1, KS_SIGN_WORD + where, words + at);
		if (content != ANYTHING)
			continue;
		note(marker, &frames, word, KS_SIGN_WORD + where, words + at);
		note_half(marker, &frames, lower_32_bits(word), where, words + at);
		note_half(marker, &frames, upper_32_bits(word), where, words + at);
	}
}

void ks_read_numbers(struct ks_reader *reader, const unsigned long *words, unsigned int count,
		     unsigned long address)
{
	struct ks_marker *marker = container_of(reader, struct ks_marker, reader);

	if (is_seeking(marker->marking))
		ks_note_numbers(marker, words, ks_copy_words(reader, words, count));
}
