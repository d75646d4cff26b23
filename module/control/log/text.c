// SPDX-License-Identifier: GPL-2.0
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/string_helpers.h>

#include "log.h"
#include "record/profile.h"
#include "survey/survey.h"
#include "text.h"

#define MAX_LINES	60
/* If the kernel has little memory, the screen and pstore are better spent on its own report. */
#define BRIEF_LINES	24
#define MAX_FRAMES	16
#define MIN_FRAMES	6

#define say(log, ...)	((log)->lines_left--, pr_warn(__VA_ARGS__))
#define SIZE_TEXT	12
#define size(bytes)	format_size((char [SIZE_TEXT]) {}, bytes)

/* The worker fills the one that is not in use. */
static struct survey_line {
	time64_t time;
	char text[200];
} survey_lines[2], *survey_line;

static const char *format_size(char *text, s64 bytes)
{
	string_get_size(max(bytes, 0LL), 1, STRING_UNITS_2, text, SIZE_TEXT);
	return text;
}

static void describe_group(struct survey_line *line, const struct ks_sites *sites,
			   const struct ks_survey *survey, const struct ks_group *group)
{
	const struct ks_cache_copy *cache = ks_group_cache(survey, group);
	const struct ks_label *origin = group->symbols[0];
	const char *relation = group->kind == KS_SLAB ? "point to" : "are from";
	char name[KS_CACHE_NAME] = "vmalloc";

	if (group->guess.likely && group->guess.sites[0]) {
		const struct ks_context *context = ks_site(sites, group->guess.sites[0])->key.context;

		origin = context->depth ? context->frames[0]->name : NULL;
		relation = "are likely from";
	}
	if (group->kind == KS_SLAB && cache->merged)
		scnprintf(name, sizeof(name), "merged-%u", cache->slot_size);
	else if (group->kind == KS_SLAB)
		name[min_t(int, string_escape_mem(cache->name, strlen(cache->name), name,
						  sizeof(name), KS_ESCAPE), sizeof(name) - 1)] = '\0';
	scnprintf(line->text, sizeof(line->text), "%s%s in %s that %s %s", group->estimated ? "~" : "",
		  size(group->bytes), name, origin ? relation : "are of",
		  origin ? origin->text : "unknown origin");
}

void ks_log_follow_survey(struct ks_profile *profile)
{
	struct survey_line *line = &survey_lines[survey_line == survey_lines];
	const struct ks_survey *survey = ks_last_survey.survey;
	const struct ks_group *group, *largest = NULL;
	u32 i;

	/* A survey fails when memory is short, and the one before it is then the best there is. */
	if (ks_last_survey.failure)
		return;
	for (i = 0; survey && i < survey->count; i++) {
		group = &survey->groups[i];
		if (!ks_group_cache(survey, group)->reclaimable &&
		    (!largest || group->bytes > largest->bytes))
			largest = group;
	}
	if (largest) {
		line->time = survey->time;
		describe_group(line, &profile->sites, survey, largest);
	}
	/* Pairs with the acquire in write_totals(). */
	smp_store_release(&survey_line, largest ? line : NULL);
}

/* The worker that names frames may be waiting for memory too. */
static const char *frame_name(struct ks_log *log, const struct ks_frame *frame)
{
	struct ks_symbol *symbol = &log->symbol;

	if (ks_frame_has_name(frame) || !ks_symbol_find(symbol, READ_ONCE(frame->ip) - 1))
		return READ_ONCE(frame->name)->text;
	return ks_symbol_print_call(symbol);
}

static s64 bytes_without_site(const struct ks_log *log)
{
	return log->ram.unreclaimable - log->ranking.bytes - atomic_long_read(&ks_budget.used);
}

