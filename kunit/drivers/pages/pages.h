/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Comes by pages in the ways that drivers do. Write "NAME NUMBER" to the parameter `run`
 * to call pages_NAME(NUMBER), which is their call site. "release 0" gives all back, and
 * so does an unload, unless the parameter `forget` is set.
 */
#ifndef PAGES_H
#define PAGES_H

#include <linux/device.h>
#include <linux/mm.h>

struct pages_op {
	const char *name;
	int (*run)(unsigned int number);
};

#define PAGES_OP(name) { #name, pages_##name }
#define PAGES_GFP (GFP_KERNEL | __GFP_ZERO)

extern const struct pages_op pages_plain_ops[], pages_taken_ops[], pages_pool_ops[];
extern struct device *pages_device;
/* A page of vmalloc memory, as old as the module. */
extern unsigned long *pages_old_frames;

/* Have the release call @release(@thing). No scan can see this reference. Returns 0. */
int pages_defer(void (*release)(void *thing), void *thing);
void pages_put(void *page);

/* These are not static, so that the compiler leaves their arguments alone. */
struct private_pool;
void *pages_pool_alloc(struct private_pool *pool, size_t bytes);
void pages_pool_free(struct private_pool *pool, void *piece);

void pages_plain_release(void);
void pages_pools_release(void);

#endif /* PAGES_H */
