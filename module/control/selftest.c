// SPDX-License-Identifier: GPL-2.0
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/ktime.h>

#include "hooks/probes.h"
#include "kernel/ram.h"
#include "record/entry.h"
#include "record/profile.h"
#include "recording.h"
#include "selftest.h"
#include "stack/origin.h"
#include "stack/text.h"
#include "stack/unwinder.h"

/* The first round is a walk, and the second follows its trail. */
#define ROUNDS		2
/* A hook that is broken fails every time. */
#define ATTEMPTS	4
/* Room for the unwinder's own frames, too. */
#define LIST_ROOM	(KS_MAX_DEPTH + 8)

enum outcome {
	PASSED,
	NOT_RUN,	/* for want of memory, because of another tracer, or as the kind is off */
	UNSEEN,
	SEEN_TWICE,
	WRONG_SIZE,
	WRONG_STACK,
	PAGES_SEEN,
	FREE_UNSEEN,
};

static const char *const complaints[] __initconst = {
	[UNSEEN]	= "was not seen",
	[SEEN_TWICE]	= "was seen twice",
	[WRONG_SIZE]	= "got the wrong size",
	[WRONG_STACK]	= "got the wrong stack",
	[PAGES_SEEN]	= "had its pages counted as well",
	[FREE_UNSEEN]	= "was not seen to be freed",
};

static u64 __init entry_at(unsigned long address)
{
	guard(irqsave)();
	return ks_objects_find(&ks_profile_locked()->objects, address);
}

static unsigned long __init count(enum ks_stat first, enum ks_stat last)
{
	struct ks_stats stats;
	unsigned long sum = 0;

	ks_profile_read_stats(ks_profile_locked(), &stats);
	while (first <= last)
		sum += stats.counts[first++];
	return sum;
}

/* A BPF program or a return probe on the allocator puts its trampoline in front of the caller. */
static bool __init stack_can_be_judged(const struct ks_context *context)
{
	unsigned long flags;

	guard(preempt)();
	return context->cut != KS_CUT_MEMORY &&
	       (!context->depth || ks_text_find(context->frames[0]->ip, &flags));
}

/* The trial's function has returned, but the frames beyond its caller are still there. */
static bool __init stack_is_right(const struct ks_context *context, unsigned long caller)
{
	static unsigned long list[LIST_ROOM] __initdata;
	unsigned int length, at = 0, frame;
	unsigned long flags;

	if (context->depth < 3 || context->frames[1]->ip != caller)
		return false;
	guard(irqsave)();
	length = ks_unwind(list, LIST_ROOM, NULL);
	while (at < length && list[at] != context->frames[2]->ip)
		at++;
	if (at == length)
		return false;
	/* Generated code has one descriptor for all its addresses. */
	for (frame = 2; frame < context->depth && at < length; frame++, at++)
		if (context->frames[frame]->ip != list[at] && ks_text_find(list[at], &flags))
			return false;
	return true;
}

static bool __init pages_are_recorded(const void *memory)
{
	unsigned long pfn = memory ? ks_pfn_of((unsigned long)memory) : KS_NOT_RAM;

	return pfn != KS_NOT_RAM && entry_at((unsigned long)compound_head(pfn_to_page(pfn)));
}

static enum outcome __init judge_record(const struct ks_trial *trial, const struct ks_round *round)
{
	u64 entry = entry_at(round->address);
	const struct ks_site *site;

	if (!entry)
		return UNSEEN;
	site = ks_site(&ks_profile_locked()->sites, ks_entry_handle(entry));
	if (site->key.kind != trial->kind || ks_entry_size(entry) != round->size ||
	    ks_entry_amount(&site->key, entry).bytes != round->bytes ||
	    (round->fills_slot && !site->fills_slots))
		return WRONG_SIZE;
	if (!stack_can_be_judged(site->key.context))
		return NOT_RUN;
	if (!stack_is_right(site->key.context, round->caller))
		return WRONG_STACK;
	return pages_are_recorded(round->memory) ? PAGES_SEEN : PASSED;
}

static noinline enum outcome __init run_round(const struct ks_trial *trial, struct kmem_cache *cache)
{
	struct ks_round round = { .cache = cache };
	unsigned long missed = count(KS_MISSED_FREES, KS_MISSED_FREES);
	unsigned long dropped = count(0, KS_DROP_REASONS - 1);
	enum outcome outcome;

	trial->get(&round);
	if (!round.objects[0])
		return NOT_RUN;
	outcome = judge_record(trial, &round);
	if (outcome == UNSEEN && (count(0, KS_DROP_REASONS - 1) != dropped || ks_probes_disarmed()))
		outcome = NOT_RUN;
	else if (count(KS_MISSED_FREES, KS_MISSED_FREES) != missed)
		outcome = SEEN_TWICE;
	trial->put(&round);
	return outcome ?: entry_at(round.address) ? FREE_UNSEEN : PASSED;
}

