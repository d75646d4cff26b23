// SPDX-License-Identifier: GPL-2.0
#include <linux/err.h>

#include "page_cache.h"

static void add_as_reclaimable(struct ks_profile *profile, unsigned long address, u64 entry)
{
	struct ks_site *site = ks_site(&profile->sites, ks_entry_handle(entry));

	if (!site->key.reclaimable) {
		struct ks_site_key key = site->key;

		key.reclaimable = true;
		site = ks_sites_intern(&profile->sites, &key);
	}
	if (!IS_ERR(site))
		ks_add_object(profile, address, (entry & ~KS_ENTRY_HANDLE) | site->handle);
	else
		ks_count(profile, PTR_ERR(site) == -ENOMEM ? KS_DROP_SITES_FULL :
							     KS_DROP_CHAIN_TOO_LONG);
}

void ks_record_reclaimable(unsigned long address)
{
	struct ks_profile *profile;
	unsigned long flags;
	u64 entry;

	if (!ks_may_be_recorded(address) || !ks_enter(&profile, &flags))
		return;
	entry = ks_objects_unregister(&profile->objects, address);
	if (entry) {
		/* Ordinary page cache goes back to its site, whose counts do not change. */
		if (ks_site(&profile->sites, ks_entry_handle(entry))->key.reclaimable)
			ks_account(profile, address, entry, -1, KS_ALLOCS);
		else
			ks_account_free(profile, address, entry);
		entry = ks_entry_moved(&profile->sites, entry);
	}
	if (entry)
		add_as_reclaimable(profile, address, entry);
	local_irq_restore(flags);
}
