/* SPDX-License-Identifier: GPL-2.0 */
/* The loaded modules, and the names of variables. */
#ifndef KS_MODULES_H
#define KS_MODULES_H

#include <linux/module.h>

#include "ram.h"

/* Under RCU: the module after @module, all the way round from THIS_MODULE to NULL. */
struct module *ks_next_module(struct module *module);

/* Under RCU: one of the %KS_MODULE_PARTS parts of its memory; empty if it has none. */
struct ks_span ks_module_span(const struct module *module, unsigned int part);

/*
 * These write the name of the variable at @address to @name, which has room for
 * KSYM_SYMBOL_LEN, and its extent to @span. False if there is none.
 */
bool ks_find_kernel_variable(unsigned long address, char *name, struct ks_span *span);
bool ks_find_module_variable(unsigned long address, char *name, struct ks_span *span);

/* Under RCU. Whether @module has such a function, other than for its initialisation. */
bool ks_module_has_function(struct module *module, const char *name);

#define ks_for_each_module(module) \
	for (module = THIS_MODULE; module; module = ks_next_module(module))

#endif /* KS_MODULES_H */
