// SPDX-License-Identifier: GPL-2.0
/* These are really lost, and stay allocated until the guest ends. */
#include <linux/file.h>
#include <linux/percpu.h>
#include <linux/shmem_fs.h>
#include <linux/vmalloc.h>
#include <trace/events/kmem.h>

#include "kernel/compat.h"
#include "planted.h"

#define STALE	100
#define ORPHANS	1000

/* Holds its objects until the module unloads, and then does not free them. */
static void *planted_orphans[ORPHANS];
static unsigned int planted_orphan_count;
static struct file *planted_file;
static void **planted_tails;

static noinline void planted_plain(void)
{
	planted_new();
}

/* Two objects. */
static noinline void planted_cycle(void)
{
	struct planted *first = planted_new(), *second = planted_new();

	WRITE_ONCE(first->child, second);
	WRITE_ONCE(second->child, first);
}

static noinline void *planted_behind(void)
{
	return planted_new();
}

static noinline void planted_front(void)
{
	struct planted *front = planted_new();

	/* The compiler would drop a plain store to an object that is lost. */
	WRITE_ONCE(front->child, planted_behind());
}

static noinline void *planted_behind_area(void)
{
	return planted_new();
}

static noinline void planted_area(void)
{
	void **area = vzalloc(2 * PAGE_SIZE);

	if (area)
		WRITE_ONCE(area[PAGE_SIZE / sizeof(*area)], planted_behind_area());
}

static noinline void planted_percpu(void)
{
	void __percpu *object = __alloc_percpu(sizeof(struct planted), sizeof(long));

	OPTIMIZER_HIDE_VAR(object);
}

static noinline void planted_large(void)
{
	void *object = kzalloc(2 * KMALLOC_MAX_CACHE_SIZE, GFP_KERNEL);

	OPTIMIZER_HIDE_VAR(object);
}

/* The only pointers stay behind in free slots, between slots that are in use. */
static noinline void planted_stale(void)
{
	struct planted *holders[STALE];
	int i;

	for (i = 0; i < STALE; i++) {
		holders[i] = planted_new();
		WRITE_ONCE(holders[i]->child, planted_new());
	}
	for (i = 0; i < STALE; i++)
		kfree(holders[i]);
}

/* The only pointer is in the page cache. */
static noinline void planted_filed(void)
{
	struct planted *object = planted_new();

	kernel_write(planted_file, &object, sizeof(object), &planted_file->f_pos);
}

static noinline void planted_small(void)
{
	void *object = kzalloc(64, GFP_KERNEL | __GFP_NOFAIL);

	OPTIMIZER_HIDE_VAR(object);
}

static noinline void *planted_behind_tail(void)
{
	return planted_new();
}

/* The only pointer is past the end of a held object, as if the slot's last owner had left it. */
static noinline void planted_tail(void)
{
	void **holder = kmalloc(PLANTED_SHORT, GFP_KERNEL | __GFP_NOFAIL);

	memset(holder, 0, PLANTED_SHORT);
	planted_set_slot_end(holder, PLANTED_SLOT, planted_behind_tail());
	*holder = planted_tails;
	planted_tails = holder;
}

/* Leaves pointers in the pages of kfree_rcu(), to slots that later leaks take. */
static noinline void planted_rcu(void)
{
	struct {
		struct rcu_head rcu;
		char rest[sizeof(struct planted) - sizeof(struct rcu_head)];
	} *object = (void *)planted_new();

	kfree_rcu(object, rcu);
}

/* As a free that no hook sees: the allocation is announced after the free. Not a leak. */
static noinline void planted_unseen_free(void)
{
	void *objects[STALE];
	int i;

	for (i = 0; i < STALE; i++)
		objects[i] = kmalloc(PAGE_SIZE, GFP_KERNEL | __GFP_NOFAIL);
	for (i = 0; i < STALE; i++)
		kfree(objects[i]);
	for (i = 0; i < STALE; i++)
		ks_trace_kmalloc(objects[i], PAGE_SIZE, GFP_KERNEL);
}

static noinline void planted_orphan(void)
{
	WRITE_ONCE(planted_orphans[planted_orphan_count++ % ORPHANS], planted_new());
}

const struct planted_op planted_lost_ops[] = {
	PLANTED_OP(plain),
	PLANTED_OP(cycle),
	PLANTED_OP(front),
	PLANTED_OP(area),
	PLANTED_OP(percpu),
	PLANTED_OP(large),
	PLANTED_OP(stale),
	PLANTED_OP(filed),
	PLANTED_OP(small),
	PLANTED_OP(tail),
	PLANTED_OP(rcu),
	PLANTED_OP(unseen_free),
	PLANTED_OP(orphan),
	{}
};

int planted_lost_init(void)
{
#ifdef KS_HAVE_SHMEM_VMA_FLAGS
	planted_file = shmem_file_setup("planted", 0, mk_vma_flags(VMA_NORESERVE_BIT));
#else
	planted_file = shmem_file_setup("planted", 0, VM_NORESERVE);
#endif
	return PTR_ERR_OR_ZERO(planted_file);
}

void planted_lost_exit(void)
{
	while (planted_tails) {
		void **holder = planted_tails;

		planted_tails = *holder;
		kfree(holder);
	}
	/* Our pages can be handed out again without being cleared. */
	memzero_explicit(planted_orphans, sizeof(planted_orphans));
	fput(planted_file);
}
