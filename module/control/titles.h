/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A site's title is the one frame that stands for it. The allocator's caller often will
 * not do, as it is a wrapper that many sites share.
 *
 * Some frames are passed over by their names: the kernel's general helpers, such as
 * kmemdup() and __alloc_skb(), and a module's own that have "alloc" in them. A module's
 * other wrappers show only in that sites share them and part further out, so the title
 * moves out to where a site parts from the last of its siblings. It never leaves the
 * module. In the kernel proper it moves only past functions with "alloc" in their names,
 * or every site would be titled by the system call that reached it.
 */
#ifndef KS_TITLES_H
#define KS_TITLES_H

#include "tables/sites.h"

/* The position of the title of a stack that has no siblings. Any context. */
unsigned int ks_title_by_names(const struct ks_context *context);

/* Fills @titles, by handle, with the position for each site below @end. May sleep. */
int ks_titles_find(struct ks_sites *sites, u32 end, u8 *titles);

#endif /* KS_TITLES_H */
