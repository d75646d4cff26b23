// SPDX-License-Identifier: GPL-2.0
#include "page_cache.h"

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
		ks_add_as_user_page(profile, address, entry, KS_TAKEN_NONE);
	local_irq_restore(flags);
}
