/* SPDX-License-Identifier: GPL-2.0 */
/* The memory cgroup that a page is charged to. */
#ifndef KS_MEMCG_H
#define KS_MEMCG_H

#include <linux/mm.h>

/*
 * Its address, or that of something else: where a page is charged through an obj_cgroup,
 * the charge moves to the parent when the cgroup is removed, and pins nothing.
 */
static inline unsigned long ks_page_memcg(const struct page *page)
{
#if !defined(CONFIG_MEMCG)
	return 0;
#elif defined(KS_HAVE_MEMCG_DATA)
	return READ_ONCE(page->memcg_data);
#else
	return (unsigned long)READ_ONCE(page->mem_cgroup);
#endif
}

#endif /* KS_MEMCG_H */
