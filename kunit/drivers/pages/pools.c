// SPDX-License-Identifier: GPL-2.0
/* Users of the kernel's pools, and of a private one. The number is of pieces. */
#include <linux/dmapool.h>
#include <linux/mempool.h>
#include <linux/sizes.h>
#include <linux/skbuff.h>
#include <linux/vmalloc.h>

#include "pages.h"

#define KEEP_ONE_IN	20
#define CHUNK_BYTES	SZ_64K
#define PIECE_BYTES	1000
#define MAX_CHUNKS	256

/* Hands out pieces from the end of its last chunk, and never uses one again. */
struct private_pool {
	u64 padding;
	u32 piece_bytes;	/* the tests know its offset */
	u32 left;
	void *chunks[MAX_CHUNKS];
	unsigned int count;
};

static struct sk_buff *pages_backlog;
static mempool_t *pages_reserve;
static struct dma_pool *pages_descriptors;
static struct private_pool pages_pool = { .piece_bytes = PIECE_BYTES };

static noinline void pages_pass_packet(void)
{
	consume_skb(dev_alloc_skb(2048));
}

static noinline void pages_keep_packet(void)
{
	struct sk_buff *packet = dev_alloc_skb(2048);

	if (packet) {
		packet->next = pages_backlog;
		pages_backlog = packet;
	}
}

static int pages_packets(unsigned int count)
{
	while (count--) {
		if (count % KEEP_ONE_IN)
			pages_pass_packet();
		else
			pages_keep_packet();
	}
	return 0;
}

static noinline int pages_mempool(unsigned int count)
{
	pages_reserve = pages_reserve ?: mempool_create_page_pool(count, 0);
	return pages_reserve ? 0 : -ENOMEM;
}

/* Every piece is given back, and the pool keeps its pages. */
static noinline int pages_dma_pool(unsigned int count)
{
	dma_addr_t handles[32];
	void *pieces[32];
	unsigned int i;

	pages_descriptors = pages_descriptors ?: dma_pool_create("pages", pages_device, PAGE_SIZE, 0, 0);
	if (!pages_descriptors || count > ARRAY_SIZE(pieces))
		return -ENOMEM;
	for (i = 0; i < count; i++)
		pieces[i] = dma_pool_alloc(pages_descriptors, GFP_KERNEL, &handles[i]);
	for (i = 0; i < count; i++)
		if (pieces[i])
			dma_pool_free(pages_descriptors, pieces[i], handles[i]);
	return 0;
}

/* The chunks come from the three allocators in turn. */
static noinline void *pages_pool_chunk(unsigned int number)
{
	if (number % 3 == 0)
		return vmalloc(CHUNK_BYTES);
	if (number % 3 == 1)
		return kmalloc(CHUNK_BYTES, GFP_KERNEL);
	return (void *)__get_free_pages(GFP_KERNEL, get_order(CHUNK_BYTES));
}

static bool grow(struct private_pool *pool)
{
	void *chunk = pool->count < MAX_CHUNKS ? pages_pool_chunk(pool->count) : NULL;

	if (chunk) {
		pool->chunks[pool->count++] = chunk;
		pool->left = CHUNK_BYTES;
	}
	return chunk;
}

noinline void *pages_pool_alloc(struct private_pool *pool, size_t bytes)
{
	if (pool->left < bytes && !grow(pool))
		return NULL;
	pool->left -= bytes;
	return pool->chunks[pool->count - 1] + CHUNK_BYTES - pool->left - bytes;
}

noinline void pages_pool_free(struct private_pool *pool, void *piece)
{
	memset(piece, 0, pool->piece_bytes);
}

static void free_piece(void *piece)
{
	pages_pool_free(&pages_pool, piece);
}

/* Ahead of need, so that no stack has the pool's allocating function. */
static int pages_fill_pool(unsigned int unused)
{
	return grow(&pages_pool) ? 0 : -ENOMEM;
}

static noinline int pages_keep_pieces(unsigned int count)
{
	int err = 0;

	while (count-- && !err)
		err = pages_defer(free_piece, pages_pool_alloc(&pages_pool, PIECE_BYTES));
	return err;
}

static noinline int pages_pass_pieces(unsigned int count)
{
	while (count--) {
		void *piece = pages_pool_alloc(&pages_pool, PIECE_BYTES);

		if (!piece)
			return -ENOMEM;
		pages_pool_free(&pages_pool, piece);
	}
	return 0;
}

void pages_pools_release(void)
{
	struct private_pool *pool = &pages_pool;

	kfree_skb_list(pages_backlog);
	pages_backlog = NULL;
	mempool_destroy(pages_reserve);
	pages_reserve = NULL;
	dma_pool_destroy(pages_descriptors);
	pages_descriptors = NULL;
	for (pool->left = 0; pool->count; pool->chunks[pool->count] = NULL) {
		if (--pool->count % 3 == 2)
			free_pages((unsigned long)pool->chunks[pool->count], get_order(CHUNK_BYTES));
		else
			kvfree(pool->chunks[pool->count]);
	}
}

const struct pages_op pages_pool_ops[] = {
	PAGES_OP(packets), PAGES_OP(mempool), PAGES_OP(dma_pool), PAGES_OP(fill_pool),
	PAGES_OP(keep_pieces), PAGES_OP(pass_pieces),
	{}
};
