/* SPDX-License-Identifier: GPL-2.0 */
/* The changes of state that involve the hooks, the profile and the scan at once. Under ks_lock. */
#ifndef KS_RECORDING_H
#define KS_RECORDING_H

#include <linux/module.h>

#include "record/config.h"
#include "record/merge.h"

/* Put a draft in force, and attach the hooks that it needs. On failure nothing has changed. */
int ks_config_apply(struct ks_config *draft);
/* Start an empty profile, in place of the one in force if there is one. That stays on failure. */
int ks_recording_reset(void);
/* Detach all hooks, and let go of the profile, the last survey and the last scan. */
void ks_recording_end(void);
/* For whatever keeps the handles of sites, while those have successors. */
ks_merge_follow_t ks_recording_follow_sites;
/* Stop following the private pools of @module, or all if it is NULL, and forget their pieces. */
void ks_recording_drop_pools(const struct module *module);
/* Before the figures are read: bring up to date those that no hook can keep. */
void ks_recording_review(void);
/* Look for a gap in the recording that no setting has caused. */
void ks_recording_check(void);
/* The profile's counts, with the return probes that the kernel skipped. Returns all drops. */
unsigned long ks_recording_stats(struct ks_stats *stats);

#endif /* KS_RECORDING_H */
