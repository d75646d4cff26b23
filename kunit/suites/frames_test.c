// SPDX-License-Identifier: GPL-2.0
#include <linux/sizes.h>

#include "support.h"
#include "tables/frames.h"

#define SLOTS 64
#define NAMES 256
#define TEXT 0xffffffffc0000000UL
#define MODULE_BYTES SZ_1M

struct fixture {
	struct ks_frames frames;
	struct ks_label names[NAMES];
};

KUNIT_DEFINE_ACTION_WRAPPER(destroy_frames, ks_frames_destroy, struct ks_frames *);

static struct fixture *set_up(struct kunit *test)
{
	struct ks_arena *arena = ks_test_arena(test);
	struct fixture *f = ks_test_new(test, struct fixture, 1);

	ks_test_defer(test, destroy_frames, &f->frames);
	KUNIT_ASSERT_EQ(test, ks_frames_init(&f->frames, arena, SLOTS), 0);
	return f;
}

/* The address of call number @call in the module loaded at place number @module. */
static unsigned long ip_of(u32 module, u32 call)
{
	return TEXT + module * MODULE_BYTES + 5 * call;
}

/* All but the name follows from the address, so that it can be checked later. */
static struct ks_frame draft_at(struct fixture *f, unsigned long ip, u32 name)
{
	return (struct ks_frame){
		.ip = ip,
		.flags = BIT(ip % KS_FRAME_DROPPED),
		.step = ~ip,
		.name = &f->names[name % NAMES],
		.function = &f->names[(name + 1) % NAMES],
		.module = &f->names[(name + 2) % NAMES],
	};
}

static bool describes(struct fixture *f, const struct ks_frame *frame, unsigned long ip, u32 name)
{
	struct ks_frame draft = draft_at(f, ip, name);

	return frame && frame->ip == ip && frame->flags == draft.flags &&
	       frame->step == draft.step &&
	       frame->name == draft.name && frame->function == draft.function &&
	       frame->module == draft.module;
}

static struct ks_frame *find(struct fixture *f, unsigned long ip)
{
	return in_hook(ks_frames_find(&f->frames, ip));
}

static struct ks_frame *add(struct fixture *f, unsigned long ip, u32 name)
{
	struct ks_frame draft = draft_at(f, ip, name);

	return in_hook(ks_frames_add(&f->frames, &draft, 1)) ? find(f, ip) : NULL;
}

static bool in_module(unsigned long ip, void *module)
{
	return (ip - TEXT) / MODULE_BYTES == *(u32 *)module;
}

static void unload(struct fixture *f, u32 module)
{
	ks_frames_drop(&f->frames, in_module, &module);
}

static void maps_an_address_to_its_descriptor(struct kunit *test)
{
	struct fixture *f = set_up(test);
	struct ks_frame *frame;

	KUNIT_EXPECT_NULL(test, find(f, TEXT));
	frame = add(f, TEXT, 1);
	KUNIT_ASSERT_TRUE(test, describes(f, frame, TEXT, 1));
	KUNIT_EXPECT_TRUE(test, ks_frame_is(frame, TEXT % KS_FRAME_DROPPED));
	KUNIT_EXPECT_FALSE(test, ks_frame_is(frame, KS_FRAME_DROPPED));
	KUNIT_EXPECT_NULL(test, find(f, TEXT + 1));
	KUNIT_EXPECT_NULL(test, find(f, 0));
}

static void a_present_descriptor_stays_and_costs_nothing(struct kunit *test)
{
	struct fixture *f = set_up(test);
	struct ks_frame *frame = add(f, TEXT, 1);

	ks_test_exhaust(f->frames.index.arena);
	KUNIT_EXPECT_PTR_EQ(test, add(f, TEXT, 2), frame);
	KUNIT_EXPECT_TRUE(test, describes(f, frame, TEXT, 1));
	KUNIT_EXPECT_NULL(test, add(f, TEXT + 1, 2));
}

static void a_batch_stops_at_half_full_until_the_table_grows(struct kunit *test)
{
	struct ks_frame *drafts = ks_test_new(test, struct ks_frame, SLOTS);
	struct fixture *f = set_up(test);
	struct ks_index *index = &f->frames.index;
	u32 i;

	for (i = 0; i < SLOTS; i++)
		drafts[i] = draft_at(f, ip_of(0, i), i);
	KUNIT_EXPECT_EQ(test, in_hook(ks_frames_add(&f->frames, drafts, SLOTS)), SLOTS / 2);
	KUNIT_EXPECT_TRUE(test, ks_test_woken(index->arena->budget));

	ks_test_starve(index->arena->budget);
	KUNIT_EXPECT_EQ(test, ks_index_maintain(index), -ENOMEM);
	KUNIT_EXPECT_EQ(test, in_hook(ks_frames_add(&f->frames, drafts, SLOTS)), SLOTS / 2);
	ks_test_feed(index->arena->budget);

	ks_test_maintain(test, index);
	KUNIT_EXPECT_EQ(test, in_hook(ks_frames_add(&f->frames, drafts, SLOTS)), SLOTS);
	KUNIT_EXPECT_EQ(test, ks_test_stats(index).slots, 2 * SLOTS);
	for (i = 0; i < SLOTS; i++)
		KUNIT_EXPECT_TRUE(test, describes(f, find(f, ip_of(0, i)), ip_of(0, i), i));
}

