// SPDX-License-Identifier: GPL-2.0
/*
 * The benchmarks' clock. Reading the parameter "busy" waits for deferred work,
 * then gives the nanoseconds for which this CPU has not been idle. So workers,
 * softirqs and RCU callbacks are counted, and sleep is not.
 */
#include <linux/delay.h>
#include <linux/kernel_stat.h>
#include <linux/module.h>
#include <linux/rcupdate.h>
#include <linux/sysfs.h>
#include <linux/tick.h>
#include <linux/timekeeping.h>

/* A callback may queue a worker, which may queue another callback. */
#define SETTLE_ROUNDS 3
#define SETTLE_MS 20

/* The profiler cuts its trace at the calls of this function. */
static noinline int load_busy_mark(char *buffer)
{
	int cpu = raw_smp_processor_id();
	u64 idle = get_cpu_idle_time_us(cpu, NULL);
	u64 iowait = get_cpu_iowait_time_us(cpu, NULL);

	if (idle == U64_MAX)
		return -EOPNOTSUPP;
	return sysfs_emit(buffer, "%llu\n",
			  ktime_get_ns() - (idle + iowait) * NSEC_PER_USEC);
}

static int load_busy(char *buffer, const struct kernel_param *param)
{
	int round;

	for (round = 0; round < SETTLE_ROUNDS; round++) {
		msleep(SETTLE_MS);
		rcu_barrier();
	}
	return load_busy_mark(buffer);
}
module_param_call(busy, NULL, load_busy, NULL, 0400);
