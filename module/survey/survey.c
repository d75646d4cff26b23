// SPDX-License-Identifier: GPL-2.0
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/sizes.h>

#include "objects.h"
#include "stack/descriptors.h"
#include "survey.h"

/* Past the first, a survey samples. The second keeps a sample under 10^10 instructions. */
#define MAX_SLOTS	12000000
#define MAX_SAMPLE	4000000

struct ks_last_survey ks_last_survey;
DEFINE_MUTEX(ks_survey_lock);

/* What is needed only until the groups are made. Its pool is wiped, as it is full of addresses. */
struct tools {
	struct ks_frame_walk walk;
	struct ks_matcher matcher;
	struct ks_shaper shaper;
};

/* The budget does not know how little the machine may have left. */
static unsigned long room(void)
{
	return min_t(unsigned long, ks_budget_room(&ks_budget), PFN_PHYS(si_mem_available()) / 2);
}

static int run_steps(struct ks_stock *stock, struct tools *tools, struct ks_pool *pool,
		     struct ks_allowance allowance)
{
	struct ks_sorter *sorter;
	unsigned long spare;
	int err;

	err = ks_frame_walk_begin(&tools->walk, pool, &stock->survey->usage);
	if (err)
		return err;
	sorter = ks_sorter_create(pool, &tools->shaper, &tools->matcher);
	if (!sorter)
		return -ENOMEM;

	/* The models and the result come later, and so does whatever else needs the budget. */
	spare = room();
	allowance.bytes = min(allowance.bytes, spare - min(spare, spare / 8 + SZ_1M));
	err = ks_slabs_choose(stock->slabs, &tools->walk, &stock->pool, allowance);
	stock->survey->sampled = stock->slabs->sampled;
	tools->matcher.partial = stock->slabs->sampled;
	return err ?: ks_read_objects(&tools->shaper, sorter, pool) ?:
	       ks_models_learn(&tools->matcher.models, &tools->shaper, pool, room() / 2) ?:
	       ks_sort_slots(sorter, stock->survey);
}

/* A survey that failed replaces the last one too, so that nobody takes that for it. */
static void publish(struct ks_profile *profile, struct ks_survey *survey, int err)
{
	guard(mutex)(&ks_lock);

	/* After a reset, the result is of no use. */
	if (profile != ks_profile_locked())
		return;
	ks_survey_discard(err ? ks_failure_of(err) : NULL);
	if (!err)
		ks_last_survey.survey = ks_survey_get(survey);
}

int ks_take_stock(struct ks_stock *stock, struct ks_profile *profile, struct ks_allowance allowance)
{
	ktime_t began = ktime_get();
	struct tools *tools;
	struct ks_pool pool;
	int err = -ENOMEM;

	lockdep_assert_held(&ks_survey_lock);
	/* Models go by the functions of their sites. */
	scoped_guard(mutex, &ks_lock)
		ks_name_frames(&profile->stacks);
	ks_pool_init(&stock->pool, &ks_budget);
	ks_pool_init(&pool, &ks_budget);
	stock->survey = ks_survey_create();
	stock->slabs = ks_pool_alloc(&stock->pool, 1, sizeof(*stock->slabs));
	tools = ks_pool_alloc(&pool, 1, sizeof(*tools));
	if (stock->survey && stock->slabs && tools) {
		tools->shaper.profile = profile;
		tools->shaper.walk = &tools->walk;
		tools->shaper.slabs = stock->slabs;
		err = run_steps(stock, tools, &pool, allowance);
		ks_frame_walk_end(&tools->walk);
		stock->survey->time = ktime_get_real_seconds();
		stock->survey->milliseconds = ktime_ms_delta(ktime_get(), began);
	}
	ks_pool_destroy(&pool);
	publish(profile, stock->survey, err);
	if (err)
		ks_stock_release(stock);
	return err;
}

void ks_stock_release(struct ks_stock *stock)
{
	ks_pool_destroy(&stock->pool);
	ks_survey_put(stock->survey);
	*stock = (struct ks_stock){};
	ks_pool_init(&stock->pool, &ks_budget);
}

int ks_survey(void)
{
	struct ks_allowance allowance = { .bytes = ULONG_MAX, .slots = MAX_SLOTS, .sample = MAX_SAMPLE };
	struct ks_profile *profile;
	struct ks_stock stock;
	int err = 0;

	if (mutex_lock_interruptible(&ks_survey_lock))
		return -EINTR;
	profile = ks_profile_get();
	if (profile) {
		err = ks_take_stock(&stock, profile, allowance);
		ks_stock_release(&stock);
	}
	ks_profile_put(profile);
	mutex_unlock(&ks_survey_lock);
	if (err == -ENOMEM)
		pr_err_ratelimited("no memory to survey: close open reports, or raise max_memory\n");
	return err;
}

void ks_survey_discard(const char *failure)
{
	lockdep_assert_held(&ks_lock);
	ks_survey_put(ks_last_survey.survey);
	ks_last_survey = (struct ks_last_survey){ .failure = failure };
}
