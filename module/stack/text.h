/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A sorted map of the code that stays until we are told that it goes: the kernel
 * image, with the frame flags of its functions, and the modules. It tells a hook all
 * that it needs to know of an address, so that the name can wait.
 *
 * The map may leave out any code, which hooks then have to look up by name.
 */
#ifndef KS_TEXT_H
#define KS_TEXT_H

#include <linux/module.h>

/* Under ks_lock. The first looks up every function of the kernel image. */
int ks_text_init(void);
void ks_text_exit(void);
void ks_text_add(struct module *module);
void ks_text_remove(bool (*gone)(unsigned long ip, void *arg), void *arg);

/* Hook context. False if the call before the return address @ip is not in the map. */
bool ks_text_find(unsigned long ip, unsigned long *flags);

#endif /* KS_TEXT_H */
