// SPDX-License-Identifier: GPL-2.0
#include "control/settings.h"
#include "print.h"

/* With no @prefix, each line is a fact with its name. */
struct lines {
	struct seq_file *out;
	const struct ks_snapshot *snapshot;
	const char *prefix;
};

static void begin(const struct lines *lines, const char *name)
{
	if (lines->prefix)
		seq_puts(lines->out, lines->prefix);
	else
		seq_printf(lines->out, "# caveat_%s ", name);
}

static __printf(3, 4) void say(const struct lines *lines, const char *name, const char *format, ...)
{
	va_list args;

	begin(lines, name);
	va_start(args, format);
	seq_vprintf(lines->out, format, args);
	va_end(args);
}

static void print_losses(const struct lines *lines)
{
	const struct ks_snapshot *snapshot = lines->snapshot;
	const unsigned long *counts = snapshot->stats.counts;
	unsigned int i;

	if (snapshot->dropped) {
		say(lines, "dropped", "Incomplete: %lu allocations were dropped", snapshot->dropped);
		for (i = 0; i < KS_DROP_REASONS; i++)
			if (counts[i])
				seq_printf(lines->out, "; %s %lu", ks_stat_names[i], counts[i]);
		seq_puts(lines->out, ".\n");
	}
	if (counts[KS_MISSED_FREES])
		say(lines, "missed_frees", "Inexact: %lu frees were missed, and there may be more.\n",
		    counts[KS_MISSED_FREES]);
	if (snapshot->sampled)
		say(lines, "sampled", "These figures are estimates from sampling.\n");
	if (snapshot->thinned_sites)
		say(lines, "thinned",
		    "Room ran short, so the figures of %u large site%s are estimates, and marked so.\n",
		    snapshot->thinned_sites, snapshot->thinned_sites == 1 ? "" : "s");
}

static void print_filters(const struct lines *lines)
{
	unsigned int cursor = 0;
	const char *setting;
	char value[KS_TEXT_SIZE];

	say(lines, "filtered", "A filter is set, so only some allocations are recorded:");
	while ((setting = ks_setting_show(&lines->snapshot->config, &cursor, value))) {
		if (str_has_prefix(setting, "filter_") && *value && strcmp(value, "0")) {
			seq_printf(lines->out, " %s=", setting);
			ks_print_text(lines->out, value);
		}
	}
	seq_putc(lines->out, '\n');
}

static void print_kinds(const struct lines *lines, const char *name, const char *text,
			unsigned long kinds)
{
	unsigned long kind;

	if (!kinds)
		return;
	say(lines, name, "%s:", text);
	for_each_set_bit(kind, &kinds, KS_KINDS)
		seq_printf(lines->out, " %s", ks_kind_names[kind]);
	seq_puts(lines->out, ".\n");
}

static void print_selftest(const struct lines *lines)
{
	print_kinds(lines, "selftest",
		    "These kinds of memory failed the self-test on this kernel, and are not recorded",
		    lines->snapshot->config.selftest.failed_kinds);
}

static void print_omissions(const struct lines *lines)
{
	const struct ks_config *config = &lines->snapshot->config;
	unsigned int failed = config->selftest.failed_kinds;

	if (!config->recording)
		say(lines, "stopped", "Recording is stopped.\n");
	if (ks_config_filters(config))
		print_filters(lines);
	print_selftest(lines);
	print_kinds(lines, "untracked", "These kinds of memory are not recorded",
		    ~(config->track | failed) & (BIT(KS_KINDS) - 1));
	if (lines->snapshot->gaps && !ks_config_omits(config))
		say(lines, "gaps", "Recording was stopped or filtered for a time.\n");
}

void ks_print_caveats(struct seq_file *out, const struct ks_snapshot *snapshot, const char *prefix)
{
	struct lines lines = { out, snapshot, prefix };

	print_losses(&lines);
	print_omissions(&lines);
	if (!prefix && snapshot->scan.inconclusive)
		say(&lines, "scan", "The last scan was inconclusive: %s.\n", snapshot->scan.inconclusive);
}

void ks_print_caveat_facts(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	ks_print_caveats(out, snapshot, NULL);
}

void ks_print_selftest(struct seq_file *out, const struct ks_snapshot *snapshot, const char *prefix)
{
	print_selftest(&(struct lines){ out, snapshot, prefix });
}
