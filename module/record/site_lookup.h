/* SPDX-License-Identifier: GPL-2.0 */
/* From an event to its site: by a trail if one fits, or else by a walk. Hook context. */
#ifndef KS_SITE_LOOKUP_H
#define KS_SITE_LOOKUP_H

#include "event.h"
#include "profile.h"

/* An answer is a site's handle, or one of these. */
#define KS_ANSWER_IGNORE	BIT(KS_HANDLE_BITS)	/* filtered, our own, or counted elsewhere */
#define KS_ANSWER_UNWIND	(KS_ANSWER_IGNORE + 1)	/* ask the kernel's unwinder */
#define KS_ANSWER_DROP		(KS_ANSWER_IGNORE + 2)	/* plus the reason */

/* The state in a trail's key: all else that the answer depends on. */
#define KS_STATE_LEVEL_SHIFT	1	/* above the config's parity */
#define KS_STATE_KIND_SHIFT	3
#define KS_STATE_FAILED		BIT(6)
#define KS_STATE_UNWOUND	BIT(7)	/* the trail is over the unwinder's list */
#define KS_STATE_OWNER_SHIFT	8

u32 ks_lookup_site_slowly(struct ks_profile *profile, const struct ks_config *config,
			  struct ks_event event, unsigned long address, size_t bytes);

static __always_inline enum ks_level ks_level(void)
{
	if (likely(in_task()))
		return KS_TASK;
	return in_hardirq() ? KS_HARDIRQ : KS_SOFTIRQ;
}

static __always_inline struct ks_trail_key ks_trail_key(const struct ks_config *config,
							const struct ks_event *event)
{
	return (struct ks_trail_key){
		.what = event->variant,
		/* Where there is an origin, all code lies in one 4 GiB. */
		.where = event->call_site ^ event->origin.ip << 32,
		.state = atomic64_read(&ks_generation) + config->parity +
			 (event->kind << KS_STATE_KIND_SHIFT) + (ks_level() << KS_STATE_LEVEL_SHIFT),
	};
}

static __always_inline u32 ks_follow(struct ks_profile *profile, const struct ks_trail_key *key,
				     const struct ks_origin *origin)
{
	const struct ks_trails *trails = rcu_dereference_sched(profile->stacks.trails);

	if (KS_CHAIN_WALK)
		return ks_trails_follow_chain(trails, key, origin->bp, ks_real_return_address);
	return ks_trails_follow(trails, key, origin->sp, origin->bp, ks_real_return_address);
}

/* Never answers %KS_ANSWER_UNWIND. */
static __always_inline u32 ks_lookup_site(struct ks_profile *profile, const struct ks_config *config,
					  const struct ks_event *event, unsigned long address,
				     size_t bytes)
{
	if (KS_OWN_WALK && likely(config->quick & BIT(event->kind)) && likely(address)) {
		struct ks_trail_key key = ks_trail_key(config, event);
		u32 answer = ks_follow(profile, &key, &event->origin);

		if (likely(answer != KS_TRAIL_MISS && answer <= KS_ANSWER_IGNORE)) {
			__this_cpu_inc(profile->stats->counts[KS_WALKS]);
			return answer;
		}
	}
	/*
	 * A copy field by field, so that the hook can keep its own in registers. The quick path
	 * would pay to zero a variable for it, or for a stack protector if its address were taken.
	 */
	return ks_lookup_site_slowly(profile, config, (struct ks_event){
		.origin = { event->origin.ip, event->origin.sp, event->origin.bp },
		.call_site = event->call_site, .variant = event->variant, .cache = event->cache,
		.gfp = event->gfp, .kind = event->kind, .order = event->order,
	}, address, bytes);
}

#endif /* KS_SITE_LOOKUP_H */
