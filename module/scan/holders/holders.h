/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Step 5: give every held object a holder, which is what would have to go for the object to be
 * freed, and a path from the holder to it.
 *
 * Distance does not tell that. A socket is nearer to its hash table than to its process, and
 * every process points to its namespaces, and so to all that is in them. So the search first
 * follows what it knows by type: tasks, descriptors, sockets, namespaces, mounts, dentries,
 * inodes and cgroups. These are anchors, and no bare pointer leads through one to another holder.
 *
 * It then spreads from the anchors and the variables in rounds, the surest references first:
 *
 *  1. Variables and lasting things take what they reach by pointers to the starts of objects,
 *     the nearest first. A process may point to the same, but its death would not free that.
 *  2. Processes take what they reach by any pointer, and the lists and trees that they head.
 *     This comes before all other lists, as those that have a process's objects only index them.
 *  3. Lasting things and then variables take their lists and trees. Per-CPU variables come in
 *     only here, as many are caches that are full of stale pointers.
 *  4. Stacks and the files of sysfs and its like take what is still left. Last, the entries of
 *     lists take their neighbours.
 *
 * What two holders reach equally well is shared, and so is what none reaches. One task does all
 * of this while the machine runs, with no lock: it only peeks, and bounds every walk.
 */
#ifndef KS_HOLDERS_H
#define KS_HOLDERS_H

#include "scan/mark/pass.h"

/* Fills in the findings' paths. Without room for the search it leaves them NULL, and succeeds. */
int ks_find_holders(struct ks_passes *passes);

#endif /* KS_HOLDERS_H */
