// SPDX-License-Identifier: GPL-2.0
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/kasan.h>

#include "collect.h"
#include "confirm.h"
#include "group.h"
#include "holders/holders.h"
#include "scan.h"
#include "stack/descriptors.h"
#include "summarize.h"
#include "survey/survey.h"
#include "wipe.h"

/* sparse does not know this builtin. */
#ifdef __CHECKER__
#define save_registers() do { } while (0)
#else
#define save_registers() __builtin_unwind_init()
#endif

/* In the scan's own pool, as it is full of addresses. */
struct scan {
	struct ks_workers workers;
	struct ks_ram ram;
	struct ks_heap heap;
	struct ks_passes passes;
	struct ks_confirmation confirmation;
};

/* The scan that is running. Only its leader changes this, under ks_lock. */
static struct {
	struct ks_profile *profile;
	struct ks_findings *findings;
	unsigned int min_age;
} running;

struct ks_last_scan ks_last_scan;

static noinline int run_steps(struct scan *scan, struct ks_findings *findings,
			      const char **inconclusive)
{
	ktime_t began = ktime_get();
	int err;

	err = ks_collect(&scan->heap) ?:
	      ks_passes_init(&scan->passes, &scan->heap, findings) ?:
	      ks_run_pass(&scan->passes) ?:
	      ks_confirm(&scan->confirmation, &scan->passes, running.min_age);
	if (err)
		return err;

	*inconclusive = scan->confirmation.unsettled ? "pointers kept moving" :
						       READ_ONCE(scan->ram.changed);
	if (!*inconclusive)
		err = ks_group_lost(&scan->passes.marking.lookup);
	err = err ?: ks_find_holders(&scan->passes) ?: ks_summarize(&scan->heap, findings);
	if (!err && !*inconclusive)
		ks_note_coverage(findings, ks_page_walk_bytes(&scan->passes.pages));
	findings->milliseconds = ktime_ms_delta(ktime_get(),
						ktime_add(began, scan->confirmation.waited));
	return err;
}

static noinline int lead(const char **inconclusive)
{
	struct ks_pool pool;
	struct scan *scan;
	int err = -ENOMEM;

	/* Save every register of our callers: one may hold the only pointer to an object. */
	save_registers();
	ks_pool_init(&pool, &ks_budget);
	scan = ks_pool_alloc(&pool, 1, sizeof(*scan));
	if (scan) {
		/* Our callers' registers are saved above this, and no object's address is. */
		ks_workers_init(&scan->workers, &pool,
				(unsigned long)kasan_reset_tag((void *)current_stack_pointer));
		scan->heap = (struct ks_heap){ &scan->workers, &scan->ram, running.profile,
					       running.findings };
		err = ks_ram_init(&scan->ram, &pool) ?: run_steps(scan, running.findings, inconclusive);
		ks_ram_exit(&scan->ram);
	}
	ks_pool_destroy(&pool);
	return err;
}

/* From now on the new findings follow the sites that move. */
static int begin(struct ks_profile *profile)
{
	guard(mutex)(&ks_lock);

	running.profile = profile;
	running.min_age = ks_config_locked()->min_age;
	running.findings = ks_findings_create(ks_sites_end(&profile->sites),
					      ks_config_locked()->max_retainers);
	/* The scan knows some sites by their functions. */
	ks_name_frames(&profile->stacks);
	WRITE_ONCE(profile->capacity.paused, true);
	return running.findings ? 0 : -ENOMEM;
}

/* A scan that failed replaces the last one too, so that nobody takes that for it. */
static void end(struct ks_profile *profile, int err, const char *inconclusive)
{
	guard(mutex)(&ks_lock);

	if (err)
		inconclusive = ks_failure_of(err);
	/* After a reset, the result is of no use. */
	if (profile == ks_profile_locked()) {
		ks_scan_discard(inconclusive);
		if (!err)
			swap(ks_last_scan.findings, running.findings);
	}
	ks_findings_put(running.findings);
	running.findings = NULL;
	WRITE_ONCE(profile->capacity.paused, false);
}

int ks_scan(void)
{
	const char *inconclusive = ks_ram_hazard();
	struct ks_profile *profile;
	int err = 0;

	/* Where no scan is safe, a survey still is. */
	if (inconclusive && ks_survey() == -EINTR)
		return -EINTR;
	if (mutex_lock_interruptible(&ks_survey_lock))
		return -EINTR;
	profile = ks_profile_get();
	if (profile && !inconclusive) {
		ks_wipe_stack();
		err = begin(profile) ?: lead(&inconclusive);
		ks_wipe_stack();
	}
	if (profile)
		end(profile, err, inconclusive);
	ks_profile_put(profile);
	mutex_unlock(&ks_survey_lock);
	if (err == -ENOMEM)
		pr_err_ratelimited("no memory to scan: close open reports, or raise max_memory\n");
	return err;
}

void ks_scan_discard(const char *inconclusive)
{
	lockdep_assert_held(&ks_lock);
	ks_findings_put(ks_last_scan.findings);
	ks_last_scan = (struct ks_last_scan){ .inconclusive = inconclusive };
}

void ks_scan_follow_sites(const struct ks_sites *sites)
{
	lockdep_assert_held(&ks_lock);
	ks_findings_follow(ks_last_scan.findings, sites);
	if (running.findings && sites == &running.profile->sites)
		ks_findings_follow(running.findings, sites);
}