static void another_module_at_the_address_inherits_nothing(struct kunit *test)
{
	struct fixture *f = set_up(test);
	struct ks_frame *gone = add(f, ip_of(1, 0), 1), *other = add(f, ip_of(2, 0), 2);

	unload(f, 1);
	KUNIT_EXPECT_NULL(test, find(f, ip_of(1, 0)));
	KUNIT_EXPECT_PTR_EQ(test, find(f, ip_of(2, 0)), other);
	KUNIT_EXPECT_TRUE(test, describes(f, add(f, ip_of(1, 0), 3), ip_of(1, 0), 3));
	KUNIT_EXPECT_TRUE(test, ks_frame_is(gone, KS_FRAME_DROPPED));
	KUNIT_EXPECT_PTR_EQ(test, gone->name, &f->names[1]);
	KUNIT_EXPECT_EQ(test, gone->ip, 0);
}

static void reloading_a_module_takes_no_more_memory(struct kunit *test)
{
	struct fixture *f = set_up(test);
	struct ks_index *index = &f->frames.index;
	u32 load, call, end = 0;

	for (load = 0; load < 200; load++) {
		/* Calls share names, as those of two static functions can. */
		for (call = 0; call < 10; call++)
			KUNIT_ASSERT_TRUE(test, describes(f, add(f, ip_of(load, call), call / 2),
							  ip_of(load, call), call / 2));
		unload(f, load);
		ks_test_maintain(test, index);
		end = end ?: ks_arena_end(index->arena);
	}
	KUNIT_EXPECT_EQ(test, ks_arena_end(index->arena), end);
	KUNIT_EXPECT_EQ(test, ks_test_stats(index).slots, SLOTS);
}

static struct ks_frame *add_unnamed(struct fixture *f, unsigned long ip)
{
	struct ks_frame draft = draft_at(f, ip, 0);

	ks_frame_set_name(&draft, &ks_unnamed, &ks_unnamed, NULL);
	return in_hook(ks_frames_add_unnamed(&f->frames, &draft));
}

static bool name_by_address(struct ks_frame *frame, void *f)
{
	unsigned long ip = READ_ONCE(frame->ip);
	struct ks_frame named = draft_at(f, ip, ip);

	ks_frame_set_name(frame, named.name, named.function, named.module);
	return true;
}

static bool refuse_name(struct ks_frame *frame, void *unused)
{
	return false;
}

static void a_descriptor_waits_for_its_name(struct kunit *test)
{
	struct fixture *f = set_up(test);
	struct ks_frame *frame = add_unnamed(f, TEXT);

	KUNIT_ASSERT_NOT_NULL(test, frame);
	KUNIT_EXPECT_PTR_EQ(test, add_unnamed(f, TEXT), frame);
	KUNIT_EXPECT_FALSE(test, ks_frames_name(&f->frames, refuse_name, NULL));
	KUNIT_EXPECT_FALSE(test, ks_frame_has_name(frame));
	KUNIT_EXPECT_TRUE(test, ks_frames_name(&f->frames, name_by_address, f));
	KUNIT_EXPECT_TRUE(test, describes(f, find(f, TEXT), TEXT, 0));
	KUNIT_EXPECT_TRUE(test, ks_frames_name(&f->frames, refuse_name, NULL));

	unload(f, 0);
	KUNIT_EXPECT_PTR_EQ(test, ks_frames_of_name(&f->frames, &f->names[0]), frame);
	KUNIT_EXPECT_PTR_EQ(test, add(f, ip_of(1, 0), 0), frame);
}

static void a_full_table_takes_nothing_for_an_unnamed_descriptor(struct kunit *test)
{
	struct fixture *f = set_up(test);
	u32 call, end;

	for (call = 0; call < SLOTS / 2; call++)
		KUNIT_ASSERT_NOT_NULL(test, add_unnamed(f, ip_of(0, call)));
	end = ks_arena_end(f->frames.index.arena);
	KUNIT_EXPECT_NULL(test, add_unnamed(f, ip_of(0, call)));
	KUNIT_EXPECT_EQ(test, ks_arena_end(f->frames.index.arena), end);
}

