/* SPDX-License-Identifier: GPL-2.0 */
/* The filters and splits that look at the current task. Hook context. */
#ifndef KS_OWNER_H
#define KS_OWNER_H

#include "profile.h"

bool ks_selected(const struct ks_config *config, size_t bytes);
/* The task's name or its cgroup's path. NULL if there is no room for it. */
const struct ks_label *ks_owner(struct ks_profile *profile, enum ks_split split);

#endif /* KS_OWNER_H */
