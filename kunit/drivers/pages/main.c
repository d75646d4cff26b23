// SPDX-License-Identifier: GPL-2.0
#include <linux/dma-mapping.h>
#include <linux/module.h>
#include <linux/sizes.h>
#include <linux/vmalloc.h>

#include "pages.h"
#include "scan/wipe.h"

#define MAX_DEFERRED	SZ_128K
#define DISGUISE	0x5a5a5a5a5a5a5a5aUL

static struct deferred {
	void (*release)(void *thing);
	unsigned long disguised;
} *deferred;
static unsigned int deferred_count;

struct device *pages_device;

static bool forget;
module_param(forget, bool, 0600);
MODULE_PARM_DESC(forget, "Release nothing at the unload");

int pages_defer(void (*release)(void *thing), void *thing)
{
	if (IS_ERR_OR_NULL(thing))
		return -ENOMEM;
	if (deferred_count == MAX_DEFERRED) {
		release(thing);
		return -ENOSPC;
	}
	deferred[deferred_count++] = (struct deferred){ release, (unsigned long)thing ^ DISGUISE };
	return 0;
}

void pages_put(void *page)
{
	put_page(page);
}

static int pages_release(unsigned int unused)
{
	pages_plain_release();
	while (deferred_count) {
		const struct deferred *last = &deferred[--deferred_count];

		last->release((void *)(last->disguised ^ DISGUISE));
	}
	pages_pools_release();
	return 0;
}

static const struct pages_op *find_in(const struct pages_op *op, const char *name)
{
	while (op->name && strcmp(op->name, name))
		op++;
	return op->name ? op : NULL;
}

static int pages_run(const char *line, const struct kernel_param *unused)
{
	static const struct pages_op own[] = { PAGES_OP(release), {} };
	const struct pages_op *op;
	unsigned int number;
	char name[32];
	int err;

	if (!deferred || sscanf(line, "%31s %u", name, &number) != 2)
		return -EINVAL;
	op = find_in(own, name) ?: find_in(pages_plain_ops, name) ?: find_in(pages_taken_ops, name) ?:
	     find_in(pages_pool_ops, name);
	err = op ? op->run(number) : -EINVAL;
	ks_wipe_stack();
	return err;
}
module_param_call(run, pages_run, NULL, NULL, 0200);
MODULE_PARM_DESC(run, "NAME NUMBER");

static int __init pages_init(void)
{
	pages_device = root_device_register(KBUILD_MODNAME);
	if (IS_ERR(pages_device))
		return PTR_ERR(pages_device);
	if (!dma_coerce_mask_and_coherent(pages_device, DMA_BIT_MASK(64)))
		deferred = vzalloc(MAX_DEFERRED * sizeof(*deferred));
	pages_old_frames = vzalloc(PAGE_SIZE);
	if (deferred && pages_old_frames)
		return 0;
	vfree(pages_old_frames);
	vfree(deferred);
	root_device_unregister(pages_device);
	return -ENOMEM;
}
module_init(pages_init);

static void __exit pages_exit(void)
{
	if (!forget)
		pages_release(0);
	vfree(pages_old_frames);
	vfree(deferred);
	root_device_unregister(pages_device);
}
module_exit(pages_exit);

MODULE_DESCRIPTION("Loses, keeps, pins and pools pages for the tests of kallsites");
MODULE_LICENSE("GPL");
