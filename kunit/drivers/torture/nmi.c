// SPDX-License-Identifier: GPL-2.0
/*
 * Enters the slab hooks from NMIs. No allocator may run there, so the handler
 * fires their tracepoints itself. The parameters are:
 *
 *   nmis          write a count, to send that many to the other CPUs in turn
 *   nmis_in_hook  how many of them broke into another module's code
 */
#include <linux/cpu.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <trace/events/kmem.h>
#include <asm/apic.h>
#include <asm/nmi.h>

#include "kernel/compat.h"
#include "torture.h"

static unsigned long nmis_in_hook;
module_param(nmis_in_hook, ulong, 0400);

static void *object;
static int target = -1;

static int torture_nmi(unsigned int type, struct pt_regs *regs)
{
	/* Pairs with the release in send(). */
	if (smp_load_acquire(&target) != smp_processor_id())
		return NMI_DONE;
	ks_trace_kmalloc(object, sizeof(long), GFP_ATOMIC);
	trace_kfree(_RET_IP_, object);
	kfree_bulk(0, &object);
	nmis_in_hook += regs->ip >= MODULES_VADDR && regs->ip < MODULES_END &&
			!within_module(regs->ip, THIS_MODULE);
	/* Pairs with the acquire in send(). */
	smp_store_release(&target, -1);
	return NMI_HANDLED;
}

static void send(unsigned int number)
{
	int cpu = cpumask_local_spread(number, NUMA_NO_NODE);

	if (cpu == get_cpu())
		cpu = cpumask_any_but(cpu_online_mask, cpu);
	/* Pairs with the acquire in torture_nmi(). */
	smp_store_release(&target, cpu);
	apic->send_IPI_mask(cpumask_of(cpu), NMI_VECTOR);
	put_cpu();
	/* Pairs with the release in torture_nmi(). */
	while (smp_load_acquire(&target) >= 0)
		cond_resched();
}

static int torture_nmis(unsigned int count)
{
	int err = -EINVAL;

	object = kmalloc(sizeof(long), GFP_KERNEL);
	cpus_read_lock();
	if (object && num_online_cpus() > 1)
		err = register_nmi_handler(NMI_LOCAL, torture_nmi, 0, KBUILD_MODNAME);
	if (!err) {
		while (count--)
			send(count);
		unregister_nmi_handler(NMI_LOCAL, KBUILD_MODNAME);
	}
	cpus_read_unlock();
	kfree(object);
	return err;
}
TORTURE_SWITCH(nmis, torture_nmis);
