// SPDX-License-Identifier: GPL-2.0
#include <linux/kasan.h>
#include <linux/memory_hotplug.h>
#include <linux/sched/task.h>

#include "kernel/compat.h"
#include "kernel/mm/virtual.h"
#include "kernel/modules.h"
#include "spread.h"
#include "variables.h"

/* The image's bounds are not exported. It is boot memory, and lies this near to init_task. */
#define IMAGE_REACH SZ_128M

/* The allocators know of all memory, and hold none of it. */
static bool is_allocators(const char *name)
{
	static const char *const prefixes[] = {
		"vmap_", "free_vmap_", "purge_vmap_",	   "ne_fit_",
		"pcpu_", "node_data",  "contig_page_data",
	};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (str_has_prefix(name, prefixes[i]))
			return true;
	/* The first of vmalloc's nodes. */
	return !strcmp(name, "single");
}

static bool is_anchor(const struct ks_claims *claims, unsigned long address)
{
	unsigned int i;

	for (i = 0; i < claims->static_count; i++)
		if (ks_within(&claims->statics[i], address))
			return true;
	return false;
}

void ks_name_variable(struct ks_claims *claims, unsigned long address)
{
	struct ks_referrer *referrer = &claims->referrer;
	bool in_module = ks_find_module_variable(address, claims->text, &referrer->span);

	referrer->step = 0;
	if (in_module || ks_find_kernel_variable(address, claims->text, &referrer->span)) {
		if (in_module ? within_module(address, THIS_MODULE) :
				is_allocators(claims->text) || is_anchor(claims, address))
			return;
		referrer->step = ks_holder_step(claims->paths, KS_HOLDER_VARIABLE, "%s",
						claims->text);
		ks_holder_of(claims->paths, referrer->step)->in_module = in_module;
		return;
	}
	/* A module's per-CPU variables follow the kernel's. */
	referrer->span = (struct ks_span){ address, referrer->percpu ?
							    1 :
							    PAGE_ALIGN(address + 1) - address };
	if (referrer->percpu || (!IS_ENABLED(CONFIG_KALLSYMS_ALL) && !is_anchor(claims, address)))
		referrer->step = ks_text_step(claims, KS_SHARED, "unnamed %svariable",
					      referrer->percpu ? "per-CPU " : "");
}

static bool is_boot_memory(const struct ks_claims *claims, unsigned long physical)
{
	if (ks_ram_index(claims->ram, PHYS_PFN(physical)) == KS_NOT_RAM)
		return false;
	guard(preempt)();
	return ks_page_use(pfn_to_online_page(PHYS_PFN(physical))) == KS_USE_BOOT;
}

/* The last page with a name on the way from init_task by @reach, which is a power of two. */
static unsigned long image_bound(struct ks_claims *claims, long reach)
{
	unsigned long address = (unsigned long)&init_task & PAGE_MASK;
	struct ks_span span;

	if (!IS_ENABLED(CONFIG_KALLSYMS_ALL))
		return address + reach;
	for (; abs(reach) >= PAGE_SIZE; reach /= 2)
		if (ks_find_kernel_variable(address + reach, claims->text, &span))
			address += reach;
	return address;
}

static void read_image(struct ks_claims *claims)
{
	unsigned long address, last = image_bound(claims, IMAGE_REACH);

	for (address = image_bound(claims, -IMAGE_REACH); address <= last; address += PAGE_SIZE)
		if (is_boot_memory(claims, ks_image_physical(address)))
			ks_spread_from(claims, address, address + PAGE_SIZE,
				       (unsigned long)__va(ks_image_physical(address)) - address);
}

/* The memory of the module with the lowest address above @after, as modules come and go. */
static struct ks_span next_module_part(unsigned long after)
{
	struct ks_span next = {};
	struct module *module;
	unsigned int part;

	guard(rcu)();
	ks_for_each_module(module) {
		for (part = 0; part < KS_MODULE_PARTS; part++) {
			struct ks_span span = ks_module_span(module, part);

			if (span.bytes && span.start > after &&
			    (!next.bytes || span.start < next.start))
				next = span;
		}
	}
	return next;
}

void ks_read_variables(struct ks_claims *claims)
{
	struct ks_span part = {};

	claims->referrer = (struct ks_referrer){ .origin = KS_VARIABLE, .variables = true };
	read_image(claims);
	while ((part = next_module_part(part.start)).bytes && ks_claims_yield(claims))
		ks_spread_from(claims, part.start, part.start + part.bytes, 0);
}

void ks_read_percpu_variables(struct ks_claims *claims, const struct ks_span *variables)
{
	int cpu;

	claims->referrer = (struct ks_referrer){ .origin = KS_VARIABLE,
						 .variables = true,
						 .percpu = true };
	for_each_possible_cpu(cpu)
		ks_spread_from(claims, variables->start, variables->start + variables->bytes,
			       per_cpu_offset(cpu));
}
