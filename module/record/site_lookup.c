// SPDX-License-Identifier: GPL-2.0
#include <linux/err.h>

#include "kernel/slub.h"
#include "owner.h"
#include "site_lookup.h"
#include "stack/reserve.h"
#include "stack/symbols.h"
#include "stack/walk.h"

/* How far from the hook the allocator's caller can be, and our own code beyond that. */
#define CALL_SITE_REACH	24
#define OWN_REACH	16
/* How far from the allocator a pool's code can be, and dma_pool's beyond the DMA layer. */
#define POOL_REACH	2
#define DMA_POOL_REACH	6

/* One search for a site. */
struct query {
	struct ks_profile *profile;
	const struct ks_config *config;
	const struct ks_event *event;
	unsigned long address;
	size_t bytes;
	const struct ks_label *owner;
	struct ks_trail_key trail;
};

static const enum ks_frame_flag inside[] = {
	[KS_SLAB]	= KS_FRAME_IN_SLAB,
	[KS_PAGE]	= KS_FRAME_IN_PAGE,
	[KS_VMALLOC]	= KS_FRAME_IN_VMALLOC,
	[KS_PERCPU]	= KS_FRAME_IN_PERCPU,
	[KS_USER]	= KS_FRAME_IN_PAGE,
};

static bool frame_is(struct ks_stack *stack, unsigned int at, enum ks_frame_flag flag)
{
	return ks_stack_reach(stack, at + 1) && ks_frame_is(stack->frames[at], flag);
}

static bool any_frame_is(struct ks_stack *stack, unsigned int from, unsigned int to,
			 enum ks_frame_flag flag)
{
	if (!ks_stack_reach(stack, to))
		to = stack->count;
	for (; from < to; from++)
		if (ks_frame_is(stack->frames[from], flag))
			return true;
	return false;
}

/* The call site that the kernel told us, or else the first frame beyond the hook. */
static unsigned int find_call_site(struct ks_stack *stack, unsigned long call_site)
{
	unsigned int at;

	for (at = 0; call_site && at < CALL_SITE_REACH && ks_stack_reach(stack, at + 1); at++)
		if (stack->frames[at]->ip == call_site)
			return at;
	for (at = 0; frame_is(stack, at, KS_FRAME_OWN); at++)
		;
	return at;
}

static bool passes(const struct ks_patterns *filter, struct ks_stack *stack, unsigned int at)
{
	if (!filter->count)
		return true;
	for (; ks_stack_reach(stack, at + 1); at++)
		if (ks_match_frame(filter, stack->frames[at]))
			return true;
	return false;
}

/* Whether the first @count frames are all that the stack has, up to its entry. */
static bool is_whole(struct ks_stack *stack, unsigned int count)
{
	if (!count)
		return false;
	return frame_is(stack, count - 1, KS_FRAME_END) ||
	       (frame_is(stack, count - 1, KS_FRAME_ENTRY) && !ks_stack_reach(stack, count + 1));
}

/* Walk only as far as the rules look, which keeps the trail short. */
static void build_context(const struct ks_rules *rules, struct ks_stack *stack,
			  unsigned int caller)
{
	struct ks_context *context = &stack->context;
	unsigned int want = rules->depth, have, needed;
	bool more;

	do {
		more = ks_stack_reach(stack, caller + want);
		have = stack->count - caller;
		needed = ks_rules_apply(rules, stack->frames + caller, have, context);
		want *= 2;
	} while (needed > have && more);

	if (is_whole(stack, caller + min(needed, have)))
		context->cut = KS_CUT_NONE;
	else if (needed <= have || stack->count == KS_MAX_FRAMES)
		context->cut = KS_CUT_DEPTH;
	else
		context->cut = stack->state == KS_STACK_NO_ROOM ? KS_CUT_MEMORY : KS_CUT_UNWINDER;
	context->level = ks_level();
	context->unloaded = 0;
}

