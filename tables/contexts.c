// SPDX-License-Identifier: GPL-2.0
#include "contexts.h"

int ks_contexts_init(struct ks_contexts *contexts, struct ks_arena *arena, u32 slots)
{
	return ks_index_init(&contexts->index, arena, slots, 80, 95);
}

void ks_contexts_destroy(struct ks_contexts *contexts)
{
	ks_index_destroy(&contexts->index);
}

/* No multiplication in the loop waits for another, so the processor overlaps them. */
u32 ks_context_hash(const struct ks_context *context)
{
	u64 sum = ks_hash_mix(context->unloaded, context->level);
	u32 i;

	for (i = 0; i < context->depth; i++)
		sum = rol64(sum, 29) + (unsigned long)context->frames[i] * GOLDEN_RATIO_64;
	return upper_32_bits(ks_hash_mix(sum, 0));
}

static __always_inline bool same_context(const void *entry, const void *key)
{
	const struct ks_context *a = entry, *b = key;
	u32 i;

	if (a->depth != b->depth || a->level != b->level || a->cut != b->cut ||
	    a->unloaded != b->unloaded)
		return false;
	for (i = 0; i < a->depth; i++)
		if (a->frames[i] != b->frames[i])
			return false;
	return true;
}

const struct ks_context *ks_contexts_intern(struct ks_contexts *contexts,
					    const struct ks_context *draft, u32 hash)
{
	return ks_index_intern(&contexts->index, hash, same_context, draft,
			       ks_context_bytes(draft));
}

int ks_context_module_frame(const struct ks_context *context)
{
	u32 i;

	for (i = 0; i < context->depth; i++)
		if (context->frames[i]->module)
			return i;
	return -1;
}
