/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How a return address gets its descriptor. A hook learns only the step and the
 * flags. The name follows from a worker, before anyone reads it and before the
 * code goes. Code that is not in the map of text.h could go without notice, so
 * the hook names that itself.
 */
#ifndef KS_DESCRIPTORS_H
#define KS_DESCRIPTORS_H

#include <linux/module.h>

#include "stacks.h"

/*
 * Hook context. Learn an address that the table lacks. If the table has no room
 * for it, the result is @spare, or NULL if the name was needed.
 */
struct ks_frame *ks_learn_frame(struct ks_stacks *stacks, unsigned long ip, struct ks_frame *spare);
/* Hook context. For filters and rules, which cannot wait. False if there is no room. */
bool ks_name_frame_now(struct ks_stacks *stacks, struct ks_frame *frame);

/* Under ks_lock. Name all the frames that hooks have added so far. */
void ks_name_frames(struct ks_stacks *stacks);

/* Under ks_lock. Give a module that is coming the descriptors of its earlier loads. */
void ks_restore_frames(struct ks_stacks *stacks, struct module *module);

#endif /* KS_DESCRIPTORS_H */
