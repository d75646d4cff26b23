/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Memory for one job, such as a scan or an open report, that is freed all at once.
 * It may hold addresses, so it comes in whole pages that a scan can skip, and is
 * cleared before it goes back. The tables do not shrink to make room for it.
 *
 * Context:  these sleep, and the caller serialises them.
 * Full:     ks_pool_alloc() returns NULL.
 */
#ifndef KS_POOL_H
#define KS_POOL_H

#include <linux/list.h>

#include "budget.h"

struct ks_pool {
	struct ks_budget *budget;
	struct list_head blocks;
};

struct ks_pool_block {
	struct list_head link;
	size_t bytes;		/* with this header */
	u64 data[];
};

void ks_pool_init(struct ks_pool *pool, struct ks_budget *budget);
void ks_pool_destroy(struct ks_pool *pool);
/* The memory is zeroed. */
void *ks_pool_alloc(struct ks_pool *pool, size_t count, size_t size);

#endif /* KS_POOL_H */
