/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The body of two modules whose code differs only in names and in the size of
 * one frame. Loaded in turn at one address, they have the same return
 * addresses, and whatever is remembered of one is wrong for the other.
 *
 * Each leaks LEAKER_OBJECTS objects of LEAKER_SIZE bytes from its init text, and as
 * many from its ordinary text.
 */
#include <linux/module.h>
#include <linux/slab.h>

#include "known.h"

#define LEAKER_OBJECTS 3
#define LEAKER_SIZE 512

/* The kernel's own profiling would warn of these leaks, so hide them from it. */
#ifdef CONFIG_MEM_ALLOC_PROFILING
#define leaker_kmalloc kmalloc_noprof
#else
#define leaker_kmalloc kmalloc
#endif

#define leaker_leak __PASTE(LEAKER, _leak)

static __always_inline void leak(void)
{
	int i, count = LEAKER_OBJECTS;

	/* A loop that is not unrolled is one site. */
	OPTIMIZER_HIDE_VAR(count);
	for (i = 0; i < count; i++)
		barrier_data(leaker_kmalloc(LEAKER_SIZE, GFP_KERNEL));
}

static noinline void leaker_leak(void)
{
	char room[LEAKER_FRAME];

	barrier_data(room);
	leak();
}

void *kallsites_leaker_lend(size_t size)
{
	return leaker_kmalloc(size, GFP_KERNEL);
}
EXPORT_SYMBOL_GPL(kallsites_leaker_lend);

static int __init leaker_init(void)
{
	leak();
	leaker_leak();
	return 0;
}
module_init(leaker_init);

static void __exit leaker_exit(void)
{
}
module_exit(leaker_exit);

MODULE_DESCRIPTION("Leaks at load, for the tests of kallsites");
MODULE_LICENSE("GPL");
