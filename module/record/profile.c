// SPDX-License-Identifier: GPL-2.0
#include <linux/log2.h>
#include <linux/sizes.h>

#include "profile.h"
#include "stack/reserve.h"

struct ks_profile __rcu *ks_profile __read_mostly;

const char *const ks_stat_names[] = {
	[KS_DROP_OBJECTS_FULL]		= "dropped_objects_full",
	[KS_DROP_STACKS_FULL]		= "dropped_stacks_full",
	[KS_DROP_SITES_FULL]		= "dropped_sites_full",
	[KS_DROP_CHAIN_TOO_LONG]	= "dropped_chain_too_long",
	[KS_DROP_PROBE_MISSED]		= "dropped_probe_missed",
	[KS_DROP_NESTED]		= "dropped_nested",
	[KS_DROP_NMI]			= "dropped_nmi",
	[KS_DROP_TOO_LARGE]		= "dropped_too_large",
	[KS_DROP_CONTENDED]		= "dropped_contended",
	[KS_MISSED_FREES]		= "missed_frees",
	[KS_WALKS]			= "walks",
	[KS_WALKS_UNCACHED]		= "walks_uncached",
	[KS_WALKS_FALLBACK]		= "walks_fallback",
	[KS_STACKS_VERIFIED]		= "stacks_verified",
	[KS_STACK_MISMATCHES]		= "stack_mismatches",
};

static void release(struct kref *users)
{
	struct ks_profile *profile = container_of(users, struct ks_profile, users);

	ks_objects_destroy(&profile->objects);
	ks_sites_destroy(&profile->sites);
	ks_stacks_destroy(&profile->stacks);
	ks_budget_free_percpu(&ks_budget, profile->stats, sizeof(struct ks_stats));
	ks_budget_free(&ks_budget, profile, sizeof(*profile));
}

struct ks_profile *ks_profile_create(ks_object_lost_t *lost)
{
	/* Room for what every CPU can allocate before the worker runs. */
	u32 min_objects = max_t(u32, SZ_128K, roundup_pow_of_two(num_possible_cpus() * SZ_4K));
	struct ks_profile *profile = ks_budget_alloc(&ks_budget, sizeof(*profile));

	if (!profile)
		return NULL;
	kref_init(&profile->users);
	profile->stats = ks_budget_alloc_percpu(&ks_budget, sizeof(struct ks_stats));
	if (!profile->stats || ks_stacks_init(&profile->stacks) ||
	    ks_sites_init(&profile->sites, &ks_budget, SZ_64K) ||
	    ks_objects_init(&profile->objects, &ks_budget, min_objects, KS_SHARDS, lost)) {
		ks_profile_put(profile);
		return NULL;
	}
	profile->created = ks_now();
	profile->baseline = profile->created;
	profile->interval_began = profile->created;
	profile->ages_capped = profile->created;
	return profile;
}

void ks_profile_publish(struct ks_profile *profile)
{
	profile = rcu_replace_pointer(ks_profile, profile, lockdep_is_held(&ks_lock));
	if (profile) {
		synchronize_rcu();
		ks_profile_put(profile);
	}
}

struct ks_profile *ks_profile_get(void)
{
	struct ks_profile *profile;

	guard(rcu)();
	profile = rcu_dereference(ks_profile);
	if (profile)
		kref_get(&profile->users);
	return profile;
}

void ks_profile_put(struct ks_profile *profile)
{
	if (profile)
		kref_put(&profile->users, release);
}

void ks_profile_baseline(struct ks_profile *profile)
{
	ks_sites_baseline(&profile->sites);
	profile->baseline = ks_now();
	profile->interval_began = profile->baseline;
	profile->intervals = 0;
}

void ks_profile_note_gap(struct ks_profile *profile)
{
	profile->gaps = true;
	profile->breaks++;
}

void ks_profile_read_stats(struct ks_profile *profile, struct ks_stats *stats)
{
	int cpu, i;

	*stats = (struct ks_stats){};
	for_each_possible_cpu(cpu)
		for (i = 0; i < KS_STATS; i++)
			stats->counts[i] += READ_ONCE(per_cpu_ptr(profile->stats, cpu)->counts[i]);
}

void ks_profile_top_up(struct ks_profile *profile)
{
	ks_arena_maintain(&profile->sites.arena);
	ks_arena_maintain(&profile->stacks.arena);
}

/* What fails here is tried again within a second; hooks count what it costs. */
void ks_profile_maintain(struct ks_profile *profile)
{
	ks_arena_maintain(&profile->sites.arena);
	ks_stacks_maintain(&profile->stacks);
	ks_reserve_review(&profile->stacks, &profile->sites);
}

void ks_profile_walk_memory(struct ks_profile *profile,
			    void (*visit)(const void *memory, size_t bytes, void *arg), void *arg)
{
	struct ks_object_walk walk;
	unsigned int shard;

	ks_arena_walk(&profile->sites.arena, visit, arg);
	ks_arena_walk(&profile->stacks.arena, visit, arg);
	ks_arena_walk(&ks_stacks_lock_trails(&profile->stacks)->arena, visit, arg);
	ks_stacks_unlock_trails(&profile->stacks);
	ks_objects_walk_begin(&profile->objects, &walk);
	for (shard = 0; shard < KS_SHARDS; shard++)
		visit(walk.arrays[shard]->array.slots, walk.arrays[shard]->array.bytes, arg);
	ks_objects_walk_end(&walk);
}
