/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Claims the objects whose types are known, by following the kernel's own structs. These run in
 * the order below, as each needs the keepers that the earlier ones have noted.
 */
#ifndef KS_ANCHORS_H
#define KS_ANCHORS_H

#include "scan/holders/claims.h"

/* processes.c: @task may be gone. Its process gets @step. */
struct ks_task {
	struct task_struct *task;
	u32 step;
};

/* Fills up to @room, a process's threads one after another, and returns how many there are. */
unsigned int ks_list_tasks(struct ks_task *tasks, unsigned int room);
void ks_anchor_processes(struct ks_claims *claims, struct ks_task *tasks, unsigned int count);
/* What a sleeping task's stack refers to, and nothing else has claimed. It is left in the queue. */
void ks_read_stack(struct ks_claims *claims, const struct ks_task *task);

/* descriptors.c: first claim the files of all processes, and then follow those of each. */
void ks_anchor_files(struct ks_claims *claims, u32 process, struct files_struct *files);
void ks_follow_files(struct ks_claims *claims, u32 process, struct files_struct *files);

/* mounts.c and namespaces.c: a mount can keep a namespace, and a namespace its mounts. */
unsigned long ks_count_mounts(struct ks_claims *claims);
void ks_find_mounts(struct ks_claims *claims);
void ks_anchor_namespaces(struct ks_claims *claims);
void ks_anchor_mounts(struct ks_claims *claims);

/* inodes.c: dentries and inodes belong to their file system. @types has a 0 for each place. */
void ks_anchor_inodes(struct ks_claims *claims, u32 *types);

/* cgroups.c */
void ks_anchor_cgroups(struct ks_claims *claims);
/* Claim the dying cgroups that nothing was seen to pin. They are pending. */
void ks_anchor_unpinned_cgroups(struct ks_claims *claims);
/* In the search's buffer for paths. */
const char *ks_task_cgroup(struct ks_claims *claims, const struct task_struct *task);

#endif /* KS_ANCHORS_H */
