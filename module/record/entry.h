/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An entry is an object's word in the objects table: its site's handle, its size
 * and the second of its birth. This is how one is packed, and what it is worth.
 *
 * An object's address is the pointer that its owner got, except that a page goes
 * by its struct page, and a per-CPU object by the copy of CPU 0. A piece of a
 * private pool has an address of its own; see review/pieces.h.
 *
 * The size is what was asked for of the slab, and of one CPU's copy. A block of
 * pages that may be freed in parts has an entry for each page: all but the first
 * have the size 0, and count as bytes but not as objects.
 *
 * Two kinds of entry are special, and pack the size otherwise. A large one has it
 * in pages. A weighted one stands for 2^shift objects; see thinning.h.
 */
#ifndef KS_ENTRY_H
#define KS_ENTRY_H

#include <linux/bitfield.h>
#include <linux/log2.h>
#include <linux/mm.h>

#include "config.h"
#include "tables/sites.h"

#define KS_ENTRY_HANDLE		GENMASK_ULL(KS_HANDLE_BITS - 1, 0)
#define KS_ENTRY_SPECIAL	BIT_ULL(KS_HANDLE_BITS)
#define KS_ENTRY_SIZE		GENMASK_ULL(42, KS_HANDLE_BITS + 1)
#define KS_ENTRY_BORN		GENMASK_ULL(63, 43)

/* The parts of a special entry's size. */
#define KS_ENTRY_WEIGHTED	BIT_ULL(42)
#define KS_ENTRY_SHIFT		GENMASK_ULL(41, 38)	/* less one */
#define KS_ENTRY_SMALL_SIZE	GENMASK_ULL(37, KS_HANDLE_BITS + 1)

#define KS_MAX_SIZE		(2 * SZ_4G - PAGE_SIZE)
#define KS_MAX_WEIGHTED_SIZE	SZ_64K
#define KS_MAX_SHIFT		16U
/* The clock wraps after 24 days, so ages are cut back to this, and this often. */
#define KS_AGE_CAP		BIT(19)
/* A sampled site counts its objects in fractions. */
#define KS_SAMPLE_SHIFT		8

/* What an object adds to its site. For a sampled site, these are estimates. */
struct ks_amount {
	s64 objects;
	s64 bytes;
	s64 requested;
};

static __always_inline u64 ks_entry(u32 handle, size_t size, time64_t born)
{
	u64 entry = handle | FIELD_PREP(KS_ENTRY_BORN, born);

	if (likely(size <= FIELD_MAX(KS_ENTRY_SIZE)))
		return entry | FIELD_PREP(KS_ENTRY_SIZE, size);
	return entry | KS_ENTRY_SPECIAL | FIELD_PREP(KS_ENTRY_SIZE, PFN_UP(size));
}

static __always_inline u32 ks_entry_handle(u64 entry)
{
	return FIELD_GET(KS_ENTRY_HANDLE, entry);
}

static __always_inline size_t ks_entry_size(u64 entry)
{
	size_t size = FIELD_GET(KS_ENTRY_SIZE, entry);

	if (likely(!(entry & KS_ENTRY_SPECIAL)))
		return size;
	return entry & KS_ENTRY_WEIGHTED ? FIELD_GET(KS_ENTRY_SMALL_SIZE, entry) : size << PAGE_SHIFT;
}

static __always_inline unsigned int ks_entry_shift(u64 entry)
{
	if (likely(!(entry & KS_ENTRY_SPECIAL)) || !(entry & KS_ENTRY_WEIGHTED))
		return 0;
	return FIELD_GET(KS_ENTRY_SHIFT, entry) + 1;
}

/* The same object with another size and shift. With a shift, the size must be small. */
static inline u64 ks_entry_change(u64 entry, size_t size, unsigned int shift)
{
	entry = ks_entry(ks_entry_handle(entry), size, FIELD_GET(KS_ENTRY_BORN, entry));
	if (!shift)
		return entry;
	return entry | KS_ENTRY_SPECIAL | KS_ENTRY_WEIGHTED | FIELD_PREP(KS_ENTRY_SHIFT, shift - 1);
}

/* @now must have been read after the entry was. */
static __always_inline u32 ks_entry_age(u64 entry, time64_t now)
{
	return (now - FIELD_GET(KS_ENTRY_BORN, entry)) & FIELD_MAX(KS_ENTRY_BORN);
}

/* Under 2 s, a minute, an hour or a day; or longer. */
static __always_inline unsigned int ks_age_class(u32 age)
{
	if (likely(age < 2))
		return 0;
	return 1 + (age >= 60) + (age >= 60 * 60) + (age >= 24 * 60 * 60);
}

/* Whether it exists only with `user` in track. Such a site has an entry for each page. */
static inline bool ks_is_user_site(const struct ks_site_key *key)
{
	return key->kind == KS_PAGE && (key->reclaimable || key->taken == KS_TAKEN_STRANDED);
}

/* A successor that is no site: the objects are to be forgotten. */
#define KS_NOWHERE U32_MAX

/* The entry as it is to be once its site has moved, or 0. */
static inline u64 ks_entry_moved(const struct ks_sites *sites, u64 entry)
{
	u32 successor = READ_ONCE(ks_site(sites, ks_entry_handle(entry))->successor);

	if (successor == KS_NOWHERE)
		return 0;
	return successor ? (entry & ~KS_ENTRY_HANDLE) | successor : entry;
}

/* The bytes that the allocator handed out. */
static __always_inline size_t ks_bytes(const struct ks_site_key *key, size_t size)
{
	if (likely(key->unit))
		return key->unit;
	if (key->kind == KS_SLAB && !key->piece)
		return roundup_pow_of_two(size);
	if (key->kind == KS_PERCPU)
		return size * num_possible_cpus();
	return size ?: PAGE_SIZE;
}

static __always_inline struct ks_amount ks_amount(const struct ks_site_key *key, size_t size)
{
	struct ks_amount amount = { 1, key->unit, size };

	if (unlikely(!key->unit)) {
		amount.objects = !!size;
		amount.bytes = ks_bytes(key, size);
		amount.requested = key->kind == KS_SLAB ? size : amount.bytes;
	}
	if (unlikely(key->sample)) {
		amount.objects <<= KS_SAMPLE_SHIFT;
		if (amount.bytes < key->sample) {
			amount.objects = DIV_ROUND_CLOSEST(amount.objects * key->sample,
							   amount.bytes);
			amount.requested = amount.requested * key->sample / amount.bytes;
			amount.bytes = key->sample;
		}
	}
	return amount;
}

/* What an entry stands for, with its weight. */
static __always_inline struct ks_amount ks_entry_amount(const struct ks_site_key *key, u64 entry)
{
	struct ks_amount one = ks_amount(key, ks_entry_size(entry));
	unsigned int shift = ks_entry_shift(entry);

	return (struct ks_amount){ one.objects << shift, one.bytes << shift, one.requested << shift };
}

/* Turn a site's count of objects into whole ones. */
static inline s64 ks_whole_objects(const struct ks_site_key *key, s64 count)
{
	return key->sample ? DIV_ROUND_CLOSEST(count, 1 << KS_SAMPLE_SHIFT) : count;
}

#endif /* KS_ENTRY_H */
