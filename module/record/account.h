/* SPDX-License-Identifier: GPL-2.0 */
/* Keep the objects table and the sites' counters in step. Hook context. */
#ifndef KS_ACCOUNT_H
#define KS_ACCOUNT_H

#include "entry.h"
#include "profile.h"

void ks_account_slowly(struct ks_profile *profile, unsigned long address, u64 entry, int sign,
		       enum ks_counter counter);
/* Count the allocation of @entry, which @shift has thinned out, or left in the table as @kept. */
void ks_account_thinned(struct ks_profile *profile, unsigned long address, u64 entry, u64 kept,
			unsigned int shift);
void ks_add_slowly(struct ks_profile *profile, unsigned long address, u64 entry);
/* Add an object to the site that has the stack of @entry's, and is @taken or else reclaimable. */
void ks_add_as_user_page(struct ks_profile *profile, unsigned long address, u64 entry,
			 enum ks_taken taken);
/* Credit an object that is gone, although we did not see it freed. */
void ks_missed_free(struct ks_profile *profile, unsigned long address, u64 entry);

/* An object that the table had no room to keep counts as one that it never took. */
ks_object_lost_t ks_lost_object;

/*
 * @sign is 1 for an object that comes, and -1 for one that goes. One that goes is
 * added to a counter of frees, or else taken back from %KS_ALLOCS.
 */
static __always_inline void ks_add_amount(s64 *counters, struct ks_amount amount, int sign,
					  enum ks_counter counter)
{
	counters[counter] += counter == KS_ALLOCS ? sign * amount.objects : amount.objects;
	counters[KS_BYTES] += sign * amount.bytes;
	counters[KS_REQUESTED] += sign * amount.requested;
}

/* Whether this CPU's counters alone say what @entry is worth. */
static __always_inline bool ks_pcp_knows(const struct ks_site_pcp *pcp, u64 entry)
{
	return likely(pcp->plain == (entry & (KS_ENTRY_HANDLE | KS_ENTRY_SPECIAL)));
}

static __always_inline struct ks_amount ks_plain_amount(const struct ks_site_pcp *pcp, u64 entry)
{
	return (struct ks_amount){ 1, pcp->unit, FIELD_GET(KS_ENTRY_SIZE, entry) };
}

/* Add @sign times an entry's worth to its site, and count its objects in @counter. */
static __always_inline void ks_account(struct ks_profile *profile, unsigned long address, u64 entry,
				       int sign, enum ks_counter counter)
{
	struct ks_site_pcp *pcp = ks_sites_pcp(&profile->sites, ks_entry_handle(entry));

	if (ks_pcp_knows(pcp, entry))
		ks_add_amount(pcp->counters, ks_plain_amount(pcp, entry), sign, counter);
	else
		ks_account_slowly(profile, address, entry, sign, counter);
}

static __always_inline void ks_account_free(struct ks_profile *profile, unsigned long address, u64 entry)
{
	u32 age = ks_entry_age(entry, ks_now());

	if (likely(!ks_age_class(age)))
		ks_account(profile, address, entry, -1, KS_FREES);
	else
		ks_account(profile, address, entry, -1, KS_FREES + ks_age_class(age));
}

static __always_inline void ks_add_object(struct ks_profile *profile, unsigned long address, u64 entry)
{
	struct ks_site_pcp *pcp = ks_sites_pcp(&profile->sites, ks_entry_handle(entry));
	u64 stale = 0;

	if (ks_pcp_knows(pcp, entry) &&
	    likely(ks_objects_register(&profile->objects, address, entry, &stale)))
		ks_add_amount(pcp->counters, ks_plain_amount(pcp, entry), 1, KS_ALLOCS);
	else
		ks_add_slowly(profile, address, entry);
	if (unlikely(stale))
		ks_missed_free(profile, address, stale);
}

#endif /* KS_ACCOUNT_H */
