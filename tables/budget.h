/* SPDX-License-Identifier: GPL-2.0 */
/*
 * All memory of the tables comes from one budget, which counts and limits it.
 *
 * Tables are used by hooks, which cannot allocate. Each table keeps room ahead
 * and calls ks_budget_wake() when that runs low; the owner of the budget then
 * calls the table's maintain function from a worker. It also calls them now and
 * then unasked, to shrink and to retry what failed for lack of memory.
 *
 * "Hook context" in these headers means interrupts off, and not an NMI. It is
 * an RCU read-side section, and one that ks_wait_for_hooks() outlasts.
 */
#ifndef KS_BUDGET_H
#define KS_BUDGET_H

#include <linux/atomic.h>
#include <linux/irq_work.h>
#include <linux/types.h>

/**
 * struct ks_budget - a limit on memory
 * @used: bytes handed out
 * @transient: the part of @used that will soon be back, after a grace period or a job
 * @elastic: the part of @used that shrinks when others need the room
 * @limit: what @used may not exceed; can change at any time
 * @spare: what growth leaves free, at the least
 * @wanted: the limit that the last refused request would have needed
 * @wake: queued when a table wants maintenance; may be NULL
 */
struct ks_budget {
	atomic_long_t used;
	atomic_long_t transient;
	atomic_long_t elastic;
	unsigned long limit;
	unsigned long spare;
	unsigned long wanted;
	struct irq_work *wake;
};

/* The first member of a header whose slots are replaced while in use. */
struct ks_array {
	void *slots;
	size_t bytes;
	struct ks_budget *budget;
	struct rcu_head rcu;
};

/* A probe length counts the slots or links read to find a present entry. */
struct ks_table_stats {
	u64 entries;
	u64 slots;
	u64 probe_total;
	u64 probe_max;
};

/* For memory that others allocate on our behalf. False if it does not fit. */
bool ks_budget_charge(struct ks_budget *budget, size_t bytes);
void ks_budget_refund(struct ks_budget *budget, size_t bytes);

/* These sleep, return zeroed memory or NULL, and never call the OOM killer. */
void *ks_budget_alloc(struct ks_budget *budget, size_t bytes);
void *ks_array_alloc(struct ks_budget *budget, size_t header, size_t bytes);
void __percpu *ks_budget_alloc_percpu(struct ks_budget *budget, size_t bytes);

/* These accept NULL. */
void ks_budget_free(struct ks_budget *budget, const void *memory, size_t bytes);
void ks_budget_free_percpu(struct ks_budget *budget, void __percpu *memory, size_t bytes);
void ks_array_free(void *header);

/* Free after a grace period. Call rcu_barrier() before the budget goes. */
void ks_array_retire(struct ks_array *array);

bool ks_budget_may_grow(struct ks_budget *budget, size_t bytes);
/* What a request of @bytes is charged. */
size_t ks_budget_footprint(size_t bytes);
/* The largest request that is charged no more than @room. */
size_t ks_budget_fit(size_t room);

/* What is in use and will stay so. */
static inline unsigned long ks_budget_kept(struct ks_budget *budget)
{
	return max(atomic_long_read(&budget->used) - atomic_long_read(&budget->transient), 0L);
}

/* What can be handed out right now. */
static inline unsigned long ks_budget_room(struct ks_budget *budget)
{
	return max((long)READ_ONCE(budget->limit) - atomic_long_read(&budget->used), 0L);
}

static inline void ks_budget_wake(struct ks_budget *budget)
{
	if (budget->wake)
		irq_work_queue(budget->wake);
}

/*
 * Return once every CPU has left the hook that it was in. A grace period would
 * do the same, but a burst of allocations fills a table in less time.
 */
void ks_wait_for_hooks(void);

static inline void ks_table_stats_add(struct ks_table_stats *stats, u64 probes)
{
	stats->entries++;
	stats->probe_total += probes;
	stats->probe_max = max(stats->probe_max, probes);
}

#endif /* KS_BUDGET_H */
