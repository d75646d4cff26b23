// SPDX-License-Identifier: GPL-2.0
#include <linux/mm.h>
#include <linux/overflow.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "pool.h"

void ks_pool_init(struct ks_pool *pool, struct ks_budget *budget)
{
	pool->budget = budget;
	INIT_LIST_HEAD(&pool->blocks);
}

void *ks_pool_alloc(struct ks_pool *pool, size_t count, size_t size)
{
	size_t bytes = min_t(size_t, array_size(count, size), LONG_MAX) + sizeof(struct ks_pool_block);
	struct ks_pool_block *block;

	/* Too large for any slab. */
	bytes = PAGE_ALIGN(clamp_t(size_t, bytes, KMALLOC_MAX_CACHE_SIZE + 1, LONG_MAX));
	block = ks_budget_alloc(pool->budget, bytes);
	if (!block)
		return NULL;
	block->bytes = bytes;
	list_add(&block->link, &pool->blocks);
	atomic_long_add(ks_budget_footprint(bytes), &pool->budget->transient);
	return block->data;
}

void ks_pool_destroy(struct ks_pool *pool)
{
	struct ks_pool_block *block, *next;

	list_for_each_entry_safe(block, next, &pool->blocks, link) {
		size_t bytes = block->bytes, at;

		for (at = 0; at < bytes; at += PAGE_SIZE) {
			memzero_explicit((void *)block + at, PAGE_SIZE);
			cond_resched();
		}
		atomic_long_sub(ks_budget_footprint(bytes), &pool->budget->transient);
		ks_budget_free(pool->budget, block, bytes);
	}
}
