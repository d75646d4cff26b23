// SPDX-License-Identifier: GPL-2.0
#include <linux/cgroup.h>

#include "cgroup.h"
#include "compat.h"

#ifdef CONFIG_CGROUPS
u64 ks_cgroup_id(const char *path)
{
	struct cgroup *cgroup = cgroup_get_from_path(path);
	u64 id;

	if (IS_ERR(cgroup))
		return 0;
	id = cgroup_id(cgroup);
	cgroup_put(cgroup);
	return id;
}

static struct cgroup *current_cgroup(void)
{
	return rcu_dereference_sched(current->cgroups)->dfl_cgrp;
}

bool ks_current_in_cgroup(u64 id)
{
	struct cgroup *cgroup = current_cgroup();
	int level;

	for (level = 0; level <= cgroup->level; level++)
		if (cgroup_id(cgroup_ancestor(cgroup, level)) == id)
			return true;
	return false;
}

/* cgroup_path() takes a lock. We need none, as version 2 has no renames. */
void ks_current_cgroup_path(char *path, size_t size)
{
	struct cgroup *cgroup = current_cgroup();
	int level;

	strscpy(path, cgroup->level ? "" : "/", size);
	for (level = 1; level <= cgroup->level; level++) {
		strlcat(path, "/", size);
		strlcat(path, ks_kernfs_name(cgroup_ancestor(cgroup, level)->kn), size);
	}
}
#else
u64 ks_cgroup_id(const char *path)
{
	return 0;
}

bool ks_current_in_cgroup(u64 id)
{
	return false;
}

void ks_current_cgroup_path(char *path, size_t size)
{
	strscpy(path, "/", size);
}
#endif
