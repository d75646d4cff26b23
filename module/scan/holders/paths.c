// SPDX-License-Identifier: GPL-2.0
#include <linux/sizes.h>
#include <linux/string_helpers.h>

#include "kallsites.h"
#include "paths.h"

/* The steps and their index may take an eighth of max_memory. */
#define LIMIT_PER_STEP (8 * (sizeof(struct ks_path_step) + 3 * sizeof(u64)))

static bool is_same_step(const void *entry, const void *key)
{
	const struct ks_path_step *a = entry, *b = key;

	return a->parent == b->parent && a->name == b->name && a->kind == b->kind;
}

static u32 hash_of(const struct ks_path_step *key)
{
	return ks_hash_mix(ks_hash_mix(key->kind, key->parent), key->name) >> 32;
}

/* The index wants hook context. */
static u32 find(struct ks_paths *paths, const struct ks_path_step *key)
{
	struct ks_path_step *step;

	guard(irqsave)();
	step = ks_index_find(&paths->index, hash_of(key), is_same_step, key);
	return step ? step->id : 0;
}

/*
 * Once the budget refuses, it is not asked again, and half of the reserve is kept for the last
 * resort.
 */
static void maintain(struct ks_paths *paths, struct ks_index *index)
{
	if (paths->starved || !(ks_arena_maintain(index->arena) || ks_index_maintain(index)))
		return;
	paths->starved = true;
	paths->max_steps = min(paths->max_steps,
			       (ks_arena_end(&paths->steps) + paths->steps.ready) / 2);
}

static u32 add(struct ks_paths *paths, const struct ks_path_step *draft)
{
	struct ks_path_step *step;
	u32 id;

	maintain(paths, &paths->index);
	id = ks_arena_take(&paths->steps, sizeof(*step));
	if (!id)
		return 0;
	step = ks_step_at(paths, id);
	*step = *draft;
	step->id = id;
	if (draft->parent) {
		step->depth = ks_step_at(paths, draft->parent)->depth + 1;
		step->holder = ks_step_at(paths, draft->parent)->holder;
	}
	scoped_guard(irqsave)
		step = ks_index_add(&paths->index, hash_of(draft), is_same_step, draft, id);
	if (!step)
		ks_arena_give_back(&paths->steps, id, sizeof(*step));
	return step ? id : 0;
}

static bool is_filled_to(const struct ks_paths *paths, unsigned int percent)
{
	return ks_arena_end(&paths->steps) >= paths->max_steps / 100 * percent;
}

static u32 no_room(struct ks_paths *paths)
{
	paths->partial = "some holders are shown as shared, for lack of room";
	return KS_SHARED;
}

static u32 shorten(struct ks_paths *paths, u32 step)
{
	paths->partial = paths->partial ?: "some paths are shortened, for lack of room";
	return step;
}

static u32 step_under(struct ks_paths *paths, u32 parent, enum ks_step_kind kind, u32 name)
{
	struct ks_path_step draft = { .parent = parent, .name = name, .kind = kind };
	u32 step;

	if (ks_step_at(paths, parent)->depth == KS_MAX_PATH - 1)
		draft.parent = ks_step_at(paths, parent)->parent;
	step = find(paths, &draft);
	if (!step && is_filled_to(paths, 50)) {
		draft.parent = shorten(paths, ks_holder_of(paths, parent)->step);
		if (kind == KS_STEP_TEXT || kind == KS_STEP_FD)
			return draft.parent;
		step = find(paths, &draft);
	}
	return step ?: (is_filled_to(paths, 100) ? 0 : add(paths, &draft)) ?: no_room(paths);
}

u32 ks_objects_step(struct ks_paths *paths, u32 parent, u32 handle)
{
	const struct ks_path_step *step;

	for (step = ks_step_at(paths, parent); step->parent; step = ks_step_at(paths, step->parent))
		if (step->name == handle && step->kind == KS_STEP_OBJECTS)
			return step->id;
	return step_under(paths, parent, KS_STEP_OBJECTS, handle);
}

