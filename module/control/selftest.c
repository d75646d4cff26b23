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
	STILL_COUNTED,
	FREE_UNSEEN,
};

static const char *const complaints[] = {
	[UNSEEN]	= "was not seen",
	[SEEN_TWICE]	= "was seen twice",
	[WRONG_SIZE]	= "got the wrong size",
	[WRONG_STACK]	= "got the wrong stack",
	[PAGES_SEEN]	= "had its pages counted as well",
	[STILL_COUNTED]	= "still counted as the kernel's",
	[FREE_UNSEEN]	= "was not seen to be freed",
};

static u64 entry_at(unsigned long address)
{
	guard(irqsave)();
	return ks_objects_find(&ks_profile_locked()->objects, address);
}

/* A BPF program or a return probe on the allocator puts its trampoline in front of the caller. */
static bool stack_can_be_judged(const struct ks_context *context)
{
	unsigned long flags;

	guard(preempt)();
	return context->cut != KS_CUT_MEMORY &&
	       (!context->depth || ks_text_find(context->frames[0]->ip, &flags));
}

/* The trial's function has returned, but the frames beyond its caller are still there. */
static bool stack_is_right(const struct ks_context *context, unsigned long caller)
{
	static unsigned long list[LIST_ROOM];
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

static bool pages_are_recorded(const void *memory)
{
	unsigned long pfn = memory ? ks_pfn_of((unsigned long)memory) : KS_NOT_RAM;

	return pfn != KS_NOT_RAM && entry_at((unsigned long)compound_head(pfn_to_page(pfn)));
}

static enum outcome judge_record(const struct ks_trial *trial, const struct ks_round *round)
{
	u64 entry = entry_at(round->address);
	const struct ks_site *site;

	if (!entry)
		return UNSEEN;
	site = ks_site(&ks_profile_locked()->sites, ks_entry_handle(entry));
	if (site->key.kind != trial->kind || ks_entry_size(entry) != round->size ||
	    ks_entry_amount(&site->key, entry).bytes != round->bytes ||
	    (round->fills_slot && !site->fills_slots) || (round->for_device && !site->for_devices))
		return WRONG_SIZE;
	if (!stack_can_be_judged(site->key.context))
		return NOT_RUN;
	if (!stack_is_right(site->key.context, round->caller))
		return WRONG_STACK;
	return pages_are_recorded(round->memory) ? PAGES_SEEN : PASSED;
}

static enum outcome judge_cession(const struct ks_trial *trial, struct ks_round *round)
{
	if (!trial->cede(round))
		return NOT_RUN;
	return entry_at(round->address) ? STILL_COUNTED : PASSED;
}

static noinline enum outcome run_round(const struct ks_trial *trial, const struct ks_fixture *fixture)
{
	struct ks_round round = { .cache = fixture->cache, .inode = fixture->inode };
	struct ks_stats before, after;
	unsigned long dropped = ks_recording_stats(&before);
	enum outcome outcome;

	trial->get(&round);
	if (!round.objects[0])
		return NOT_RUN;
	outcome = judge_record(trial, &round);
	dropped = ks_recording_stats(&after) - dropped;
	if (outcome == UNSEEN && (dropped || ks_probes_disarmed()))
		outcome = NOT_RUN;
	else if (after.counts[KS_MISSED_FREES] != before.counts[KS_MISSED_FREES])
		outcome = SEEN_TWICE;
	else if (outcome == PASSED && trial->cede)
		outcome = judge_cession(trial, &round);
	trial->put(&round);
	return outcome ?: entry_at(round.address) ? FREE_UNSEEN : PASSED;
}

/* Returns the first complaint, as a missed free makes the next round look wrong too. */
static enum outcome run_trial(const struct ks_trial *trial, const struct ks_fixture *fixture)
{
	unsigned int passed = 0, failed = 0, not_run = 0;
	enum outcome outcome, first = PASSED;

	while (passed < ROUNDS) {
		outcome = run_round(trial, fixture);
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

/*
 * Only this task is recorded, with no other filter or rule, and our own code counts.
 * A sample of 1 misses nothing, and unlike 0 it leaves the Bloom filter of use.
 */
static int apply_for_test(const struct ks_config *settings, unsigned int track)
{
	struct ks_config *draft = ks_config_draft();
	bool samples = draft->sample;

	ks_config_set_defaults(draft);
	draft->max_memory = settings->max_memory;
	draft->track = track;
	draft->sample = samples;
	draft->filter_pid = current->pid;
	draft->records_own = true;
	draft->selftest = settings->selftest;
	return ks_config_apply(draft);
}

static int apply_settings(const struct ks_config *settings, bool recording)
{
	struct ks_config *draft = ks_config_draft();
	unsigned int parity = draft->parity;

	*draft = *settings;
	draft->parity = parity;
	draft->recording = recording;
	return ks_config_apply(draft);
}

/*
 * Attach all that @settings need, so that no later step can fail, and any other kind that
 * has not been tried. Returns the kinds that are attached, or an error.
 */
static int attach(struct ks_config *settings)
{
	unsigned int needed = ks_probes_kinds(settings->track), attached = 0, kind;
	struct ks_selftest *result = &settings->selftest;

	for (kind = 0; kind < KS_KINDS; kind++) {
		bool tried = result->tried_kinds & BIT(kind);
		int err;

		if (result->failed_kinds & BIT(kind) || (tried && !(needed & BIT(kind))))
			continue;
		err = ks_probes_attach(BIT(kind));
		if (!err) {
			attached |= BIT(kind);
		} else if (!tried && (err == -ENOENT || err == -EINVAL)) {
			/* The function is not there, or cannot be traced. */
			pr_warn("self-test: %s memory is not recorded\n", ks_kind_names[kind]);
			result->failed_kinds |= BIT(kind);
		} else if (needed & BIT(kind)) {
			return err;
		}
	}
	return attached;
}

/* Our walk is to blame for a wrong stack only if the kernel's unwinder does better. */
static enum outcome retry_with_unwinder(struct ks_config *settings, const struct ks_trial *trial,
					const struct ks_fixture *fixture)
{
	enum outcome outcome = WRONG_STACK;

	settings->selftest.walk_failed = true;
	if (!apply_for_test(settings, ks_config_locked()->track))
		outcome = run_trial(trial, fixture);
	if (outcome == WRONG_STACK)
		settings->selftest.walk_failed = false;
	else
		pr_warn("self-test: %s %s, so the kernel's unwinder does every walk\n", trial->name,
			complaints[WRONG_STACK]);
	return outcome;
}

static int run_trials(struct ks_config *settings, const struct ks_fixture *fixture)
{
	struct ks_selftest *result = &settings->selftest;
	const struct ks_trial *trial = ks_trials;
	int err = 0;

	while (trial < ks_trials + ks_trial_count && !err) {
		enum outcome outcome = ks_config_locked()->active & BIT(trial->kind) ?
				       run_trial(trial, fixture) : NOT_RUN;
		enum ks_kind culprit;

		if (outcome == WRONG_STACK && KS_OWN_WALK && !result->walk_failed)
			outcome = retry_with_unwinder(settings, trial, fixture);
		if (outcome <= NOT_RUN) {
			result->passed += outcome == PASSED && !trial->stands_in;
			trial++;
			continue;
		}
		culprit = outcome == PAGES_SEEN ? KS_PAGE : trial->kind;
		pr_warn("self-test: %s %s, so %s memory is not recorded\n", trial->name,
			complaints[outcome], ks_kind_names[culprit]);
		result->failed_kinds |= BIT(culprit);
		/* Then the same trial again, if its kind is still on. */
		err = apply_for_test(settings, ks_config_locked()->track);
	}
	result->not_run = ks_trial_count - result->passed;
	return err;
}

/* Another cache may get the address of the fixture's, so its end must make the trails void. */
static void destroy_fixture(struct ks_selftest *result, struct ks_fixture *fixture)
{
	u64 generation = atomic64_read(&ks_generation);

	ks_fixture_destroy(fixture);
	if (ks_config_locked()->active & BIT(KS_SLAB) && generation == atomic64_read(&ks_generation)) {
		pr_warn("self-test: kmem_cache_destroy was not seen, so slab memory is not recorded\n");
		result->failed_kinds |= BIT(KS_SLAB);
	}
}

/* While nothing is recorded. Unlike a reset, this needs no room for a second profile. */
static void erase_trials(unsigned int kinds, const struct ks_stats *before)
{
	struct ks_profile *profile = ks_profile_locked();
	struct ks_stats now;
	unsigned int i;

	ks_forget_kinds(profile, kinds, ks_recording_follow_sites);
	/* The filter still counts them, and their addresses are the next to be used again. */
	if (ks_config_locked()->sample && kinds == BIT(KS_KINDS) - 1)
		ks_bloom_clear(&profile->sampled);
	ks_profile_read_stats(profile, &now);
	for (i = 0; i < KS_STATS; i++)
		this_cpu_sub(profile->stats->counts[i], now.counts[i] - before->counts[i]);
}

static int try_and_apply(struct ks_config *settings)
{
	struct ks_selftest *result = &settings->selftest;
	unsigned int old_track = ks_config_locked()->track, on_trial;
	ktime_t began = ktime_get();
	struct ks_fixture fixture;
	struct ks_stats before;
	int attached, err;

	ks_profile_read_stats(ks_profile_locked(), &before);
	attached = attach(settings);
	err = attached < 0 ? attached : ks_fixture_create(&fixture);
	if (err) {
		ks_probes_detach_except(old_track);
		return err;
	}
	on_trial = attached & ~result->tried_kinds;
	/* The trials of the page cache expect a record to end, not to become a user page's. */
	if (on_trial & BIT(KS_PAGE))
		old_track &= ~BIT(KS_USER);
	err = apply_for_test(settings, old_track | attached) ?: run_trials(settings, &fixture);
	destroy_fixture(result, &fixture);
	result->tried_kinds |= on_trial | result->failed_kinds;

	err = err ?: apply_settings(settings, false);
	if (err)
		return err;
	erase_trials(on_trial, &before);
	result->microseconds += ktime_us_delta(ktime_get(), began);
	return apply_settings(settings, settings->recording);
}

int ks_selftest_and_apply(struct ks_config *draft)
{
	struct ks_config *settings;
	int err;

	if (!ks_profile_locked() || !(ks_probes_kinds(draft->track) & ~draft->selftest.tried_kinds))
		return ks_config_apply(draft);
	/* The test's own configs take the place of @draft. */
	settings = ks_budget_alloc(&ks_budget, sizeof(*settings));
	if (!settings)
		return -ENOMEM;
	*settings = *draft;
	err = try_and_apply(settings);
	ks_budget_free(&ks_budget, settings, sizeof(*settings));
	return err;
}

int __init ks_selftest(void)
{
	struct ks_profile *profile = ks_profile_locked();
	int err = ks_selftest_and_apply(ks_config_draft());

	if (err)
		return err;
	/* The recording begins only now. */
	ks_profile_baseline(profile);
	profile->created = profile->baseline;
	profile->gaps = ks_config_omits(ks_config_locked());
	profile->earlier_probe_misses = ks_probes_missed();
	ks_meminfo_read(&profile->meminfo);
	return 0;
}
