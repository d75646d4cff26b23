/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The last-context cache. A trail is what one stack walk did, kept as a program:
 * "the word at this offset is that return address; so is this one; ...; the
 * answer was N". Each return address fixes where the next one lies, so if every
 * check holds, a walk would find the same stack. That takes one load and one
 * compare a frame.
 *
 * With frame pointers, a trail has only checks, and each looks beside the next link
 * of their chain. ks_trails_follow_chain() runs those.
 *
 * Trails under one key share their common start. When a check fails, the failed
 * check and the word found there are the key of the trail that goes on.
 *
 * As this is a cache, its slots do not grow: they are a fixed array of pointers
 * with linear probing, each filled once by cmpxchg.
 *
 * Context:  follow and add: hook context, lock-free. The others sleep.
 * Ordering: a trail is complete when it is found, and never changes. To forget
 *           trails, use other keys or replace the table.
 * Full:     ks_trails_add() does nothing, and those stacks keep missing.
 */
#ifndef KS_TRAILS_H
#define KS_TRAILS_H

#include <linux/hash.h>
#include <linux/thread_info.h>

#include "kernel/tracing/nofault.h"
#include "tables/arena.h"

#define KS_TRAIL_MISS 0
#define KS_TRAIL_BITS 17
#define KS_TRAIL_SLOTS BIT(KS_TRAIL_BITS)

/* A trail has two registers, base and bp. "The word" is at base + offset. */
enum ks_op_code {
	KS_OP_CHECK,		/* the word is @expected */
	KS_OP_LOAD_BASE,	/* base = the word */
	KS_OP_REBASE,		/* base = bp */
	KS_OP_UNALIGN,		/* base = *(bp + @operand), and bp = *bp */
	KS_OP_LOAD_UNALIGN,	/* bp = the word, and then the same */
	KS_OP_ANSWER,		/* the answer is @operand */
};

/*
 * Every op loads its word, so its offset must be readable. All but checks expect
 * a word that is no address, which keeps the test of @code out of the inner loop.
 */
struct ks_op {
	unsigned long expected;
	s16 offset;
	u16 code;
	s32 operand;
};

#define KS_OP_NO_ADDRESS 0x5ca1ab1e0ddba115UL

/* The caller's keys have a nonzero @state. */
struct ks_trail_key {
	unsigned long what;
	unsigned long where;
	u64 state;
};

struct ks_trail {
	struct ks_trail_key key;
	struct ks_op ops[];
};

struct ks_trails {
	struct ks_trail **slots;
	struct ks_arena arena;
	atomic_t count;
};

/* Returns the return address that the slot at @address, holding @word, stands for. */
typedef unsigned long ks_trail_resolve_t(unsigned long address, unsigned long word);

struct ks_trails *ks_trails_create(struct ks_budget *budget, size_t max_bytes);
void ks_trails_destroy(struct ks_trails *trails);
int ks_trails_maintain(struct ks_trails *trails);
size_t ks_trails_bytes(const struct ks_trails *trails);
bool ks_trails_nearly_full(const struct ks_trails *trails);
void ks_trails_stats(const struct ks_trails *trails, struct ks_table_stats *stats);

/* @ops ends with its only %KS_OP_ANSWER. */
void ks_trails_add(struct ks_trails *trails, const struct ks_trail_key *key,
		   const struct ks_op *ops, unsigned int count);

static inline struct ks_op ks_op(enum ks_op_code code, long offset)
{
	return (struct ks_op){ .expected = KS_OP_NO_ADDRESS, .offset = offset, .code = code };
}

static inline struct ks_op ks_op_check(long offset, unsigned long expected)
{
	return (struct ks_op){ .expected = expected, .offset = offset, .code = KS_OP_CHECK };
}

static __always_inline unsigned long ks_trail_home(const struct ks_trail_key *key)
{
	return hash_long(key->what + key->where + key->state, KS_TRAIL_BITS);
}

static __always_inline bool ks_trail_has_key(const struct ks_trail_key *a,
					     const struct ks_trail_key *b)
{
	return a->what == b->what && a->where == b->where && a->state == b->state;
}

static __always_inline struct ks_trail_key ks_trail_fork_key(const struct ks_op *check,
							     unsigned long word)
{
	return (struct ks_trail_key){ .what = (unsigned long)check, .where = word };
}

static __always_inline const struct ks_trail *ks_trails_find(const struct ks_trails *trails,
							     const struct ks_trail_key *key)
{
	unsigned long at;

	for (at = ks_trail_home(key);; at = (at + 1) % KS_TRAIL_SLOTS) {
		/* The dependency pairs with the cmpxchg that filled the slot. */
		const struct ks_trail *trail = READ_ONCE(trails->slots[at]);

		if (unlikely(!trail) || likely(ks_trail_has_key(&trail->key, key)))
			return trail;
	}
}

static __always_inline const struct ks_trail *ks_trails_fork(const struct ks_trails *trails,
							     const struct ks_op *check,
							     unsigned long word)
{
	struct ks_trail_key fork = ks_trail_fork_key(check, word);

	return ks_trails_find(trails, &fork);
}

/* @check has found @word in @slot, which it did not expect. Returns the next op, or NULL. */
static __always_inline const struct ks_op *ks_trails_turn(const struct ks_trails *trails,
							  const struct ks_op *check, unsigned long slot,
							  unsigned long word, ks_trail_resolve_t *resolve)
{
	const struct ks_trail *trail = ks_trails_fork(trails, check, word);

	if (likely(trail))
		return trail->ops;
	word = resolve(slot, word);
	if (word == check->expected)
		return check + 1;
	trail = ks_trails_fork(trails, check, word);
	return trail ? trail->ops : NULL;
}

