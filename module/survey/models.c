// SPDX-License-Identifier: GPL-2.0
#include <linux/sort.h>

#include "models.h"
#include "record/entry.h"
#include "yield.h"

#define MAX_EXAMPLES	16
#define MAX_MODELS	SZ_16K

struct lesson {
	struct ks_shaper *shaper;
	struct ks_model *models;
	u32 count;
	u32 room;
	u16 *places;	/* by handle: the place in @models, plus one */
	u32 handles;
	bool zeroed;
};

/* Until there is room, this only counts. */
static int enrol(struct ks_site *site, void *arg)
{
	const struct ks_context *context = site->key.context;
	struct lesson *lesson = arg;

	if (site->handle >= lesson->handles || site->key.kind != KS_SLAB || !site->key.unit ||
	    ks_site_objects(site) <= 0 || !context->depth || !ks_frame_has_name(context->frames[0]))
		return 0;
	if (lesson->count < lesson->room) {
		struct ks_model *model = &lesson->models[lesson->count];

		model->site = site;
		model->function = context->frames[0]->function;
		model->objects = ks_whole_objects(&site->key, ks_site_objects(site));
		lesson->places[site->handle] = lesson->count + 1;
	}
	lesson->count++;
	return 0;
}

static void add_word(struct ks_field *field, enum ks_word word)
{
	if (word < KS_WORD_FIRST_POINTER) {
		field->seen |= BIT(word);
		return;
	}
	field->seen |= word >= KS_WORD_SYMBOL ? KS_SEEN_SYMBOL : KS_SEEN_POINTER;
	if (!field->pointers[0] || field->pointers[0] == word)
		field->pointers[0] = word;
	else if (!field->pointers[1] || field->pointers[1] == word)
		field->pointers[1] = word;
	else
		field->seen |= KS_SEEN_MANY;
}

static void add_referrers(struct ks_model *model, u32 referrers)
{
	unsigned int bit;

	model->placed++;
	for (model->referrers = 0, bit = 0; bit < ARRAY_SIZE(model->votes); bit++) {
		model->votes[bit] += !!(referrers & BIT(bit));
		if (2 * model->votes[bit] > model->placed)
			model->referrers |= BIT(bit);
	}
}

static u64 add_example(unsigned long address, u64 entry, void *arg)
{
	u32 handle = ks_entry_handle(entry), handle_now;
	struct lesson *lesson = arg;
	unsigned int cache, length, at;
	struct ks_model *model;
	struct ks_shape shape;
	struct ks_slot *slot;

	if (handle >= lesson->handles || !lesson->places[handle])
		return entry;
	model = &lesson->models[lesson->places[handle] - 1];
	if (model->examples == MAX_EXAMPLES)
		return entry;
	slot = ks_slot_at(lesson->shaper, address, &cache);
	if (!cache || (model->examples && cache != model->cache) ||
	    !ks_read_shape(lesson->shaper, address, cache, &shape, &handle_now) || handle_now != handle)
		return entry;

	/* What lies past the size that was asked for may be left from an earlier object. */
	length = lesson->zeroed ? shape.length : min_t(size_t, shape.length, ks_entry_size(entry) / sizeof(long));
	for (at = 0; at < length; at++)
		add_word(&model->fields[at], shape.words[at]);
	model->length = max_t(u8, model->length, length);
	model->cache = cache;
	model->examples++;
	if (slot && slot->content == KS_SLOT_RECORDED)
		add_referrers(model, slot->referrers);
	return entry;
}

static int read_examples(struct lesson *lesson)
{
	struct ks_object_walk walk;
	int err;

	ks_objects_walk_begin(&lesson->shaper->profile->objects, &walk);
	do {
		err = ks_yield();
	} while (!err && ks_objects_walk_next(&walk, add_example, lesson));
	ks_objects_walk_end(&walk);
	return err;
}

static int by_cache_and_objects(const void *left, const void *right)
{
	const struct ks_model *a = *(struct ks_model *const *)left, *b = *(struct ks_model *const *)right;

	return a->cache - b->cache ?: (a->objects < b->objects) - (a->objects > b->objects);
}

static void arrange(struct ks_models *models, const struct lesson *lesson)
{
	u32 count = 0, i, cache;

	for (i = 0; i < min(lesson->count, lesson->room); i++)
		if (lesson->models[i].examples)
			models->list[count++] = &lesson->models[i];
	sort(models->list, count, sizeof(*models->list), by_cache_and_objects, NULL);
	for (i = 0, cache = 0; cache <= KS_MAX_CACHES; cache++) {
		while (i < count && models->list[i]->cache < cache)
			i++;
		models->starts[cache] = i;
	}
}

int ks_models_learn(struct ks_models *models, struct ks_shaper *shaper, struct ks_pool *pool,
		    size_t bytes)
{
	struct ks_sites *sites = &shaper->profile->sites;
	struct lesson lesson = { shaper, .handles = ks_sites_end(sites) };
	int err;

	models->zeroed = want_init_on_alloc(0) || want_init_on_free();
	lesson.zeroed = models->zeroed;
	ks_sites_flush(sites);
	ks_sites_walk(sites, enrol, &lesson);
	lesson.room = min3((size_t)lesson.count + 64, (size_t)MAX_MODELS,
			   (ks_budget_fit(max(bytes, 2 * PAGE_SIZE)) - PAGE_SIZE) / sizeof(struct ks_model));
	lesson.models = ks_pool_alloc(pool, lesson.room, sizeof(*lesson.models));
	lesson.places = ks_pool_alloc(pool, lesson.handles, sizeof(*lesson.places));
	models->list = ks_pool_alloc(pool, lesson.room, sizeof(*models->list));
	if (!lesson.models || !lesson.places || !models->list)
		return -ENOMEM;
	lesson.count = 0;
	ks_sites_walk(sites, enrol, &lesson);
	err = read_examples(&lesson);
	if (!err)
		arrange(models, &lesson);
	return err;
}
