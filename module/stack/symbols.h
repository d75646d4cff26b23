/* SPDX-License-Identifier: GPL-2.0 */
/* What the kernel's symbol tables say of an address, and names as labels. Any context. */
#ifndef KS_SYMBOLS_H
#define KS_SYMBOLS_H

#include <linux/kallsyms.h>

#include "stacks.h"

/**
 * struct ks_symbol - an address in a function; too large for a hook's stack
 * @function: with any suffix, such as ".isra.0" or ".cold"
 * @module: NULL in the kernel image
 * @offset: of the address
 * @size: from the function's start to the next symbol
 * @text: private: what the strings point into
 * @name: private: room to print a frame's name
 */
struct ks_symbol {
	char *function;
	char *module;
	unsigned long offset;
	unsigned long size;
	char text[KSYM_SYMBOL_LEN];
	char name[KSYM_SYMBOL_LEN];
};

int ks_symbols_init(void);
void ks_symbols_exit(void);

/* For hooks: this CPU's. */
struct ks_symbol *ks_symbol_buffer(void);
/* Takes thousands of instructions, and more in a large module. False for generated code. */
bool ks_symbol_find(struct ks_symbol *symbol, unsigned long address);
/* Take a frame's name apart. */
bool ks_symbol_parse(struct ks_symbol *symbol, const struct ks_label *name);
/* The name of the frame whose call is at @symbol. It is kept in @symbol. */
const char *ks_symbol_print_call(struct ks_symbol *symbol);
/* Name @frame after the @symbol of its call, which is used up. False if there is no room. */
bool ks_symbol_name_frame(struct ks_stacks *stacks, struct ks_symbol *symbol, struct ks_frame *frame);

/* Intern a name, escaped so that it is plain text in every report. NULL if there is no room. */
struct ks_label *ks_name(struct ks_stacks *stacks, const char *name);

#endif /* KS_SYMBOLS_H */
