/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the suites share. A suite is one file, <table>_test.c, and is named
 * "kallsites-<table>".
 */
#ifndef KS_SUPPORT_H
#define KS_SUPPORT_H

#include <kunit/test.h>
#include <linux/irqflags.h>
#include <linux/prandom.h>

#include "tables/index.h"

/* Evaluate @call as a hook would: with interrupts off. */
#define in_hook(call) ({ guard(irqsave)(); call; })

/* Zeroed memory that lasts until the case ends. */
void *ks_test_alloc(struct kunit *test, size_t bytes);
#define ks_test_new(test, type, count) ((type *)ks_test_alloc(test, sizeof(type) * (count)))

/* Call @destroy(@table) when the case ends, before what was set up earlier goes. */
void ks_test_defer(struct kunit *test, kunit_action_t *destroy, void *table);

/* A budget with a generous limit. The case fails unless it ends at zero. */
struct ks_budget *ks_test_budget(struct kunit *test);
/* Whether a table has asked for maintenance since the last call. */
bool ks_test_woken(struct ks_budget *budget);
/* Refuse every further allocation, and allow them again. */
void ks_test_starve(struct ks_budget *budget);
void ks_test_feed(struct ks_budget *budget);

/* An arena for entries of mixed sizes, on a budget of its own. */
struct ks_arena *ks_test_arena(struct kunit *test);
/* Take all that is left in the arena's reserve. */
void ks_test_exhaust(struct ks_arena *arena);

/*
 * Call @attempt under ever higher limits, so that each of its allocations is in
 * turn the one to fail. It sets something up, destroys it, and returns 0 or
 * -ENOMEM. Nothing may stay charged. Returns the number of failed attempts.
 */
unsigned int ks_test_each_failure(struct kunit *test, int (*attempt)(struct ks_budget *budget));

/* The same numbers in every run, unless the parameter "seed" is set. */
struct rnd_state *ks_test_random(struct kunit *test);

static inline u32 ks_below(struct rnd_state *random, u32 bound)
{
	return reciprocal_scale(prandom_u32_state(random), bound);
}

/* The last racer is a timer interrupt, and the others are threads. */
#define KS_RACERS 4

/**
 * struct ks_racer - one of several users of a table
 * @id: below %KS_RACERS
 * @random: its own numbers
 * @position: for the steps to keep their place in; starts at 0
 * @fault: a step sets this to fail the case and end the race
 */
struct ks_racer {
	unsigned int id;
	struct rnd_state random;
	unsigned long position;
	const char *fault;
};

/* Runs in hook context. Returns false when this racer has finished. */
typedef bool ks_step_t(struct ks_racer *racer, void *arg);
/* Plays the worker, on the CPU that the timer interrupts. May sleep. */
typedef void ks_chore_t(struct kunit *test, void *arg);

/*
 * Repeat @step in every racer, and @chore in the caller, until all racers have
 * finished. @chore may use expectations, but not assertions.
 */
void ks_test_race(struct kunit *test, ks_step_t *step, ks_chore_t *chore, void *arg);
/*
 * The same, but the timer also interrupts the threads' steps, as if it were
 * another CPU that is never idle. Not for code that keeps per-CPU data.
 */
void ks_test_race_nested(struct kunit *test, ks_step_t *step, ks_chore_t *chore, void *arg);

/* False once there have been enough interrupts to land in a window of a few instructions. */
bool ks_race_is_young(const struct ks_racer *racer);

/**
 * struct ks_interner - a table that maps equal keys to one entry
 * @table: the argument of the functions
 * @intern: returns the entry of key number @key, or NULL if the table is full
 * @maintain: makes room
 * @index: if set, is maintained with its arena in place of @maintain
 */
struct ks_interner {
	void *table;
	const void *(*intern)(void *table, u32 key);
	int (*maintain)(void *table);
	struct ks_index *index;
};

/* Maintain @index and its arena, as the worker does. */
void ks_test_maintain(struct kunit *test, struct ks_index *index);
/* The statistics of @index. */
struct ks_table_stats ks_test_stats(struct ks_index *index);

/* Seeded lookups of @keys keys: the same key must give the same entry, and no other. */
void ks_test_intern_randomly(struct kunit *test, const struct ks_interner *interner, u32 keys);
/* The same, with racers that all add the next key at once. */
void ks_test_intern_racing(struct kunit *test, const struct ks_interner *interner, u32 keys);
/* Find two keys to which @hash gives the same value. */
void ks_test_collide(struct kunit *test, u32 (*hash)(void *table, u32 key), void *table,
		     u32 pair[2]);

#endif /* KS_SUPPORT_H */
