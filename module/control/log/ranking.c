// SPDX-License-Identifier: GPL-2.0
#include "ranking.h"

static struct ks_ranked ranked(const struct ks_ranking *ranking, const struct ks_site *site,
			       s64 bytes)
{
	s64 base = ks_site_recent_base(site, ranking->intervals);

	return (struct ks_ranked){ site, bytes, bytes - base };
}

static void insert(struct ks_ranked *places, struct ks_ranked entry, bool by_growth)
{
	unsigned int i;

	for (i = 0; i < KS_RANKS; i++)
		if (by_growth ? entry.grown > places[i].grown : entry.bytes > places[i].bytes)
			swap(entry, places[i]);
}

/* The entry of the site's caller, or else the smallest. */
static struct ks_caller *find_caller(struct ks_ranking *ranking, const struct ks_site *site)
{
	struct ks_caller *caller, *smallest = ranking->callers;

	for (caller = ranking->callers; caller < ranking->callers + KS_CALLERS; caller++) {
		if (caller->frame == site->key.context->frames[0])
			return caller;
		if (caller->bytes < smallest->bytes)
			smallest = caller;
	}
	return smallest;
}

/* A new caller takes the place and the bytes of the smallest, so a large one is never displaced. */
static void rank_site(const struct ks_site *site, s64 bytes, void *arg)
{
	struct ks_ranking *ranking = arg;
	struct ks_ranked entry = ranked(ranking, site, bytes);
	struct ks_caller *caller;

	if (site->key.reclaimable)
		return;
	ranking->bytes += bytes;
	insert(ranking->largest, entry, false);
	insert(ranking->growing, entry, true);
	if (!site->key.context->depth)
		return;
	caller = find_caller(ranking, site);
	caller->frame = site->key.context->frames[0];
	caller->bytes += bytes;
}

static void count_for_caller(const struct ks_site *site, s64 bytes, void *arg)
{
	struct ks_ranking *ranking = arg;
	struct ks_caller *caller;

	if (site->key.reclaimable || !site->key.context->depth)
		return;
	caller = find_caller(ranking, site);
	if (caller->frame != site->key.context->frames[0])
		return;
	caller->bytes += bytes;
	caller->sites++;
	if (bytes > caller->largest.bytes)
		caller->largest = ranked(ranking, site, bytes);
	if (caller->bytes > ranking->caller->bytes)
		ranking->caller = caller;
}

void ks_rank_sites(struct ks_ranking *ranking, struct ks_sites *sites, u32 intervals)
{
	unsigned int i;

	memset(ranking, 0, sizeof(*ranking));
	ranking->intervals = intervals;
	ks_sites_peek(sites, rank_site, ranking);

	/* That pass found the callers, but overrates them. */
	for (i = 0; i < KS_CALLERS; i++)
		ranking->callers[i].bytes = 0;
	ranking->caller = ranking->callers;
	ks_sites_peek(sites, count_for_caller, ranking);
}
