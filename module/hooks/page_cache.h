/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Most page cache is known when it is allocated, by its flags or its caller. But
 * btrfs, erofs, squashfs and others allocate plain pages and add them later. From
 * then on such a page is page cache too: it leaves its site as if it were freed,
 * and if user pages are tracked, it goes to a reclaimable site of the same stack.
 */
#ifndef KS_PAGE_CACHE_H
#define KS_PAGE_CACHE_H

#include <linux/hugetlb.h>

#include "record/record.h"

void ks_record_reclaimable(unsigned long address);

/* With preemption off. Nobody can free the folio meanwhile. */
static __always_inline void ks_record_page_cache(struct page *head)
{
	/* A hugetlb page belongs to its pool, also while a file has it. */
	if (PageHuge(head))
		return;
	if (ks_tracks(KS_USER))
		ks_record_reclaimable((unsigned long)head);
	else
		ks_record_free((unsigned long)head);
}

#endif /* KS_PAGE_CACHE_H */
