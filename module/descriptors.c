// SPDX-License-Identifier: GPL-2.0
#include <linux/workqueue.h>

#include "compat.h"
#include "descriptors.h"
#include "orc.h"
#include "reserve.h"
#include "roles.h"
#include "symbols.h"
#include "text.h"

/* Generated code comes and goes without notice, so it all shares this address. */
#define GENERATED_IP 1UL

struct arrival {
	struct ks_books *books;
	struct module *module;
};

/* Under ks_lock. */
static struct ks_symbol locked_symbol;

/* The call is what matters: it may be the last instruction of its function. */
static bool find_call(struct ks_symbol *symbol, unsigned long ip)
{
	return ks_symbol_find(symbol, ip - 1);
}

static struct ks_frame *add_named(struct ks_books *books, const struct ks_frame *draft)
{
	ks_frames_add(&books->frames, draft, 1);
	return ks_frames_find(&books->frames, draft->ip);
}

static bool name_as_generated(struct ks_books *books, struct ks_frame *frame)
{
	struct ks_label *name = ks_name(books, "(generated)");

	if (name)
		ks_frame_set_name(frame, name, name, NULL);
	return name;
}

static struct ks_frame *generated_frame(struct ks_books *books)
{
	struct ks_frame *frame = ks_frames_find(&books->frames, GENERATED_IP);
	struct ks_frame draft = { .ip = GENERATED_IP };

	if (frame)
		return frame;
	return name_as_generated(books, &draft) ? add_named(books, &draft) : NULL;
}

static struct ks_frame *learn_by_name(struct ks_books *books, struct ks_frame *draft)
{
	struct ks_symbol *symbol = ks_symbol_buffer();

	if (!find_call(symbol, draft->ip))
		return generated_frame(books);
	if (!ks_index_has_room(&books->frames.index))
		return NULL;
	/* At the next symbol's start, this is rather a return trampoline than a call. */
	if (symbol->offset + 1 < symbol->size) {
		if (!symbol->module)
			draft->flags |= ks_roles(symbol->function, draft->ip);
		ks_orc_learn(draft);
	}
	return ks_symbol_name_frame(books, symbol, draft) ? add_named(books, draft) : NULL;
}

struct ks_frame *ks_learn_frame(struct ks_books *books, unsigned long ip, struct ks_frame *spare)
{
	unsigned long roles;

	*spare = (struct ks_frame){ .ip = ip, .name = &ks_unnamed, .function = &ks_unnamed };
	if (within_module(ip, THIS_MODULE))
		spare->flags = BIT(KS_FRAME_OWN);
	if (!ks_text_find(ip, &roles))
		return learn_by_name(books, spare);
	spare->flags |= roles;
	ks_orc_learn(spare);
	return ks_reserve_add_frame(books, spare) ?: spare;
}

static bool labels_have_room(struct ks_books *books)
{
	guard(preempt)();
	return ks_index_has_room(&books->labels.index);
}

static bool name_frame(struct ks_books *books, struct ks_frame *frame, struct ks_symbol *symbol)
{
	if (ks_frame_has_name(frame))
		return true;
	if (!labels_have_room(books))
		return false;
	if (!find_call(symbol, READ_ONCE(frame->ip)))
		return name_as_generated(books, frame);
	return ks_symbol_name_frame(books, symbol, frame);
}

bool ks_name_frame_now(struct ks_books *books, struct ks_frame *frame)
{
	return name_frame(books, frame, ks_symbol_buffer());
}

static bool name_waiting_frame(struct ks_frame *frame, void *books)
{
	return name_frame(books, frame, &locked_symbol);
}

void ks_name_frames(struct ks_books *books)
{
	lockdep_assert_held(&ks_lock);
	/* A long list can use up the reserve before the worker refills it. */
	while (!ks_frames_name(&books->frames, name_waiting_frame, books)) {
		ks_books_maintain(books);
		if (!labels_have_room(books))
			break;
	}
}

static void name_current_frames(struct work_struct *work)
{
	guard(mutex)(&ks_lock);

	if (ks_books_locked())
		ks_name_frames(ks_books_locked());
}

static DECLARE_WORK(name_work, name_current_frames);

void ks_name_frames_soon(void)
{
	queue_work(ks_unbound_wq, &name_work);
}

void ks_name_frames_cancel(void)
{
	cancel_work_sync(&name_work);
}

/* The module may have been rebuilt, so @ip must still have the same name. */
static void restore_frame(struct ks_books *books, const struct ks_frame *old,
			  const struct ks_symbol *was, unsigned long ip)
{
	struct ks_frame draft = { .ip = ip };
	struct ks_symbol *now = &locked_symbol;

	if (!find_call(now, ip) || now->offset + 1 != was->offset || now->size != was->size ||
	    strcmp(now->function, was->function))
		return;
	ks_frame_set_name(&draft, old->name, old->function, old->module);
	local_irq_disable();
	ks_orc_learn(&draft);
	add_named(books, &draft);
	local_irq_enable();
}

static bool restore_frames_of_name(void *entry, void *arg)
{
	const struct arrival *arrival = arg;
	const struct ks_frame *old = ks_frames_of_name(&arrival->books->frames, entry);
	/* It stays until the module's init function has returned. */
	const struct mod_kallsyms *table = rcu_dereference_protected(arrival->module->kallsyms, true);
	static struct ks_symbol was;
	unsigned int i;

	if (!old || !old->module || strcmp(old->module->text, arrival->module->name) ||
	    !ks_symbol_parse(&was, old->name))
		return true;
	for (i = 0; i < table->num_symtab; i++)
		if (!strcmp(table->strtab + table->symtab[i].st_name, was.function))
			restore_frame(arrival->books, old, &was,
				      table->symtab[i].st_value + was.offset);
	cond_resched();
	return true;
}

/* A hook has no name to find them by, and would make new ones at each load. */
void ks_restore_frames(struct ks_books *books, struct module *module)
{
	struct arrival arrival = { books, module };

	lockdep_assert_held(&ks_lock);
	ks_index_walk(&books->labels.index, restore_frames_of_name, &arrival);
}
