// SPDX-License-Identifier: GPL-2.0
#include "ledger.h"

void ks_post_slowly(struct ks_books *books, unsigned long address, u64 entry, int sign,
		    enum ks_counter counter)
{
	struct ks_site *site = ks_site(&books->sites, ks_entry_handle(entry));

	ks_add_amount(ks_sites_tally(&books->sites, site),
		      ks_amount(&site->key, ks_entry_size(entry)), sign, counter);
	if (site->key.sample)
		atomic_add(sign, ks_sieve_count(&books->sieve, address));
}

void ks_missed_free(struct ks_books *books, unsigned long address, u64 entry)
{
	ks_count(books, KS_MISSED_FREES);
	ks_post_free(books, address, entry);
}

void ks_lost_object(struct ks_objects *objects, unsigned long address, u64 entry)
{
	struct ks_books *books = container_of(objects, struct ks_books, objects);

	ks_count(books, KS_DROP_OBJECTS_FULL);
	ks_post_slowly(books, address, entry, -1, KS_ALLOCS);
}
