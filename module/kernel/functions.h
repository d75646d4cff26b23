/* SPDX-License-Identifier: GPL-2.0 */
/* What we know of the kernel's functions by their names. Any context. */
#ifndef KS_FUNCTIONS_H
#define KS_FUNCTIONS_H

#include <linux/types.h>

void ks_functions_init(void);
/* The &enum ks_frame_flag bits of a return address in the kernel image. */
unsigned long ks_function_flags(const char *function, unsigned long ip);
/* Whether tracers put the start of this function in place of a return address. */
bool ks_is_return_trampoline(const char *function);
/* Whether it allocates the stacks of tasks. */
bool ks_function_makes_stacks(const char *function);
/* Whether what it allocates has its only reference where no scan can find it. */
bool ks_function_hides_pointers(const char *function);
/* Whether the pages that it allocates are known only to a page table. */
bool ks_function_makes_page_tables(const char *function);
/* Whether they may be known only to a device or a hypervisor. */
bool ks_function_gives_pages_away(const char *function);

#endif /* KS_FUNCTIONS_H */
