/* SPDX-License-Identifier: GPL-2.0 */
/* Hands ranges of memory and objects to a function, a page at a time. */
#ifndef KS_SCAN_READ_H
#define KS_SCAN_READ_H

#include "lookup.h"

/**
 * struct ks_reader - one worker's; embed it to give that function more
 * @heap: the scan's
 * @shift: the address of what is being read, less the one that it goes by: for
 *         per-CPU memory a CPU's offset, and otherwise 0
 * @page: private: the last that it was to read
 * @mapped: private: ks_readable() of that
 * @checked: private: in this jiffy
 * @words: filled by ks_copy_words() and ks_sift_words()
 * @places: where ks_sift_words() found each
 */
struct ks_reader {
	struct ks_heap *heap;
	unsigned long shift;
	unsigned long page;
	const void *mapped;
	unsigned long checked;
	unsigned long words[KS_PAGE_WORDS];
	u16 places[KS_PAGE_WORDS];
};

/* @words are in the direct map, and may fault. They go by @address. */
typedef void ks_read_t(struct ks_reader *reader, const unsigned long *words, unsigned int count,
		       unsigned long address);

/* As ks_readable(). Objects that follow each other are often in a page that was just checked. */
static __always_inline const void *ks_reader_map(struct ks_reader *reader, unsigned long address)
{
	if (reader->page != (address & PAGE_MASK) || time_after(jiffies, reader->checked)) {
		reader->page = address & PAGE_MASK;
		reader->checked = jiffies;
		reader->mapped = ks_readable(reader->heap->ram, reader->page);
	}
	return reader->mapped ? reader->mapped + offset_in_page(address) : NULL;
}

void ks_read_range(struct ks_reader *reader, unsigned long start, unsigned long end,
		   ks_read_t *read);
/* The part of a range that lies in no object. */
void ks_read_gaps(struct ks_reader *reader, unsigned long start, unsigned long end,
		  ks_read_t *read);
/* Every CPU's copy of a per-CPU object. This sets the reader's shift. */
void ks_read_object(struct ks_reader *reader, const struct ks_object *object, ks_read_t *read);
/* After that: the struct pages of an object that is a page, whose fields its owner may use. */
void __ks_read_descriptors(struct ks_reader *reader, const struct ks_object *object,
			   ks_read_t *read);

static inline void ks_read_descriptors(struct ks_reader *reader, const struct ks_object *object,
				       ks_read_t *read)
{
	if (ks_object_kind(object) == KS_PAGE)
		__ks_read_descriptors(reader, object, read);
}

/* For a ks_read_t. These stop at a fault, and return how many words they have left the reader. */
unsigned int ks_copy_words(struct ks_reader *reader, const unsigned long *words,
			   unsigned int count);
/* Only the words that lie in one of the spans of @lookup. */
unsigned int ks_sift_words(struct ks_reader *reader, const struct ks_lookup *lookup,
			   const unsigned long *words, unsigned int count);

#endif /* KS_SCAN_READ_H */
