/* SPDX-License-Identifier: GPL-2.0 */
/* Follows the loading and unloading of other modules. Not under ks_lock. */
#ifndef KS_NOTIFIER_H
#define KS_NOTIFIER_H

int ks_notifier_init(void);
void ks_notifier_exit(void);

#endif /* KS_NOTIFIER_H */
