/* SPDX-License-Identifier: GPL-2.0 */
/* Keep the objects table and the sites' counters in step. Hook context. */
#ifndef KS_LEDGER_H
#define KS_LEDGER_H

#include "books.h"
#include "entry.h"

void ks_post_slowly(struct ks_books *books, unsigned long address, u64 entry, int sign,
		    enum ks_counter counter);
/* Count the allocation of @entry, which @shift has thinned out, or left in the table as @kept. */
void ks_post_thinned(struct ks_books *books, unsigned long address, u64 entry, u64 kept,
		     unsigned int shift);
void ks_add_slowly(struct ks_books *books, unsigned long address, u64 entry);
/* Credit an object that is gone, although we did not see it freed. */
void ks_missed_free(struct ks_books *books, unsigned long address, u64 entry);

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

/* Whether the tally alone says what @entry is worth. */
static __always_inline bool ks_tally_knows(const struct ks_tally *tally, u64 entry)
{
	return likely(tally->plain == (entry & (KS_ENTRY_HANDLE | KS_ENTRY_SPECIAL)));
}

static __always_inline struct ks_amount ks_plain_amount(const struct ks_tally *tally, u64 entry)
{
	return (struct ks_amount){ 1, tally->unit, FIELD_GET(KS_ENTRY_SIZE, entry) };
}

/* Add @sign times an entry's worth to its site, and count its objects in @counter. */
static __always_inline void ks_post(struct ks_books *books, unsigned long address, u64 entry,
				    int sign, enum ks_counter counter)
{
	struct ks_tally *tally = ks_sites_tally_slot(&books->sites, ks_entry_handle(entry));

	if (ks_tally_knows(tally, entry))
		ks_add_amount(tally->counters, ks_plain_amount(tally, entry), sign, counter);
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
	struct ks_tally *tally = ks_sites_tally_slot(&books->sites, ks_entry_handle(entry));
	u64 stale = 0;

	if (ks_tally_knows(tally, entry) &&
	    likely(ks_objects_register(&books->objects, address, entry, &stale)))
		ks_add_amount(tally->counters, ks_plain_amount(tally, entry), 1, KS_ALLOCS);
	else
		ks_add_slowly(books, address, entry);
	if (unlikely(stale))
		ks_missed_free(books, address, stale);
}

#endif /* KS_LEDGER_H */
