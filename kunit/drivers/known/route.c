// SPDX-License-Identifier: GPL-2.0
/*
 * Puts chosen frames on the stack. A route has one letter a frame, outermost
 * first:
 *
 *	a, b, c	known_hop_a() and so on
 *	v	a frame of variable size, which only bp can describe
 *	r	a frame that realigns the stack
 *	x	a frame that hides its caller from every unwinder
 *	?	a or b, by the next bit of the slot's number in the request
 */
#include <linux/compiler.h>
#include <linux/kernel.h>

#include "known.h"

struct journey {
	const struct known_request *request;
	const char *route;
	size_t done;
	size_t bits;
};

static __always_inline size_t next_hop(struct journey *j);

static noinline size_t known_hop_a(struct journey *j)
{
	return next_hop(j);
}

static noinline size_t known_hop_b(struct journey *j)
{
	return next_hop(j);
}

static noinline size_t known_hop_c(struct journey *j)
{
	return next_hop(j);
}

static noinline size_t known_hop_v(struct journey *j)
{
	char *room = __builtin_alloca(16 + j->done % 8 * 16);

	barrier_data(room);
	return next_hop(j);
}

static noinline size_t known_hop_r(struct journey *j)
{
	char room[64] __aligned(64);

	barrier_data(room);
	return next_hop(j);
}

static noinline size_t known_hop_x(struct journey *j)
{
	unsigned long *slot = (unsigned long *)__builtin_frame_address(0) + 1;
	unsigned long return_address = READ_ONCE_NOCHECK(*slot);
	size_t done;

	WRITE_ONCE(*slot, 0);
	done = next_hop(j);
	WRITE_ONCE(*slot, return_address);
	return done;
}

static noinline size_t known_arrive(struct journey *j)
{
	const struct known_request *r = j->request;
	size_t n = min(r->op->step, r->count - j->done);

	r->op->fn(r, r->slots + j->done, n);
	return n;
}

static size_t (*const hops[128])(struct journey *j) = {
	['a'] = known_hop_a, ['b'] = known_hop_b, ['c'] = known_hop_c,
	['v'] = known_hop_v, ['r'] = known_hop_r, ['x'] = known_hop_x,
};

/* One call instruction, so that a function has one return address. */
static __always_inline size_t next_hop(struct journey *j)
{
	size_t (*hop)(struct journey *j);
	char letter = *j->route++;

	if (letter == '?') {
		letter = "ab"[j->bits & 1];
		j->bits >>= 1;
	}
	hop = hops[letter % ARRAY_SIZE(hops)] ?: known_arrive;
	OPTIMIZER_HIDE_VAR(hop);
	return hop(j);
}

/* Takes the route to the operation. Returns how many more slots are done. */
size_t known_follow(const struct known_request *r, size_t done)
{
	struct journey j = { r, r->route, done, done };

	return next_hop(&j);
}
