/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The hash index under the interning tables: open addressing with linear
 * probing over a power of two of slots. A slot is one word, the hash beside the
 * entry's ref, so probes and rebuilds do not touch the entries.
 *
 * A slot is filled once, by cmpxchg. A rebuild links a new array to the old,
 * then copies each filled slot and seals each empty one. A search that meets a
 * seal goes on in the new array. All searches for one key end at the same slot,
 * so they agree on which array it belongs to, and no key is entered twice.
 *
 * Context:  find, add and intern: hook context, lock-free. The others sleep.
 * Ordering: what was written to an entry before it was added is seen by whoever
 *           finds it.
 * Full:     past @grow_percent the index asks for maintenance; at @max_percent
 *           add and intern return NULL. The slots between the two are its
 *           reserve, to which the watermark of arena.h applies.
 */
#ifndef KS_INDEX_H
#define KS_INDEX_H

#include <linux/hash.h>
#include <linux/mutex.h>
#include <linux/rcupdate.h>

#include "arena.h"

#define KS_INDEX_EMPTY		0ULL
#define KS_INDEX_SEALED		(1ULL << 32)
#define KS_INDEX_DROPPED	(2ULL << 32)

struct ks_index_array {
	struct ks_array array;
	u32 mask;
	u32 grow_at;
	u32 full_at;
	struct ks_index_array *next;
	atomic_t used ____cacheline_aligned;
};

struct ks_index {
	struct ks_index_array __rcu *array;
	struct ks_arena *arena;
	u32 grow_percent;
	u32 max_percent;
	struct mutex lock;	/* serialises rebuilds and walks */
};

typedef bool ks_index_equal_t(const void *entry, const void *key);
/* Returns false to drop the entry from the index. The entry itself stays. */
typedef bool ks_index_visit_t(void *entry, void *arg);

int ks_index_init(struct ks_index *index, struct ks_arena *arena, u32 slots,
		  u32 grow_percent, u32 max_percent);
void ks_index_destroy(struct ks_index *index);
int ks_index_maintain(struct ks_index *index);

/* The percentage of the reserve that is left, in the index or its arena if that has less. */
unsigned int ks_index_room(const struct ks_index *index);

/* Ask this before any costly work on a new entry. */
static inline bool ks_index_has_room(const struct ks_index *index)
{
	unsigned int room = ks_index_room(index);

	return room && !ks_below_watermark(room);
}

/* Returns the entry that the index now holds for @key: @ref's, or a rival's. */
void *ks_index_add(struct ks_index *index, u32 hash, ks_index_equal_t *equal,
		   const void *key, u32 ref);
/* The same for a copy of @draft, which is also the key. */
void *ks_index_add_copy(struct ks_index *index, u32 hash, ks_index_equal_t *equal,
			const void *draft, size_t bytes);

/* May miss entries that are added meanwhile; repeats none. */
void ks_index_walk(struct ks_index *index, ks_index_visit_t *visit, void *arg);
void ks_index_stats(struct ks_index *index, struct ks_table_stats *stats);

/* Hash a series of words: mix each into the state, then take its upper half. */
static inline u64 ks_hash_mix(u64 state, u64 word)
{
	return (rol64(state, 29) ^ word) * GOLDEN_RATIO_64;
}

static __always_inline void *ks_index_find(const struct ks_index *index, u32 hash,
					   ks_index_equal_t *equal, const void *key)
{
	const struct ks_index_array *array = rcu_dereference_sched(index->array);
	u32 at = hash;

	for (;;) {
		u64 *slots = array->array.slots;
		/* Pairs with the cmpxchg that filled or sealed the slot. */
		u64 slot = smp_load_acquire(&slots[at++ & array->mask]);

		if (likely(upper_32_bits(slot) == hash && lower_32_bits(slot))) {
			void *entry = ks_arena_at(index->arena, lower_32_bits(slot));

			if (likely(equal(entry, key)))
				return entry;
		} else if (slot == KS_INDEX_EMPTY) {
			return NULL;
		} else if (slot == KS_INDEX_SEALED) {
			array = array->next;
			at = hash;
		}
	}
}

/* Find the entry equal to @draft, or add a copy of it. */
static __always_inline void *ks_index_intern(struct ks_index *index, u32 hash,
					     ks_index_equal_t *equal, const void *draft, size_t bytes)
{
	return ks_index_find(index, hash, equal, draft) ?:
	       ks_index_add_copy(index, hash, equal, draft, bytes);
}

#endif /* KS_INDEX_H */