/* Returns the first complaint, as a missed free makes the next round look wrong too. */
static enum outcome __init run_trial(const struct ks_trial *trial, struct kmem_cache *cache)
{
	unsigned int passed = 0, failed = 0, not_run = 0;
	enum outcome outcome, first = PASSED;

	while (passed < ROUNDS) {
		outcome = run_round(trial, cache);
		if (outcome == PASSED) {
			passed++;
			continue;
		}
		if (outcome == NOT_RUN) {
			if (++not_run == ATTEMPTS)
				return NOT_RUN;
		} else {
			first = first ?: outcome;
			if (++failed == ATTEMPTS)
				return first;
			passed = 0;
		}
		ks_profile_maintain(ks_profile_locked());
	}
	return PASSED;
}

/* Only this task is recorded, with no other filter or rule, and our own code counts. */
static int __init apply_for_test(const struct ks_selftest *result, unsigned int track)
{
	struct ks_config *draft = ks_config_draft();
	unsigned long max_memory = draft->max_memory;

	ks_config_set_defaults(draft);
	draft->max_memory = max_memory;
	draft->track = track;
	draft->filter_pid = current->pid;
	draft->records_own = true;
	draft->selftest = *result;
	return ks_config_apply(draft);
}

static int __init attach_all(struct ks_selftest *result)
{
	unsigned int wanted = ks_config_locked()->track, attached = 0, kind;

	if (wanted & BIT(KS_USER))
		wanted |= BIT(KS_PAGE);
	for (kind = 0; kind < KS_KINDS; kind++) {
		int err = ks_probes_attach(BIT(kind));

		if (!err) {
			attached |= BIT(kind);
		} else if (err == -ENOENT || err == -EINVAL) {
			/* The function is not there, or cannot be traced. */
			pr_warn("self-test: %s memory is not recorded\n", ks_kind_names[kind]);
			result->failed_kinds |= BIT(kind);
		} else if (wanted & BIT(kind)) {
			return err;
		}
	}
	return apply_for_test(result, attached);
}

static int __init run_trials(struct ks_selftest *result, struct kmem_cache *cache)
{
	const struct ks_trial *trial = ks_trials;
	int err = 0;

	while (trial->name && !err) {
		enum outcome outcome = ks_config_locked()->track & BIT(trial->kind) ?
				       run_trial(trial, cache) : NOT_RUN;
		enum ks_kind culprit = outcome == PAGES_SEEN ? KS_PAGE : trial->kind;

		if (outcome <= NOT_RUN) {
			result->passed += outcome == PASSED;
			result->not_run += outcome == NOT_RUN;
			trial++;
			continue;
		}
		if (outcome == WRONG_STACK && KS_OWN_WALK && !result->walk_failed) {
			pr_warn("self-test: %s %s, so the kernel's unwinder does every walk\n",
				trial->name, complaints[outcome]);
			result->walk_failed = true;
		} else {
			pr_warn("self-test: %s %s, so %s memory is not recorded\n", trial->name,
				complaints[outcome], ks_kind_names[culprit]);
			result->failed_kinds |= BIT(culprit);
		}
		/* Then the same trial again. */
		err = apply_for_test(result, ks_config_locked()->track);
	}
	return err;
}

/* Another cache may get its address, so its end must make the trails void. */
static void __init destroy_cache(struct ks_selftest *result, struct kmem_cache *cache)
{
	u64 generation = atomic64_read(&ks_generation);

	kmem_cache_destroy(cache);
	if (ks_config_locked()->active & BIT(KS_SLAB) && generation == atomic64_read(&ks_generation)) {
		pr_warn("self-test: kmem_cache_destroy was not seen, so slab memory is not recorded\n");
		result->failed_kinds |= BIT(KS_SLAB);
	}
}

/* A cache with a constructor is never merged, so its first object needs a new slab. */
static void construct(void *object)
{
}

int __init ks_selftest(void)
{
	static struct ks_config settings __initdata;
	struct ks_selftest result = {};
	struct kmem_cache *cache;
	struct ks_config *draft;
	ktime_t began;
	int err;

	settings = *ks_config_locked();
	cache = kmem_cache_create("kallsites_selftest", KS_TRIAL_SIZE, 0, 0, construct);
	if (!cache)
		return -ENOMEM;
	err = attach_all(&result);
	began = ktime_get();
	err = err ?: run_trials(&result, cache);
	result.microseconds = ktime_us_delta(ktime_get(), began);
	destroy_cache(&result, cache);
	if (err)
		return err;

	draft = ks_config_draft();
	settings.parity = draft->parity;
	settings.selftest = result;
	*draft = settings;
	return ks_config_apply(draft) ?: ks_recording_reset();
}