static void write_totals(struct ks_log *log, const struct ks_profile *profile, const char *occasion)
{
	/* Pairs with the release in ks_log_follow_survey(). */
	const struct survey_line *line = smp_load_acquire(&survey_line);
	const struct ks_ram_shares *ram = &log->ram;

	say(log, "%s: %s of %s is unreclaimable kernel memory, %s of it slab\n", occasion,
	    size(ram->unreclaimable), size(ram->total), size(ram->slab));
	say(log, "the rest: %s user pages and page cache, %s reclaimable, %s free\n",
	    size(ram->user), size(ram->reclaimable), size(ram->free));
	say(log, "%s has sites from the last %lld s, %s has no site, %s is kallsites itself\n",
	    size(log->ranking.bytes), ks_now() - profile->created, size(bytes_without_site(log)),
	    size(atomic_long_read(&ks_budget.used)));
	if (line)
		say(log, "largest with no site, surveyed at %ptT UTC: %s\n", &line->time, line->text);
}

static void write_caveats(struct ks_log *log, struct ks_profile *profile)
{
	const struct ks_config *config = rcu_dereference(ks_config);
	/* A gap that begins just now may be left out. */
	bool omits = data_race(profile->gaps) || ks_config_omits(config) ||
		     ~config->track & (BIT(KS_KINDS) - 1);
	unsigned long dropped = 0;
	struct ks_stats stats;
	unsigned int i;

	ks_profile_read_stats(profile, &stats);
	for (i = 0; i < KS_DROP_REASONS; i++)
		dropped += stats.counts[i];
	if (omits || dropped || config->sample || stats.counts[KS_MISSED_FREES])
		say(log, "inexact: %lu allocations dropped, %lu frees missed%s%s\n", dropped,
		    stats.counts[KS_MISSED_FREES], config->sample ? "; sampled" : "",
		    omits ? "; not all allocations were recorded" : "");
}

static const char *mark(const struct ks_site *site)
{
	return site->key.sample || READ_ONCE(site->max_shift) ? "~" : "";
}

/* The verdict needs a line too. */
static bool take_place(struct ks_log *log, const struct ks_site *site)
{
	unsigned int i;

	for (i = 0; i < log->shown_count; i++)
		if (log->shown[i] == site)
			return false;
	if (!site || log->lines_left < 1 + MIN_FRAMES + 1)
		return false;
	log->shown[log->shown_count++] = site;
	return true;
}

static void write_site(struct ks_log *log, const char *rank, const struct ks_ranked *entry,
		       time64_t seconds, unsigned int frames)
{
	const struct ks_site *site = entry->site;
	const struct ks_context *context;
	char merged[20];
	unsigned int at;

	if (!take_place(log, site))
		return;
	context = site->key.context;
	frames = min3(frames, context->depth, log->lines_left - 2);
	scnprintf(merged, sizeof(merged), "merged-%u", site->key.unit);
	say(log, "%s: %s%s, %c%s in %lld s: site %u, %s%s%s%s%s%s\n", rank, mark(site),
	    size(entry->bytes), entry->grown < 0 ? '-' : '+', size(abs(entry->grown)), seconds,
	    site->handle, ks_kind_names[site->key.kind], site->key.cache ? " " : "",
	    READ_ONCE(site->merged) ? merged : ks_label_text(site->key.cache),
	    site->key.owner ? ", for " : "", ks_label_text(site->key.owner),
	    frames < context->depth || context->cut ? ", stack cut short" : "");
	for (at = 0; at < frames; at++)
		say(log, "  %s%s\n", frame_name(log, context->frames[at]),
		    context->unloaded & BIT_ULL(at) ? " (unloaded)" : "");
}

/* Whether one caller's many sites outweigh the largest site. */
static bool is_spread(const struct ks_ranking *ranking)
{
	return ranking->caller->bytes > 2 * ranking->largest[0].bytes;
}

