// SPDX-License-Identifier: GPL-2.0
#include <linux/err.h>

#include "reserve.h"

/* A new site of so many frames must leave this percentage of each reserve. */
static const struct tier {
	unsigned int depth;
	unsigned int watermark;
} tiers[] = {
	{ KS_MAX_DEPTH, 50 },
	{ 4, 40 },
	{ 2, 30 },
	{ 1, 0 },
};

static void enter_tier(const struct ks_stacks *stacks, const struct tier *tier)
{
	/* If the worker is merely late, more is on its way. */
	ks_set_watermark(ks_reserve_is_short(stacks) ? tier->watermark : tier->watermark / 4);
}

struct ks_frame *ks_reserve_add_frame(struct ks_stacks *stacks, const struct ks_frame *draft)
{
	struct ks_frame *frame;

	enter_tier(stacks, tiers);
	frame = ks_frames_add_unnamed(&stacks->frames, draft);
	ks_set_watermark(0);
	return frame;
}

/* Some frames may be drafts, which did not fit when the walk met them. */
static const struct ks_context *intern_context(struct ks_stacks *stacks, struct ks_context *draft)
{
	unsigned int i;

	for (i = 0; i < draft->depth; i++) {
		const struct ks_frame *frame = draft->frames[i];

		if (likely(frame->ref))
			continue;
		frame = ks_frames_find(&stacks->frames, frame->ip) ?:
			ks_frames_add_unnamed(&stacks->frames, frame);
		if (!frame)
			return NULL;
		draft->frames[i] = frame;
	}
	return ks_contexts_intern(&stacks->contexts, draft, ks_context_hash(draft));
}

static struct ks_site *intern(struct ks_stacks *stacks, struct ks_sites *sites,
			      struct ks_site_key *key, struct ks_context *draft)
{
	key->context = intern_context(stacks, draft);
	return key->context ? ks_sites_intern(sites, key) : ERR_PTR(-ENOMEM);
}

struct ks_site *ks_reserve_intern(struct ks_stacks *stacks, struct ks_sites *sites,
				  struct ks_site_key *key, struct ks_context *draft)
{
	const struct tier *tier = tiers;
	struct ks_site *site;

	do {
		if (draft->depth > tier->depth) {
			draft->depth = tier->depth;
			draft->cut = KS_CUT_MEMORY;
		}
		enter_tier(stacks, tier);
		site = intern(stacks, sites, key, draft);
	} while (IS_ERR(site) && ++tier < tiers + ARRAY_SIZE(tiers));
	ks_set_watermark(0);
	return site;
}

static unsigned int least_room(struct ks_stacks *stacks, struct ks_sites *sites)
{
	guard(preempt)();
	return min(min(ks_arena_room(&sites->arena), ks_index_room(&stacks->contexts.index)),
		   min(ks_index_room(&stacks->frames.index), ks_index_room(&stacks->labels.index)));
}

void ks_reserve_review(struct ks_stacks *stacks, struct ks_sites *sites)
{
	unsigned int room = least_room(stacks, sites);
	unsigned int shortfall = tiers[0].watermark - min(room, tiers[0].watermark);

	if (shortfall < xchg(&stacks->shortfall, shortfall)) {
		/* Some trails lead to short stacks, and a hook may be about to leave another. */
		ks_wait_for_hooks();
		ks_forget_trails();
	}
}
