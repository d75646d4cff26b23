// SPDX-License-Identifier: GPL-2.0
/*
 * The objects table against rhashtable. Both start at the same size, grow and
 * shrink, and look for a duplicate on insertion. rhashtable is inlined for its
 * key, and gets its nodes from a ready list, as a hook cannot allocate them.
 */
#include <linux/rhashtable.h>
#include <linux/sizes.h>

#include "bench.h"
#include "tables/objects.h"

/* The greatest minimum that rhashtable accepts. */
#define MIN_SLOTS SZ_32K
#define DIRECT_MAP 0xffff888000000000UL
#define SLAB_BYTES SZ_8K
#define SLABS SZ_8M
#define HOT_ADDRESSES 64

struct side {
	bool (*add)(void *table, unsigned long address, u64 value);
	u64 (*remove)(void *table, unsigned long address);
	void (*maintain)(void *table);
};

/* The same addresses, in the order of their allocation and in that of their freeing. */
struct generation {
	unsigned long *born;
	unsigned long *dying;
};

struct heap {
	struct rnd_state *random;
	u32 slabs;
};

static void shuffle(unsigned long *addresses, u32 count, struct rnd_state *random)
{
	for (; count > 1; count--) {
		u32 other = ks_below(random, count);

		swap(addresses[count - 1], addresses[other]);
	}
}

/* As SLUB would: slabs of mixed sizes all over 64 GiB, each in a random order. */
static struct generation allocate(struct kunit *test, struct heap *heap, u32 count)
{
	static const u32 sizes[] = { 32, 64, 64, 96, 128, 192, 192, 256, 584, 1024 };
	struct generation new = {
		ks_test_new(test, unsigned long, count), ks_test_new(test, unsigned long, count)
	};
	u32 done, i, objects;

	for (done = 0; done < count; done += objects) {
		unsigned long slab = heap->slabs++ * GOLDEN_RATIO_32 % SLABS;
		u32 size = sizes[ks_below(heap->random, ARRAY_SIZE(sizes))];

		objects = min(SLAB_BYTES / size, count - done);
		for (i = 0; i < objects; i++)
			new.born[done + i] = DIRECT_MAP + slab * SLAB_BYTES + i * size;
		shuffle(new.born + done, objects, heap->random);
	}
	memcpy(new.dying, new.born, count * sizeof(*new.born));
	shuffle(new.dying, count, heap->random);
	return new;
}

/* Time the removal of @dying and the addition of @born, by turns. Either may be NULL. */
static __always_inline u64 pass(struct kunit *test, const struct side *side, void *table,
				const unsigned long *dying, const unsigned long *born, u32 count)
{
	u64 start = ks_bench_clock(), time;
	u32 i = 0, wrong = 0;

	while (i < count) {
		u32 end = min(i + KS_BATCH, count);

		local_irq_disable();
		for (; i < end; i++) {
			if (dying)
				wrong += side->remove(table, dying[i]) != ~dying[i];
			if (born)
				wrong += !side->add(table, born[i], ~born[i]);
		}
		local_irq_enable();
		side->maintain(table);
		cond_resched();
	}
	time = ks_bench_clock() - start;
	KUNIT_ASSERT_EQ(test, wrong, 0);
	return time;
}

/* A few addresses are allocated and freed over and over, beside the live objects. */
static __always_inline u64 reuse(struct kunit *test, const struct side *side, void *table,
				 struct heap *heap)
{
	unsigned long *brief = ks_test_new(test, unsigned long, KS_OPERATIONS + 1);
	struct generation hot = allocate(test, heap, HOT_ADDRESSES);
	u64 time;
	u32 i;

	for (i = 0; i <= KS_OPERATIONS; i++)
		brief[i] = hot.born[ks_below(heap->random, HOT_ADDRESSES)];
	pass(test, side, table, NULL, brief, 1);
	time = pass(test, side, table, brief, brief + 1, KS_OPERATIONS);
	pass(test, side, table, brief + KS_OPERATIONS, NULL, 1);
	return time;
}

