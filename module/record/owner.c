// SPDX-License-Identifier: GPL-2.0
#include <linux/sched.h>

#include "kernel/cgroup.h"
#include "owner.h"
#include "stack/symbols.h"

bool ks_selected(const struct ks_config *config, size_t bytes)
{
	pid_t pid = config->filter_pid;

	if (bytes < config->min_size || bytes > config->max_size)
		return false;
	if (pid && !(in_task() && (current->pid == pid || current->tgid == pid)))
		return false;
	return !config->cgroup_id || (in_task() && ks_current_in_cgroup(config->cgroup_id));
}

const struct ks_label *ks_owner(struct ks_profile *profile, enum ks_split split)
{
	char name[KS_MAX_TEXT + 1];

	if (split == KS_SPLIT_CGROUP)
		ks_current_cgroup_path(name, sizeof(name));
	else
		strscpy(name, current->comm, TASK_COMM_LEN);
	return ks_name(&profile->stacks, name);
}
