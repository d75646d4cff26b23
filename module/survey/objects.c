// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>
#include <linux/vmalloc.h>

#include "kernel/compat.h"
#include "kernel/stale.h"
#include "objects.h"
#include "yield.h"

#define WORD_OF(field) (offsetof(struct vm_struct, field) / sizeof(long))

struct reading {
	struct ks_shaper *shaper;
	struct ks_sorter *sorter;
	bool hazardous;		/* to read what is not a slab */
	struct ks_slab slab;
	struct ks_stale_search search;
};

static void note_sheaf(struct ks_stale_search *search, unsigned long start, unsigned long bytes)
{
	struct reading *reading = container_of(search, struct reading, search);
	unsigned int cache;
	struct ks_slot *slot = ks_in_direct_map(start) ? ks_slot_at(reading->shaper, start, &cache) : NULL;

	if (slot)
		slot->content = KS_SLOT_IN_SHEAF;
}

static bool may_be_area(const struct ks_shape *shape)
{
	return shape->length > WORD_OF(caller) && shape->words[WORD_OF(caller)] >= KS_WORD_SYMBOL &&
	       shape->words[WORD_OF(addr)] >= KS_WORD_FIRST_POINTER &&
	       shape->words[WORD_OF(flags)] == KS_WORD_SMALL;
}

/* Our own areas are counted as our own memory. */
static noinline void add_area(struct reading *reading, unsigned long address, unsigned int cache)
{
	struct vm_struct vm;

	if (ks_read_area(reading->shaper, address, &vm) &&
	    !within_module((unsigned long)vm.caller, THIS_MODULE))
		ks_sort_area(reading->sorter, &vm, cache);
}

/* False if the slab has gone since it was chosen. shape.c tells why interrupts matter. */
static bool find_free_slots(struct reading *reading, const struct ks_chosen_slab *chosen)
{
	struct ks_slab *slab = &reading->slab;
	bool found;

	if (reading->hazardous)
		local_irq_disable();
	found = ks_slab_at(&reading->shaper->walk->ram, chosen->start, slab);
	if (reading->hazardous)
		local_irq_enable();
	return found && slab->start == chosen->start && slab->slots == chosen->slots &&
	       slab->slot_size == ks_chosen_cache(reading->shaper->slabs, chosen)->slot_size;
}

static void read_slab(struct reading *reading, const struct ks_chosen_slab *slab)
{
	const struct ks_slabs *slabs = reading->shaper->slabs;
	unsigned long address = ks_chosen_object(slabs, slab, 0);
	struct ks_slot *slots = slabs->slots + slab->first;
	struct ks_shape shape;
	unsigned int n;
	u32 handle;

	if (!find_free_slots(reading, slab))
		return;
	for (n = 0; n < slab->slots; n++, address += reading->slab.slot_size) {
		if (test_bit(n, reading->slab.free) || slots[n].content == KS_SLOT_IN_SHEAF ||
		    !ks_read_shape(reading->shaper, address, slab->cache, &shape, &handle))
			continue;
		slots[n].content = handle ? KS_SLOT_RECORDED : shape.hash;
		if (may_be_area(&shape))
			add_area(reading, address, slab->cache);
	}
}

int ks_read_objects(struct ks_shaper *shaper, struct ks_sorter *sorter, struct ks_pool *pool)
{
	struct reading *reading = ks_pool_alloc(pool, 1, sizeof(*reading));
	const struct ks_chosen_slab *slab;

	if (!reading)
		return -ENOMEM;
	reading->shaper = shaper;
	reading->sorter = sorter;
	reading->hazardous = ks_ram_hazard();
	reading->search.ram = &shaper->walk->ram;
	reading->search.found = note_sheaf;
	if (KS_SHEAVES && !reading->hazardous)
		ks_find_sheaves(&reading->search);

	shaper->noting = true;
	ks_for_each_chosen_slab(slab, shaper->slabs) {
		read_slab(reading, slab);
		if (ks_yield())
			return -EINTR;
	}
	shaper->noting = false;
	return 0;
}
