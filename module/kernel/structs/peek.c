// SPDX-License-Identifier: GPL-2.0
#include <linux/kasan.h>
#include <linux/uaccess.h>

#include "kernel/compat.h"
#include "kernel/mm/caches.h"
#include "kernel/mm/virtual.h"
#include "peek.h"

#define CUT "..."

bool ks_peek_at(const struct ks_ram *ram, void *to, const void *place, size_t bytes)
{
	unsigned long address = (unsigned long)kasan_reset_tag(place);

	if (ks_in_direct_map(address))
		return ks_peek(ram, to, address, bytes);
	/* On arm64, a device can be mapped near enough to pass for static data. */
	if (ks_is_static(address))
		return (IS_ENABLED(CONFIG_X86) ||
			ks_ram_index(ram, ks_pfn_of(address)) != KS_NOT_RAM) &&
		       !copy_from_kernel_nofault(to, (void *)address, bytes);
	place = is_vmalloc_addr((void *)address) ? ks_readable(ram, address) : NULL;
	return place && offset_in_page(address) + bytes <= PAGE_SIZE &&
	       !copy_from_kernel_nofault(to, place, bytes);
}

void *ks_peek_pointer(const struct ks_ram *ram, const void *place)
{
	void *pointer;

	return ks_peek_at(ram, &pointer, place, sizeof(pointer)) && pointer ?
		       kasan_reset_tag(pointer) :
		       NULL;
}

char *ks_peek_string(const struct ks_ram *ram, char *to, size_t size, const char *string)
{
	size_t at;

	for (at = 0; at < size - 1; at++)
		if (!ks_peek_at(ram, to + at, string + at, 1) || !to[at])
			break;
	to[at] = '\0';
	return to;
}

struct ks_slot_place ks_peek_slot(const struct ks_ram *ram, unsigned long address)
{
	struct ks_slot_place slot = {};
	struct page *head;

	guard(preempt)();
	head = ks_in_direct_map(address) ? ks_slab_head(address) : NULL;
	if (!head)
		return slot;
	slot.cache = (unsigned long)kasan_reset_tag((void *)ks_slab_cache(head));
	if (!ks_slub_peek(ram, &slot.size, slot.cache, size) || !slot.size)
		return (struct ks_slot_place){};
	slot.offset = (u32)(address - ks_page_address((unsigned long)head)) % slot.size;
	return slot;
}

struct list_head *ks_peek_next(const struct ks_ram *ram, const struct list_head *head,
			       const struct list_head *link)
{
	struct list_head *next = ks_peek_pointer(ram, &link->next);

	return next && next != head && ks_peek_pointer(ram, &next->prev) == link ? next : NULL;
}

void ks_name_init(struct ks_name *name)
{
	name->start = name->text + sizeof(name->text) - 1;
	*name->start = '\0';
}

bool ks_name_prepend(const struct ks_ram *ram, struct ks_name *name, const char *string)
{
	size_t room = name->start - name->text - strlen(CUT);
	/* The unused start of the buffer holds it for now. */
	size_t length = room ? strlen(ks_peek_string(ram, name->text, room + 1, string)) : 0;

	if (length >= room) {
		name->start = memcpy(name->start - strlen(CUT), CUT, strlen(CUT));
		return false;
	}
	name->start = memmove(name->start - length, name->text, length);
	*--name->start = '/';
	return true;
}
