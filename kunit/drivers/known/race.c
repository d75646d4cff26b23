// SPDX-License-Identifier: GPL-2.0
/*
 * Allocations that race. Every CPU, and a timer interrupt, swap new objects
 * into the same few slots and free what they take out, so objects die on other
 * CPUs and inside other allocations.
 */
#include <asm/irq_regs.h>
#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/workqueue.h>

#include "kernel/compat.h"
#include "known.h"

#define OBJECT_SIZE 128
#define TICK_NS (500 * NSEC_PER_USEC)

static unsigned long ticks;
module_param(ticks, ulong, 0444);
MODULE_PARM_DESC(ticks, "Objects that the timer has allocated");

static unsigned long nested;
module_param(nested, ulong, 0444);
MODULE_PARM_DESC(nested, "Ticks that interrupted another module");

static struct known_request ticking;
static struct hrtimer timer;

struct racer {
	struct work_struct work;
	const struct known_request *request;
};

static DEFINE_PER_CPU(struct racer, racers);

/* Returns whether it allocated. Odd turns free through the bulk interface. */
static __always_inline bool swap_in(const struct known_request *r, size_t turn,
				    gfp_t gfp)
{
	void *object = kmalloc(OBJECT_SIZE, gfp | __GFP_NOWARN);

	if (!object)
		return false;
	object = xchg(&r->slots[turn % r->count], object);
	if (object && turn & 1)
		kfree_bulk(1, &object);
	else
		kfree(object);
	return true;
}

static bool interrupted_another_module(void)
{
	unsigned long pc;

	if (!in_hardirq() || !get_irq_regs() || user_mode(get_irq_regs()))
		return false;
	pc = instruction_pointer(get_irq_regs());
	return !ks_in_image((void *)pc) && !within_module(pc, THIS_MODULE);
}

static enum hrtimer_restart known_tick(struct hrtimer *unused)
{
	ticks += swap_in(&ticking, ticks, GFP_ATOMIC);
	nested += interrupted_another_module();
	hrtimer_set_expires(&timer, ktime_add_ns(ktime_get(), TICK_NS));
	return HRTIMER_RESTART;
}

void known_race_exit(void)
{
	if (timer.function)
		hrtimer_cancel(&timer);
}

KNOWN_FN(start_ticks)
{
	known_race_exit();
	ticking = *r;
#ifdef KS_HAVE_HRTIMER_SETUP
	hrtimer_setup(&timer, known_tick, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
#else
	hrtimer_init(&timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	timer.function = known_tick;
#endif
	hrtimer_start(&timer, TICK_NS, HRTIMER_MODE_REL);
}

KNOWN_FN(stop_ticks)
{
	known_race_exit();
}

static void known_racer(struct work_struct *work)
{
	struct racer *racer = container_of(work, struct racer, work);
	size_t turn = 0;

	while (turn < racer->request->size) {
		turn += swap_in(racer->request, turn, GFP_KERNEL);
		cond_resched();
	}
}

/* Each CPU makes SIZE allocations. */
KNOWN_FN(race)
{
	int cpu;

	for_each_online_cpu(cpu) {
		struct racer *racer = per_cpu_ptr(&racers, cpu);

		racer->request = r;
		INIT_WORK(&racer->work, known_racer);
		queue_work_on(cpu, system_long_wq, &racer->work);
	}
	for_each_online_cpu(cpu)
		flush_work(&per_cpu_ptr(&racers, cpu)->work);
}

const struct known_op known_race_ops[] = {
	KNOWN_STEP(start_ticks, SIZE_MAX),
	KNOWN_STEP(stop_ticks, SIZE_MAX),
	KNOWN_STEP(race, SIZE_MAX),
	{}
};