u32 ks_last_resort_step(struct ks_paths *paths, u32 handle)
{
	struct ks_path_step draft = { .parent = KS_SHARED,
				      .name = handle,
				      .kind = KS_STEP_OBJECTS };

	return find(paths, &draft) ?: add(paths, &draft);
}

const struct ks_label *ks_paths_label(struct ks_paths *paths, const char *text)
{
	size_t length = string_escape_str(text, paths->escaped, sizeof(paths->escaped), KS_ESCAPE);

	maintain(paths, &paths->labels.index);
	guard(irqsave)();
	return ks_labels_intern(&paths->labels, paths->escaped,
				min(length, sizeof(paths->escaped)));
}

static __printf(2, 0) u32 format_name(struct ks_paths *paths, const char *format, va_list arguments)
{
	const struct ks_label *label;

	vsnprintf(paths->text, sizeof(paths->text), format, arguments);
	label = is_filled_to(paths, 100) ? NULL : ks_paths_label(paths, paths->text);
	return label ? label->id : 0;
}

u32 ks_named_step(struct ks_paths *paths, u32 parent, enum ks_step_kind kind, const char *format,
		  ...)
{
	va_list arguments;
	u32 name;

	va_start(arguments, format);
	name = format_name(paths, format, arguments);
	va_end(arguments);
	return name ? step_under(paths, parent, kind, name) : shorten(paths, parent);
}

u32 ks_holder_step(struct ks_paths *paths, enum ks_holder_kind kind, const char *format, ...)
{
	struct ks_path_step draft = { .kind = KS_STEP_HOLDER };
	va_list arguments;
	u32 step;

	va_start(arguments, format);
	draft.name = format_name(paths, format, arguments);
	va_end(arguments);
	step = draft.name ? find(paths, &draft) : no_room(paths);
	if (step)
		return step;
	draft.holder = ks_arena_take(&paths->arena, sizeof(struct ks_holder));
	step = draft.holder ? add(paths, &draft) : 0;
	if (!step)
		return no_room(paths);
	*ks_holder_of(paths, step) = (struct ks_holder){ step, paths->holders++, kind };
	return step;
}

u32 ks_others_step(struct ks_paths *paths, u32 step)
{
	struct ks_holder *holder = ks_holder_of(paths, step);

	if (!holder->others) {
		/* Its name is escaped already, so the step shares the label. */
		holder->others = step_under(paths, KS_SHARED, KS_STEP_OTHERS,
					    ks_step_at(paths, holder->step)->name);
	}
	return holder->others;
}

struct ks_paths *ks_paths_create(u32 places)
{
	struct ks_paths *paths = ks_budget_alloc(&ks_budget, sizeof(*paths));
	u32 steps;

	if (!paths)
		return NULL;
	steps = min(READ_ONCE(ks_budget.limit) / LIMIT_PER_STEP, BIT(KS_STEP_BITS - 1));
	paths->max_steps = steps;
	paths->places = places;
	paths->shares = ks_budget_alloc(&ks_budget, places * sizeof(*paths->shares));
	if (!paths->shares ||
	    ks_arena_init(&paths->steps, &ks_budget, sizeof(struct ks_path_step), steps + places) ||
	    ks_index_init(&paths->index, &paths->steps, SZ_16K, 50, 90) ||
	    ks_arena_init(&paths->arena, &ks_budget, KS_ARENA_UNIT, 2 * steps) ||
	    ks_labels_init(&paths->labels, &paths->arena, SZ_4K))
		goto fail;
	ks_holder_step(paths, KS_HOLDER_SHARED, "shared");
	if (paths->holders)
		return paths;
fail:
	ks_paths_free(paths);
	return NULL;
}

void ks_paths_free(struct ks_paths *paths)
{
	if (!paths)
		return;
	ks_labels_destroy(&paths->labels);
	ks_arena_destroy(&paths->arena);
	ks_index_destroy(&paths->index);
	ks_arena_destroy(&paths->steps);
	ks_budget_free(&ks_budget, paths->shares, paths->places * sizeof(*paths->shares));
	ks_budget_free(&ks_budget, paths, sizeof(*paths));
}
