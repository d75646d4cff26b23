// SPDX-License-Identifier: GPL-2.0
#include <linux/sizes.h>

#include "kernel/compat.h"
#include "kernel/mm/virtual.h"
#include "kernel/modules.h"
#include "statics.h"

/* kallsyms counts the kernel's strings as part of the symbol before them, which is then huge. */
#define MAX_SYMBOL_SIZE	SZ_64K
#define UNNAMED		"(data)"

/* Fills in the statics' symbol. Returns where that starts, or 0 if there is none. */
static unsigned long resolve(struct ks_statics *statics, unsigned long address)
{
	struct ks_symbol *symbol = &statics->symbol;
	struct ks_span span;

	if (!ks_symbol_find(symbol, address))
		return 0;
	/* Without the suffix that the compiler may add. */
	*strchrnul(symbol->function, '.') = '\0';
	if (!symbol->module)
		return symbol->size <= MAX_SYMBOL_SIZE ? address - symbol->offset : 0;
	if (ks_find_module_variable(address, statics->name, &span))
		return span.start;
	symbol->function = UNNAMED;
	return address;
}

/* The last of the room is for modules, as their names tell most. */
bool ks_statics_have_room(const struct ks_statics *statics, unsigned long address)
{
	unsigned int size = ARRAY_SIZE(statics->entries);

	return statics->used < size / 8 * 5 ||
	       (statics->used < size / 8 * 7 && ks_is_in_module(address));
}

static struct ks_static *enter(struct ks_statics *statics, unsigned long address)
{
	struct ks_static *entry = ks_static_at(statics, address);

	statics->used += !entry->address;
	entry->address = address;
	return entry;
}

void ks_statics_learn(struct ks_statics *statics, unsigned long address)
{
	unsigned long start = resolve(statics, address);
	u16 number = KS_NO_SYMBOL;

	if (start) {
		const char *module = statics->symbol.module;
		struct ks_static *first = enter(statics, start);

		number = first - statics->entries;
		first->symbol = number;
		first->module = module ? jhash(module, strlen(module), 0) | 1 : 0;
	}
	enter(statics, address)->symbol = number;
}

const char *ks_static_name(struct ks_statics *statics, unsigned int number, const char **module)
{
	const struct ks_symbol *symbol = &statics->symbol;

	if (!resolve(statics, statics->entries[number].address))
		return NULL;
	*module = symbol->module;
	if (!*module)
		return symbol->function;
	scnprintf(statics->name, sizeof(statics->name), "%s [%s]", symbol->function, *module);
	return statics->name;
}
