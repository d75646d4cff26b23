// SPDX-License-Identifier: GPL-2.0
/* What a driver may own before kallsites loads. Most of it points to the driver's code. */
#include <linux/fs.h>
#include <linux/pagemap.h>
#include <linux/vmalloc.h>

#ifdef KS_HAVE_PAGE_POOL_DIRECTORY
#include <net/page_pool/helpers.h>
#else
#include <net/page_pool.h>
#endif

#include "planted.h"

#define MAX_POOL_PAGES	4096
#define MAX_RINGS	64
#define RING_BYTES	(256 * PAGE_SIZE)

struct planted_item {
	struct list_head link;
	void (*done)(struct planted_item *item);
	unsigned long number;
};

struct planted_session {
	unsigned long number;
	const struct planted_op *ops;
	char text[240];
};

static LIST_HEAD(planted_items);
static unsigned long planted_number;
static void *planted_rings[MAX_RINGS];
static unsigned int ring_count;

static struct file *directory;
static struct page *directory_page;
static unsigned int name_count;

static struct page_pool *pool;
static struct page *pool_pages[MAX_POOL_PAGES];
static unsigned int pool_count;

static void planted_request_done(struct planted_item *item)
{
	kfree(item);
}

static void planted_ticket_done(struct planted_item *item)
{
	kfree(item);
}

static __always_inline void add_item(size_t bytes, void (*done)(struct planted_item *item))
{
	struct planted_item *item = kzalloc(bytes, GFP_KERNEL | __GFP_NOFAIL);

	item->done = done;
	item->number = ++planted_number;
	list_add_tail(&item->link, &planted_items);
}

static noinline void planted_request(void)
{
	add_item(2048, planted_request_done);
}

static noinline void planted_ticket(void)
{
	add_item(64, planted_ticket_done);
}

/* This one is lost. As in many drivers, it is not cleared, and only its start is written. */
static noinline void planted_session(void)
{
	struct planted_session *session = kmalloc(sizeof(*session), GFP_KERNEL | __GFP_NOFAIL);

	session->number = ++planted_number;
	session->ops = planted_owned_ops;
	strscpy(session->text, PLANTED_SECRET, sizeof(session->text));
	barrier_data(session);
}

static noinline void planted_ring(void)
{
	if (ring_count < MAX_RINGS)
		planted_rings[ring_count++] = vmalloc(RING_BYTES);
}

/* As NFS does, keep the only pointer to a name in a directory's page cache. */
static noinline void planted_name(void)
{
	if (!directory)
		directory = filp_open("/sys/module", O_RDONLY | O_DIRECTORY, 0);
	if (!directory_page && !IS_ERR(directory)) {
		directory_page = find_or_create_page(directory->f_mapping, 0, GFP_KERNEL | __GFP_ZERO);
		if (directory_page)
			unlock_page(directory_page);
	}
	if (directory_page && name_count < PAGE_SIZE / sizeof(void *))
		((void **)page_address(directory_page))[name_count++] = planted_new();
}

static noinline void planted_pool_page(void)
{
	if (!IS_ENABLED(CONFIG_PAGE_POOL))
		return;
	if (!pool)
		pool = page_pool_create(&(struct page_pool_params){ .nid = NUMA_NO_NODE });
	if (!IS_ERR(pool) && pool_count < MAX_POOL_PAGES)
		pool_pages[pool_count++] = page_pool_alloc_pages(pool, GFP_KERNEL | __GFP_NOFAIL);
}

const struct planted_op planted_owned_ops[] = {
	PLANTED_OP(request),
	PLANTED_OP(ticket),
	PLANTED_OP(session),
	PLANTED_OP(ring),
	PLANTED_OP(name),
	PLANTED_OP(pool_page),
	{}
};

void planted_owned_exit(void)
{
	struct planted_item *item, *next;

	list_for_each_entry_safe(item, next, &planted_items, link) {
		item->done(item);
		cond_resched();
	}
	while (ring_count)
		vfree(planted_rings[--ring_count]);

	while (name_count)
		kfree(((void **)page_address(directory_page))[--name_count]);
	if (directory_page) {
		truncate_inode_pages(directory->f_mapping, 0);
		put_page(directory_page);
	}
	if (!IS_ERR_OR_NULL(directory))
		filp_close(directory, NULL);

	if (IS_ENABLED(CONFIG_PAGE_POOL) && !IS_ERR_OR_NULL(pool)) {
		while (pool_count)
			page_pool_put_full_page(pool, pool_pages[--pool_count], false);
		page_pool_destroy(pool);
	}
}
