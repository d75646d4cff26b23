/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KS_NOFAULT_H
#define KS_NOFAULT_H

#include <linux/uaccess.h>

/* Load a word, at no cost but an entry in the exception table. arm64 has that since 5.11. */
static __always_inline bool ks_load_nofault(unsigned long *word, unsigned long address)
{
#ifdef KS_HAVE_GET_NOFAULT
	__get_kernel_nofault(word, address, unsigned long, fault);
	return true;
fault:
	return false;
#else
	return !copy_from_kernel_nofault(word, (void *)address, sizeof(*word));
#endif
}

#endif /* KS_NOFAULT_H */
