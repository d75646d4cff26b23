/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Gives a number to each function or static variable that objects point to. A look-up in
 * kallsyms takes thousands of instructions, so each address is looked up once.
 */
#ifndef KS_SURVEY_STATICS_H
#define KS_SURVEY_STATICS_H

#include <linux/hash.h>

#include "stack/symbols.h"

#define KS_STATIC_BITS	15
/* For an address that has no symbol of its own, such as a string's, or that found no room. */
#define KS_NO_SYMBOL	BIT(KS_STATIC_BITS)

/**
 * struct ks_static - an address
 * @address: 0 in an empty entry
 * @pointers: at the start of a symbol: how many were seen to point into it
 * @symbol: the number of the entry of its symbol's start, or %KS_NO_SYMBOL
 * @module: a hash of its module's name, or 0 in the kernel's image
 */
struct ks_static {
	unsigned long address;
	u32 pointers;
	u16 symbol;
	u16 module;
};

/* It starts zeroed. All but @entries is private. */
struct ks_statics {
	struct ks_static entries[BIT(KS_STATIC_BITS)];
	unsigned int used;
	struct ks_symbol symbol;
	char name[KSYM_SYMBOL_LEN];
};

/* Look @address up. There must be room for it. */
void ks_statics_learn(struct ks_statics *statics, unsigned long address);
bool ks_statics_have_room(const struct ks_statics *statics, unsigned long address);
/*
 * Symbol @number as "name" or "name [module]", good until the next call. NULL if it
 * has gone. @module gets that part alone, or NULL.
 */
const char *ks_static_name(struct ks_statics *statics, unsigned int number, const char **module);

/* The entry of @address, or the empty one where it belongs. */
static inline struct ks_static *ks_static_at(struct ks_statics *statics, unsigned long address)
{
	unsigned int at = hash_long(address, KS_STATIC_BITS);

	while (statics->entries[at].address != address && statics->entries[at].address)
		at = (at + 1) % ARRAY_SIZE(statics->entries);
	return &statics->entries[at];
}

#endif /* KS_SURVEY_STATICS_H */
