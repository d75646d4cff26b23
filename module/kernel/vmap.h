/* SPDX-License-Identifier: GPL-2.0 */
/* Tells vmalloc's own pointers to an area, which do not hold it, from those of its owner. */
#ifndef KS_VMAP_H
#define KS_VMAP_H

#include "ram.h"

/* Whether @place, which points to the start of an area of @bytes, is vmalloc's own. */
bool ks_is_vmalloc_record(const struct ks_ram *ram, unsigned long bytes, const unsigned long *place);

#endif /* KS_VMAP_H */
