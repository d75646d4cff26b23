// SPDX-License-Identifier: GPL-2.0
/*
 * The scan's memory is full of addresses. It comes in whole pages, which the walk
 * of RAM skips, and is cleared before it goes back.
 */
#include <linux/overflow.h>
#include <linux/slab.h>

#include "state.h"

struct block {
	struct list_head link;
	size_t bytes;
	u64 data[];
};

static struct block *new_block(size_t payload)
{
	size_t bytes = size_add(sizeof(struct block), payload);
	struct block *block;

	/* Too large for any slab. */
	bytes = PAGE_ALIGN(clamp_t(size_t, bytes, KMALLOC_MAX_CACHE_SIZE + 1, LONG_MAX));
	block = ks_budget_alloc(&ks_budget, bytes);
	if (block) {
		block->bytes = bytes;
		/* It will soon be back, so the tables need not stop growing for it. */
		atomic_long_add(bytes, &ks_budget.retired);
	}
	return block;
}

static void free_block(struct block *block)
{
	size_t bytes = block->bytes, at;

	for (at = 0; at < bytes; at += PAGE_SIZE) {
		memzero_explicit((void *)block + at, PAGE_SIZE);
		cond_resched();
	}
	atomic_long_sub(bytes, &ks_budget.retired);
	ks_budget_free(&ks_budget, block, bytes);
}

static struct block *block_of(struct ks_scan *scan)
{
	return (void *)scan - offsetof(struct block, data);
}

struct ks_scan *ks_scan_create(void)
{
	struct block *block = new_block(sizeof(struct ks_scan));
	struct ks_scan *scan;

	if (!block)
		return NULL;
	scan = (void *)block->data;
	INIT_LIST_HEAD(&scan->blocks);
	return scan;
}

void ks_scan_destroy(struct ks_scan *scan)
{
	struct block *block, *next;

	list_for_each_entry_safe(block, next, &scan->blocks, link)
		free_block(block);
	free_block(block_of(scan));
}

void *ks_scan_alloc(struct ks_scan *scan, size_t count, size_t size)
{
	struct block *block = new_block(size_mul(count, size));

	if (!block) {
		ks_scan_fail(scan, -ENOMEM);
		return NULL;
	}
	list_add(&block->link, &scan->blocks);
	return block->data;
}

static void skip(struct ks_scan *scan, const void *memory, size_t bytes)
{
	ks_skip(scan, (unsigned long)memory, (unsigned long)memory + bytes);
}

static void skip_arena(struct ks_scan *scan, const struct ks_arena *arena)
{
	u32 i;

	for (i = 0; i < DIV_ROUND_UP(ks_arena_end(arena), KS_ARENA_CHUNK); i++)
		skip(scan, arena->chunks[i], arena->unit * KS_ARENA_CHUNK);
}

/* Of the tables, frames and trails point to code. The others are only large. */
void ks_skip_own_memory(struct ks_scan *scan)
{
	struct ks_books *books = scan->books;
	struct ks_object_walk walk;
	struct block *block;
	unsigned int shard;

	skip(scan, block_of(scan), block_of(scan)->bytes);
	list_for_each_entry(block, &scan->blocks, link)
		skip(scan, block, block->bytes);

	skip_arena(scan, &books->arena);
	skip_arena(scan, &books->sites.arena);
	mutex_lock(&books->trails_lock);
	skip_arena(scan, &ks_books_trails(books)->arena);
	mutex_unlock(&books->trails_lock);
	ks_objects_walk_begin(&books->objects, &walk);
	for (shard = 0; shard < KS_SHARDS; shard++)
		skip(scan, walk.arrays[shard]->array.slots, walk.arrays[shard]->array.bytes);
	ks_objects_walk_end(&walk);
}
