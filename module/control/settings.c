// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>
#include <linux/sizes.h>
#include <linux/string_helpers.h>
#include <linux/threads.h>

#include "kernel/cgroup.h"
#include "selftest.h"
#include "settings.h"

#define MIN_MEMORY SZ_16M

struct setting {
	const char *accepted;
	/* May write to the text. */
	bool (*parse)(const struct setting *setting, struct ks_config *config, char *text);
	/* Without this, the text is kept in the config as number @kept. */
	void (*show)(const struct setting *setting, const struct ks_config *config, char *text);
	enum ks_text_setting kept;
	size_t offset;
	unsigned int min, max;
	enum ks_list_form form;
};

static const char *const split_names[] = { "none", "task", "cgroup" };

static bool parse_number(const struct setting *setting, struct ks_config *config, char *text)
{
	unsigned int *field = (void *)config + setting->offset;

	return !kstrtouint(text, 10, field) && *field >= setting->min && *field <= setting->max;
}

static void show_number(const struct setting *setting, const struct ks_config *config, char *text)
{
	sprintf(text, "%u", *(const unsigned int *)((const void *)config + setting->offset));
}

static bool parse_verify(const struct setting *setting, struct ks_config *config, char *text)
{
	static const char *const words[] = { "0", "1", "n", "y", "no", "yes", "off", "on" };
	int word;

	string_lower(text, text);
	word = match_string(words, ARRAY_SIZE(words), text);
	config->verify_stacks = word & 1;
	return word >= 0;
}

static bool parse_pid(const struct setting *setting, struct ks_config *config, char *text)
{
	config->filter_pid = 0;
	return !*text || parse_number(setting, config, text);
}

static bool parse_sample(const struct setting *setting, struct ks_config *config, char *text)
{
	unsigned long sample;

	if (!ks_parse_size(text, &sample) || sample > SZ_1G)
		return false;
	config->sample = sample;
	return true;
}

static bool parse_memory(const struct setting *setting, struct ks_config *config, char *text)
{
	return ks_parse_size(text, &config->max_memory) && config->max_memory >= MIN_MEMORY &&
	       config->max_memory >= atomic_long_read(&ks_budget.used);
}

static void show_memory(const struct setting *setting, const struct ks_config *config, char *text)
{
	sprintf(text, "%lu", config->max_memory);
}

static bool parse_track(const struct setting *setting, struct ks_config *config, char *text)
{
	config->track = 0;
	while (text) {
		const char *item = strim(strsep(&text, ","));
		int kind = match_string(ks_kind_names, ARRAY_SIZE(ks_kind_names), item);

		if (kind < 0 && strcmp(item, "all"))
			return false;
		config->track |= kind < 0 ? BIT(KS_KINDS) - 1 : BIT(kind);
	}
	return true;
}

static void show_track(const struct setting *setting, const struct ks_config *config, char *text)
{
	unsigned int kind, length = 0;

	for (kind = 0; kind < ARRAY_SIZE(ks_kind_names); kind++)
		if (config->track & BIT(kind))
			length += sprintf(text + length, length ? ",%s" : "%s", ks_kind_names[kind]);
}

static bool parse_split(const struct setting *setting, struct ks_config *config, char *text)
{
	int split = *text ? match_string(split_names, ARRAY_SIZE(split_names), text) : 0;

	config->split = split;
	return split >= 0;
}

static void show_split(const struct setting *setting, const struct ks_config *config, char *text)
{
	sprintf(text, "%s", split_names[config->split]);
}

static bool parse_sizes(const struct setting *setting, struct ks_config *config, char *text)
{
	return ks_parse_range(text, &config->min_size, &config->max_size);
}

static bool parse_cgroup(const struct setting *setting, struct ks_config *config, char *text)
{
	config->cgroup_id = *text ? ks_cgroup_id(text) : 0;
	/* People also give the directory. */
	if (*text && !config->cgroup_id && str_has_prefix(text, "/sys/fs/cgroup"))
		config->cgroup_id = ks_cgroup_id(text + strlen("/sys/fs/cgroup"));
	return !*text || config->cgroup_id;
}

static bool parse_list(const struct setting *setting, struct ks_config *config, char *text)
{
	return ks_parse_list(text, setting->form, (void *)config + setting->offset);
}

static bool parse_pools(const struct setting *setting, struct ks_config *config, char *text)
{
	return ks_parse_pools(text, &config->pools);
}

static void show(const struct setting *setting, const struct ks_config *config,
		 char value[KS_TEXT_SIZE])
{
	if (setting->show)
		setting->show(setting, config, value);
	else
		strscpy(value, config->texts[setting->kept], KS_TEXT_SIZE);
}

static int get(char *buffer, const struct kernel_param *param)
{
	char value[KS_TEXT_SIZE];

	mutex_lock(&ks_lock);
	show(param->arg, ks_config_locked(), value);
	mutex_unlock(&ks_lock);
	return sysfs_emit(buffer, "%s\n", value);
}

