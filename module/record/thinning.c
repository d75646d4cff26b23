// SPDX-License-Identifier: GPL-2.0
#include "thinning.h"

/* A sample of half this many still sizes a site to about 2%. */
#define MIN_RECLAIMABLE_ORDER	12
#define MAX_ORDER_OF_OBJECTS	40

/* The objects of all sites, by whether they are reclaimable and by the log2 of their number. */
struct demand {
	u64 objects[2][MAX_ORDER_OF_OBJECTS + 1];
};

/* The entries that a site needs to be exact. For pages, this is an upper bound. */
static u64 entries_of(const struct ks_site *site)
{
	u64 bytes = max_t(s64, atomic64_read(&site->counters[KS_BYTES]), 0);
	u64 entries = site->key.kind == KS_PAGE ? PFN_UP(bytes) :
		      ks_whole_objects(&site->key, ks_site_objects(site));

	if (site->key.sample)
		entries = min(entries, bytes / site->key.sample);
	return min(entries, BIT_ULL(MAX_ORDER_OF_OBJECTS));
}

static int add_demand(struct ks_site *site, void *arg)
{
	u64 entries = entries_of(site);
	struct demand *demand = arg;

	demand->objects[site->key.reclaimable][order_base_2(entries)] += entries;
	return 0;
}

static u64 entries_kept(const struct demand *demand, const struct ks_quota *quota)
{
	unsigned int class, order;
	u64 entries = 0;

	for (class = 0; class < ARRAY_SIZE(quota->order); class++)
		for (order = 0; order <= MAX_ORDER_OF_OBJECTS; order++)
			entries += demand->objects[class][order] >>
				   ks_shift_for(BIT_ULL(order), quota->order[class]);
	return entries;
}

struct ks_quota ks_quota_for(struct ks_sites *sites, unsigned long room)
{
	struct ks_quota quota = { { MAX_ORDER_OF_OBJECTS, MAX_ORDER_OF_OBJECTS } };
	unsigned int *unreclaimable = &quota.order[false], *reclaimable = &quota.order[true];
	struct demand demand = {};

	ks_sites_flush(sites);
	ks_sites_walk(sites, add_demand, &demand);
	while (*reclaimable > MIN_RECLAIMABLE_ORDER && entries_kept(&demand, &quota) > room)
		--*reclaimable;
	while (*unreclaimable && entries_kept(&demand, &quota) > room) {
		--*unreclaimable;
		*reclaimable = min(*reclaimable, *unreclaimable);
	}
	return quota;
}

unsigned int ks_quota_shift(const struct ks_quota *quota, const struct ks_site *site)
{
	return ks_shift_for(entries_of(site), quota->order[site->key.reclaimable]);
}
