// SPDX-License-Identifier: GPL-2.0
#include <linux/sched/isolation.h>
#include <linux/workqueue.h>

#include "kernel/compat.h"
#include "log/log.h"
#include "record/entry.h"
#include "record/profile.h"
#include "recording.h"
#include "stack/descriptors.h"
#include "worker.h"

/*
 * Bound to CPUs and of high priority: the work runs where the burst is, and ahead
 * of it. The items are apart so that a long rebuild does not delay a refill.
 */
static struct workqueue_struct *queue;

/*
 * An item that waits or runs on one CPU cannot be queued on another, and that CPU may be
 * taken by a real-time task or the hypervisor. The arenas last the shortest, so each CPU
 * has an item of its own for them.
 */
static DEFINE_PER_CPU(struct work_struct, top_up_work);

static void top_up(struct work_struct *work)
{
	struct ks_profile *profile = ks_profile_get();

	if (profile)
		ks_profile_top_up(profile);
	ks_profile_put(profile);
}

static void refill(struct work_struct *work)
{
	struct ks_profile *profile = ks_profile_get();

	if (profile)
		ks_profile_maintain(profile);
	ks_profile_put(profile);
}

static void resize(struct work_struct *work)
{
	struct ks_profile *profile = ks_profile_get();

	if (profile)
		ks_capacity_maintain(profile);
	ks_profile_put(profile);
}

static void name_frames(struct work_struct *work)
{
	guard(mutex)(&ks_lock);

	if (ks_profile_locked())
		ks_name_frames(&ks_profile_locked()->stacks);
}

static DECLARE_WORK(name_work, name_frames);
static DECLARE_WORK(refill_work, refill);
static DECLARE_WORK(resize_work, resize);

/* An isolated CPU may never let a worker run, and an item waits on one CPU at a time. */
static int choose_cpu(void)
{
	int cpu = smp_processor_id();

	guard(rcu)();
	if (!housekeeping_cpu(cpu, HK_TYPE_DOMAIN))
		return housekeeping_any_cpu(HK_TYPE_DOMAIN);
	return housekeeping_cpu(cpu, HK_TYPE_WQ) ? cpu : housekeeping_any_cpu(HK_TYPE_WQ);
}

/* A hook may hold the very locks that queue_work() takes. */
static void wake(struct irq_work *work)
{
	int cpu;

	/* The chosen CPU cannot go offline meanwhile. */
	guard(preempt)();
	cpu = choose_cpu();
	queue_work_on(cpu, queue, per_cpu_ptr(&top_up_work, cpu));
	queue_work_on(cpu, queue, &refill_work);
	queue_work_on(cpu, queue, &resize_work);
	queue_work(ks_unbound_wq, &name_work);
}

static struct irq_work wake_work = IRQ_WORK_INIT_HARD(wake);

static u64 cap_age(unsigned long address, u64 entry, void *unused)
{
	time64_t now = ks_now();

	if (ks_entry_age(entry, now) <= KS_AGE_CAP)
		return entry;
	return (entry & ~KS_ENTRY_BORN) | FIELD_PREP(KS_ENTRY_BORN, now - KS_AGE_CAP);
}

static void keep_time(struct ks_profile *profile)
{
	time64_t now = ks_now();

	if (now - profile->interval_began >= ks_config_locked()->interval) {
		ks_recording_review();
		ks_sites_end_interval(&profile->sites, ++profile->intervals);
		profile->interval_began = now;
	}
	if (now - profile->ages_capped >= KS_AGE_CAP) {
		ks_objects_walk(&profile->objects, cap_age, NULL);
		profile->ages_capped = now;
	}
}

static void tick(struct work_struct *work)
{
	struct ks_profile *profile;

	wake(NULL);
	mutex_lock(&ks_lock);
	profile = ks_profile_locked();
	if (profile) {
		keep_time(profile);
		ks_recording_check();
		ks_log_follow_survey(profile);
	}
	mutex_unlock(&ks_lock);
	queue_delayed_work(ks_unbound_wq, to_delayed_work(work), HZ);
}

static DECLARE_DELAYED_WORK(tick_work, tick);

int ks_worker_start(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		INIT_WORK(per_cpu_ptr(&top_up_work, cpu), top_up);
	queue = alloc_workqueue("kallsites", KS_WQ_PERCPU | WQ_HIGHPRI | WQ_CPU_INTENSIVE, 0);
	if (!queue)
		return -ENOMEM;
	ks_budget.wake = &wake_work;
	queue_delayed_work(ks_unbound_wq, &tick_work, HZ);
	return 0;
}

void ks_worker_stop(void)
{
	cancel_delayed_work_sync(&tick_work);
	/* A worker that still has the last profile can ask for another wake. */
	flush_workqueue(queue);
	irq_work_sync(&wake_work);
	destroy_workqueue(queue);
	cancel_work_sync(&name_work);
}
