// SPDX-License-Identifier: GPL-2.0
#include <linux/err.h>

#include "entry.h"
#include "merge.h"
#include "stack/symbols.h"

struct merge {
	struct ks_profile *profile;
	ks_merge_follow_t *follow;
	bool any;
	unsigned int track;
	unsigned int pools;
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
static void merge_sites(struct merge *merge, ks_site_visit_t *choose_successor)
{
	struct ks_sites *sites = &merge->profile->sites;

	ks_sites_flush(sites);
	ks_sites_walk(sites, choose_successor, merge);
	if (!merge->any)
		return;
	/* An object that is being resized can elude the walk, and then moves itself. */
	ks_wait_for_hooks();
	ks_objects_walk(&merge->profile->objects, move_object, sites);
	merge->follow(sites);
	ks_sites_flush(sites);
	ks_sites_walk(sites, move_counters, sites);
}

static int forget_if_untracked(struct ks_site *site, void *arg)
{
	struct merge *merge = arg;

	if (merge->track & BIT(ks_is_user_site(&site->key) ? KS_USER : site->key.kind) ||
	    merge->pools << 1 & BIT(site->key.piece)) {
		WRITE_ONCE(site->successor, KS_NOWHERE);
		merge->any = true;
	}
	return 0;
}

void ks_forget_kinds(struct ks_profile *profile, unsigned int track, ks_merge_follow_t *follow)
{
	struct merge merge = { .profile = profile, .follow = follow, .track = track };

	merge_sites(&merge, forget_if_untracked);
}

void ks_forget_pieces(struct ks_profile *profile, unsigned int pools, ks_merge_follow_t *follow)
{
	struct merge merge = { .profile = profile, .follow = follow, .pools = pools };

	merge_sites(&merge, forget_if_untracked);
}

static u32 intern_successor(struct ks_profile *profile, struct ks_site_key key, struct ks_context *draft)
{
	struct ks_site *successor = NULL;

	local_irq_disable();
	key.context = ks_contexts_intern(&profile->stacks.contexts, draft, ks_context_hash(draft));
	if (key.context)
		successor = ks_sites_intern(&profile->sites, &key);
	local_irq_enable();
	return IS_ERR_OR_NULL(successor) ? 0 : successor->handle;
}

/* With no room for a successor the site stays, and its dropped frames still mark it. */
static int find_unloaded_site(struct ks_site *site, void *arg)
{
	const struct ks_context *context = site->key.context;
	u64 unloaded = context->unloaded;
	struct merge *merge = arg;
	unsigned int i;
	u32 successor;

	for (i = 0; i < context->depth; i++)
		if (context->frames[i]->module == merge->module)
			unloaded |= BIT_ULL(i);
	if (unloaded == context->unloaded ||
	    !(atomic64_read(&site->counters[KS_ALLOCS]) || atomic64_read(&site->counters[KS_FAILED])))
		return 0;

	memcpy(&merge->draft, context, ks_context_bytes(context));
	merge->draft.unloaded = unloaded;
	successor = intern_successor(merge->profile, site->key, &merge->draft);
	if (!successor) {
		ks_profile_maintain(merge->profile);
		successor = intern_successor(merge->profile, site->key, &merge->draft);
	}
	WRITE_ONCE(site->successor, successor);
	merge->any = true;
	return 0;
}

void ks_retire_module(struct ks_profile *profile, const char *name, ks_merge_follow_t *follow)
{
	struct merge merge = { .profile = profile, .follow = follow };

	merge.module = ks_name(&profile->stacks, name);
	if (merge.module)
		merge_sites(&merge, find_unloaded_site);
}
