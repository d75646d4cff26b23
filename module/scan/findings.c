// SPDX-License-Identifier: GPL-2.0
#include <linux/sizes.h>

#include "findings.h"
#include "kallsites.h"

static void release(struct kref *users)
{
	struct ks_findings *findings = container_of(users, struct ks_findings, users);

	ks_budget_free(&ks_budget, findings->holdings, findings->count * sizeof(struct ks_holding));
	ks_budget_free(&ks_budget, findings->moved, findings->handles * sizeof(u32));
	ks_paths_free(findings->paths);
	ks_survey_put(findings->survey);
	ks_retainers_destroy(&findings->retainers);
	ks_labels_destroy(&findings->names);
	ks_arena_destroy(&findings->arena);
	ks_budget_free(&ks_budget, findings, sizeof(*findings));
}

void ks_findings_put(struct ks_findings *findings)
{
	if (findings)
		kref_put(&findings->users, release);
}

struct ks_findings *ks_findings_create(u32 handles, u32 max_retainers)
{
	struct ks_findings *findings = ks_budget_alloc(&ks_budget, sizeof(*findings));
	u32 handle;

	if (!findings)
		return NULL;
	kref_init(&findings->users);
	findings->handles = handles;
	findings->moved = ks_budget_alloc(&ks_budget, handles * sizeof(u32));
	if (!findings->moved ||
	    ks_arena_init(&findings->arena, &ks_budget, KS_ARENA_UNIT, BIT(KS_SET_BITS)) ||
	    ks_labels_init(&findings->names, &findings->arena, SZ_1K) ||
	    ks_retainers_init(&findings->retainers, &findings->arena, SZ_4K, max_retainers)) {
		ks_findings_put(findings);
		return NULL;
	}
	for (handle = 0; handle < handles; handle++)
		findings->moved[handle] = handle;
	return findings;
}

void ks_findings_follow(struct ks_findings *findings, const struct ks_sites *sites)
{
	u32 handle;

	if (!findings)
		return;
	ks_survey_follow(findings->survey, sites);
	for (handle = 1; handle < findings->handles; handle++)
		findings->moved[handle] = ks_site_now(sites, findings->moved[handle]);
}
