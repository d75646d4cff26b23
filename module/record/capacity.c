// SPDX-License-Identifier: GPL-2.0
#include <linux/random.h>

#include "account.h"
#include "thinning.h"

/* How soon a site that has shrunk is exact again, at the latest. */
#define REVIEW_SECONDS 10

struct review {
	struct ks_quota quota;
	bool may_raise;
	bool thinning;
};

static int set_shift(struct ks_site *site, void *arg)
{
	struct review *review = arg;
	unsigned int shift = ks_quota_shift(&review->quota, site);

	if (!review->may_raise)
		shift = min_t(unsigned int, shift, site->shift);
	WRITE_ONCE(site->shift, shift);
	review->thinning |= shift;
	return 0;
}

static struct ks_profile *profile_of(struct ks_objects *objects)
{
	return container_of(objects, struct ks_profile, objects);
}

static u64 choose(struct ks_objects *objects, u64 entry)
{
	unsigned int shift = ks_site(&profile_of(objects)->sites, ks_entry_handle(entry))->shift;

	return ks_entry_is_thinned_by(entry, shift) ? ks_entry_thin(entry, shift, get_random_u32()) :
						      entry;
}

static void changed(struct ks_objects *objects, unsigned long address, u64 old, u64 new)
{
	struct ks_profile *profile = profile_of(objects);
	struct ks_site *site = ks_site(&profile->sites, ks_entry_handle(old));

	profile->capacity.futile = false;
	/* In this order, the Bloom filter lets the object's free through all the while. */
	ks_account_thinned(profile, address, old, new, site->shift);
	ks_account_slowly(profile, address, old, -1, KS_ALLOCS);
}

static const struct ks_thinner thinner = { choose, changed };

static bool is_recent(const struct ks_capacity *last)
{
	return ks_now() - last->when < REVIEW_SECONDS;
}

static bool may_relax(const struct ks_capacity *last, unsigned long entries, unsigned long limit)
{
	return last->thinning && (entries < last->entries - last->entries / 16 ||
				  limit > last->limit || !is_recent(last));
}

void ks_capacity_maintain(struct ks_profile *profile)
{
	struct ks_objects *objects = &profile->objects;
	struct ks_capacity *last = &profile->capacity;
	unsigned long limit = ks_objects_capacity(objects), entries = ks_objects_count(objects);
	struct review review = {
		.may_raise = entries > limit && !READ_ONCE(last->paused) &&
			     !(last->futile && is_recent(last)),
	};

	if (review.may_raise || may_relax(last, entries, limit)) {
		/* Aim below the limit, or the next object would start this again. */
		review.quota = ks_quota_for(&profile->sites, limit / 4 * 3);
		ks_sites_walk(&profile->sites, set_shift, &review);
		/* A CPU's counters remember whether their site has a shift. */
		ks_sites_flush(&profile->sites);
		last->futile = review.may_raise;
		if (review.may_raise && review.thinning)
			ks_objects_thin(objects, &thinner);
		last->thinning = review.thinning;
		last->entries = 0;
		last->limit = limit;
		last->when = ks_now();
	}
	last->entries = max(last->entries, ks_objects_count(objects));
	ks_objects_maintain(objects);
}