static enum ks_pool_kind pool_of(struct ks_stack *stack, unsigned int caller, unsigned int kind)
{
	if (any_frame_is(stack, caller, caller + POOL_REACH, KS_FRAME_MEMPOOL))
		return KS_POOL_MEMPOOL;
	if (any_frame_is(stack, caller, caller + (kind == KS_PAGE ? DMA_POOL_REACH : 1), KS_FRAME_DMA_POOL))
		return KS_POOL_DMA_POOL;
	if (kind != KS_PAGE)
		return KS_POOL_NONE;
	if (frame_is(stack, caller, KS_FRAME_PAGE_FRAG))
		return KS_POOL_PAGE_FRAG;
	return frame_is(stack, caller, KS_FRAME_PAGE_POOL) ? KS_POOL_PAGE_POOL : KS_POOL_NONE;
}

static const struct kmem_cache *cache_of(const struct query *query)
{
	const struct ks_event *event = query->event;

	if (event->variant == KS_KMALLOC_LARGE)
		return NULL;
	if (event->cache)
		return event->cache;
	return query->address ? ks_cache_of((void *)query->address) :
				ks_kmalloc_cache(query->bytes, event->gfp, event->call_site);
}

static u32 intern_site(const struct query *query, struct ks_site_key *key, struct ks_context *draft)
{
	const struct ks_patterns *filter = &query->config->filter_cache;
	const struct ks_pool_rules *pools = &query->config->pools;
	unsigned long pool = query->event->variant - KS_FIRST_POOL;
	struct ks_profile *profile = query->profile;
	struct ks_cache_facts cache = { .name = "(unknown)" };
	struct ks_site *site;

	if (key->kind == KS_SLAB) {
		if (pool < KS_MAX_POOLS) {
			cache.name = pools->text + pools->items[pool].alloc;
			key->piece = pool + 1;
			key->pool = KS_POOL_NONE;
		} else if (query->event->variant != KS_CACHE_UNKNOWN) {
			ks_cache_describe(cache_of(query), &cache);
		}
		key->cache = ks_name(&profile->stacks, cache.name);
		if (!key->cache)
			return KS_ANSWER_DROP + KS_DROP_STACKS_FULL;
		key->unit = cache.unit;
		key->reclaimable = cache.reclaimable;
	}
	if (filter->count && !(key->cache && ks_match_name(filter, key->cache->text)))
		return KS_ANSWER_IGNORE;

	site = ks_reserve_intern(&profile->stacks, &profile->sites, key, draft);
	if (!key->context)
		return KS_ANSWER_DROP + KS_DROP_STACKS_FULL;
	if (IS_ERR(site))
		return KS_ANSWER_DROP +
		       (PTR_ERR(site) == -ENOMEM ? KS_DROP_SITES_FULL : KS_DROP_CHAIN_TOO_LONG);
	if (cache.merged && !READ_ONCE(site->merged))
		WRITE_ONCE(site->merged, true);
	return site->handle;
}

/* The answer depends on no frame that this has not reached, so a trail can keep it. */
static u32 judge(const struct query *query, struct ks_stack *stack)
{
	const struct ks_config *config = query->config;
	unsigned int kind = query->event->kind;
	unsigned int first = find_call_site(stack, query->event->call_site), caller = first;
	struct ks_site_key key = { .owner = query->owner, .sample = config->sample };
	bool ignore;

	while (frame_is(stack, caller, inside[kind]))
		caller++;
	if (kind == KS_PAGE)
		key.taken = query->event->variant;
	if (kind == KS_PAGE && !key.taken && any_frame_is(stack, first, caller + 1, KS_FRAME_USER))
		kind = KS_USER;

	ignore = !(config->track & BIT(kind)) ||
		 (kind == KS_PAGE && frame_is(stack, caller, KS_FRAME_BACKING)) ||
		 (kind == KS_SLAB && first && caller > first &&
		  frame_is(stack, first - 1, KS_FRAME_REPEATS)) ||
		 (!config->records_own && any_frame_is(stack, caller, caller + OWN_REACH, KS_FRAME_OWN)) ||
		 !passes(&config->filter_module, stack, caller) ||
		 !passes(&config->filter_function, stack, caller);
	if (stack->state == KS_STACK_NO_ROOM)
		return KS_ANSWER_DROP + KS_DROP_STACKS_FULL;
	if (!ignore) {
		key.pool = pool_of(stack, caller, kind);
		build_context(&config->rules, stack, caller);
	}

	if (stack->state == KS_STACK_UNUSUAL)
		return KS_ANSWER_UNWIND;
	if (ignore)
		return KS_ANSWER_IGNORE;

	if (caller < stack->count && !frame_is(stack, caller, KS_FRAME_CALL_SITE))
		set_bit(KS_FRAME_CALL_SITE, &stack->frames[caller]->flags);
	key.kind = kind == KS_USER ? KS_PAGE : kind;
	key.reclaimable = kind == KS_USER;
	return intern_site(query, &key, &stack->context);
}

