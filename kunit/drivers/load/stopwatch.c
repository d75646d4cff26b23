// SPDX-License-Identifier: GPL-2.0
/*
 * Times whatever else is attached to the slab's allocation events, from one probe
 * before it and one after. The file is /sys/module/kallsites_stopwatch/parameters/times:
 *
 *   read   "EVENTS SLOW WORST": how many events there were, how many of them took
 *          more than 5,000 nanoseconds, and the most that one took
 *   write  start again
 */
#include <linux/module.h>
#include <linux/sched/clock.h>
#include <linux/slab.h>
#include <trace/events/kmem.h>

#define SLOW_NS 5000

static struct tracepoint *const events[] = {
	&__tracepoint_kmalloc, &__tracepoint_kmem_cache_alloc
};

/* For a guest with one CPU. Interrupts are off in between, so events do not nest. */
static struct {
	u64 events, slow, worst;
} times;
static u64 started;
static unsigned long irq_flags;

static void start(void *unused)
{
	local_irq_save(irq_flags);
	started = local_clock();
}

static void stop(void *unused)
{
	u64 took = local_clock() - started;

	if (!started)
		return;
	started = 0;
	times.events++;
	times.slow += took > SLOW_NS;
	times.worst = max(times.worst, took);
	local_irq_restore(irq_flags);
}

static int read_times(char *buffer, const struct kernel_param *param)
{
	return sysfs_emit(buffer, "%llu %llu %llu\n", times.events, times.slow, times.worst);
}

static int clear_times(const char *text, const struct kernel_param *param)
{
	memset(&times, 0, sizeof(times));
	return 0;
}
module_param_call(times, clear_times, read_times, NULL, 0600);

static void detach(void)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(events); i++)
		tracepoint_probe_unregister(events[i], start, NULL);
	tracepoint_synchronize_unregister();
	for (i = 0; i < ARRAY_SIZE(events); i++)
		tracepoint_probe_unregister(events[i], stop, NULL);
	tracepoint_synchronize_unregister();
}

static int __init stopwatch_init(void)
{
	unsigned int i;
	int err = num_possible_cpus() == 1 ? 0 : -EINVAL;

	for (i = 0; !err && i < ARRAY_SIZE(events); i++)
		err = tracepoint_probe_register_prio(events[i], stop, NULL, INT_MIN) ?:
		      tracepoint_probe_register_prio(events[i], start, NULL, INT_MAX);
	if (err)
		detach();
	return err;
}

module_init(stopwatch_init);
module_exit(detach);
MODULE_DESCRIPTION("Times the hooks of kallsites for its benchmarks");
MODULE_LICENSE("GPL");
