// SPDX-License-Identifier: GPL-2.0
#include "groups.h"
#include "yield.h"

/* A symbol that fewer words point to, such as one attribute of a device, gets no group. */
#define COMMON		32
#define PATTERN_WORDS	8
#define MEMO_BITS	13
#define MEMO_SYMBOLS	7

/* The outcome for one shape and its referrers, and the objects that have had it since. */
struct memo {
	struct ks_slot slot;
	u32 objects;
	u32 trait;
	u16 id;
	u16 symbols[MEMO_SYMBOLS];
};

struct ks_sorter {
	struct ks_shaper *shaper;
	struct ks_matcher *matcher;
	struct ks_drafts drafts;
	u16 ids[2 * KS_MAX_GROUPS];	/* a hash table of the drafts */
	struct memo memos[BIT(MEMO_BITS)];
};

struct ks_sorter *ks_sorter_create(struct ks_pool *pool, struct ks_shaper *shaper,
				   struct ks_matcher *matcher)
{
	struct ks_sorter *sorter = ks_pool_alloc(pool, 1, sizeof(*sorter));

	if (sorter) {
		sorter->shaper = shaper;
		sorter->matcher = matcher;
	}
	return sorter;
}

static bool has_key(const struct ks_draft *draft, const struct ks_draft_key *key)
{
	return draft->key.cache == key->cache && draft->key.trait == key->trait &&
	       draft->key.guess.likely == key->guess.likely &&
	       !memcmp(draft->key.guess.sites, key->guess.sites, sizeof(key->guess.sites));
}

/* The last ids are kept for one group in each cache, which takes all that finds no other. */
static u16 id_of(struct ks_sorter *sorter, const struct ks_draft_key *key)
{
	u32 at = jhash2(key->guess.sites, KS_MAX_CANDIDATES, jhash_2words(key->cache, key->trait, 0));
	struct ks_drafts *drafts = &sorter->drafts;
	u16 *id;

	for (; *(id = &sorter->ids[at % ARRAY_SIZE(sorter->ids)]); at++)
		if (has_key(&drafts->list[*id - 1], key))
			return *id;
	if (drafts->count >= KS_MAX_GROUPS - KS_MAX_CACHES && key->trait != KS_BY_CACHE)
		return key->trait & KS_BY_CALLER ? 0 :
		       id_of(sorter, &(struct ks_draft_key){ .cache = key->cache, .trait = KS_BY_CACHE });
	drafts->list[drafts->count++].key = *key;
	*id = drafts->count;
	return *id;
}

static void tally(struct ks_tally *tallies, unsigned int size, u32 value, u32 count)
{
	struct ks_tally *each, *least = tallies;
	u32 lost;

	for (each = tallies; each < tallies + size; each++) {
		if (each->count && each->value == value) {
			each->count += count;
			return;
		}
		if (each->count < least->count)
			least = each;
	}
	lost = min(least->count, count);
	for (each = tallies; each < tallies + size; each++)
		each->count -= lost;
	if (count > lost)
		*least = (struct ks_tally){ value, count - lost };
}

static void flush(struct ks_sorter *sorter, struct memo *memo)
{
	struct ks_draft *draft;
	unsigned int i;

	if (!memo->objects)
		return;
	draft = &sorter->drafts.list[memo->id - 1];
	draft->objects += memo->objects;
	draft->bytes += (s64)memo->objects * sorter->shaper->slabs->usage->caches[draft->key.cache].is.slot_size;
	tally(draft->traits, ARRAY_SIZE(draft->traits), memo->trait, memo->objects);
	for (i = 0; i < MEMO_SYMBOLS && memo->symbols[i]; i++)
		tally(draft->symbols, ARRAY_SIZE(draft->symbols), memo->symbols[i] - KS_WORD_SYMBOL,
		      memo->objects);
	memo->objects = 0;
}

/* A module's symbol says more than one of the kernel's, which many types may point to. */
static u32 trait_of(const struct ks_statics *statics, const struct ks_shape *shape)
{
	u32 pattern = KS_BY_PATTERN, in_image = 0, in_module = 0;
	unsigned int at;

	for (at = 0; at < shape->length; at++) {
		const struct ks_static *symbol;

		if (shape->words[at] >= KS_WORD_FIRST_POINTER && at < PATTERN_WORDS)
			pattern |= BIT(at);
		if (shape->words[at] < KS_WORD_SYMBOL)
			continue;
		symbol = &statics->entries[shape->words[at] - KS_WORD_SYMBOL];
		if (symbol->pointers >= COMMON && symbol->module)
			return KS_BY_SYMBOL | symbol->symbol;
		if (symbol->pointers >= COMMON)
			in_image = in_image ?: KS_BY_SYMBOL | symbol->symbol;
		else if (symbol->module)
			in_module = in_module ?: KS_BY_MODULE | symbol->module;
	}
	return in_image ?: in_module ?: pattern;
}

