/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What hooks do to the profile. Call these with preemption off, in any context.
 * They never sleep, allocate or wait. entry.h explains addresses and sizes.
 *
 * An allocation is offered to ks_sample(), and then recorded by ks_record(). The
 * busiest hooks call the two from separate functions, so that an allocation which
 * is passed over pays for no stack frame. The others call ks_record_object().
 */
#ifndef KS_RECORD_H
#define KS_RECORD_H

#include "account.h"
#include "random.h"
#include "site_lookup.h"

void ks_record_init(void);
void ks_record_object(struct ks_event *event, unsigned long address, size_t size, size_t bytes);
void ks_record_objects(struct ks_event *event, void *const *objects, size_t count, size_t size,
		       size_t bytes);
/* Whether a trail already says that the event will be ignored. */
bool ks_record_would_ignore(const struct ks_event *event);

void __ks_record_free(unsigned long address);
void ks_record_frees(void *const *objects, size_t count);
/* The object has a new size, if that fits the same bytes. A vmalloc area may shrink. */
void ks_record_resize(unsigned long address, size_t size);
/* The object's owner has learned the size of its slot, and may use all of it. */
void ks_record_slot_use(unsigned long address);
/* A device has been given the page, and may be the only one to know of it. */
void ks_record_device_use(unsigned long address);
/* The page was part of a block of @order, and is an object of its own from now on. */
void ks_record_split(unsigned long address, unsigned int order);
/* The object at @from, which nobody can free meanwhile, has a copy at @to. */
void ks_record_copy(unsigned long from, unsigned long to);
void ks_record_drop(enum ks_stat reason);

static __always_inline bool ks_tracks(enum ks_kind kind)
{
	return rcu_dereference_sched(ks_config)->track & BIT(kind);
}

/*
 * Returns the config to record by, or NULL to pass the object over. The chance
 * of the first is @bytes / sample.
 */
static __always_inline const struct ks_config *ks_sample(unsigned long address, size_t bytes)
{
	const struct ks_config *config = rcu_dereference_sched(ks_config);

	if (static_branch_unlikely(&ks_sampling) &&
	    likely(reciprocal_scale(ks_random_u32(), config->sample) >= bytes && address))
		return NULL;
	return config;
}

/*
 * Returns false in an NMI, which could have broken into an update of counters. Otherwise turns
 * interrupts off. Probes are attached only while there is a profile.
 */
static __always_inline bool ks_enter(struct ks_profile **profile, unsigned long *flags)
{
	if (unlikely(in_nmi())) {
		ks_record_drop(KS_DROP_NMI);
		return false;
	}
	local_irq_save(*flags);
	*profile = rcu_dereference_sched(ks_profile);
	return true;
}

/* The objects of one event share a search for their site. */
static __always_inline u32 ks_answer_for(struct ks_profile *profile, const struct ks_config *config,
					 struct ks_event *event, unsigned long address, size_t bytes)
{
	if (event->profile != profile || event->config != config) {
		event->answer = ks_lookup_site(profile, config, event, address, bytes);
		event->profile = profile;
		event->config = config;
	}
	return event->answer;
}

static __always_inline void ks_settle(struct ks_profile *profile, u32 answer, unsigned long address,
				      size_t size, time64_t now)
{
	if (unlikely(answer >= KS_ANSWER_IGNORE)) {
		if (answer >= KS_ANSWER_DROP)
			ks_count(profile, answer - KS_ANSWER_DROP);
	} else if (unlikely(!address)) {
		ks_site_pcp_counters(&profile->sites, ks_site(&profile->sites, answer))[KS_FAILED]++;
	} else if (unlikely(size >= KS_MAX_SIZE)) {
		ks_count(profile, KS_DROP_TOO_LARGE);
	} else {
		ks_add_object(profile, address, ks_entry(answer, size, now));
	}
}

/* An object of @size got @bytes at @address, or the allocation failed if that is 0. */
static __always_inline void ks_record(const struct ks_config *config, const struct ks_event *event,
				      unsigned long address, size_t size, size_t bytes)
{
	struct ks_profile *profile;
	unsigned long flags;
	u32 answer;

	if (!ks_enter(&profile, &flags))
		return;
	answer = ks_lookup_site(profile, config, event, address, bytes);
	ks_settle(profile, answer, address, size, ks_now());
	local_irq_restore(flags);
}

static __always_inline bool ks_may_be_recorded(unsigned long address)
{
	return !static_branch_unlikely(&ks_sampling) ||
	       unlikely(ks_bloom_may_hold(&rcu_dereference_sched(ks_profile)->sampled, address));
}

/* Call this before the allocator can hand the address out again. It may be NULL. */
static __always_inline void ks_record_free(unsigned long address)
{
	if (ks_may_be_recorded(address))
		__ks_record_free(address);
}

#endif /* KS_RECORD_H */
