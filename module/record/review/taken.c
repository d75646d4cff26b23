// SPDX-License-Identifier: GPL-2.0
#include <linux/hugetlb.h>
#include <linux/memory_hotplug.h>

#include "kernel/mm/blocks.h"
#include "record/record.h"
#include "taken.h"

/* A claim is never waited for, so there are enough to make it rare that two pages share one. */
#define CLAIM_BITS 18
/* A new user page is not mapped at once, and looks like an orphan until it is. */
#define MIN_STRANDED_AGE 2

static DECLARE_BITMAP(claims, 1 << CLAIM_BITS);

static bool claim(const struct page *head)
{
	return !test_and_set_bit_lock(hash_ptr(head, CLAIM_BITS), claims);
}

static void unclaim(const struct page *head)
{
	clear_bit_unlock(hash_ptr(head, CLAIM_BITS), claims);
}

static const struct ks_site_key *key_of(struct ks_profile *profile, u64 entry)
{
	return &ks_site(&profile->sites, ks_entry_handle(entry))->key;
}

/* Whether the taker of @entry may still have the page, beside the caller's @pins and @references. */
static bool is_kept(struct ks_profile *profile, struct page *head, u64 entry, unsigned int pins,
		    unsigned int references)
{
	enum ks_taken taken = key_of(profile, entry)->taken;

	/* A folio cannot be split while anyone has it. */
	if (ks_entry_size(entry) != page_size(head))
		return false;
	if (taken == KS_TAKEN_PINNED)
		return ks_pins(head) > pins;
	references += PageHead(head) ? pins : pins * GUP_PIN_COUNTING_BIAS;
	return taken == KS_TAKEN_BUFFER || ks_extra_references(head) > (int)references;
}

static u64 remove_entry(struct ks_profile *profile, struct page *page)
{
	u64 entry = ks_objects_unregister(&profile->objects, (unsigned long)page);

	if (entry)
		ks_account_free(profile, (unsigned long)page, entry);
	return entry;
}

/* Returns false if the page is to keep the entry that it has. */
static bool make_way(struct ks_profile *profile, const struct ks_event *event, struct page *head,
		     unsigned int count)
{
	u64 entry = ks_objects_find(&profile->objects, (unsigned long)head);
	unsigned long pages = ks_tracks(KS_USER) && !PageHuge(head) ? compound_nr(head) : 1;
	bool pins = event->variant == KS_TAKEN_PINNED;

	if (entry && key_of(profile, entry)->taken && !ks_is_user_site(key_of(profile, entry))) {
		if (is_kept(profile, head, entry, pins ? count : 0, pins ? 0 : count))
			return false;
		/* One of the two ways into shmem calls the other. */
		if (!pins && event->answer == ks_entry_handle(entry) && !ks_entry_age(entry, ks_now()))
			return false;
	} else if (entry && (event->answer >= KS_ANSWER_IGNORE || PageHuge(head))) {
		/* The taker is not recorded, or the page belongs to a pool that is. */
		return false;
	}
	while (pages--)
		remove_entry(profile, head + pages);
	return true;
}

void ks_record_taken(struct ks_event *event, struct page *head, unsigned int count)
{
	const struct ks_config *config = rcu_dereference_sched(ks_config);
	struct ks_profile *profile;
	unsigned long flags;
	u32 answer;

	if (!ks_is_user_page(head) || !ks_enter(&profile, &flags))
		return;
	answer = ks_answer_for(profile, config, event, (unsigned long)head, page_size(head));
	if (!READ_ONCE(profile->has_taken))
		WRITE_ONCE(profile->has_taken, true);
	if (claim(head)) {
		if (make_way(profile, event, head, count) && ks_sample((unsigned long)head, page_size(head)))
			ks_settle(profile, answer, (unsigned long)head, page_size(head), ks_now());
		unclaim(head);
	} else if (answer != KS_ANSWER_IGNORE) {
		ks_count(profile, KS_DROP_CONTENDED);
	}
	local_irq_restore(flags);
}

