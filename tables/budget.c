// SPDX-License-Identifier: GPL-2.0
#include <linux/cpu.h>
#include <linux/log2.h>
#include <linux/mm.h>
#include <linux/percpu.h>
#include <linux/rcupdate.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/smp.h>
#include <linux/vmalloc.h>

#include "budget.h"

#define GFP_BUDGET (GFP_KERNEL | __GFP_ZERO | __GFP_NORETRY | __GFP_NOWARN)

bool ks_budget_charge(struct ks_budget *budget, size_t bytes)
{
	long used = atomic_long_read(&budget->used);

	do {
		if (bytes > INT_MAX || used + bytes > READ_ONCE(budget->limit)) {
			WRITE_ONCE(budget->wanted, used + bytes);
			return false;
		}
	} while (!atomic_long_try_cmpxchg(&budget->used, &used, used + bytes));
	return true;
}

void ks_budget_refund(struct ks_budget *budget, size_t bytes)
{
	atomic_long_sub(bytes, &budget->used);
}

/*
 * kvmalloc() rounds up, to a power of two or to huge pages. For a large array,
 * which hooks reach at random, the huge pages are worth it, and are charged.
 */
size_t ks_budget_footprint(size_t bytes)
{
	return bytes > SZ_1M && bytes <= INT_MAX ? round_up(bytes, SZ_2M) : bytes;
}

size_t ks_budget_fit(size_t room)
{
	if (room < SZ_2M)
		return min_t(size_t, room, SZ_1M);
	return round_down(min_t(size_t, room, INT_MAX), SZ_2M);
}

void *ks_budget_alloc(struct ks_budget *budget, size_t bytes)
{
	void *memory;

	if (!ks_budget_charge(budget, ks_budget_footprint(bytes)))
		return NULL;
	if (bytes > PAGE_SIZE && bytes < SZ_1M && !is_power_of_2(bytes))
		memory = __vmalloc(bytes, GFP_BUDGET);
	else
		memory = kvmalloc(bytes, GFP_BUDGET);
	if (!memory)
		ks_budget_refund(budget, ks_budget_footprint(bytes));
	return memory;
}

void ks_budget_free(struct ks_budget *budget, const void *memory, size_t bytes)
{
	if (!memory)
		return;
	kvfree(memory);
	ks_budget_refund(budget, ks_budget_footprint(bytes));
}

void __percpu *ks_budget_alloc_percpu(struct ks_budget *budget, size_t bytes)
{
	size_t total = bytes * num_possible_cpus();
	void __percpu *memory;

	if (!ks_budget_charge(budget, total))
		return NULL;
	memory = __alloc_percpu_gfp(bytes, sizeof(u64), GFP_BUDGET);
	if (!memory)
		ks_budget_refund(budget, total);
	return memory;
}

void ks_budget_free_percpu(struct ks_budget *budget, void __percpu *memory, size_t bytes)
{
	if (!memory)
		return;
	free_percpu(memory);
	ks_budget_refund(budget, bytes * num_possible_cpus());
}

/*
 * What is never given back stops at half of the limit. The rest is for objects,
 * and for reports, scans and a reset, which must work when the tables are full.
 */
bool ks_budget_may_grow(struct ks_budget *budget, size_t bytes)
{
	unsigned long limit = READ_ONCE(budget->limit), kept = ks_budget_kept(budget) + bytes;

	return kept <= limit / 2 + atomic_long_read(&budget->elastic) &&
	       kept + budget->spare <= limit;
}

void *ks_array_alloc(struct ks_budget *budget, size_t header, size_t bytes)
{
	struct ks_array *array = kmalloc(header, GFP_BUDGET);

	if (!array)
		return NULL;
	array->budget = budget;
	array->bytes = bytes;
	/* In a shortage, do not take the last pages only to fail and give them back. */
	if (bytes >> PAGE_SHIFT <= si_mem_available())
		array->slots = ks_budget_alloc(budget, bytes);
	if (!array->slots) {
		kfree(array);
		return NULL;
	}
	return array;
}

void ks_array_free(void *header)
{
	struct ks_array *array = header;

	if (!array)
		return;
	ks_budget_free(array->budget, array->slots, array->bytes);
	kfree(array);
}

static void free_retired(struct rcu_head *rcu)
{
	struct ks_array *array = container_of(rcu, struct ks_array, rcu);

	atomic_long_sub(ks_budget_footprint(array->bytes), &array->budget->transient);
	ks_array_free(array);
}

void ks_array_retire(struct ks_array *array)
{
	atomic_long_add(ks_budget_footprint(array->bytes), &array->budget->transient);
	call_rcu(&array->rcu, free_retired);
}

void ks_wait_for_hooks(void)
{
	/* A CPU on its way up or down runs hooks, but would not be kicked. */
	cpus_read_lock();
	kick_all_cpus_sync();
	cpus_read_unlock();
}
