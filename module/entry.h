/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An entry is an object's word in the objects table: its site's handle, its size
 * and the second of its birth. This is how one is packed, and what it is worth.
 *
 * An object's address is the pointer that its owner got, except that a page goes
 * by its struct page, and a per-CPU object by the copy of CPU 0.
 *
 * The size is what was asked for of the slab, and of one CPU's copy. A block of
 * pages that may be freed in parts has an entry for each page: all but the first
 * have the size 0, and count as bytes but not as objects.
 */
#ifndef KS_ENTRY_H
#define KS_ENTRY_H

#include <linux/bitfield.h>
#include <linux/log2.h>
#include <linux/mm.h>

#include "../tables/sites.h"
#include "config.h"

#define KS_ENTRY_HANDLE		GENMASK_ULL(KS_HANDLE_BITS - 1, 0)
#define KS_ENTRY_IN_PAGES	BIT_ULL(KS_HANDLE_BITS)
#define KS_ENTRY_SIZE		GENMASK_ULL(42, KS_HANDLE_BITS + 1)
#define KS_ENTRY_BORN		GENMASK_ULL(63, 43)

#define KS_MAX_SIZE		SZ_8G
/* The clock wraps after 24 days, so ages are cut back to this, and this often. */
#define KS_AGE_CAP		BIT(19)
/* A sampled site counts its objects in fractions. */
#define KS_SAMPLE_SHIFT		8

/* What an entry adds to its site. For a sampled site, these are estimates. */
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
	return entry | KS_ENTRY_IN_PAGES | FIELD_PREP(KS_ENTRY_SIZE, PFN_UP(size));
}

static __always_inline u32 ks_entry_handle(u64 entry)
{
	return FIELD_GET(KS_ENTRY_HANDLE, entry);
}

static __always_inline size_t ks_entry_size(u64 entry)
{
	size_t size = FIELD_GET(KS_ENTRY_SIZE, entry);

	return unlikely(entry & KS_ENTRY_IN_PAGES) ? size << PAGE_SHIFT : size;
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
	if (key->kind == KS_SLAB)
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

/* Turn a site's count of objects into whole ones. */
static inline s64 ks_whole_objects(const struct ks_site_key *key, s64 count)
{
	return key->sample ? DIV_ROUND_CLOSEST(count, 1 << KS_SAMPLE_SHIFT) : count;
}

#endif /* KS_ENTRY_H */
