// SPDX-License-Identifier: GPL-2.0
#include <linux/sched/signal.h>

#include "kernel/compat.h"
#include "wipe.h"
#include "workers.h"

struct table_walk {
	struct ks_workers *workers;
	struct ks_object_walk walk;
	ks_object_visit_t *visit;
	void *arg;
};

static void work(struct work_struct *item)
{
	struct ks_worker *worker = container_of(item, struct ks_worker, work);
	struct ks_workers *workers = worker->workers;

	WRITE_ONCE(worker->task, current);
	workers->job(workers->arg, worker - workers->each);
	ks_wipe_stack();
	WRITE_ONCE(worker->task, NULL);
	if (atomic_dec_and_test(&workers->running))
		complete(&workers->done);
}

void ks_workers_init(struct ks_workers *workers, struct ks_pool *pool, unsigned long leader_sp)
{
	unsigned int id;

	workers->pool = pool;
	workers->leader = current;
	workers->leader_sp = leader_sp;
	workers->count = min_t(unsigned int, num_online_cpus(), KS_MAX_WORKERS);
	init_completion(&workers->done);
	for (id = 0; id < workers->count; id++) {
		workers->each[id].workers = workers;
		INIT_WORK(&workers->each[id].work, work);
	}
}

int ks_workers_run(struct ks_workers *workers, ks_job_t *job, void *arg)
{
	unsigned int id;

	if (!ks_workers_yield(workers))
		return workers->err;
	workers->job = job;
	workers->arg = arg;
	atomic_long_set(&workers->claimed, 0);
	atomic_set(&workers->running, workers->count);
	reinit_completion(&workers->done);
	for (id = 0; id < workers->count; id++)
		queue_work(ks_unbound_wq, &workers->each[id].work);
	if (wait_for_completion_interruptible(&workers->done))
		ks_workers_fail(workers, -EINTR);
	for (id = 0; id < workers->count; id++)
		flush_work(&workers->each[id].work);
	return workers->err;
}

static void walk_partitions(void *arg, unsigned int id)
{
	struct table_walk *walk = arg;

	while (ks_workers_yield(walk->workers) &&
	       ks_objects_walk_next(&walk->walk, walk->visit, walk->arg))
		;
}

int ks_workers_walk(struct ks_workers *workers, struct ks_objects *table, ks_object_visit_t *visit,
		    void *arg)
{
	struct table_walk walk = { .workers = workers, .visit = visit, .arg = arg };
	int err;

	ks_objects_walk_begin(table, &walk.walk);
	err = ks_workers_run(workers, walk_partitions, &walk);
	ks_objects_walk_end(&walk.walk);
	return err;
}

bool ks_workers_claim(struct ks_workers *workers, unsigned long total, unsigned long size,
		      unsigned long *from, unsigned long *to)
{
	*from = atomic_long_fetch_add(size, &workers->claimed);
	*to = min(*from + size, total);
	return *from < total && ks_workers_yield(workers);
}

void __ks_workers_yield(struct ks_workers *workers)
{
	cond_resched();
	if (current == workers->leader && signal_pending(current))
		ks_workers_fail(workers, -EINTR);
}

bool ks_workers_include(const struct ks_workers *workers, const struct task_struct *task)
{
	unsigned int id;

	for (id = 0; id < workers->count; id++)
		if (READ_ONCE(workers->each[id].task) == task)
			return true;
	return false;
}

void *ks_workers_alloc(struct ks_workers *workers, size_t count, size_t size)
{
	void *memory = ks_pool_alloc(workers->pool, count, size);

	if (!memory)
		ks_workers_fail(workers, -ENOMEM);
	return memory;
}
