// SPDX-License-Identifier: GPL-2.0
/*
 * An object is read with interrupts off, just after its page was seen to be a slab. Before the
 * page can be unmapped or shared with a hypervisor, this CPU must answer an interrupt. So the
 * read is safe even where that of other memory is not.
 */
#include <linux/kasan.h>
#include <linux/uaccess.h>

#include "kernel/compat.h"
#include "record/entry.h"
#include "shape.h"

#define TAG_BITS 7UL

static noinline void describe_target(struct ks_shaper *shaper, struct ks_target *target,
				     unsigned long address)
{
	const struct ks_chosen_slab *slab;
	struct page *head;

	*target = (struct ks_target){ address >> PAGE_SHIFT };
	if (!ks_in_direct_map(address)) {
		if (ks_is_static(address))
			target->word = KS_WORD_STATIC;
		else if (ks_within(&shaper->walk->ram.memmap, address))
			target->word = KS_WORD_STRUCT_PAGE;
		else
			target->word = is_vmalloc_addr((void *)address) ? KS_WORD_VMALLOC : KS_WORD_WIDE;
		return;
	}
	head = ks_slab_head(address);
	slab = head ? ks_slabs_find(shaper->slabs, ks_page_address((unsigned long)head)) : NULL;
	if (!slab) {
		target->word = head ? KS_WORD_SLAB + ks_cache_number(shaper->walk, head) : KS_WORD_PAGE;
		return;
	}
	target->word = KS_WORD_SLAB + slab->cache;
	target->count = slab->slots;
	target->slots = shaper->slabs->slots + slab->first;
	target->first_object = ks_chosen_object(shaper->slabs, slab, 0);
	target->slot_size = ks_chosen_cache(shaper->slabs, slab)->slot_size;
	target->reciprocal = U32_MAX / target->slot_size + 1;
}

/* With interrupts off. */
static __always_inline struct ks_target *target_of(struct ks_shaper *shaper, unsigned long address)
{
	unsigned long page = address >> PAGE_SHIFT;
	struct ks_target *target = &shaper->targets[page % ARRAY_SIZE(shaper->targets)];

	if (unlikely(target->page != page))
		describe_target(shaper, target, address);
	return target;
}

static __always_inline struct ks_slot *slot_in(const struct ks_target *target, unsigned long address)
{
	u32 offset = address - target->first_object, n = reciprocal_scale(offset, target->reciprocal);

	return n < target->count && n * target->slot_size == offset ? &target->slots[n] : NULL;
}

struct ks_slot *ks_slot_at(struct ks_shaper *shaper, unsigned long address, unsigned int *cache)
{
	const struct ks_target *target;

	guard(irqsave)();
	target = target_of(shaper, address);
	*cache = target->word >= KS_WORD_SLAB ? target->word - KS_WORD_SLAB : 0;
	return slot_in(target, address);
}

/* A new address takes too long to look up here, and is left in the shaper's `unknown`. */
static __always_inline enum ks_word static_word(struct ks_shaper *shaper, unsigned long address)
{
	const struct ks_static *entry = ks_static_at(&shaper->statics, address);

	if (unlikely(!entry->address)) {
		if (ks_statics_have_room(&shaper->statics, address))
			shaper->unknown = address;
		return KS_WORD_STATIC;
	}
	if (entry->symbol == KS_NO_SYMBOL)
		return KS_WORD_STATIC;
	shaper->statics.entries[entry->symbol].pointers += shaper->noting;
	return KS_WORD_SYMBOL + entry->symbol;
}

/* Returns whether there was an address to learn, so that the read must be repeated. */
static bool learn(struct ks_shaper *shaper)
{
	if (likely(!shaper->unknown))
		return false;
	ks_statics_learn(&shaper->statics, shaper->unknown);
	shaper->unknown = 0;
	return true;
}

enum ks_word ks_static_word(struct ks_shaper *shaper, unsigned long address)
{
	enum ks_word word = static_word(shaper, address);

	return learn(shaper) ? static_word(shaper, address) : word;
}

static __always_inline enum ks_word pointer_word(struct ks_shaper *shaper, unsigned long pointer,
						 unsigned int cache, unsigned int at)
{
	const struct ks_target *target = target_of(shaper, pointer);
	struct ks_slot *slot;

	if (target->word == KS_WORD_STATIC)
		return static_word(shaper, pointer);
	slot = slot_in(target, pointer & ~TAG_BITS);
	if (slot && shaper->noting)
		slot->referrers |= ks_referrer(cache, at);
	return target->word;
}

/* Text has no byte above 127, and starts with four that are not control characters. */
static __always_inline enum ks_word number_word(unsigned long word)
{
	if (!(word & REPEAT_BYTE(0x80)) && ((word | word >> 1) & 0x20202020) == 0x20202020)
		return KS_WORD_TEXT;
	return word <= U32_MAX ? KS_WORD_SMALL : KS_WORD_WIDE;
}

/* No sanitizer sees the loads. */
static __always_inline bool classify(struct ks_shaper *shaper, const unsigned long *object,
				     unsigned long bytes, struct ks_shape *shape)
{
	const unsigned long length = shape->length, lowest = PAGE_OFFSET;
	u32 hash = shape->cache;
	unsigned long at, word;

	for (at = 0; at < length; at++) {
		enum ks_word class;

		__get_kernel_nofault(&word, object + at, unsigned long, fault);
		shape->words[at] = KS_WORD_ZERO;
		if (!word)
			continue;
		word = (unsigned long)kasan_reset_tag((void *)word);
		if (word < lowest)
			class = number_word(word);
		else if (word - (unsigned long)object < bytes)
			class = KS_WORD_SELF + min((word - (unsigned long)object) / sizeof(long),
						   KS_SHAPE_WORDS - 1UL);
		else
			class = pointer_word(shaper, word, shape->cache, at);
		shape->words[at] = class;
		hash = __hash_32(rol32(hash, 13) ^ (class * KS_SHAPE_WORDS + at));
	}
	shape->hash = clamp(hash, KS_SLOT_UNUSED + 1, KS_SLOT_IN_SHEAF - 1);
	return true;
fault:
	return false;
}

/* With interrupts off. */
static __always_inline u32 handle_of(struct ks_shaper *shaper, unsigned long address)
{
	return ks_entry_handle(ks_objects_find(&shaper->profile->objects, address));
}

bool ks_read_shape(struct ks_shaper *shaper, unsigned long address, unsigned int cache,
		   struct ks_shape *shape, u32 *handle)
{
	u32 bytes = shaper->slabs->usage->caches[cache].is.object_size;
	bool read;

	shape->cache = cache;
	shape->length = min_t(u32, bytes / sizeof(long), KS_SHAPE_WORDS);
	do {
		local_irq_disable();
		pagefault_disable();
		*handle = handle_of(shaper, address);
		read = ks_slab_head(address) && classify(shaper, (void *)address, bytes, shape);
		pagefault_enable();
		local_irq_enable();
	} while (learn(shaper));
	return read;
}

bool ks_read_area(struct ks_shaper *shaper, unsigned long address, struct vm_struct *vm)
{
	guard(irqsave)();
	return ks_slab_head(address) && !copy_from_kernel_nofault(vm, (void *)address, sizeof(*vm)) &&
	       ks_is_live_area(vm) && !handle_of(shaper, (unsigned long)kasan_reset_tag(vm->addr));
}