/* @seconds is the span of recent growth. */
static void write_sites(struct ks_log *log, time64_t seconds)
{
	const struct ks_ranking *ranking = &log->ranking;
	const struct ks_caller *caller = ranking->caller;
	bool same = ranking->largest[0].site == ranking->growing[0].site;
	unsigned int share = (log->lines_left - 2) / (2 + is_spread(ranking)), i;
	unsigned int frames = clamp_t(unsigned int, share - 1, MIN_FRAMES, MAX_FRAMES);

	write_site(log, same ? "largest and fastest-growing" : "largest", &ranking->largest[0],
		   seconds, frames);
	write_site(log, "fastest-growing", &ranking->growing[0], seconds, frames);
	if (is_spread(ranking)) {
		say(log, "%s in %u sites is from %s\n", size(caller->bytes), caller->sites,
		    frame_name(log, caller->frame));
		write_site(log, "one of those", &caller->largest, seconds, frames);
	}
	for (i = 1; i < KS_RANKS; i++) {
		write_site(log, "also large", &ranking->largest[i], seconds, MIN_FRAMES);
		write_site(log, "also growing", &ranking->growing[i], seconds, MIN_FRAMES);
	}
}

/* A module's frame says more than the kernel's wrappers that it called. */
static const char *telling_frame(struct ks_log *log, const struct ks_context *context)
{
	unsigned int at;

	for (at = 0; at < context->depth; at++)
		if (strchr(frame_name(log, context->frames[at]), '['))
			return frame_name(log, context->frames[at]);
	return context->depth ? frame_name(log, context->frames[0]) : "an unknown caller";
}

static bool kernel_has_much(const struct ks_log *log)
{
	return log->ram.unreclaimable >= log->ram.total / 4;
}

/*
 * It comes last, to stay on a small screen. One that blames the kernel is critical, as that
 * passes "quiet". The service looks for the start of this line, and of the first.
 */
static void write_verdict(struct ks_log *log)
{
	const struct ks_ranking *ranking = &log->ranking;
	const struct ks_caller *caller = ranking->caller;
	const struct ks_ranked *top = ranking->largest;
	int percent = div64_s64(100 * log->ram.unreclaimable, log->ram.total);
	s64 unknown = bytes_without_site(log);

	if (!kernel_has_much(log))
		pr_warn("the kernel holds only %d%% of RAM\n", percent);
	else if (!top->site || unknown > ranking->bytes)
		pr_crit("the kernel holds %d%% of RAM; %s of that has no site\n", percent,
			size(unknown));
	else if (is_spread(ranking))
		pr_crit("the kernel holds %d%% of RAM; %s%s is from %s\n", percent,
			mark(caller->largest.site), size(caller->bytes), frame_name(log, caller->frame));
	else
		pr_crit("the kernel holds %d%% of RAM; %s%s is from %s\n", percent, mark(top->site),
			size(top->bytes), telling_frame(log, top->site->key.context));
}

/* From the end of the interval at which recent growth starts. */
static time64_t recent_seconds(const struct ks_profile *profile, u32 intervals)
{
	/* A baseline or an interval's end at this moment makes the span too long or too short. */
	time64_t baseline = data_race(profile->baseline), end = data_race(profile->interval_began);
	time64_t before = div_s64((end - baseline) * ks_recent_start(intervals), intervals ?: 1);

	return ks_now() - baseline - before;
}

void ks_log_write(struct ks_log *log, const char *occasion)
{
	struct ks_profile *profile;
	u32 intervals;

	guard(rcu)();
	profile = rcu_dereference(ks_profile);
	/* Read once, so that all sites are measured from the same interval. */
	intervals = data_race(READ_ONCE(profile->intervals));
	ks_rank_sites(&log->ranking, &profile->sites, intervals);
	log->lines_left = kernel_has_much(log) ? MAX_LINES : BRIEF_LINES;
	log->shown_count = 0;
	write_totals(log, profile, occasion);
	write_caveats(log, profile);
	write_sites(log, recent_seconds(profile, intervals));
	write_verdict(log);
}