#define UNNAMED_CALLS 3000

static bool add_next_unnamed(struct ks_racer *racer, void *f)
{
	racer->position += !!add_unnamed(f, ip_of(0, racer->position));
	return racer->position < UNNAMED_CALLS;
}

static void name_and_maintain(struct kunit *test, void *arg)
{
	struct fixture *f = arg;

	KUNIT_EXPECT_TRUE(test, ks_frames_name(&f->frames, name_by_address, f));
	ks_test_maintain(test, &f->frames.index);
}

static void racers_leave_no_descriptor_unnamed(struct kunit *test)
{
	struct fixture *f = set_up(test);
	unsigned long ip;

	ks_test_race(test, add_next_unnamed, name_and_maintain, f);
	name_and_maintain(test, f);
	for (ip = ip_of(0, 0); ip < ip_of(0, UNNAMED_CALLS); ip += 5)
		KUNIT_ASSERT_TRUE(test, describes(f, find(f, ip), ip, ip));
}

/* Multiplying spreads a run of addresses too evenly to collide, so these are scattered. */
static unsigned long scattered(u32 key)
{
	return (u64)jhash_1word(key, 0) << 32 | key;
}

static u32 hash_scattered(void *unused, u32 key)
{
	return ks_frames_hash(scattered(key));
}

static bool is_address(unsigned long ip, void *address)
{
	return ip == *(unsigned long *)address;
}

static void tells_apart_addresses_with_one_hash(struct kunit *test)
{
	struct fixture *f = set_up(test);
	unsigned long first, second;
	u32 pair[2];

	ks_test_collide(test, hash_scattered, NULL, pair);
	first = scattered(pair[0]);
	second = scattered(pair[1]);
	KUNIT_EXPECT_TRUE(test, describes(f, add(f, first, 1), first, 1));
	KUNIT_EXPECT_NULL(test, find(f, second));
	KUNIT_EXPECT_TRUE(test, describes(f, add(f, second, 2), second, 2));
	KUNIT_EXPECT_EQ(test, ks_test_stats(&f->frames.index).probe_max, 2);
	ks_frames_drop(&f->frames, is_address, &first);
	KUNIT_EXPECT_NULL(test, find(f, first));
	KUNIT_EXPECT_TRUE(test, describes(f, find(f, second), second, 2));
}

#define MODULES 8
#define CALLS 100

static void agrees_with_the_model(struct kunit *test)
{
	u32 *names = ks_test_new(test, u32, MODULES * CALLS), step;
	struct rnd_state *random = ks_test_random(test);
	struct fixture *f = set_up(test);

	for (step = 0; step < 10000; step++) {
		u32 at = ks_below(random, MODULES * CALLS), dice = ks_below(random, 200);
		unsigned long ip = ip_of(at / CALLS, at % CALLS);
		struct ks_table_stats stats;

		if (!dice) {
			unload(f, at / CALLS);
			memset32(&names[rounddown(at, CALLS)], 0, CALLS);
			stats = ks_test_stats(&f->frames.index);
			KUNIT_ASSERT_TRUE(test, is_power_of_2(stats.slots));
			KUNIT_ASSERT_LE(test, 2 * stats.entries, stats.slots);
		} else if (dice < 100) {
			ks_test_maintain(test, &f->frames.index);
			KUNIT_ASSERT_NOT_NULL(test, add(f, ip, dice));
			names[at] = names[at] ?: dice;
		}
		if (names[at])
			KUNIT_ASSERT_TRUE(test, describes(f, find(f, ip), ip, names[at]));
		else
			KUNIT_ASSERT_NULL(test, find(f, ip));
	}
}

static const void *intern_call(void *table, u32 call)
{
	struct fixture *f = table;
	struct ks_frame draft = draft_at(f, ip_of(0, call), call);

	return ks_frames_add(&f->frames, &draft, 1) ? ks_frames_find(&f->frames, draft.ip) : NULL;
}

static void racers_agree_while_it_grows(struct kunit *test)
{
	struct fixture *f = set_up(test);

	ks_test_intern_racing(test, &(struct ks_interner){ f, intern_call, NULL, &f->frames.index },
			      5000);
}

/* Racers run the code of one module while the worker drops that of the one before. */
struct reloads {
	struct fixture *f;
	u32 module;
	atomic_t found;
};

#define RELOADS 20

