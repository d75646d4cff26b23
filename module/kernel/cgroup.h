/* SPDX-License-Identifier: GPL-2.0 */
/* The current task's place in the cgroup v2 hierarchy, without its locks. */
#ifndef KS_CGROUP_H
#define KS_CGROUP_H

#include <linux/types.h>

/* Sleeps. Returns 0 if there is no such cgroup. */
u64 ks_cgroup_id(const char *path);
/* Hook context. The first is true for the cgroups below @id too. */
bool ks_current_in_cgroup(u64 id);
void ks_current_cgroup_path(char *path, size_t size);

#endif /* KS_CGROUP_H */