/* Each symbol once. The last place goes to a module's, if there is one further on. */
static void note_symbols(const struct ks_statics *statics, struct memo *memo,
			 const struct ks_shape *shape)
{
	unsigned int at, i;

	for (at = 0; at < shape->length; at++) {
		u16 word = shape->words[at];

		if (word < KS_WORD_SYMBOL)
			continue;
		for (i = 0; i < MEMO_SYMBOLS - 1 && memo->symbols[i] && memo->symbols[i] != word;)
			i++;
		if (!memo->symbols[i] || (statics->entries[word - KS_WORD_SYMBOL].module &&
					  !statics->entries[memo->symbols[i] - KS_WORD_SYMBOL].module))
			memo->symbols[i] = word;
	}
}

/* Read the object again. False if it has gone, or its slot has a recorded one by now. */
static noinline bool work_out(struct ks_sorter *sorter, struct memo *memo, const struct ks_slot *slot,
			      unsigned long address, unsigned int cache)
{
	const struct ks_statics *statics = &sorter->shaper->statics;
	struct ks_draft_key key = { .cache = cache };
	struct ks_shape shape;
	u32 handle;

	if (!ks_read_shape(sorter->shaper, address, cache, &shape, &handle) || handle)
		return false;
	flush(sorter, memo);
	*memo = (struct memo){ { shape.hash, slot->referrers }, .trait = trait_of(statics, &shape) };
	note_symbols(statics, memo, &shape);
	ks_match(sorter->matcher, &shape, slot->referrers, &key.guess);
	if (!key.guess.likely)
		key.trait = memo->trait;
	memo->id = id_of(sorter, &key);
	return true;
}

static void sort_slab(struct ks_sorter *sorter, const struct ks_chosen_slab *slab)
{
	const struct ks_slabs *slabs = sorter->shaper->slabs;
	struct ks_slot *first = slabs->slots + slab->first, *slot;

	for (slot = first; slot < first + slab->slots; slot++) {
		struct memo *memo = &sorter->memos[hash_32(slot->content + slot->referrers, MEMO_BITS)];

		if (slot->content == KS_SLOT_UNUSED || slot->content >= KS_SLOT_IN_SHEAF ||
		    ((memo->slot.content != slot->content || memo->slot.referrers != slot->referrers) &&
		     !work_out(sorter, memo, slot, ks_chosen_object(slabs, slab, slot - first), slab->cache))) {
			slot->content = KS_SLOT_UNUSED;
			continue;
		}
		slot->content = memo->id;
		memo->objects++;
	}
}

void ks_sort_area(struct ks_sorter *sorter, const struct vm_struct *vm, unsigned int cache)
{
	enum ks_word caller = ks_static_word(sorter->shaper, (unsigned long)vm->caller);
	u32 symbol = caller >= KS_WORD_SYMBOL ? caller - KS_WORD_SYMBOL : KS_NO_SYMBOL;
	u16 id = id_of(sorter, &(struct ks_draft_key){ .cache = cache, .trait = KS_BY_CALLER | symbol });
	struct ks_draft *draft;

	if (!id)
		return;
	draft = &sorter->drafts.list[id - 1];
	draft->objects++;
	draft->bytes += PFN_PHYS(vm->nr_pages);
	tally(draft->traits, ARRAY_SIZE(draft->traits), draft->key.trait, 1);
	tally(draft->symbols, ARRAY_SIZE(draft->symbols), symbol, 1);
}

int ks_sort_slots(struct ks_sorter *sorter, struct ks_survey *survey)
{
	const struct ks_chosen_slab *slab;
	struct memo *memo;

	ks_for_each_chosen_slab(slab, sorter->shaper->slabs) {
		sort_slab(sorter, slab);
		if (ks_yield())
			return -EINTR;
	}
	for (memo = sorter->memos; memo < sorter->memos + ARRAY_SIZE(sorter->memos); memo++)
		flush(sorter, memo);
	return ks_drafts_finish(&sorter->drafts, sorter->shaper, survey);
}
