// SPDX-License-Identifier: GPL-2.0
/*
 * vmalloc points to every area from its vm_struct, from its vmap_area, and from
 * the end of the vmap_area below. They share their caches with other objects and
 * may be older than we are, so they are known by their contents.
 */
#include <linux/vmalloc.h>

#include "vmap.h"

static bool is_vm_struct(const struct ks_ram *ram, unsigned long bytes, unsigned long address)
{
	struct vm_struct vm;

	return ks_peek(ram, &vm, address, sizeof(vm)) && vm.flags & VM_ALLOC &&
	       vm.nr_pages == PFN_DOWN(bytes) && vm.size >= bytes + PAGE_SIZE;
}

static bool is_vmap_area(const struct ks_ram *ram, unsigned long address)
{
	struct list_head next;
	struct vmap_area va;
	struct vm_struct vm;

	if (!ks_peek(ram, &va, address, sizeof(va)) || va.va_start >= va.va_end ||
	    !PAGE_ALIGNED(va.va_start | va.va_end) || !is_vmalloc_addr((void *)va.va_start))
		return false;
	if (ks_peek(ram, &vm, (unsigned long)va.vm, sizeof(vm)) &&
	    (unsigned long)vm.addr == va.va_start && vm.size == va.va_end - va.va_start)
		return true;

	/* A free range is on a list. One of its neighbours may be the head, out of our reach. */
	address += offsetof(struct vmap_area, list);
	return ks_pfn_of(va.va_start) == KS_NOT_RAM &&
	       ((ks_peek(ram, &next, (unsigned long)va.list.next, sizeof(next)) &&
		 (unsigned long)next.prev == address) ||
		(ks_peek(ram, &next, (unsigned long)va.list.prev, sizeof(next)) &&
		 (unsigned long)next.next == address));
}

bool ks_is_vmalloc_record(const struct ks_ram *ram, unsigned long bytes, const unsigned long *place)
{
	unsigned long address = (unsigned long)place;

	return is_vm_struct(ram, bytes, address - offsetof(struct vm_struct, addr)) ||
	       is_vmap_area(ram, address - offsetof(struct vmap_area, va_start)) ||
	       is_vmap_area(ram, address - offsetof(struct vmap_area, va_end));
}
