// SPDX-License-Identifier: GPL-2.0
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/ctype.h>
#include <linux/kernel.h>
#include <linux/overflow.h>
#include <linux/sizes.h>
#include <linux/string.h>

#include "input.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define QUOTED 64
/* As many as both architectures pass in registers. */
#define MAX_ARGUMENTS 6

bool ks_input_trim(char text[KS_TEXT_SIZE], const char *input)
{
	size_t length;

	input = skip_spaces(input + str_has_prefix(input, BYTE_ORDER_MARK));
	for (length = strlen(input); length && isspace(input[length - 1]); length--)
		;
	if (length > KS_MAX_TEXT)
		return false;
	memcpy(text, input, length);
	text[length] = '\0';
	return true;
}

int ks_input_refuse(const char *name, const char *input, const char *accepted)
{
	char text[KS_TEXT_SIZE];

	if (ks_input_trim(text, input))
		pr_err("bad %s \"%*pE\": expected %s\n", name, (int)strnlen(text, QUOTED), text,
		       accepted);
	else
		pr_err("bad %s: longer than %d bytes\n", name, KS_MAX_TEXT);
	return -EINVAL;
}

/* Unlike memparse(), this notices an overflow, and reads "010" as ten. */
bool ks_parse_size(const char *text, unsigned long *size)
{
	static const char units[] = "KMG";
	const char *unit;

	if (!isdigit(*text))
		return false;
	for (*size = 0; isdigit(*text); text++)
		if (check_mul_overflow(*size, 10UL, size) ||
		    check_add_overflow(*size, (unsigned long)(*text - '0'), size))
			return false;
	text = skip_spaces(text);
	unit = *text ? strchr(units, toupper(*text)) : NULL;
	if (!unit)
		return !*text;
	text++;
	return !check_mul_overflow(*size, 1UL << 10 * (unit - units + 1), size) &&
	       (!*text || !strcasecmp(text, "B") || !strcasecmp(text, "iB"));
}

bool ks_parse_range(char *text, unsigned long *min, unsigned long *max)
{
	char *low = strim(strsep(&text, "-")), *high = text ? strim(text) : low;

	*min = 0;
	*max = ULONG_MAX;
	return (!*low || ks_parse_size(low, min)) && (!*high || ks_parse_size(high, max)) &&
	       *min <= *max;
}

static bool add_pattern(struct ks_patterns *patterns, char *glob, u8 value, bool module)
{
	char *c;

	glob = strim(glob);
	if (!*glob || patterns->count == KS_MAX_PATTERNS)
		return false;
	for (c = glob; *c; c++) {
		if (!isascii(*c) || !isgraph(*c) || strchr("[]", *c))
			return false;
		/* As modprobe does. */
		if (module && *c == '-')
			*c = '_';
	}
	patterns->items[patterns->count++] =
		(struct ks_pattern){ glob - patterns->text, value, module };
	return true;
}

static bool add_rule(struct ks_patterns *patterns, char *item, u8 least)
{
	char *function = strsep(&item, ":");
	u8 value;

	return item && !kstrtou8(strim(item), 10, &value) && value >= least &&
	       value <= KS_MAX_DEPTH && add_pattern(patterns, function, value, false);
}

static bool add_group(struct ks_patterns *patterns, char *item, u8 group)
{
	size_t length = strlen(item);

	if (length && item[0] == '[' && item[length - 1] == ']') {
		item[length - 1] = '\0';
		return add_pattern(patterns, item + 1, group, true);
	}
	while (item)
		if (!add_pattern(patterns, strsep(&item, "+"), group, false))
			return false;
	return true;
}

bool ks_parse_list(const char *text, enum ks_list_form form, struct ks_patterns *patterns)
{
	char *rest = *text ? patterns->text : NULL;
	unsigned int items;
	bool valid = true;

	patterns->count = 0;
	strscpy(patterns->text, text, sizeof(patterns->text));
	for (items = 0; valid && rest && items < KS_MAX_ITEMS; items++) {
		char *item = strim(strsep(&rest, ","));

		if (form == KS_LIST_GROUPS)
			valid = add_group(patterns, item, items);
		else if (form == KS_LIST_DEPTHS || form == KS_LIST_COUNTS)
			valid = add_rule(patterns, item, form == KS_LIST_DEPTHS);
		else
			valid = add_pattern(patterns, item, 0, form == KS_LIST_MODULES);
	}
	return valid && !rest;
}

static bool parse_function(const struct ks_pool_rules *pools, char *text, u8 *place)
{
	const char *c;

	text = strim(text);
	*place = text - pools->text;
	for (c = text; isascii(*c) && (isalnum(*c) || *c == '_' || *c == '.'); c++)
		;
	return c != text && !*c;
}

static bool parse_argument(char *text, u8 *number)
{
	text = strim(text);
	return str_has_prefix(text, "arg") && !kstrtou8(text + strlen("arg"), 10, number) &&
	       *number >= 1 && *number <= MAX_ARGUMENTS;
}

static bool parse_piece_size(char *text, struct ks_pool_rule *rule)
{
	char *first = strim(strsep(&text, "+"));
	unsigned long size;

	rule->size_in_field = text;
	if (parse_argument(first, &rule->size_argument))
		return !text || (!kstrtou32(strim(text), 10, &rule->size) && rule->size < SZ_64K);
	if (text || !ks_parse_size(first, &size) || !size || size > SZ_1G)
		return false;
	rule->size = size;
	return true;
}

bool ks_parse_pools(const char *text, struct ks_pool_rules *pools)
{
	char *rest = *text ? pools->text : NULL;

	memset(pools, 0, sizeof(*pools));
	strscpy(pools->text, text, sizeof(pools->text));
	while (rest && pools->count < KS_MAX_POOLS) {
		struct ks_pool_rule *rule = &pools->items[pools->count++];
		char *item = strsep(&rest, ","), *alloc, *size, *free;

		alloc = strsep(&item, ":");
		size = strsep(&item, ":");
		free = strsep(&item, ":");
		if (!item || !parse_function(pools, alloc, &rule->alloc) || !parse_piece_size(size, rule) ||
		    !parse_function(pools, free, &rule->free) || !parse_argument(item, &rule->piece_argument))
			return false;
	}
	return !rest;
}
