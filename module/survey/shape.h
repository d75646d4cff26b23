/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An object's shape is its cache, and the class of each of its first words. Objects of one
 * type have much the same shape whatever they hold, and a shape tells nothing of the latter.
 */
#ifndef KS_SURVEY_SHAPE_H
#define KS_SURVEY_SHAPE_H

#include "kernel/mm/virtual.h"
#include "record/profile.h"
#include "slabs.h"
#include "statics.h"

#define KS_SHAPE_WORDS 64

/* The classes of a word. The last three are each the first of a range. */
enum ks_word {
	KS_WORD_ZERO,
	KS_WORD_SMALL,		/* a number of 32 bits */
	KS_WORD_TEXT,
	KS_WORD_WIDE,		/* any other number */
	KS_WORD_FIRST_POINTER,
	KS_WORD_VMALLOC = KS_WORD_FIRST_POINTER,
	KS_WORD_PAGE,		/* into the direct map, but not into a slab */
	KS_WORD_STRUCT_PAGE,
	KS_WORD_STATIC,		/* to code or static data without a symbol */
	KS_WORD_SELF,						/* by the word that it points to */
	KS_WORD_SLAB = KS_WORD_SELF + KS_SHAPE_WORDS,		/* by cache */
	KS_WORD_SYMBOL = KS_WORD_SLAB + KS_MAX_CACHES,		/* by its number */
};

/**
 * struct ks_shape - of one object
 * @hash: of the rest. It is none of the other contents of a &struct ks_slot
 * @cache: its number
 * @length: of @words
 * @words: each an &enum ks_word
 */
struct ks_shape {
	u32 hash;
	u16 cache;
	u16 length;
	u16 words[KS_SHAPE_WORDS];
};

/**
 * struct ks_target - a page that words point into
 * @page: its address, shifted down
 * @word: the class of such a word
 * @count: of @slots; 0 unless the page is part of a chosen slab
 * @slots: the records of that slab
 * @first_object: its address
 * @slot_size: of its cache
 * @reciprocal: 2^32 / @slot_size, rounded up
 */
struct ks_target {
	unsigned long page;
	u16 word;
	u16 count;
	struct ks_slot *slots;
	unsigned long first_object;
	u32 slot_size;
	u32 reciprocal;
};

/**
 * struct ks_shaper - what it takes to read shapes
 * @profile: tells which objects have a site
 * @walk: numbers the caches
 * @slabs: the records of the slots
 * @statics: the symbols that have been met
 * @noting: count the pointers to each symbol, and note each object as a referrer
 * @unknown: private: an address that the statics must learn before a read can go on
 * @targets: private: a cache of recent pages
 */
struct ks_shaper {
	struct ks_profile *profile;
	struct ks_frame_walk *walk;
	struct ks_slabs *slabs;
	struct ks_statics statics;
	bool noting;
	unsigned long unknown;
	struct ks_target targets[1024];
};

/*
 * Read the object at @address, of cache number @cache. False if its slab has gone, or it cannot
 * be read. Otherwise @handle gets its site or 0, and @shape its shape.
 */
bool ks_read_shape(struct ks_shaper *shaper, unsigned long address, unsigned int cache,
		   struct ks_shape *shape, u32 *handle);
/* Copy the slab object at @address if it is the vm_struct of a live area that has no site. */
bool ks_read_area(struct ks_shaper *shaper, unsigned long address, struct vm_struct *vm);
/* The record of the object that starts at @address, or NULL. @cache gets its cache, or 0. */
struct ks_slot *ks_slot_at(struct ks_shaper *shaper, unsigned long address, unsigned int *cache);
/* The class of a pointer to @address, which is that of code or static data. */
enum ks_word ks_static_word(struct ks_shaper *shaper, unsigned long address);

/*
 * An object's referrers are a Bloom filter of the words that point to its start. Each sets one of
 * the low bits for its cache, and up to three of the others for its cache and its place there.
 */
#define KS_REFERRER_CACHE_BITS	8
#define KS_REFERRER_CACHES	GENMASK(KS_REFERRER_CACHE_BITS - 1, 0)
#define KS_REFERRER_PLACE_BITS	3

static inline u32 ks_referrer_cache(unsigned int cache)
{
	return BIT(cache % KS_REFERRER_CACHE_BITS);
}

static inline u32 ks_referrer(unsigned int cache, unsigned int word)
{
	u64 hash = (cache * KS_SHAPE_WORDS + word) * GOLDEN_RATIO_64;
	u32 places = 0;
	unsigned int i;

	for (i = 0; i < KS_REFERRER_PLACE_BITS; i++, hash <<= 16)
		places |= BIT(reciprocal_scale(upper_32_bits(hash), 32 - KS_REFERRER_CACHE_BITS));
	return places << KS_REFERRER_CACHE_BITS | ks_referrer_cache(cache);
}

#endif /* KS_SURVEY_SHAPE_H */
