/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Follows the kernel's structs with no lock and no reference. A pointer may be anything, and is
 * never dereferenced: take a member's address, and peek at that. What cannot be read is 0.
 */
#ifndef KS_PEEK_H
#define KS_PEEK_H

#include "kernel/ram.h"

#define KS_NAME_SIZE 256

/* A path that is put together from its end. */
struct ks_name {
	char *start;
	char text[KS_NAME_SIZE];
};

/* Where an address lies in a slab. */
struct ks_slot_place {
	unsigned long cache;
	u32 size;
	u32 offset;
};

/* As ks_peek(), but also for static data, and within one page of a vmalloc area. */
bool ks_peek_at(const struct ks_ram *ram, void *to, const void *place, size_t bytes);
void *ks_peek_pointer(const struct ks_ram *ram, const void *place);
/* Cut short to fit. Returns @to. */
char *ks_peek_string(const struct ks_ram *ram, char *to, size_t size, const char *string);
/* All 0 if @address is in no slab. */
struct ks_slot_place ks_peek_slot(const struct ks_ram *ram, unsigned long address);

#define ks_peek_value(ram, place) ({					\
	__unqual_scalar_typeof(*(place)) value__;			\
									\
	ks_peek_at(ram, &value__, place, sizeof(value__)) ? value__ : 0; \
})

/* The link after @link in a list, or NULL at @head or where the list is changing. */
struct list_head *ks_peek_next(const struct ks_ram *ram, const struct list_head *head,
			       const struct list_head *link);

/* An empty path reads "/". */
void ks_name_init(struct ks_name *name);
/* Put "/" and @string in front. False once the path is full; it then starts with "...". */
bool ks_name_prepend(const struct ks_ram *ram, struct ks_name *name, const char *string);

static inline const char *ks_name_text(const struct ks_name *name)
{
	return *name->start ? name->start : "/";
}

#endif /* KS_PEEK_H */
