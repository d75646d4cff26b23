/* SPDX-License-Identifier: GPL-2.0 */
/* Keep the objects table and the sites' counters in step. Hook context. */
#ifndef KS_LEDGER_H
#define KS_LEDGER_H

#include "books.h"
#include "entry.h"

void ks_post_slowly(struct ks_books *books, unsigned long address, u64 entry, int sign,
		    enum ks_counter counter);
/* Credit an object that is gone, although we did not see it freed. */
void ks_missed_free(struct ks_books *books, unsigned long address, u64 entry);

/* An object that the table had no room to keep counts as one that it never took. */
ks_object_lost_t ks_lost_object;

/* A free counts up as the bytes go down; %KS_ALLOCS goes the way of the bytes. */
static __always_inline void ks_add_amount(s64 *counters, struct ks_amount amount, int sign,
					  enum ks_counter counter)
{
	counters[counter] += counter == KS_ALLOCS ? sign * amount.objects : amount.objects;
	counters[KS_BYTES] += sign * amount.bytes;
	counters[KS_REQUESTED] += sign * amount.requested;
}

/* Add @sign times an entry's worth to its site, and count its objects in @counter. */
static __always_inline void ks_post(struct ks_books *books, unsigned long address, u64 entry,
				    int sign, enum ks_counter counter)
{
	struct ks_tally *tally = ks_sites_tally_slot(&books->sites, ks_entry_handle(entry));

	if (likely(tally->plain == (entry & (KS_ENTRY_HANDLE | KS_ENTRY_IN_PAGES))))
		ks_add_amount(tally->counters,
			      (struct ks_amount){ 1, tally->unit, FIELD_GET(KS_ENTRY_SIZE, entry) },
			      sign, counter);
	else
		ks_post_slowly(books, address, entry, sign, counter);
}

static __always_inline void ks_post_free(struct ks_books *books, unsigned long address, u64 entry)
{
	u32 age = ks_entry_age(entry, ks_now());

	if (likely(!ks_age_class(age)))
		ks_post(books, address, entry, -1, KS_FREES);
	else
		ks_post(books, address, entry, -1, KS_FREES + ks_age_class(age));
}

static __always_inline void ks_add_object(struct ks_books *books, unsigned long address, u64 entry)
{
	u64 stale;

	if (likely(ks_objects_register(&books->objects, address, entry, &stale)))
		ks_post(books, address, entry, 1, KS_ALLOCS);
	else
		ks_count(books, KS_DROP_OBJECTS_FULL);
	if (unlikely(stale))
		ks_missed_free(books, address, stale);
}

#endif /* KS_LEDGER_H */
