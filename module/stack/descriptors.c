// SPDX-License-Identifier: GPL-2.0
#include "descriptors.h"
#include "kernel/compat.h"
#include "kernel/functions.h"
#include "reserve.h"
#include "symbols.h"
#include "text.h"
#include "unwinder.h"

/* Generated code comes and goes without notice, so it all shares this address. */
#define GENERATED_IP 1UL

struct arrival {
	struct ks_stacks *stacks;
	struct module *module;
};

/* Under ks_lock. */
static struct ks_symbol locked_symbol;

/* The call is what matters: it may be the last instruction of its function. */
static bool find_call(struct ks_symbol *symbol, unsigned long ip)
{
	return ks_symbol_find(symbol, ip - 1);
}

static struct ks_frame *add_named(struct ks_stacks *stacks, const struct ks_frame *draft)
{
	ks_frames_add(&stacks->frames, draft, 1);
	return ks_frames_find(&stacks->frames, draft->ip);
}

static bool name_as_generated(struct ks_stacks *stacks, struct ks_frame *frame)
{
	struct ks_label *name = ks_name(stacks, "(generated)");

	if (name)
		ks_frame_set_name(frame, name, name, NULL);
	return name;
}

static struct ks_frame *generated_frame(struct ks_stacks *stacks)
{
	struct ks_frame *frame = ks_frames_find(&stacks->frames, GENERATED_IP);
	struct ks_frame draft = { .ip = GENERATED_IP };

	if (frame)
		return frame;
	return name_as_generated(stacks, &draft) ? add_named(stacks, &draft) : NULL;
}

static struct ks_frame *learn_by_name(struct ks_stacks *stacks, struct ks_frame *draft)
{
	struct ks_symbol *symbol = ks_symbol_buffer();

	if (!find_call(symbol, draft->ip))
		return generated_frame(stacks);
	if (!ks_index_has_room(&stacks->frames.index))
		return NULL;
	/* At the next symbol's start, this is rather a return trampoline than a call. */
	if (symbol->offset + 1 < symbol->size) {
		if (!symbol->module)
			draft->flags |= ks_function_flags(symbol->function, draft->ip);
		ks_unwinder_learn(draft);
	}
	return ks_symbol_name_frame(stacks, symbol, draft) ? add_named(stacks, draft) : NULL;
}

struct ks_frame *ks_learn_frame(struct ks_stacks *stacks, unsigned long ip, struct ks_frame *spare)
{
	unsigned long flags;

	*spare = (struct ks_frame){ .ip = ip, .name = &ks_unnamed, .function = &ks_unnamed };
	if (within_module(ip, THIS_MODULE))
		spare->flags = BIT(KS_FRAME_OWN);
	if (!ks_text_find(ip, &flags))
		return learn_by_name(stacks, spare);
	spare->flags |= flags;
	ks_unwinder_learn(spare);
	return ks_reserve_add_frame(stacks, spare) ?: spare;
}

static bool labels_have_room(struct ks_stacks *stacks)
{
	guard(preempt)();
	return ks_index_has_room(&stacks->labels.index);
}

static bool name_frame(struct ks_stacks *stacks, struct ks_frame *frame, struct ks_symbol *symbol)
{
	if (ks_frame_has_name(frame))
		return true;
	if (!labels_have_room(stacks))
		return false;
	if (!find_call(symbol, READ_ONCE(frame->ip)))
		return name_as_generated(stacks, frame);
	return ks_symbol_name_frame(stacks, symbol, frame);
}

bool ks_name_frame_now(struct ks_stacks *stacks, struct ks_frame *frame)
{
	return name_frame(stacks, frame, ks_symbol_buffer());
}

static bool name_waiting_frame(struct ks_frame *frame, void *stacks)
{
	return name_frame(stacks, frame, &locked_symbol);
}

void ks_name_frames(struct ks_stacks *stacks)
{
	lockdep_assert_held(&ks_lock);
	/* A long list can use up the reserve before the worker refills it. */
	while (!ks_frames_name(&stacks->frames, name_waiting_frame, stacks)) {
		ks_stacks_maintain(stacks);
		if (!labels_have_room(stacks))
			break;
	}
}

/* The module may have been rebuilt, so @ip must still have the same name. */
static void restore_frame(struct ks_stacks *stacks, const struct ks_frame *old,
			  const struct ks_symbol *was, unsigned long ip)
{
	struct ks_frame draft = { .ip = ip };
	struct ks_symbol *now = &locked_symbol;

	if (!find_call(now, ip) || now->offset + 1 != was->offset || now->size != was->size ||
	    strcmp(now->function, was->function))
		return;
	ks_frame_set_name(&draft, old->name, old->function, old->module);
	local_irq_disable();
	ks_unwinder_learn(&draft);
	add_named(stacks, &draft);
	local_irq_enable();
}

static bool restore_frames_of_name(void *entry, void *arg)
{
	const struct arrival *arrival = arg;
	const struct ks_frame *old = ks_frames_of_name(&arrival->stacks->frames, entry);
	/* It stays until the module's init function has returned. */
	const struct mod_kallsyms *table = rcu_dereference_protected(arrival->module->kallsyms, true);
	static struct ks_symbol was;
	unsigned int i;

	if (!old || !old->module || strcmp(old->module->text, arrival->module->name) ||
	    !ks_symbol_parse(&was, old->name))
		return true;
	for (i = 0; i < table->num_symtab; i++)
		if (!strcmp(table->strtab + table->symtab[i].st_name, was.function))
			restore_frame(arrival->stacks, old, &was,
				      table->symtab[i].st_value + was.offset);
	cond_resched();
	return true;
}

/* A hook has no name to find them by, and would make new ones at each load. */
void ks_restore_frames(struct ks_stacks *stacks, struct module *module)
{
	struct arrival arrival = { stacks, module };

	lockdep_assert_held(&ks_lock);
	ks_index_walk(&stacks->labels.index, restore_frames_of_name, &arrival);
}