static bool run_module(struct ks_racer *racer, void *arg)
{
	struct reloads *reloads = arg;
	u32 module = READ_ONCE(reloads->module), call = ks_below(&racer->random, CALLS);
	struct ks_frame *frame = add(reloads->f, ip_of(module, call), call % 4);

	if (frame && !describes(reloads->f, frame, ip_of(module, call), call % 4))
		racer->fault = "a descriptor is not that of its address";
	atomic_add(!!frame, &reloads->found);
	return module < RELOADS;
}

static void reload(struct kunit *test, void *arg)
{
	struct reloads *reloads = arg;
	u32 module = reloads->module;

	ks_test_maintain(test, &reloads->f->frames.index);
	if (atomic_read(&reloads->found) < (module + 1) * 3 * CALLS)
		return;
	WRITE_ONCE(reloads->module, module + 1);
	ks_wait_for_hooks();
	unload(reloads->f, module);
	KUNIT_EXPECT_NULL(test, find(reloads->f, ip_of(module, 0)));
}

static void racers_reuse_descriptors_as_they_are_dropped(struct kunit *test)
{
	struct reloads reloads = { set_up(test) };

	ks_test_race(test, run_module, reload, &reloads);
	/* A descriptor for each of two modules, and for each racer that lost. */
	KUNIT_EXPECT_LE(test, ks_arena_end(reloads.f->frames.index.arena),
			(2 + KS_RACERS) * CALLS * DIV_ROUND_UP(sizeof(struct ks_frame), KS_ARENA_UNIT));
}

/*
 * Everyone adds an address of their own under one name, and so wants the same
 * dropped descriptor. The worker checks and drops each address, and adds one too.
 */
struct namesakes {
	struct fixture *f;
	unsigned long added[KS_RACERS + 1];
	unsigned long drops, wrong;
	struct ks_racer worker;
};

static void add_namesake(struct namesakes *all, struct ks_racer *racer)
{
	struct ks_frame draft = draft_at(all->f, ip_of(racer->id, racer->position++ % CALLS), 0);

	/* Pairs with the release in drop_namesakes(). */
	if (smp_load_acquire(&all->added[racer->id]) || !ks_frames_add(&all->f->frames, &draft, 1))
		return;
	/* Pairs with the acquire in drop_namesakes(). */
	smp_store_release(&all->added[racer->id], draft.ip);
}

static bool add_namesakes_for_a_while(struct ks_racer *racer, void *all)
{
	add_namesake(all, racer);
	return ks_race_is_young(racer);
}

static void drop_namesakes(struct kunit *test, void *arg)
{
	struct namesakes *all = arg;
	u32 id;

	preempt_disable();
	add_namesake(all, &all->worker);
	preempt_enable();
	for (id = 0; id <= KS_RACERS; id++) {
		/* Pairs with the release in add_namesake(). */
		unsigned long ip = smp_load_acquire(&all->added[id]);

		if (!ip)
			continue;
		all->wrong += !describes(all->f, find(all->f, ip), ip, 0);
		all->drops++;
		unload(all->f, id);
		/* Pairs with the acquire in add_namesake(). */
		smp_store_release(&all->added[id], 0);
	}
	ks_test_maintain(test, &all->f->frames.index);
}

static void racers_never_share_a_dropped_descriptor(struct kunit *test)
{
	struct namesakes all = { .f = set_up(test), .worker.id = KS_RACERS };

	ks_test_race_nested(test, add_namesakes_for_a_while, drop_namesakes, &all);
	KUNIT_EXPECT_EQ(test, all.wrong, 0);
	KUNIT_EXPECT_GT(test, all.drops, SLOTS);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(maps_an_address_to_its_descriptor),
	KUNIT_CASE(a_present_descriptor_stays_and_costs_nothing),
	KUNIT_CASE(a_batch_stops_at_half_full_until_the_table_grows),
	KUNIT_CASE(another_module_at_the_address_inherits_nothing),
	KUNIT_CASE(reloading_a_module_takes_no_more_memory),
	KUNIT_CASE(a_descriptor_waits_for_its_name),
	KUNIT_CASE(a_full_table_takes_nothing_for_an_unnamed_descriptor),
	KUNIT_CASE(racers_leave_no_descriptor_unnamed),
	KUNIT_CASE(tells_apart_addresses_with_one_hash),
	KUNIT_CASE(agrees_with_the_model),
	KUNIT_CASE(racers_agree_while_it_grows),
	KUNIT_CASE(racers_reuse_descriptors_as_they_are_dropped),
	KUNIT_CASE_SLOW(racers_never_share_a_dropped_descriptor),
	{}
};

static struct kunit_suite frames_suite = {
	.name = "kallsites-frames",
	.test_cases = cases,
};

kunit_test_suite(frames_suite);
