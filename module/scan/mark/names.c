// SPDX-License-Identifier: GPL-2.0
#include <linux/err.h>
#include <linux/string_helpers.h>

#include "kernel/compat.h"
#include "kernel/modules.h"
#include "names.h"

/* For a variable of the kernel's that kallsyms cannot name. */
#define UNNAMED_PERCPU "(per-CPU)"

/* After a table was full. Returns false, with the scan failed, if it stays so. */
static bool make_room(struct ks_names *names)
{
	struct ks_findings *findings = names->findings;

	if (ks_arena_maintain(&findings->arena) || ks_index_maintain(&findings->names.index) ||
	    ks_index_maintain(&findings->retainers.index) ||
	    ks_arena_end(&findings->arena) > BIT(KS_SET_BITS) - KS_ARENA_CHUNK)
		ks_workers_fail(names->workers, -ENOMEM);
	return ks_workers_yield(names->workers);
}

static u32 singleton(struct ks_names *names, u32 member)
{
	struct ks_retainers *retainers = &names->findings->retainers;
	struct ks_set *set;

	do {
		local_irq_disable();
		set = ks_retainers_add(retainers, NULL, member);
		local_irq_enable();
	} while (IS_ERR(set) && make_room(names));
	return IS_ERR(set) ? retainers->many->id : set->id;
}

u32 ks_join_sets(struct ks_namer *namer, u32 a, u32 b)
{
	struct ks_retainers *retainers = &namer->names->findings->retainers;
	u32 *last = namer->last_union;
	struct ks_set *set;

	if (!a || a == b)
		return b;
	if (a == last[0] && b == last[1])
		return last[2];
	do {
		local_irq_disable();
		set = ks_retainers_union(retainers, ks_set(retainers, a), ks_set(retainers, b));
		local_irq_enable();
	} while (IS_ERR(set) && make_room(namer->names));
	last[0] = a;
	last[1] = b;
	last[2] = IS_ERR(set) ? retainers->many->id : set->id;
	return last[2];
}

u32 ks_named_set(struct ks_namer *namer, const char *name)
{
	struct ks_findings *findings = namer->names->findings;
	int length = string_escape_str(name, namer->escaped, sizeof(namer->escaped),
				       KS_ESCAPE);
	struct ks_label *label;

	do {
		local_irq_disable();
		label = ks_labels_intern(&findings->names, namer->escaped, length);
		local_irq_enable();
	} while (!label && make_room(namer->names));
	return label ? singleton(namer->names, ks_name_member(label)) : findings->retainers.many->id;
}

static u32 name_percpu(struct ks_namer *namer, unsigned long pointer, struct ks_span *span)
{
	bool is_static = ks_within(namer->names->static_percpu, pointer);

	if (is_static && (ks_find_module_variable(pointer, namer->name, span) ||
			  ks_find_kernel_variable(pointer, namer->name, span)))
		return ks_named_set(namer, namer->name);
	span->bytes = 0;
	return is_static ? ks_named_set(namer, UNNAMED_PERCPU) : namer->names->untracked;
}

static u32 name_site(struct ks_names *names, u32 handle)
{
	u32 *place = &names->site_sets[ks_handle_place(names->findings, handle)];
	/* Pairs with the release below: the set's members are seen with its id. */
	u32 set = smp_load_acquire(place);

	if (!set) {
		set = singleton(names, ks_site_member(handle));
		/* Pairs with the acquire above. */
		smp_store_release(place, set);
	}
	return set;
}

/* @span gets the addresses that have the same name. */
static u32 name_source(struct ks_namer *namer, const struct ks_source *source, unsigned long address,
		       struct ks_span *span)
{
	unsigned long alias;

	switch (source->kind) {
	case KS_FROM_OBJECT:
		*span = source->self;
		return name_site(namer->names, source->handle);
	case KS_FROM_STACK:
		*span = (struct ks_span){ 0, ULONG_MAX };
		snprintf(namer->name, sizeof(namer->name), "stack of %s/%d", source->comm,
			 source->pid);
		return ks_named_set(namer, namer->name);
	case KS_FROM_PERCPU:
		return name_percpu(namer, address, span);
	case KS_FROM_MODULE:
		if (ks_find_module_variable(address, namer->name, span))
			return ks_named_set(namer, namer->name);
		span->bytes = 0;
		return namer->names->untracked;
	case KS_FROM_IMAGE:
		alias = ks_image_address(__pa_nodebug(address));
		if (ks_find_kernel_variable(alias, namer->name, span)) {
			span->start += address - alias;
			return ks_named_set(namer, namer->name);
		}
		fallthrough;
	default:
		*span = (struct ks_span){ address & PAGE_MASK, PAGE_SIZE };
		return namer->names->untracked;
	}
}

u32 ks_source_set(struct ks_namer *namer, struct ks_source *source, unsigned long address)
{
	if (!ks_within(&source->named, address))
		source->set = name_source(namer, source, address, &source->named);
	return source->set;
}
