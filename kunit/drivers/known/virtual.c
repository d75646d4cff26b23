// SPDX-License-Identifier: GPL-2.0
/* Operations on vmalloc areas and per-CPU memory. */
#include <linux/mm.h>
#include <linux/percpu.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "known.h"

KNOWN_GET(vmalloc, vmalloc(r->size))
KNOWN_GET(vmalloc_gfp, __vmalloc(r->size, r->gfp))
KNOWN_GET(vmalloc_node, vmalloc_node(r->size, 0))
KNOWN_GET(vmalloc_user, vmalloc_user(r->size))
KNOWN_GET(vmalloc_32, vmalloc_32(r->size))
#ifdef KS_HAVE_VMALLOC_HUGE
KNOWN_GET(vmalloc_huge, vmalloc_huge(r->size, r->gfp))
#endif
KNOWN_GET(vzalloc, vzalloc(r->size))
KNOWN_GET(vcalloc, vcalloc(r->size / 4, 4))
KNOWN_GET(kvmalloc, kvmalloc(r->size, r->gfp))

/* Since 6.12 it takes no old size, and hands vmalloc areas to vrealloc(). */
#ifdef vrealloc
KNOWN_GET(kvrealloc, kvrealloc(*at, r->size, r->gfp))
#else
KNOWN_GET(kvrealloc, kvrealloc(*at, *at ? 1 : 0, r->size, r->gfp))
#endif

/* Maps a page that the module does not own a second time. */
KNOWN_FN(vmap)
{
	struct page *page = ZERO_PAGE(0);

	*at = vmap(&page, 1, VM_MAP, PAGE_KERNEL_RO);
}

KNOWN_PUT(vfree, vfree(*at))
KNOWN_PUT(kvfree, kvfree(*at))
KNOWN_PUT(vunmap, vunmap(*at))

KNOWN_GET(alloc_percpu, (void *)(unsigned long)__alloc_percpu(r->size, 8))
KNOWN_GET(alloc_percpu_gfp,
	  (void *)(unsigned long)__alloc_percpu_gfp(r->size, 8, r->gfp))
KNOWN_PUT(free_percpu, free_percpu((void __percpu *)(unsigned long)*at))

const struct known_op known_virtual_ops[] = {
	KNOWN_OP(vmalloc),
	KNOWN_OP(vmalloc_gfp),
	KNOWN_OP(vmalloc_node),
	KNOWN_OP(vmalloc_user),
	KNOWN_OP(vmalloc_32),
#ifdef KS_HAVE_VMALLOC_HUGE
	KNOWN_OP(vmalloc_huge),
#endif
	KNOWN_OP(vzalloc),
	KNOWN_OP(vcalloc),
	KNOWN_OP(kvmalloc),
	KNOWN_OP(kvrealloc),
	KNOWN_OP(vmap),
	KNOWN_OP(vfree),
	KNOWN_OP(kvfree),
	KNOWN_OP(vunmap),
	KNOWN_OP(alloc_percpu),
	KNOWN_OP(alloc_percpu_gfp),
	KNOWN_OP(free_percpu),
	{}
};
