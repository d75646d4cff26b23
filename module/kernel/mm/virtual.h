/* SPDX-License-Identifier: GPL-2.0 */
/* What lies at the kernel's addresses outside the direct map. These read only page tables. */
#ifndef KS_VIRTUAL_H
#define KS_VIRTUAL_H

#include <linux/vmalloc.h>

/* Whether @address may be that of code or static data, in the kernel's image or in a module. */
bool ks_is_static(unsigned long address);
/* For an address that is static: whether it is a module's. */
bool ks_is_in_module(unsigned long address);
/* For any address: where it would be in RAM, if it is in the kernel's image. */
unsigned long ks_image_physical(unsigned long address);
/* Whether @vm, a copy of any slab object, describes a vmalloc area that has pages now. */
bool ks_is_live_area(const struct vm_struct *vm);

#endif /* KS_VIRTUAL_H */