static int set(const char *input, const struct kernel_param *param)
{
	const struct setting *setting = param->arg;
	struct ks_config *draft;
	char text[KS_TEXT_SIZE];
	bool valid;
	int err;

	mutex_lock(&ks_lock);
	draft = ks_config_draft();
	valid = ks_input_trim(text, input);
	if (valid && setting->kept)
		strscpy(draft->texts[setting->kept], text, sizeof(text));
	if (valid && setting->parse(setting, draft, text))
		err = ks_selftest_and_apply(draft);
	else
		err = ks_input_refuse(param->name, input, setting->accepted);
	mutex_unlock(&ks_lock);
	return err;
}

static const struct kernel_param_ops ops = { .set = set, .get = get };

#define FIELD(field) .offset = offsetof(struct ks_config, field)
#define NUMBER(field, least, most) \
	"a number from " #least " to " #most, parse_number, show_number, FIELD(field), \
	.min = least, .max = most
#define LIST(what, field, text, list_form) \
	"up to 16 " what ", separated by commas", parse_list, .kept = text, FIELD(field), \
	.form = list_form

/* A name, a description for modinfo, and the rest of its struct setting. */
#define SETTING(name, description, ...)					\
	static struct setting setting_##name = { __VA_ARGS__ };		\
	module_param_cb(name, &ops, &setting_##name, 0600);		\
	MODULE_PARM_DESC(name, description)

SETTING(depth, "Frames kept of each stack (32)", NUMBER(rules.depth, 1, 64));
SETTING(track, "Kinds to record (slab,page,vmalloc,percpu)",
	"some of slab, page, vmalloc, percpu, user and all, separated by commas",
	parse_track, show_track);
SETTING(sample, "Mean bytes between samples; 0 records everything",
	"a size from 0 to 1G", parse_sample, show_number, FIELD(sample));
SETTING(max_memory, "Limit on the tables and the scan",
	"a size of at least 16M, and no less than is in use", parse_memory, show_memory);
SETTING(interval, "Seconds between samples of growth (10)", NUMBER(interval, 1, 86400));
SETTING(min_age, "Seconds that a scan watches a suspect (2)", NUMBER(min_age, 1, 3600));
SETTING(max_retainers, "Larger retainer sets become MANY (8)", NUMBER(max_retainers, 1, 32));
SETTING(listed, "Entries in a report for people; 0 lists all (20)", NUMBER(listed, 0, 1000000));
SETTING(verify_stacks, "Check every walk against the kernel's unwinder",
	"0 or 1", parse_verify, show_number, FIELD(verify_stacks));
SETTING(filter_module, "Record only stacks through these modules",
	LIST("module names", filter_module, KS_TEXT_FILTER_MODULE, KS_LIST_MODULES));
SETTING(filter_function, "Record only stacks through these functions",
	LIST("function names", filter_function, KS_TEXT_FILTER_FUNCTION, KS_LIST_NAMES));
SETTING(filter_cache, "Record only objects of these slab caches",
	LIST("cache names", filter_cache, KS_TEXT_FILTER_CACHE, KS_LIST_NAMES));
SETTING(filter_size, "Record only sizes in MIN-MAX",
	"MIN-MAX, MIN- or -MAX, such as 64-4K", parse_sizes, .kept = KS_TEXT_FILTER_SIZE);
SETTING(filter_pid, "Record only this process or thread",
	"a pid, or 0 for any", parse_pid, show_number, FIELD(filter_pid), .max = PID_MAX_LIMIT);
SETTING(filter_cgroup, "Record only tasks in or below this cgroup",
	"the path of an existing cgroup v2, such as /system.slice", parse_cgroup,
	.kept = KS_TEXT_FILTER_CGROUP);
SETTING(split, "Give each task name or cgroup its own sites",
	"none, task or cgroup", parse_split, show_split);
SETTING(recursion, "Frames kept of a recursive run; 0 keeps all",
	NUMBER(rules.recursion, 0, 64));
SETTING(depth_rules, "function:N keeps N frames from there outwards",
	LIST("function:N with N from 1 to 64", rules.depths, KS_TEXT_DEPTH_RULES,
	     KS_LIST_DEPTHS));
SETTING(recursion_rules, "function:N overrides recursion",
	LIST("function:N with N from 0 to 64", rules.recursions, KS_TEXT_RECURSION_RULES,
	     KS_LIST_COUNTS));
SETTING(groups, "Neighbouring frames of one group fold into one",
	LIST("of [module] or function+function (32 names in all)", rules.groups,
	     KS_TEXT_GROUPS, KS_LIST_GROUPS));
SETTING(pools, "ALLOC:SIZE:FREE:argN gives the pieces of a private pool sites",
	"up to 4 of ALLOC:SIZE:FREE:argN, where SIZE is a size, argN or argN+OFFSET, and N is 1 to 6",
	parse_pools, .kept = KS_TEXT_POOLS);

const char *ks_setting_show(const struct ks_config *config, unsigned int *cursor,
			    char value[KS_TEXT_SIZE])
{
	while (*cursor < THIS_MODULE->num_kp) {
		/* GCC lays them out last to first. */
		const struct kernel_param *param = &THIS_MODULE->kp[THIS_MODULE->num_kp - ++*cursor];

		if (param->ops == &ops) {
			show(param->arg, config, value);
			return param->name;
		}
	}
	return NULL;
}
