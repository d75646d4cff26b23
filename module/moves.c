// SPDX-License-Identifier: GPL-2.0
/*
 * When a module unloads, each site that passes through it hands its objects and
 * counters to a twin, whose context marks those frames as unloaded. The next load
 * of that module starts the same sites afresh and then adds to the same twins, so
 * reloading takes no more memory.
 */
#include <linux/err.h>
#include <linux/module.h>

#include "descriptors.h"
#include "entry.h"
#include "moves.h"
#include "scan/findings.h"
#include "symbols.h"
#include "text.h"

struct move {
	struct ks_books *books;
	bool any;
	unsigned int track;
	const struct ks_label *module;
	struct ks_context draft;
};

static u64 move_object(unsigned long address, u64 entry, void *sites)
{
	return ks_entry_moved(sites, entry);
}

static int move_counters(struct ks_site *site, void *sites)
{
	u32 successor = site->successor;

	if (successor) {
		ks_site_move(site, successor == KS_NOWHERE ? NULL : ks_site(sites, successor));
		WRITE_ONCE(site->successor, 0);
	}
	return 0;
}

/* A free during this credits either site; the counters are added up afterwards. */
static void move_sites(struct move *move, ks_site_visit_t *choose_successor)
{
	struct ks_sites *sites = &move->books->sites;

	ks_sites_flush(sites);
	ks_sites_walk(sites, choose_successor, move);
	if (!move->any)
		return;
	/* An object that is being resized can elude the walk, and then moves itself. */
	ks_wait_for_hooks();
	ks_objects_walk(&move->books->objects, move_object, sites);
	ks_findings_follow(move->books->findings, sites);
	ks_findings_follow(move->books->scanning, sites);
	ks_sites_flush(sites);
	ks_sites_walk(sites, move_counters, sites);
}

static int forget_if_untracked(struct ks_site *site, void *arg)
{
	unsigned int kind = site->key.kind;
	struct move *move = arg;

	if (move->track & BIT(kind == KS_PAGE && site->key.reclaimable ? KS_USER : kind)) {
		WRITE_ONCE(site->successor, KS_NOWHERE);
		move->any = true;
	}
	return 0;
}

void ks_forget_kinds(struct ks_books *books, unsigned int track)
{
	struct move move = { .books = books, .track = track };

	move_sites(&move, forget_if_untracked);
}

static u32 intern_twin(struct ks_books *books, struct ks_site_key key, struct ks_context *draft)
{
	struct ks_site *twin = NULL;

	local_irq_disable();
	key.context = ks_contexts_intern(&books->contexts, draft, ks_context_hash(draft));
	if (key.context)
		twin = ks_sites_intern(&books->sites, &key);
	local_irq_enable();
	return IS_ERR_OR_NULL(twin) ? 0 : twin->handle;
}

/* With no room for a twin the site stays, and its dropped frames still mark it. */
static int find_twin(struct ks_site *site, void *arg)
{
	const struct ks_context *context = site->key.context;
	u64 unloaded = context->unloaded;
	struct move *move = arg;
	unsigned int i;
	u32 twin;

	for (i = 0; i < context->depth; i++)
		if (context->frames[i]->module == move->module)
			unloaded |= BIT_ULL(i);
	if (unloaded == context->unloaded ||
	    !(atomic64_read(&site->counters[KS_ALLOCS]) || atomic64_read(&site->counters[KS_FAILED])))
		return 0;

	memcpy(&move->draft, context, ks_context_bytes(context));
	move->draft.unloaded = unloaded;
	twin = intern_twin(move->books, site->key, &move->draft);
	if (!twin) {
		ks_books_maintain(move->books);
		twin = intern_twin(move->books, site->key, &move->draft);
	}
	WRITE_ONCE(site->successor, twin);
	move->any = true;
	return 0;
}

static void retire_sites(struct ks_books *books, const struct module *module)
{
	struct move move = { .books = books, .module = ks_name(books, module->name) };

	if (move.module)
		move_sites(&move, find_twin);
}

static bool in_init_text(unsigned long ip, void *module)
{
	return within_module_init(ip - 1, module);
}

static bool in_text(unsigned long ip, void *module)
{
	return within_module(ip - 1, module);
}

static void forget_code(struct ks_books *books, bool (*gone)(unsigned long ip, void *module),
			struct module *module)
{
	/* From here on, a hook that still meets this code names it at once. */
	ks_text_remove(gone, module);
	ks_wait_for_hooks();
	ks_name_frames(books);
	ks_frames_drop(&books->frames, gone, module);
	ks_forget_trails();
}

static int on_module(struct notifier_block *block, unsigned long state, void *module)
{
	struct ks_books *books;

	mutex_lock(&ks_lock);
	books = ks_books_locked();
	if (books) {
		/* On arrival too: asynchronous work can outlast the other two notices. */
		forget_code(books, state == MODULE_STATE_LIVE ? in_init_text : in_text, module);
		if (state == MODULE_STATE_COMING) {
			ks_restore_frames(books, module);
			ks_text_add(module);
		} else if (state == MODULE_STATE_GOING) {
			retire_sites(books, module);
		}
	}
	mutex_unlock(&ks_lock);
	return NOTIFY_OK;
}

static struct notifier_block notifier = { .notifier_call = on_module };

int ks_moves_init(void)
{
	return register_module_notifier(&notifier);
}

void ks_moves_exit(void)
{
	unregister_module_notifier(&notifier);
}