void ks_record_migration(struct page *from, struct page *to)
{
	unsigned long i, pages = ks_tracks(KS_USER) ? compound_nr(from) : 1;

	for (i = 0; i < pages; i++)
		ks_record_free((unsigned long)(to + i));
	if (!claim(from)) {
		ks_record_drop(KS_DROP_CONTENDED);
		return;
	}
	for (i = 0; i < pages; i++)
		ks_record_copy((unsigned long)(from + i), (unsigned long)(to + i));
	unclaim(from);
}

/* Whether the entry is at the wrong site, if the caller has so many @references. */
static bool is_due(struct ks_profile *profile, struct page *page, u64 entry, unsigned int references)
{
	const struct ks_site_key *key = key_of(profile, entry);
	struct page *head = compound_head(page);
	bool stranded;

	if (!ks_is_user_site(key))
		return key->taken && !is_kept(profile, head, entry, 0, references);
	/* Those that only a batch holds, on their way to an LRU list, are about to be freed. */
	stranded = PageLRU(head) && (ks_pins(head) || ks_is_orphaned(head));
	return key->taken ? !stranded : stranded && ks_entry_age(entry, ks_now()) >= MIN_STRANDED_AGE;
}

static void release(struct ks_profile *profile, struct page *page)
{
	u64 entry = remove_entry(profile, page);
	const struct ks_site_key *key = entry ? key_of(profile, entry) : NULL;
	unsigned long i;

	if (!key || !ks_tracks(KS_USER) || PageHuge(page))
		return;
	if (ks_is_user_site(key)) {
		ks_add_as_user_page(profile, (unsigned long)page, entry,
				    key->taken ? KS_TAKEN_NONE : KS_TAKEN_STRANDED);
		return;
	}
	/* The weight of a sampled folio does not fit its pages. */
	if (PageTail(page) || (PageHead(page) && (key->sample || ks_entry_shift(entry))))
		return;
	for (i = 0; i < compound_nr(page); i++)
		ks_add_as_user_page(profile, (unsigned long)(page + i),
				    ks_entry_change(entry, i ? 0 : PAGE_SIZE, ks_entry_shift(entry)),
				    KS_TAKEN_NONE);
}

/* With preemption off. The page may have been freed since the walk met it, and even removed. */
static struct page *page_at(unsigned long address)
{
	return pfn_to_online_page(page_to_pfn((struct page *)address));
}

static u64 review_page(unsigned long address, u64 entry, void *arg)
{
	struct ks_profile *profile = arg;
	const struct ks_site_key *key = key_of(profile, entry);
	struct page *page, *head = NULL;
	bool held = false;

	if (!key->taken && !ks_is_user_site(key))
		return entry;
	local_irq_disable();
	page = page_at(address);
	if (page && is_due(profile, page, entry, 0)) {
		head = compound_head(page);
		held = get_page_unless_zero(head);
	}
	/* A hugetlb page goes back to its pool with no event, and has no reference there. */
	if (head && (held || PageHuge(head)) && compound_head(page) == head && claim(head)) {
		u64 now = ks_objects_find(&profile->objects, address);

		if (now && is_due(profile, page, now, held))
			release(profile, page);
		unclaim(head);
	}
	local_irq_enable();
	if (held)
		put_page(head);
	return entry;
}

void ks_review_page(struct ks_profile *profile, struct page *page)
{
	u64 entry;

	scoped_guard(irqsave)
		entry = ks_objects_find(&profile->objects, (unsigned long)page);
	if (entry)
		review_page((unsigned long)page, entry, profile);
}

static int has_user_pages(struct ks_site *site, void *unused)
{
	return (site->key.taken || ks_is_user_site(&site->key)) && atomic64_read(&site->counters[KS_BYTES]);
}

void ks_review_taken(struct ks_profile *profile)
{
	lockdep_assert_held(&ks_lock);
	if (!READ_ONCE(profile->has_taken) && !(ks_config_locked()->track & BIT(KS_USER)))
		return;
	ks_sites_flush(&profile->sites);
	if (ks_sites_walk(&profile->sites, has_user_pages, NULL))
		ks_objects_walk(&profile->objects, review_page, profile);
}

bool ks_taken_is_orphaned(unsigned long address)
{
	struct page *page;

	guard(preempt)();
	page = page_at(address);
	return page && ks_is_orphaned(compound_head(page));
}
