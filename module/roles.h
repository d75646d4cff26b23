/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KS_ROLES_H
#define KS_ROLES_H

#include <linux/types.h>

void ks_roles_init(void);
/* The &enum ks_frame_flag bits of a return address in the kernel image. */
unsigned long ks_roles(const char *function, unsigned long ip);
/* Whether tracers put the start of this function in place of a return address. */
bool ks_is_return_trampoline(const char *function);

#endif /* KS_ROLES_H */
