// SPDX-License-Identifier: GPL-2.0
#include <linux/math64.h>

#include "drafts.h"
#include "yield.h"

/* NULL if the profile's tables are full. */
static const struct ks_label *label_of(struct ks_profile *profile, const char *text)
{
	const struct ks_label *label = ks_name(&profile->stacks, text);

	if (label)
		return label;
	ks_stacks_maintain(&profile->stacks);
	return ks_name(&profile->stacks, text);
}

/* Those of modules come first, and otherwise they keep their order. */
static void name_symbols(struct ks_shaper *shaper, const struct ks_draft *draft, struct ks_group *group,
			 bool of_modules, unsigned int *count)
{
	const struct ks_tally *tally;

	for (tally = draft->symbols;
	     tally < draft->symbols + ARRAY_SIZE(draft->symbols) && *count < KS_GROUP_SYMBOLS; tally++) {
		const char *name, *module;

		if (tally->count <= draft->objects / 2 || tally->value == KS_NO_SYMBOL ||
		    !!shaper->statics.entries[tally->value].module != of_modules)
			continue;
		name = ks_static_name(&shaper->statics, tally->value, &module);
		group->symbols[*count] = name ? label_of(shaper->profile, name) : NULL;
		if (!group->symbols[*count])
			continue;
		if (module && !group->module)
			group->module = label_of(shaper->profile, module);
		++*count;
	}
}

/* Objects that each point to another symbol of one module still name that. */
static void name_module(struct ks_shaper *shaper, u16 hash, struct ks_group *group)
{
	struct ks_statics *statics = &shaper->statics;
	const char *module;
	unsigned int number;

	for (number = 0; number < ARRAY_SIZE(statics->entries) && !group->module; number++)
		if (statics->entries[number].module == hash &&
		    ks_static_name(statics, number, &module) && module)
			group->module = label_of(shaper->profile, module);
}

static u32 fingerprint(struct ks_statics *statics, const struct ks_draft *draft, const char *cache)
{
	const struct ks_tally *tally, *most = draft->traits;
	const char *name = NULL, *module;
	u32 trait;

	for (tally = draft->traits; tally < draft->traits + ARRAY_SIZE(draft->traits); tally++)
		if (tally->count > most->count)
			most = tally;
	trait = most->value;
	if (trait & (KS_BY_SYMBOL | KS_BY_CALLER) && (trait & KS_TRAIT_VALUE) != KS_NO_SYMBOL)
		name = ks_static_name(statics, trait & KS_TRAIT_VALUE, &module);
	return jhash(cache, strlen(cache), name ? jhash(name, strlen(name), 0) : trait);
}

static void finish(struct ks_shaper *shaper, const struct ks_draft *draft, struct ks_group *group)
{
	const struct ks_sample *sample = &shaper->slabs->samples[draft->key.cache];
	bool vmalloc = draft->key.trait & KS_BY_CALLER;
	unsigned int symbols = 0;

	group->kind = vmalloc ? KS_VMALLOC : KS_SLAB;
	group->cache = vmalloc ? 0 : draft->key.cache;
	group->read = draft->objects;
	group->estimated = sample->chosen != sample->seen;
	group->objects = mul_u64_u64_div_u64(draft->objects, sample->seen, sample->chosen);
	group->bytes = mul_u64_u64_div_u64(draft->bytes, group->objects, draft->objects);
	group->guess = draft->key.guess;
	group->fingerprint = fingerprint(&shaper->statics, draft,
					 vmalloc ? "" : shaper->slabs->usage->caches[group->cache].is.name);
	name_symbols(shaper, draft, group, true, &symbols);
	name_symbols(shaper, draft, group, false, &symbols);
	if (draft->key.trait & KS_BY_MODULE)
		name_module(shaper, draft->key.trait & KS_TRAIT_VALUE, group);
}

int ks_drafts_finish(struct ks_drafts *drafts, struct ks_shaper *shaper, struct ks_survey *survey)
{
	unsigned int i;

	survey->groups = ks_budget_alloc(&ks_budget, drafts->count * sizeof(*survey->groups));
	if (!survey->groups)
		return -ENOMEM;
	survey->count = drafts->count;
	for (i = 0; i < drafts->count; i++) {
		finish(shaper, &drafts->list[i], &survey->groups[i]);
		if (ks_yield())
			return -EINTR;
	}
	return 0;
}
