// SPDX-License-Identifier: GPL-2.0
#include <linux/memory_hotplug.h>

#include "anchors/things.h"
#include "kernel/compat.h"
#include "kernel/mm/virtual.h"
#include "links.h"
#include "spread.h"
#include "unrecorded.h"
#include "variables.h"

/* The low bits of a pointer to an object's start may be tags. */
#define TAG_ROOM sizeof(long)

/* A variable gets its step only now that it may hold something. */
static bool has_step(struct ks_claims *claims, unsigned long address)
{
	struct ks_referrer *referrer = &claims->referrer;

	if (referrer->variables && !ks_within(&referrer->span, address))
		ks_name_variable(claims, address);
	return referrer->step;
}

static struct ks_edge edge_to(struct ks_claims *claims, const struct ks_object *object,
			      unsigned long place, unsigned long pointer)
{
	struct ks_edge edge = { KS_POINTER };

	if (ks_object_kind(object) != KS_PERCPU)
		edge = ks_classify(claims, place, pointer);
	if (edge.strength == KS_POINTER && pointer - object->start >= TAG_ROOM)
		edge.strength = KS_HEAD;
	return edge;
}

/*
 * Two processes share what both point to. For others, one that is further away has only
 * a pointer back, so the object must still be waiting to be read.
 */
static bool is_rival(const struct ks_claims *claims, const struct ks_claim *claim)
{
	return claim->origin == claims->referrer.origin &&
	       (claim->queued || claim->origin == KS_PROCESS) && claims->weakest != KS_NEIGHBOUR;
}

/* The kernel's own variables index every cgroup, and pin none. */
static bool may_pin_cgroup(const struct ks_claims *claims)
{
	const struct ks_holder *holder = ks_holder_of(claims->paths, claims->referrer.step);

	return holder->kind != KS_HOLDER_VARIABLE || holder->in_module;
}

static bool follow(struct ks_claims *claims, const struct ks_edge *edge)
{
	if (edge->strength > claims->weakest) {
		claims->referrer.passed_over = true;
		return false;
	}
	ks_claim_entries(claims, edge);
	return !edge->list && !edge->tree;
}

static void refer_to_claimed(struct ks_claims *claims, struct ks_object *object,
			     unsigned long place, unsigned long pointer)
{
	const struct ks_claim *claim = ks_claim_of(claims, object);
	u32 step = claims->referrer.step;
	struct ks_edge edge;

	if (ks_same_holder(claims, claim->step, step))
		return;
	edge = edge_to(claims, object, place, pointer);
	/* A stale pointer may have taken the first entry, and not the rest. */
	if (edge.list || edge.tree)
		follow(claims, &edge);
	else if (edge.strength == KS_POINTER && is_rival(claims, claim) &&
		 !ks_same_holder(claims, KS_SHARED, step))
		ks_share(claims, object);
}

/* The word that goes by @address lies at @place. */
static void refer_to_object(struct ks_claims *claims, struct ks_object *object,
			    unsigned long address, unsigned long place, unsigned long pointer)
{
	const struct ks_claim *claim = ks_claim_of(claims, object);
	struct ks_edge edge;

	if (claim->anchored ||
	    (claim->step == claims->referrer.step && !claims->referrer.variables) ||
	    ks_is_plain_number(object, pointer) || !has_step(claims, address))
		return;
	if (claim->step) {
		refer_to_claimed(claims, object, place, pointer);
		return;
	}
	edge = edge_to(claims, object, place, pointer);
	if (claim->dying && (edge.strength != KS_POINTER || !may_pin_cgroup(claims)))
		return;
	if (follow(claims, &edge))
		ks_claim(claims, object);
}

/*
 * Pages that are known by their start may be a table, and are read. Any others are taken for
 * data.
 */
static void refer_to_pages(struct ks_claims *claims, unsigned long place, unsigned long pointer,
			   bool by_page)
{
	const struct ks_referrer *referrer = &claims->referrer;
	struct ks_claim *claim;

	/* The first entry of a hash chain points back into the table. */
	if (!by_page && ks_classify(claims, place, pointer).strength == KS_NEIGHBOUR)
		return;
	if (by_page || !PAGE_ALIGNED(pointer)) {
		if (follow(claims, &(struct ks_edge){ KS_HEAD }))
			ks_charge_pages(claims, referrer->step, pointer);
		return;
	}
	claim = ks_claim_pages(claims, referrer->step, referrer->origin, pointer);
	if (claim)
		ks_enqueue(claims, claim - claims->each);
}

/*
 * A chain that grows at its front is reached only through objects that came after the heap was
 * made.
 */
static void refer_to_newcomer(struct ks_claims *claims, unsigned long address,
			      unsigned long pointer)
{
	const struct ks_referrer *referrer = &claims->referrer;
	time64_t began = claims->heap->began, now;
	struct ks_claim *claim;
	u64 entry;

	scoped_guard(irqsave)
		entry = IS_ALIGNED(pointer, sizeof(long)) ?
			ks_objects_find(&claims->heap->profile->objects, pointer) : 0;
	now = ks_now();
	if (!entry || ks_entry_age(entry, now) > now - began || !has_step(claims, address) ||
	    ks_find_thing(claims, (void *)pointer) ||
	    !ks_keep(claims, KS_NEWCOMER, (void *)pointer, 0))
		return;
	claim = ks_add_block(claims, referrer->step, referrer->origin, pointer,
			     pointer + ks_entry_size(entry));
	if (claim)
		ks_enqueue(claims, claim - claims->each);
}

