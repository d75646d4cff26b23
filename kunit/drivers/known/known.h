/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A module that allocates exactly what a test asks for.
 *
 * It holds a table of pointers. A line written to the parameter "run" applies
 * one operation to a range of that table:
 *
 *	OPERATION FIRST COUNT SIZE FLAGS CONTEXT ROUTE
 *
 * FLAGS holds 'a' for __GFP_ACCOUNT, 'd' for __GFP_DMA and 'n' for not waiting.
 * CONTEXT is task, softirq or hardirq. ROUTE is described in route.c. "-"
 * stands for no flags or no route. Operation NAME runs in a function called
 * known_NAME. What is in the table when the module unloads is leaked.
 */
#ifndef KNOWN_H
#define KNOWN_H

#include <linux/gfp.h>
#include <linux/types.h>

struct known_request;

struct known_op {
	const char *name;
	/* Works on the @n slots at @at. */
	void (*fn)(const struct known_request *r, void **at, size_t n);
	/* The most slots in one call. */
	size_t step;
};

struct known_request {
	const struct known_op *op;
	void **slots;
	size_t count;
	size_t size;
	gfp_t gfp;
	char route[81];
};

#define KNOWN_BULK 16

#define KNOWN_FN(name)							\
	static noinline void known_##name(const struct known_request *r, \
					  void **at, size_t n)

/* An operation that replaces the pointer in one slot with @value. */
#define KNOWN_GET(name, value)						\
	static noinline void known_##name(const struct known_request *r, \
					  void **at, size_t n)		\
	{								\
		*at = (value);						\
	}

/* An operation that empties one slot, if it is full, with @call. */
#define KNOWN_PUT(name, call) KNOWN_GET(name, *at ? ((call), NULL) : NULL)

#define KNOWN_STEP(op, n) { .name = #op, .fn = known_##op, .step = (n) }
#define KNOWN_OP(op) KNOWN_STEP(op, 1)

/* Each ends with an empty entry. */
extern const struct known_op known_slab_ops[], known_page_ops[],
	known_virtual_ops[], known_race_ops[];

size_t known_follow(const struct known_request *r, size_t done);
void known_slab_exit(void);
void known_race_exit(void);

/* From whichever of kallsites_castor and kallsites_pollux is loaded. */
void *kallsites_leaker_lend(size_t size);

#endif
