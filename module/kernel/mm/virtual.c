// SPDX-License-Identifier: GPL-2.0
#include <linux/kasan.h>
#include <linux/sched/task.h>
#include <linux/sizes.h>

#include "kernel/compat.h"
#include "kernel/modules.h"
#include "virtual.h"

static bool is_mapped(unsigned long address)
{
	return (is_vmalloc_addr((void *)address) || address - MODULES_VADDR < MODULES_END - MODULES_VADDR) &&
	       ks_pfn_of(address) != KS_NOT_RAM;
}

#ifdef CONFIG_X86_64
bool ks_is_static(unsigned long address)
{
	return address >= __START_KERNEL_map && address < MODULES_END;
}

bool ks_is_in_module(unsigned long address)
{
	return address - MODULES_VADDR < MODULES_END - MODULES_VADDR;
}
#else
bool ks_is_in_module(unsigned long address)
{
	struct module *module;

	guard(rcu)();
	ks_for_each_module(module)
		if (within_module(address, module))
			return true;
	return false;
}

/* The image and the modules lie among the vmalloc areas, but within reach of each other. */
bool ks_is_static(unsigned long address)
{
	unsigned long pfn;

	if (abs((long)(address - (unsigned long)&init_task)) > SZ_2G || !is_mapped(address))
		return false;
	pfn = ks_pfn_of(address);
	return pfn_valid(pfn) && (PageReserved(pfn_to_page(pfn)) || ks_is_in_module(address));
}
#endif

/* With CONFIG_DEBUG_VIRTUAL, __pa_symbol() would stop the machine on a wrong guess. */
unsigned long ks_image_physical(unsigned long address)
{
	return __pa_symbol(&init_task) + address - (unsigned long)&init_task;
}

/* Every such area ends in a guard page. */
bool ks_is_live_area(const struct vm_struct *vm)
{
	unsigned long start = (unsigned long)kasan_reset_tag(vm->addr);
	unsigned long bytes = PFN_PHYS(vm->nr_pages);

	return vm->flags & VM_ALLOC && bytes && vm->size == bytes + PAGE_SIZE && PAGE_ALIGNED(start) &&
	       is_mapped(start) && is_mapped(start + bytes - 1) && !is_mapped(start + bytes);
}