static enum ks_page_use use_at(const struct ks_claims *claims, unsigned long address,
			       unsigned long *private)
{
	unsigned long pfn = ks_pfn_of(address), index = ks_ram_index(claims->ram, pfn);
	struct page *page;

	if (index == KS_NOT_RAM || test_bit(index, claims->charged))
		return KS_USE_NONE;
	guard(preempt)();
	page = pfn_to_online_page(pfn);
	/* The page is not ours, and can change at any time. */
	*private = page && data_race(PagePrivate(page)) ? READ_ONCE(page->private) : 0;
	return ks_page_use(page);
}

static void refer(struct ks_claims *claims, unsigned long address, unsigned long place,
		  unsigned long word)
{
	bool by_page = ks_is_page_pointer(claims->ram, word);
	unsigned long pointer = by_page ? ks_page_address(word) : word, private;
	struct ks_object *object = ks_object_at(claims->lookup, pointer);
	struct ks_edge edge;

	if (!by_page && ks_within(&claims->ram->memmap, word)) {
		/* Owners link their pages through the struct page. */
		object = ks_object_behind(claims->lookup, word);
		if (object && ks_is_held(object))
			refer_to_object(claims, object, address, place, object->end - 1);
		return;
	}
	/* One that was freed during the scan may have a successor at its address. */
	if (object && !(ks_object_state(object) & KS_OBJECT_GONE)) {
		if (ks_is_held(object) && (!by_page || ks_object_kind(object) == KS_PAGE))
			refer_to_object(claims, object, address, place, pointer);
		return;
	}
	if (!ks_in_direct_map(pointer) &&
	    (!PAGE_ALIGNED(pointer) || !is_vmalloc_addr((void *)pointer)))
		return;
	switch (use_at(claims, pointer, &private)) {
	case KS_USE_KERNEL:
		if (has_step(claims, address))
			refer_to_pages(claims, place, pointer, by_page);
		break;
	case KS_USE_FOREIGN:
		/* A page of a file has its buffer_heads there. */
		object = by_page && private ? ks_held_at(claims, (void *)private) : NULL;
		if (object)
			refer_to_object(claims, object, address, place, private);
		break;
	case KS_USE_SLAB:
		/* The scan may have had room for only some entries of a list or a tree. */
		edge = by_page ? (struct ks_edge){} : ks_classify(claims, place, pointer);
		if (edge.strength == KS_HEAD && has_step(claims, address))
			follow(claims, &edge);
		else if (edge.strength == KS_POINTER && !by_page)
			refer_to_newcomer(claims, address, pointer);
		break;
	default:
		break;
	}
}

static void read_words(struct ks_reader *reader, const unsigned long *words, unsigned int count,
		       unsigned long start)
{
	struct ks_claims *claims = container_of(reader, struct ks_claims, reader);
	const struct ks_referrer *referrer = &claims->referrer;
	unsigned int found = ks_sift_words(reader, &claims->sieve, words, count), i;

	for (i = 0; i < found; i++) {
		unsigned long address = start + reader->places[i] * sizeof(long);

		if (referrer->variables || !ks_within(&referrer->span, reader->words[i]))
			refer(claims, address, address + (referrer->percpu ? reader->shift : 0),
			      reader->words[i]);
	}
}

void ks_spread_from(struct ks_claims *claims, unsigned long start, unsigned long end,
		    unsigned long shift)
{
	claims->reader.shift = shift;
	ks_read_range(&claims->reader, start, end, read_words);
}

static void visit(struct ks_claims *claims, u32 number)
{
	const struct ks_object *object = ks_numbered(claims, number);
	struct ks_claim *claim = &claims->each[number];
	unsigned long start = object->start;
	bool block = number >= claims->heap->count;

	claims->referrer = (struct ks_referrer){
		.step = claim->step,
		.origin = claim->origin,
		.span = { start, object->end - start },
		.percpu = !block && ks_object_kind(object) == KS_PERCPU,
	};
	claim->pending = false;
	if (ks_object_state(object) & KS_OBJECT_COVERED)
		return;
	/* A block is of no kind, and so has no descriptors. */
	ks_read_descriptors(&claims->reader, object, read_words);
	if (!block)
		ks_read_object(&claims->reader, object, read_words);
	else if (ks_is_static(start) && !ks_is_in_module(start))
		ks_spread_from(claims, start, object->end,
			       (unsigned long)__va(ks_image_physical(start)) - start);
	else
		ks_spread_from(claims, start, object->end, 0);
	claim->pending = claims->referrer.passed_over;
}

void ks_spread(struct ks_claims *claims)
{
	u32 next;

	while ((next = ks_dequeue(claims)))
		visit(claims, next - 1);
}

void ks_resume(struct ks_claims *claims, enum ks_origin origin)
{
	u32 number, count = claims->heap->count + claims->block_count;

	for (number = 0; number < count; number++) {
		struct ks_claim claim = claims->each[number];

		if (claim.pending && claim.origin == origin && !claim.queued)
			ks_enqueue(claims, number);
		if (!(number % KS_PAGE_WORDS) && !ks_claims_yield(claims))
			break;
	}
}
