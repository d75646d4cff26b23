/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The probes on the private pools that the setting `pools` names. Their functions must be in a
 * module, as a hook may itself call those of the kernel. Under ks_lock.
 */
#ifndef KS_HOOKS_PRIVATE_H
#define KS_HOOKS_PRIVATE_H

#include <linux/module.h>

#include "record/config.h"

/* Attach the pools of the config in force whose module is there. A failure is logged. */
void ks_private_pools_attach(void);
/* Detach the pools of @module, or all if it is NULL. Returns a bit for each that was attached. */
unsigned int ks_private_pools_detach(const struct module *module);
unsigned int ks_private_pools_attached(void);

#endif /* KS_HOOKS_PRIVATE_H */
