// SPDX-License-Identifier: GPL-2.0
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/ctype.h>
#include <linux/kernel.h>
#include <linux/overflow.h>
#include <linux/string.h>

#include "input.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define QUOTED 64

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
