/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Slab objects that the kernel tells kmemleak not to report. functions.c knows them by the
 * functions that allocate them, which is of no use for an object that has no site.
 */
#ifndef KS_HIDDEN_H
#define KS_HIDDEN_H

#include "kernel/ram.h"

/*
 * Whether @copy is that of a struct page in the page cache of a directory, and fit to be read.
 * NFS keeps its only pointer to the name of each entry there.
 */
bool ks_is_directory_page(const struct ks_ram *ram, struct page *copy);
/* Whether the only references to the objects of this cache are where no scan can find them. */
bool ks_cache_hides_pointers(const char *name);
/* Whether the object at @address is one that the kernel drops its pointer to on purpose. */
bool ks_is_kept_for_good(const struct ks_ram *ram, unsigned long address);

#endif /* KS_HIDDEN_H */
