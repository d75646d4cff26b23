// SPDX-License-Identifier: GPL-2.0
#include <linux/bsearch.h>
#include <linux/sizes.h>
#include <linux/sort.h>

#include "kernel/compat.h"
#include "kernel/functions.h"
#include "kernel/modules.h"
#include "symbols.h"
#include "text.h"

/* Neighbours with the same flags share a range, so a kernel needs some hundreds. */
#define MAX_IMAGE_RANGES 2048
/* The padding before a function, where it is a symbol of its own. */
#define PADDING (IS_ENABLED(CONFIG_PREFIX_SYMBOLS) ? 16 : 0)

struct text_range {
	unsigned long start;
	u32 size;	/* 0 once the code is gone */
	u32 flags;
};

struct text_map {
	struct ks_array array;
	unsigned int count;
	unsigned int room;
};

static struct text_map __rcu *text_map;

static struct text_map *locked_map(void)
{
	return rcu_dereference_protected(text_map, lockdep_is_held(&ks_lock));
}

static struct text_range *range_at(const struct text_map *map, unsigned int at)
{
	return (struct text_range *)map->array.slots + at;
}

static bool append(struct text_map *map, struct text_range range)
{
	if (map->count == map->room)
		return false;
	*range_at(map, map->count++) = range;
	return true;
}

/* A copy of the map in force, with room for @more ranges. */
static struct text_map *draft_map(unsigned int more)
{
	struct text_map *old = locked_map(), *map;
	unsigned int count = old ? old->count : 0, at;

	map = ks_array_alloc(&ks_budget, sizeof(*map), (count + more) * sizeof(struct text_range));
	if (!map)
		return NULL;
	map->room = count + more;
	for (at = 0; at < count; at++)
		if (range_at(old, at)->size)
			append(map, *range_at(old, at));
	return map;
}

static int by_start(const void *left, const void *right)
{
	const struct text_range *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static void publish(struct text_map *map)
{
	sort(map->array.slots, map->count, sizeof(struct text_range), by_start, NULL);
	map = rcu_replace_pointer(text_map, map, lockdep_is_held(&ks_lock));
	if (map)
		ks_array_retire(&map->array);
}

static bool find_in_image(struct ks_symbol *symbol, unsigned long address)
{
	return ks_symbol_find(symbol, address) && !symbol->module;
}

/* The kernel does not export the bounds of its code. */
static unsigned long image_start(struct ks_symbol *symbol)
{
	unsigned long start = (unsigned long)sprint_symbol, step;

	for (step = SZ_16M; step; step /= 2)
		while (find_in_image(symbol, start - step))
			start -= step;
	return start;
}

/* Find the symbol at @start, or the function behind it if that is only padding. */
static bool find_next(struct ks_symbol *symbol, unsigned long *start)
{
	if (PADDING && find_in_image(symbol, *start + PADDING) && !symbol->offset &&
	    !str_has_prefix(symbol->function, "__pfx_") &&
	    !strstr(strchrnul(symbol->function, '.'), ".cold")) {
		*start += PADDING;
		return true;
	}
	return find_in_image(symbol, *start) && !symbol->offset && symbol->size;
}

static void add_image(struct text_map *map)
{
	/* Constants follow the code, and this is among the first of them. */
	unsigned long end = (unsigned long)&param_ops_int, start;
	static struct ks_symbol symbol;
	struct text_range *last = NULL;

	for (start = image_start(&symbol); start < end && find_next(&symbol, &start);
	     start += symbol.size) {
		u32 flags = ks_function_flags(symbol.function, start);
		/* No call comes before it, so leave out the byte where one would end. */
		bool gap = ks_is_return_trampoline(symbol.function);

		if (last)
			last->size = start - last->start - gap;
		if (!last || gap || flags != last->flags) {
			if (!append(map, (struct text_range){ start, 0, flags }))
				return;
			last = range_at(map, map->count - 1);
		}
		last->size += symbol.size;
		cond_resched();
	}
}

static void add_module(struct text_map *map, struct module *module, bool with_init)
{
	unsigned int part;

	for (part = 0; part < KS_MODULE_PARTS; part++) {
		struct text_range range = {
			.start = (unsigned long)READ_ONCE(ks_module_part(module, part)->base),
			.size = READ_ONCE(ks_module_part(module, part)->size),
		};

		if (range.start && range.size &&
		    (with_init || within_module_core(range.start, module)))
			append(map, range);
	}
}

static unsigned int count_modules(void)
{
	struct module *module;
	unsigned int count = 0;

	guard(rcu)();
	ks_for_each_module(module)
		count++;
	return count;
}

/* Of a module that is coming or going, we may have missed the last notice. */
static void add_live_modules(struct text_map *map)
{
	struct module *module;

	guard(rcu)();
	for (module = ks_next_module(THIS_MODULE); module; module = ks_next_module(module))
		if (READ_ONCE(module->state) == MODULE_STATE_LIVE)
			add_module(map, module, false);
}

int ks_text_init(void)
{
	struct text_map *map = draft_map(MAX_IMAGE_RANGES + count_modules() * KS_MODULE_PARTS);

	if (!map)
		return -ENOMEM;
	ks_functions_init();
	add_module(map, THIS_MODULE, true);
	add_image(map);
	add_live_modules(map);
	publish(map);
	return 0;
}

void ks_text_exit(void)
{
	ks_array_free(rcu_replace_pointer(text_map, NULL, lockdep_is_held(&ks_lock)));
}

void ks_text_add(struct module *module)
{
	struct text_map *map = draft_map(KS_MODULE_PARTS);

	if (map) {
		add_module(map, module, true);
		publish(map);
	}
}

/* In place, as this must not fail. */
void ks_text_remove(bool (*gone)(unsigned long ip, void *arg), void *arg)
{
	struct text_map *map = locked_map();
	unsigned int at;

	for (at = 0; at < map->count; at++)
		if (gone(range_at(map, at)->start + 1, arg))
			WRITE_ONCE(range_at(map, at)->size, 0);
}

static __always_inline int compare_address(const void *key, const void *element)
{
	const struct text_range *range = element;
	unsigned long address = (unsigned long)key;

	return address < range->start ? -1 : address - range->start >= READ_ONCE(range->size);
}

bool ks_text_find(unsigned long ip, unsigned long *flags)
{
	const struct text_map *map = rcu_dereference_sched(text_map);
	const struct text_range *range = __inline_bsearch((void *)(ip - 1), map->array.slots,
							  map->count, sizeof(*range), compare_address);

	if (range)
		*flags = range->flags;
	return range;
}