/* Returns the first op from @op on that did not get the word it expects. */
static __always_inline const struct ks_op *ks_run_checks(const struct ks_op *op,
							 unsigned long base, unsigned long *word)
{
#define KS_CHECK(n) unlikely((*word = *(unsigned long *)(base + op[n].offset)) != op[n].expected)
	for (;; op += 4) {
		if (KS_CHECK(0))
			return op;
		if (KS_CHECK(1))
			return op + 1;
		if (KS_CHECK(2))
			return op + 2;
		if (KS_CHECK(3))
			return op + 3;
	}
#undef KS_CHECK
}

/* Do what an op that changes the registers says. False if they leave the stack. */
static __always_inline bool ks_run_move(const struct ks_op *op, unsigned long word,
					unsigned long *base, unsigned long *bp)
{
	if (unlikely(op->code >= KS_OP_UNALIGN)) {
		unsigned long frame = likely(op->code == KS_OP_LOAD_UNALIGN) ? word : *bp;

		if (unlikely(frame - *base > THREAD_SIZE))
			return false;
		word = *(unsigned long *)(frame + op->operand);
		*bp = *(unsigned long *)frame;
	} else if (op->code == KS_OP_REBASE) {
		word = *bp;
	}
	if (unlikely(word - *base > THREAD_SIZE))
		return false;
	*base = word;
	return true;
}

/* Returns the answer of the trail that fits the stack, or %KS_TRAIL_MISS. */
static __always_inline u32 ks_trails_follow(const struct ks_trails *trails,
					    const struct ks_trail_key *key, unsigned long base,
					    unsigned long bp, ks_trail_resolve_t *resolve)
{
	const struct ks_trail *trail = ks_trails_find(trails, key);
	const struct ks_op *op;
	unsigned long word;

	if (unlikely(!trail))
		return KS_TRAIL_MISS;
	for (op = trail->ops;;) {
		op = ks_run_checks(op, base, &word);
		if (op->code == KS_OP_ANSWER) {
			return op->operand;
		} else if (op->code == KS_OP_CHECK) {
			op = ks_trails_turn(trails, op, base + op->offset, word, resolve);
			if (unlikely(!op))
				return KS_TRAIL_MISS;
		} else if (!ks_run_move(op++, word, &base, &bp)) {
			return KS_TRAIL_MISS;
		}
	}
}

/* Where a return address lies, from the frame pointer that is saved beside it. */
#define KS_CHAIN_SLOT ((long)sizeof(long))

/* arm64 signs a return address in the upper bits, which are all set in the kernel's code. */
static __always_inline unsigned long ks_strip_signature(unsigned long word)
{
#ifdef CONFIG_ARM64
	word |= GENMASK(63, VA_BITS_MIN);
#endif
	return word;
}

/* arm64's stacks are aligned to their size, so any link that passes can be loaded. */
#define KS_CHAIN_IS_BOUNDED (IS_ENABLED(CONFIG_ARM64) && IS_ENABLED(CONFIG_VMAP_STACK))

/* The lowest address that a chain from @bp may lead to. */
static __always_inline unsigned long ks_chain_floor(unsigned long bp)
{
	return KS_CHAIN_IS_BOUNDED ? ALIGN_DOWN(bp, THREAD_SIZE) : bp;
}

static __always_inline bool ks_chain_load(unsigned long *word, unsigned long address)
{
	if (!KS_CHAIN_IS_BOUNDED)
		return ks_load_nofault(word, address);
	*word = READ_ONCE_NOCHECK(*(unsigned long *)address);
	return true;
}

/* Code that keeps no frame pointer can leave anything in its place. False if it is no link. */
static __always_inline bool ks_chain_next(unsigned long *bp, unsigned long floor)
{
	return likely(ks_chain_load(bp, *bp) && *bp - floor <= THREAD_SIZE - 2 * sizeof(long));
}

/*
 * Returns the first op from @op on that did not get the word it expects, with @bp at its
 * link. @bp is 0 if the chain ends before that.
 */
static __always_inline const struct ks_op *ks_run_chain(const struct ks_op *op, unsigned long *bp,
							unsigned long floor, unsigned long *word)
{
	unsigned int n;

	for (;; op += 4) {
#pragma GCC unroll 4
		for (n = 0; n < 4; n++) {
			if (unlikely(!ks_chain_load(word, *bp + KS_CHAIN_SLOT))) {
				*bp = 0;
				return op + n;
			}
			*word = ks_strip_signature(*word);
			if (unlikely(*word != op[n].expected))
				return op + n;
			if (!ks_chain_next(bp, floor)) {
				*bp = 0;
				return op + n + 1;
			}
		}
	}
}

/* The same as ks_trails_follow(), for the chain of frame pointers that starts at @bp. */
static __always_inline u32 ks_trails_follow_chain(const struct ks_trails *trails,
						  const struct ks_trail_key *key, unsigned long bp,
						  ks_trail_resolve_t *resolve)
{
	const struct ks_trail *trail = ks_trails_find(trails, key);
	unsigned long floor = ks_chain_floor(bp), word;
	const struct ks_op *op;

	if (unlikely(!trail))
		return KS_TRAIL_MISS;
	for (op = trail->ops;;) {
		op = ks_run_chain(op, &bp, floor, &word);
		if (op->code != KS_OP_CHECK || !bp)
			break;
		op = ks_trails_turn(trails, op, bp + KS_CHAIN_SLOT, word, resolve);
		if (unlikely(!op))
			return KS_TRAIL_MISS;
		if (!ks_chain_next(&bp, floor))
			break;
	}
	return op->code == KS_OP_ANSWER ? op->operand : KS_TRAIL_MISS;
}

#endif /* KS_TRAILS_H */
