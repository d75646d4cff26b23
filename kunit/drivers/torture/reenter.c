// SPDX-License-Identifier: GPL-2.0
/*
 * Allocates from inside a hook, as a tracer does that is attached to something
 * which the hook calls. Write 1 to the parameter "reenter" to allocate at each
 * call that a hook makes of the kernel's unwinder, or of another helper.
 */
#include <linux/kprobes.h>
#include <linux/slab.h>

#include "torture.h"

#ifdef CONFIG_UNWINDER_ORC
#define CALLEE "unwind_next_frame"
/* KASAN unwinds too, inside the allocator. */
#define called_by_module(regs) (*(unsigned long *)(regs)->sp >= MODULES_VADDR)
#else
/* With frame pointers no hook needs the unwinder. This helps to name a new site's cache. */
#define CALLEE "string_escape_mem"
#define called_by_module(regs) ((void)(regs), true)
#endif

static struct kprobe probe;

static int torture_intruder(struct kprobe *unused, struct pt_regs *regs)
{
	void *object;

	if (!called_by_module(regs))
		return 0;
	object = kmalloc(sizeof(long), GFP_NOWAIT | __GFP_NOWARN);
	barrier_data(object);
	kfree(object);
	return 0;
}

int torture_reenter(unsigned int on)
{
	static bool registered;
	int err;

	if (registered)
		unregister_kprobe(&probe);
	probe = (struct kprobe){ .symbol_name = CALLEE, .pre_handler = torture_intruder };
	err = on ? register_kprobe(&probe) : 0;
	registered = on && !err;
	return err;
}
TORTURE_SWITCH(reenter, torture_reenter);