static __always_inline void measure(struct kunit *test, const struct side *side, void *table)
{
	const u32 count = ks_bench_entries, rounds = DIV_ROUND_UP(KS_OPERATIONS, count);
	struct heap heap = { ks_test_random(test) };
	struct generation live = allocate(test, &heap, count);
	u64 fill = 0, drain = 0, turnover = 0;
	u32 round;

	/* An allocator hands out what was freed, in the order of the frees. */
	for (round = 0; round < rounds; round++) {
		fill += pass(test, side, table, NULL, live.born, count);
		drain += pass(test, side, table, live.dying, NULL, count);
		memcpy(live.born, live.dying, count * sizeof(*live.born));
		shuffle(live.dying, count, heap.random);
	}
	ks_bench_report(test, "register", fill, rounds * count);
	ks_bench_report(test, "unregister", drain, rounds * count);

	pass(test, side, table, NULL, live.born, count);
	ks_bench_report(test, "both, hot addresses", reuse(test, side, table, &heap), KS_OPERATIONS);

	/* The worst case for a table that leaves deleted slots: no address comes back. */
	for (round = 0; round < rounds; round++) {
		struct generation next = allocate(test, &heap, count);

		turnover += pass(test, side, table, live.dying, next.born, count);
		live = next;
	}
	ks_bench_report(test, "both, new addresses", turnover, rounds * count);
}

static bool objects_add(void *objects, unsigned long address, u64 value)
{
	u64 replaced;

	return (likely(ks_objects_register(objects, address, value, &replaced)) ||
		ks_objects_register_crowded(objects, address, value)) && !replaced;
}

static u64 objects_remove(void *objects, unsigned long address)
{
	return ks_objects_unregister(objects, address);
}

/* The module lets it shrink once a second. Here it shrinks at once, as its peer does. */
static void objects_maintain(void *table)
{
	struct ks_objects *objects = table;

	if (ks_test_woken(objects->budget) ||
	    rcu_dereference_raw(objects->arrays[0])->size > MIN_SLOTS / KS_SHARDS)
		ks_objects_maintain(objects);
}

/* The object will be missed when it is removed, which fails the case. */
static void on_lost(struct ks_objects *objects, unsigned long address, u64 value)
{
}

KUNIT_DEFINE_ACTION_WRAPPER(destroy_objects, ks_objects_destroy, struct ks_objects *);

void ks_bench_objects(struct kunit *test)
{
	static const struct side side = { objects_add, objects_remove, objects_maintain };
	struct ks_budget *budget = ks_bench_budget(test);
	struct ks_objects *objects = ks_test_new(test, struct ks_objects, 1);

	ks_test_defer(test, destroy_objects, objects);
	KUNIT_ASSERT_EQ(test, ks_objects_init(objects, budget, MIN_SLOTS, KS_SHARDS, on_lost), 0);
	measure(test, &side, objects);
}

struct node {
	struct rhash_head head;
	unsigned long address;
	union {
		u64 value;
		struct node *next_free;
	};
};

struct peer {
	struct rhashtable table;
	struct node *free;
};

static const struct rhashtable_params params = {
	.head_offset = offsetof(struct node, head),
	.key_offset = offsetof(struct node, address),
	.key_len = sizeof(unsigned long),
	.min_size = MIN_SLOTS,
	.automatic_shrinking = true,
};

static void recycle(struct peer *peer, struct node *node)
{
	node->next_free = peer->free;
	peer->free = node;
}

static bool peer_add(void *table, unsigned long address, u64 value)
{
	struct peer *peer = table;
	struct node *node = peer->free;

	peer->free = node->next_free;
	node->address = address;
	node->value = value;
	return !rhashtable_lookup_insert_fast(&peer->table, &node->head, params);
}

static u64 peer_remove(void *table, unsigned long address)
{
	struct peer *peer = table;
	struct node *node = rhashtable_lookup_fast(&peer->table, &address, params);
	u64 value;

	if (!node || rhashtable_remove_fast(&peer->table, &node->head, params))
		return 0;
	value = node->value;
	recycle(peer, node);
	return value;
}

static void peer_maintain(void *table)
{
	struct peer *peer = table;

	if (work_pending(&peer->table.run_work))
		flush_work(&peer->table.run_work);
}

KUNIT_DEFINE_ACTION_WRAPPER(destroy_rhashtable, rhashtable_destroy, struct rhashtable *);

void ks_bench_rhashtable(struct kunit *test)
{
	static const struct side side = { peer_add, peer_remove, peer_maintain };
	struct node *nodes = ks_test_new(test, struct node, ks_bench_entries + 1);
	struct peer *peer = ks_test_new(test, struct peer, 1);
	u32 i;

	for (i = 0; i <= ks_bench_entries; i++)
		recycle(peer, &nodes[ks_bench_entries - i]);
	KUNIT_ASSERT_EQ(test, rhashtable_init(&peer->table, &params), 0);
	ks_test_defer(test, destroy_rhashtable, &peer->table);
	measure(test, &side, peer);
}
