// SPDX-License-Identifier: GPL-2.0
#include <linux/err.h>

#include "account.h"
#include "random.h"
#include "thinning.h"

static __always_inline void account(struct ks_profile *profile, struct ks_site *site,
				    unsigned long address, u64 entry, int sign, enum ks_counter counter)
{
	s64 *counters = ks_site_pcp_counters(&profile->sites, site);
	unsigned int shift = ks_entry_shift(entry);
	struct ks_amount amount = ks_entry_amount(&site->key, entry);

	ks_add_amount(counters, amount, sign, counter);
	if (counter == KS_ALLOCS && !site->key.unit)
		counters[KS_VARIED] += sign * (amount.bytes >> shift);
	if (unlikely(shift)) {
		s64 others = amount.objects - (amount.objects >> shift);

		counters[KS_WEIGHTED] += sign;
		/* Every allocation is seen, so their count needs no weight. */
		if (counter == KS_ALLOCS) {
			counters[KS_ALLOCS] -= sign * others;
			counters[KS_CORRECTION] += sign * others;
		}
	}
	if (site->key.sample)
		atomic_add(sign, ks_bloom_count(&profile->sampled, address));
}

void ks_account_slowly(struct ks_profile *profile, unsigned long address, u64 entry, int sign,
		       enum ks_counter counter)
{
	struct ks_site *site = ks_site(&profile->sites, ks_entry_handle(entry));

	account(profile, site, address, entry, sign, counter);
}

void ks_account_thinned(struct ks_profile *profile, unsigned long address, u64 entry, u64 kept,
			unsigned int shift)
{
	struct ks_site *site = ks_site(&profile->sites, ks_entry_handle(entry));
	struct ks_amount amount = ks_amount(&site->key, ks_entry_size(entry));
	s64 *counters;

	if (shift > READ_ONCE(site->max_shift))
		WRITE_ONCE(site->max_shift, shift);
	if (kept) {
		ks_account_slowly(profile, address, kept, 1, KS_ALLOCS);
		return;
	}
	counters = ks_site_pcp_counters(&profile->sites, site);
	counters[KS_ALLOCS] += amount.objects;
	counters[KS_CORRECTION] -= amount.objects;
	if (!site->key.unit)
		counters[KS_VARIED] += amount.bytes;
}

/* Draws whether to keep an object, unless it has @shift already. Returns its entry, or 0. */
static u64 thin(u64 entry, unsigned int shift)
{
	if (!ks_entry_is_thinned_by(entry, shift))
		return entry;
	return ks_entry_thin(entry, shift, ks_random_u32());
}

/*
 * The worker is late, or has no memory. A site with more objects than the table has
 * room left is thinned out at once, which saves that room for the smaller ones.
 */
static unsigned int crowded_shift(struct ks_profile *profile, struct ks_site *site,
				  unsigned long address, u64 entry)
{
	s64 bytes = atomic64_read(&site->counters[KS_BYTES]) +
		    ks_site_pcp_counters(&profile->sites, site)[KS_BYTES];
	u64 objects = max(bytes, 0LL) / ks_amount(&site->key, ks_entry_size(entry)).bytes;

	return ks_shift_for(objects, ilog2(ks_objects_room(&profile->objects, address) | 1));
}

static noinline void add_when_short(struct ks_profile *profile, struct ks_site *site,
				    unsigned long address, u64 entry)
{
	unsigned int shift = READ_ONCE(site->shift);
	u64 kept = thin(entry, shift), stale = 0;
	bool dropped = false;

	if (kept && !ks_objects_register(&profile->objects, address, kept, &stale)) {
		shift = max(shift, crowded_shift(profile, site, address, entry));
		kept = thin(kept, shift);
		dropped = kept ? !ks_objects_register_crowded(&profile->objects, address, kept) :
				 !ks_objects_room(&profile->objects, address);
	}
	if (dropped)
		ks_count(profile, KS_DROP_OBJECTS_FULL);
	else
		ks_account_thinned(profile, address, entry, kept, kept == entry ? 0 : shift);
	if (stale)
		ks_missed_free(profile, address, stale);
}

void ks_add_slowly(struct ks_profile *profile, unsigned long address, u64 entry)
{
	struct ks_site *site = ks_site(&profile->sites, ks_entry_handle(entry));
	u64 stale = 0;

	if (likely(!READ_ONCE(site->shift)) &&
	    likely(ks_objects_register(&profile->objects, address, entry, &stale)))
		account(profile, site, address, entry, 1, KS_ALLOCS);
	else
		add_when_short(profile, site, address, entry);
	if (unlikely(stale))
		ks_missed_free(profile, address, stale);
}

void ks_add_as_user_page(struct ks_profile *profile, unsigned long address, u64 entry,
			 enum ks_taken taken)
{
	struct ks_site *site = ks_site(&profile->sites, ks_entry_handle(entry));

	if (site->key.reclaimable != !taken || site->key.taken != taken) {
		struct ks_site_key key = site->key;

		key.reclaimable = !taken;
		key.taken = taken;
		key.pool = KS_POOL_NONE;
		site = ks_sites_intern(&profile->sites, &key);
	}
	if (!IS_ERR(site))
		ks_add_object(profile, address, (entry & ~KS_ENTRY_HANDLE) | site->handle);
	else
		ks_count(profile, PTR_ERR(site) == -ENOMEM ? KS_DROP_SITES_FULL :
							     KS_DROP_CHAIN_TOO_LONG);
}

void ks_missed_free(struct ks_profile *profile, unsigned long address, u64 entry)
{
	struct ks_site *site = ks_site(&profile->sites, ks_entry_handle(entry));

	ks_count(profile, KS_MISSED_FREES);
	atomic_inc(&site->missed_frees);
	WRITE_ONCE(site->missed_at, ks_now());
	ks_account_free(profile, address, entry);
}

void ks_lost_object(struct ks_objects *objects, unsigned long address, u64 entry)
{
	struct ks_profile *profile = container_of(objects, struct ks_profile, objects);

	ks_count(profile, KS_DROP_OBJECTS_FULL);
	ks_account_slowly(profile, address, entry, -1, KS_ALLOCS);
}
