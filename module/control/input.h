/* SPDX-License-Identifier: GPL-2.0 */
/* Parsers for what users write. Those that return bool say whether it was valid. */
#ifndef KS_INPUT_H
#define KS_INPUT_H

#include "record/config.h"

#define KS_MAX_ITEMS 16

#define KS_TEXT_SIZE (KS_MAX_TEXT + 1)

enum ks_list_form {
	KS_LIST_NAMES,		/* name,name */
	KS_LIST_MODULES,	/* the same, for the modules of frames */
	KS_LIST_DEPTHS,		/* function:N, from 1 */
	KS_LIST_COUNTS,		/* function:N, from 0 */
	KS_LIST_GROUPS,		/* [module],function+function */
};

/* Copy @input without the white space around it. False if it is too long. */
bool ks_input_trim(char text[KS_TEXT_SIZE], const char *input);
/* Log that @input is no good as @name, and return -EINVAL. */
int ks_input_refuse(const char *name, const char *input, const char *accepted);

bool ks_parse_size(const char *text, unsigned long *size);
bool ks_parse_range(char *text, unsigned long *min, unsigned long *max);
bool ks_parse_list(const char *text, enum ks_list_form form, struct ks_patterns *patterns);
/* ALLOC:SIZE:FREE:argN, where SIZE is a size, argN or argN+OFFSET. */
bool ks_parse_pools(const char *text, struct ks_pool_rules *pools);

#endif /* KS_INPUT_H */
