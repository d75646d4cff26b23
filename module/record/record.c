// SPDX-License-Identifier: GPL-2.0
#include <linux/kasan.h>
#include <linux/random.h>

#include "record.h"

#define OBJECTS_PER_PAUSE 32

DEFINE_PER_CPU(u64, ks_random_state);

void ks_record_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		per_cpu(ks_random_state, cpu) = get_random_u64() | 1;
}

void ks_record_object(struct ks_event *event, unsigned long address, size_t size, size_t bytes)
{
	const struct ks_config *config = ks_sample(address, bytes);
	struct ks_profile *profile;
	unsigned long flags;

	if (!config || !ks_enter(&profile, &flags))
		return;
	ks_settle(profile, ks_answer_for(profile, config, event, address, bytes), address, size,
		  ks_now());
	local_irq_restore(flags);
}

/* Let interrupts in during a long batch. With preemption off, the profile stays. */
static __always_inline void pause_in_batch(size_t done, unsigned long flags)
{
	if (unlikely(done % OBJECTS_PER_PAUSE == OBJECTS_PER_PAUSE - 1)) {
		local_irq_restore(flags);
		local_irq_disable();
	}
}

void ks_record_objects(struct ks_event *event, void *const *objects, size_t count, size_t size,
		       size_t bytes)
{
	time64_t now = ks_now();
	struct ks_profile *profile;
	unsigned long flags;
	size_t i;

	if (!ks_enter(&profile, &flags))
		return;
	for (i = 0; i < count; i++) {
		unsigned long address = (unsigned long)kasan_reset_tag(objects[i]);
		const struct ks_config *config = ks_sample(address, bytes);

		pause_in_batch(i, flags);
		if (config)
			ks_settle(profile, ks_answer_for(profile, config, event, address, bytes), address,
				  size, now);
	}
	local_irq_restore(flags);
}

bool ks_record_would_ignore(const struct ks_event *event)
{
	struct ks_trail_key key = ks_trail_key(rcu_dereference_sched(ks_config), event);
	struct ks_profile *profile;
	unsigned long flags;
	u32 answer;

	if (!KS_OWN_WALK || !ks_enter(&profile, &flags))
		return false;
	answer = ks_follow(profile, &key, &event->origin);
	local_irq_restore(flags);
	return answer == KS_ANSWER_IGNORE;
}

static __always_inline void remove_object(struct ks_profile *profile, unsigned long address)
{
	u64 entry = ks_objects_unregister(&profile->objects, address);

	if (entry)
		ks_account_free(profile, address, entry);
}

void __ks_record_free(unsigned long address)
{
	struct ks_profile *profile;
	unsigned long flags;

	if (ZERO_OR_NULL_PTR(address) || !ks_enter(&profile, &flags))
		return;
	remove_object(profile, address);
	local_irq_restore(flags);
}

void ks_record_frees(void *const *objects, size_t count)
{
	struct ks_profile *profile;
	unsigned long flags;
	size_t i;

	if (!ks_enter(&profile, &flags))
		return;
	for (i = 0; i < count; i++) {
		unsigned long address = (unsigned long)kasan_reset_tag(objects[i]);

		pause_in_batch(i, flags);
		if (address && ks_may_be_recorded(address))
			remove_object(profile, address);
	}
	local_irq_restore(flags);
}

/* Take an object out of the profile as if it had never been there. */
static u64 withdraw(struct ks_profile *profile, unsigned long address)
{
	u64 entry = ks_objects_unregister(&profile->objects, address);

	if (entry)
		ks_account(profile, address, entry, -1, KS_ALLOCS);
	return entry;
}

/* If its site is moving, the walk that moves the objects may have missed this one. */
static void restore(struct ks_profile *profile, unsigned long address, u64 entry)
{
	entry = ks_entry_moved(&profile->sites, entry);
	if (entry)
		ks_add_object(profile, address, entry);
}

void ks_record_resize(unsigned long address, size_t size)
{
	struct ks_profile *profile;
	unsigned long flags;
	u64 entry;

	if (!ks_enter(&profile, &flags))
		return;
	entry = withdraw(profile, address);
	if (entry) {
		const struct ks_site_key *key = &ks_site(&profile->sites, ks_entry_handle(entry))->key;
		size_t bytes = ks_bytes(key, ks_entry_size(entry));

		if (size <= bytes && (ks_bytes(key, size) == bytes || key->kind == KS_VMALLOC))
			entry = ks_entry_change(entry, size, ks_entry_shift(entry));
		restore(profile, address, entry);
	}
	local_irq_restore(flags);
}

static struct ks_site *site_at(unsigned long address)
{
	struct ks_profile *profile = rcu_dereference_sched(ks_profile);
	u64 entry;

	if (ZERO_OR_NULL_PTR(address) || !ks_may_be_recorded(address))
		return NULL;
	guard(irqsave)();
	entry = ks_objects_find(&profile->objects, address);
	return entry ? ks_site(&profile->sites, ks_entry_handle(entry)) : NULL;
}

void ks_record_slot_use(unsigned long address)
{
	struct ks_site *site = site_at(address);

	if (site && !READ_ONCE(site->fills_slots))
		WRITE_ONCE(site->fills_slots, true);
}

void ks_record_device_use(unsigned long address)
{
	struct ks_site *site = site_at(address);

	if (site && !READ_ONCE(site->for_devices))
		WRITE_ONCE(site->for_devices, true);
}

void ks_record_split(unsigned long address, unsigned int order)
{
	struct ks_site *site = site_at(address);

	if (site && READ_ONCE(site->split_order) < order)
		WRITE_ONCE(site->split_order, order);
	ks_record_resize(address, PAGE_SIZE);
}

void ks_record_copy(unsigned long from, unsigned long to)
{
	struct ks_profile *profile;
	unsigned long flags;
	u64 entry;

	if (!ks_may_be_recorded(from) || !ks_enter(&profile, &flags))
		return;
	entry = withdraw(profile, from);
	if (entry) {
		restore(profile, from, entry);
		restore(profile, to, entry);
	}
	local_irq_restore(flags);
}

void ks_record_drop(enum ks_stat reason)
{
	ks_count(rcu_dereference_sched(ks_profile), reason);
}
