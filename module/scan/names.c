// SPDX-License-Identifier: GPL-2.0
/* Names the memory that holds a pointer, once one is found there. */
#include <linux/err.h>
#include <linux/module.h>
#include <linux/string_helpers.h>

#include "../compat.h"
#include "state.h"

/* For a variable of the kernel's that kallsyms cannot name. */
#define UNNAMED_PERCPU "(per-CPU)"

/* After a table was full. Returns false, with the scan failed, if it stays so. */
static bool make_room(struct ks_scan *scan)
{
	struct ks_findings *findings = scan->findings;

	if (ks_arena_maintain(&findings->arena) || ks_index_maintain(&findings->names.index) ||
	    ks_index_maintain(&findings->retainers.index) ||
	    ks_arena_end(&findings->arena) > BIT(KS_SET_BITS) - KS_ARENA_CHUNK)
		ks_scan_fail(scan, -ENOMEM);
	return ks_scan_goes_on(scan);
}

static u32 singleton(struct ks_scan *scan, u32 member)
{
	struct ks_retainers *retainers = &scan->findings->retainers;
	struct ks_set *set;

	do {
		local_irq_disable();
		set = ks_retainers_add(retainers, NULL, member);
		local_irq_enable();
	} while (IS_ERR(set) && make_room(scan));
	return IS_ERR(set) ? retainers->many->id : set->id;
}

u32 ks_join_sets(struct ks_worker *worker, u32 a, u32 b)
{
	struct ks_retainers *retainers = &worker->scan->findings->retainers;
	u32 *last = worker->last_union;
	struct ks_set *set;

	if (!a || a == b)
		return b;
	if (a == last[0] && b == last[1])
		return last[2];
	do {
		local_irq_disable();
		set = ks_retainers_union(retainers, ks_set(retainers, a), ks_set(retainers, b));
		local_irq_enable();
	} while (IS_ERR(set) && make_room(worker->scan));
	last[0] = a;
	last[1] = b;
	last[2] = IS_ERR(set) ? retainers->many->id : set->id;
	return last[2];
}

u32 ks_named_set(struct ks_worker *worker, const char *name)
{
	struct ks_findings *findings = worker->scan->findings;
	int length = string_escape_str(name, worker->escaped, sizeof(worker->escaped),
				       ESCAPE_OCTAL | ESCAPE_NAP | ESCAPE_APPEND, "\\;");
	struct ks_label *label;

	do {
		local_irq_disable();
		label = ks_labels_intern(&findings->names, worker->escaped, length);
		local_irq_enable();
	} while (!label && make_room(worker->scan));
	return label ? singleton(worker->scan, ks_name_member(label)) : findings->retainers.many->id;
}

/* These two leave a variable's name as the worker's, and its extent in @span. */
static bool find_kernel_symbol(struct ks_worker *worker, unsigned long address,
			       struct ks_span *span)
{
	unsigned long offset, size;
	char *plus;

	sprint_symbol(worker->name, address);
	plus = strchr(worker->name, '+');
	if (!plus || strchr(plus, '[') || sscanf(plus, "+%lx/%lx", &offset, &size) != 2)
		return false;
	*plus = '\0';
	*span = (struct ks_span){ address - offset, size };
	return true;
}

/* sprint_symbol() knows neither the sizes of a module's data nor its per-CPU data. */
static bool find_module_symbol(struct ks_worker *worker, unsigned long pointer,
			       struct ks_span *span)
{
	const struct mod_kallsyms *table;
	struct module *module;
	unsigned int i;

	guard(rcu)();
	for (module = THIS_MODULE; module; module = ks_next_module(module))
		if (within_module(pointer, module) ||
		    pointer - ks_module_percpu(module) < ks_module_percpu_size(module))
			break;
	if (!module)
		return false;
	table = rcu_dereference(module->kallsyms);
	for (i = 0; i < table->num_symtab; i++) {
		const Elf_Sym *symbol = &table->symtab[i];

		*span = (struct ks_span){ symbol->st_value, symbol->st_size };
		if (ks_within(span, pointer)) {
			snprintf(worker->name, sizeof(worker->name), "%s [%s]",
				 table->strtab + symbol->st_name, module->name);
			return true;
		}
	}
	return false;
}

static u32 name_percpu(struct ks_worker *worker, unsigned long pointer, struct ks_span *span)
{
	bool is_static = ks_within(&worker->scan->static_percpu, pointer);

	if (is_static && (find_module_symbol(worker, pointer, span) ||
			  find_kernel_symbol(worker, pointer, span)))
		return ks_named_set(worker, worker->name);
	span->bytes = 0;
	return is_static ? ks_named_set(worker, UNNAMED_PERCPU) : worker->scan->untracked;
}

static u32 name_site(struct ks_scan *scan, u32 handle)
{
	/* Pairs with the release below: the set's members are seen with its id. */
	u32 set = smp_load_acquire(&scan->sites[handle].set);

	if (!set) {
		set = singleton(scan, ks_site_member(handle));
		/* Pairs with the acquire above. */
		smp_store_release(&scan->sites[handle].set, set);
	}
	return set;
}

/* @span gets the addresses that have the same name. */
static u32 name_source(struct ks_worker *worker, unsigned long address, struct ks_span *span)
{
	const struct ks_source *source = &worker->source;
	unsigned long alias;

	switch (source->kind) {
	case KS_FROM_OBJECT:
		*span = source->self;
		return name_site(worker->scan, source->handle);
	case KS_FROM_STACK:
		*span = (struct ks_span){ 0, ULONG_MAX };
		snprintf(worker->name, sizeof(worker->name), "stack of %s/%d", source->comm,
			 source->pid);
		return ks_named_set(worker, worker->name);
	case KS_FROM_PERCPU:
		return name_percpu(worker, address, span);
	case KS_FROM_MODULE:
		if (find_module_symbol(worker, address, span))
			return ks_named_set(worker, worker->name);
		span->bytes = 0;
		return worker->scan->untracked;
	case KS_FROM_IMAGE:
		alias = ks_image_address(__pa_nodebug(address));
		if (find_kernel_symbol(worker, alias, span)) {
			span->start += address - alias;
			return ks_named_set(worker, worker->name);
		}
		fallthrough;
	default:
		*span = (struct ks_span){ address & PAGE_MASK, PAGE_SIZE };
		return worker->scan->untracked;
	}
}

u32 ks_source_set(struct ks_worker *worker, unsigned long address)
{
	struct ks_source *source = &worker->source;

	if (!ks_within(&source->named, address))
		source->set = name_source(worker, address, &source->named);
	return source->set;
}
