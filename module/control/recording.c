// SPDX-License-Identifier: GPL-2.0
#include "hooks/private.h"
#include "hooks/probes.h"
#include "record/account.h"
#include "record/merge.h"
#include "record/review/pieces.h"
#include "record/review/taken.h"
#include "recording.h"
#include "scan/scan.h"
#include "survey/survey.h"

void ks_recording_follow_sites(const struct ks_sites *sites)
{
	ks_survey_follow(ks_last_survey.survey, sites);
	ks_scan_follow_sites(sites);
}

void ks_recording_drop_pools(const struct module *module)
{
	unsigned int pools = ks_private_pools_detach(module);

	if (pools)
		ks_forget_pieces(ks_profile_locked(), pools, ks_recording_follow_sites);
}

int ks_config_apply(struct ks_config *draft)
{
	unsigned int old_track = ks_config_locked()->track;
	struct ks_profile *profile = ks_profile_locked();
	int err;

	draft->track &= ~draft->selftest.failed_kinds;
	if (draft->selftest.failed_kinds & BIT(KS_PAGE))
		draft->track &= ~BIT(KS_USER);
	draft->active = profile && draft->recording ? draft->track : 0;
	/* Some user pages are known only by their stacks. */
	if (draft->active & BIT(KS_USER))
		draft->active |= BIT(KS_PAGE);
	if (draft->records_own)
		draft->active &= ~draft->selftest.tried_kinds;
	draft->quick = draft->split || draft->verify_stacks || ks_config_selects(draft) ||
		       draft->selftest.walk_failed ? 0 : draft->active;
	draft->named = draft->filter_module.count || draft->filter_function.count ||
		       ks_rules_use_names(&draft->rules);
	WRITE_ONCE(ks_budget.limit, draft->max_memory);
	if (!profile) {
		rcu_assign_pointer(ks_config, draft);
		return 0;
	}

	err = ks_probes_attach(draft->track);
	if (err) {
		ks_probes_detach_except(old_track);
		return err;
	}
	if (ks_config_omits(draft) || ks_config_omits(ks_config_locked()) ||
	    draft->track & ~old_track)
		ks_profile_note_gap(profile);
	else if (old_track & ~draft->track)
		profile->breaks++;
	if (!(draft->track & BIT(KS_SLAB)) ||
	    strcmp(draft->texts[KS_TEXT_POOLS], ks_config_locked()->texts[KS_TEXT_POOLS]))
		ks_recording_drop_pools(NULL);
	if (!draft->sample && ks_config_locked()->sample)
		ks_bloom_saturate(&profile->sampled);
	if (draft->sample && !static_key_enabled(&ks_sampling)) {
		static_branch_enable(&ks_sampling);
		synchronize_rcu();
	}
	rcu_assign_pointer(ks_config, draft);
	synchronize_rcu();
	if (!draft->sample)
		static_branch_disable(&ks_sampling);
	/* Before the next draft brings the old parity back. */
	ks_forget_trails();

	ks_probes_detach_except(draft->track);
	if (old_track & ~draft->track)
		ks_forget_kinds(profile, old_track & ~draft->track, ks_recording_follow_sites);
	ks_private_pools_attach();
	return 0;
}

static int start_profile(void)
{
	struct ks_profile *old = ks_profile_locked(), *profile = ks_profile_create(ks_lost_object);

	if (!profile)
		return -ENOMEM;
	if (old)
		profile->breaks = old->breaks + 1;
	else
		/* Always keep room for a second one, which a reset needs. */
		ks_budget.spare = ks_budget_kept(&ks_budget);
	profile->gaps = ks_config_omits(ks_config_locked());
	if (!ks_config_locked()->sample)
		ks_bloom_saturate(&profile->sampled);
	profile->earlier_probe_misses = ks_probes_missed();
	ks_scan_discard(NULL);
	ks_survey_discard(NULL);
	ks_profile_publish(profile);
	ks_meminfo_read(&profile->meminfo);
	return 0;
}

int ks_recording_reset(void)
{
	struct ks_object_walk walk;
	struct ks_profile *old;
	int err = start_profile();

	if (!err || !ks_profile_locked())
		return err;
	if (ks_last_scan.findings)
		ks_scan_discard("its memory was needed for a reset");
	if (ks_last_survey.survey)
		ks_survey_discard("its memory was needed for a reset");
	/* A table that is being replaced, or has just been, takes its room twice. */
	old = ks_profile_get();
	ks_objects_walk_begin(&old->objects, &walk);
	ks_stacks_lock_trails(&old->stacks);
	rcu_barrier();
	err = start_profile();
	ks_stacks_unlock_trails(&old->stacks);
	ks_objects_walk_end(&walk);
	ks_profile_put(old);
	return err;
}

void ks_recording_end(void)
{
	ks_private_pools_detach(NULL);
	ks_probes_detach_except(0);
	ks_profile_publish(NULL);
	ks_scan_discard(NULL);
	ks_survey_discard(NULL);
}

void ks_recording_review(void)
{
	ks_review_taken(ks_profile_locked());
	ks_review_pieces(ks_profile_locked());
}

void ks_recording_check(void)
{
	if (ks_probes_disarmed())
		ks_profile_note_gap(ks_profile_locked());
}

unsigned long ks_recording_stats(struct ks_stats *stats)
{
	struct ks_profile *profile = ks_profile_locked();
	unsigned long dropped = 0;
	unsigned int i;

	ks_profile_read_stats(profile, stats);
	stats->counts[KS_DROP_PROBE_MISSED] += ks_probes_missed() - profile->earlier_probe_misses;
	for (i = 0; i < KS_DROP_REASONS; i++)
		dropped += stats->counts[i];
	return dropped;
}