/* Whether more room in the tables could have given another answer. */
static bool lacked_room(struct ks_profile *profile, u32 answer)
{
	if (answer >= KS_ANSWER_IGNORE)
		return answer >= KS_ANSWER_DROP;
	return ks_site(&profile->sites, answer)->key.context->cut == KS_CUT_MEMORY;
}

static u32 judge_and_remember(const struct query *query, struct ks_stack *stack)
{
	u32 answer = judge(query, stack);

	ks_count(query->profile, KS_WALKS_UNCACHED);
	if (ks_reserve_is_short(&query->profile->stacks) || !lacked_room(query->profile, answer))
		ks_stack_leave_trail(stack, &query->trail, answer);
	return answer;
}

static struct ks_stack *unwind(const struct query *query)
{
	const struct ks_event *event = query->event;
	/* Only a return probe starts right at the call site. */
	bool returning = event->origin.ip == event->call_site;

	return ks_stack_unwind(&query->profile->stacks, query->config->named,
			       returning ? &event->origin : NULL);
}

static __always_inline unsigned long as_listed(unsigned long slot, unsigned long word)
{
	return word;
}

static u32 ask_unwinder(struct query *query)
{
	struct ks_stack *stack = unwind(query);
	const struct ks_trails *trails = rcu_dereference_sched(query->profile->stacks.trails);

	query->trail.state |= KS_STATE_UNWOUND;
	return ks_trails_follow(trails, &query->trail, (unsigned long)stack->unwound, 0,
				as_listed) ?: judge_and_remember(query, stack);
}

/* The kernel's unwinder is the authority, here without the help of trails. */
static u32 verify(const struct query *query, u32 answer)
{
	u32 truth = judge(query, unwind(query));

	if (!lacked_room(query->profile, answer) && !lacked_room(query->profile, truth)) {
		ks_count(query->profile, KS_STACKS_VERIFIED);
		if (answer != truth)
			ks_count(query->profile, KS_STACK_MISMATCHES);
	}
	return truth;
}

static u32 search(struct ks_profile *profile, const struct ks_config *config,
		  const struct ks_event *event, unsigned long address, size_t bytes)
{
	u32 answer = KS_ANSWER_UNWIND;
	struct query query;

	ks_count(profile, KS_WALKS);
	query = (struct query){ profile, config, event, address, bytes, NULL,
				ks_trail_key(config, event) };
	if (!address)
		query.trail.state |= KS_STATE_FAILED;
	if (config->split && in_task()) {
		query.owner = ks_owner(profile, config->split);
		if (!query.owner)
			return KS_ANSWER_DROP + KS_DROP_STACKS_FULL;
		query.trail.state |= (u64)query.owner->id << KS_STATE_OWNER_SHIFT;
	}

	if (KS_OWN_WALK && !config->selftest.walk_failed)
		answer = ks_follow(profile, &query.trail, &event->origin) ?:
			 judge_and_remember(&query, ks_stack_walk(&profile->stacks, config->named,
								  &event->origin));
	if (answer == KS_ANSWER_UNWIND) {
		ks_count(profile, KS_WALKS_FALLBACK);
		answer = ask_unwinder(&query);
	}
	return config->verify_stacks ? verify(&query, answer) : answer;
}

u32 ks_lookup_site_slowly(struct ks_profile *profile, const struct ks_config *config,
			  struct ks_event event, unsigned long address, size_t bytes)
{
	static DEFINE_PER_CPU(bool, searching);
	u32 answer;

	if (!(config->active & BIT(event.kind)) || !ks_selected(config, bytes << event.order))
		return KS_ANSWER_IGNORE;
	/* A tracer on something that a search calls may allocate, and the buffers are taken. */
	if (this_cpu_read(searching))
		return KS_ANSWER_DROP + KS_DROP_NESTED;
	this_cpu_write(searching, true);
	answer = search(profile, config, &event, address, bytes);
	this_cpu_write(searching, false);
	return answer;
}
