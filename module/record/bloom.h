/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Under sampling nearly every free is of an object that was passed over. A counting
 * Bloom filter with one hash tells so with one load. It counts the sampled objects that
 * are recorded, and a count that is too high only costs a search.
 */
#ifndef KS_BLOOM_H
#define KS_BLOOM_H

#include <linux/atomic.h>
#include <linux/hash.h>

#define KS_BLOOM_BITS 16

struct ks_bloom {
	atomic_t counts[1 << KS_BLOOM_BITS];
};

static __always_inline atomic_t *ks_bloom_count(struct ks_bloom *bloom, unsigned long address)
{
	return &bloom->counts[hash_32(address, KS_BLOOM_BITS)];
}

static __always_inline bool ks_bloom_may_hold(struct ks_bloom *bloom, unsigned long address)
{
	return atomic_read(ks_bloom_count(bloom, address));
}

/* Objects that are not counted are about to be recorded: let every free through. */
static inline void ks_bloom_saturate(struct ks_bloom *bloom)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(bloom->counts); i++)
		atomic_or(BIT(30), &bloom->counts[i]);
}

/* Only while no object is recorded. */
static inline void ks_bloom_clear(struct ks_bloom *bloom)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(bloom->counts); i++)
		atomic_set(&bloom->counts[i], 0);
}

#endif /* KS_BLOOM_H */
