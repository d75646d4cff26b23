/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The task that asked for a scan leads it, and hands each long job to all workers at
 * once. Everything here may sleep. A step that fails leaves its error with the workers,
 * which makes the later ones return early.
 */
#ifndef KS_SCAN_WORKERS_H
#define KS_SCAN_WORKERS_H

#include <linux/completion.h>
#include <linux/sched/signal.h>
#include <linux/workqueue.h>

#include "tables/objects.h"
#include "tables/pool.h"

/* More would take the machine's memory bandwidth from its real work. */
#define KS_MAX_WORKERS 8

/* @id is below the workers' count, for the job to find that worker's own state. */
typedef void ks_job_t(void *arg, unsigned int id);

struct ks_worker {
	struct ks_workers *workers;
	struct work_struct work;
	struct task_struct *task;	/* while it runs */
};

/**
 * struct ks_workers - what runs a scan
 * @pool: all of the scan's memory
 * @err: the first failure
 * @leader: the task
 * @leader_sp: its stack is the scan's below this
 * @count: of @each
 * @each: private, as is the rest
 * @job: that is running
 * @arg: of @job
 * @claimed: of the job's work
 * @running: workers that have not finished the job
 * @done: when none is
 */
struct ks_workers {
	struct ks_pool *pool;
	int err;
	struct task_struct *leader;
	unsigned long leader_sp;
	unsigned int count;
	struct ks_worker each[KS_MAX_WORKERS];
	ks_job_t *job;
	void *arg;
	atomic_long_t claimed;
	atomic_t running;
	struct completion done;
};

void ks_workers_init(struct ks_workers *workers, struct ks_pool *pool, unsigned long leader_sp);
/* Run @job in every worker, and wait. Returns the scan's error. */
int ks_workers_run(struct ks_workers *workers, ks_job_t *job, void *arg);
/* The same for a walk of the objects table. */
int ks_workers_walk(struct ks_workers *workers, struct ks_objects *table, ks_object_visit_t *visit,
		    void *arg);
/* In a job: claim the next @size of @total things. False if none are left, or the scan failed. */
bool ks_workers_claim(struct ks_workers *workers, unsigned long total, unsigned long size,
		      unsigned long *from, unsigned long *to);
void __ks_workers_yield(struct ks_workers *workers);
bool ks_workers_include(const struct ks_workers *workers, const struct task_struct *task);
/* From the pool. Fails the scan if it returns NULL. */
void *ks_workers_alloc(struct ks_workers *workers, size_t count, size_t size);

/* Yield the CPU. False if the scan has failed, or its leader has a signal. */
static __always_inline bool ks_workers_yield(struct ks_workers *workers)
{
	if (unlikely(need_resched() || signal_pending(current)))
		__ks_workers_yield(workers);
	return likely(!READ_ONCE(workers->err));
}

static inline int ks_workers_fail(struct ks_workers *workers, int err)
{
	return cmpxchg(&workers->err, 0, err) ?: err;
}

#endif /* KS_SCAN_WORKERS_H */
