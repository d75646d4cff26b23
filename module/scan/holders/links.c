// SPDX-License-Identifier: GPL-2.0
#include <linux/kasan.h>
#include <linux/sizes.h>

#include "kernel/compat.h"
#include "kernel/tracing/nofault.h"
#include "links.h"

/* A walk passes this many claimed entries in a row: a stale pointer may have taken a few. */
#define MAX_CLAIMED	4
/* And this many that the scan had no room for, or that came after it began. */
#define MAX_UNKNOWN	SZ_1M
/* Of a red-black tree with 2^32 entries. */
#define MAX_HEIGHT	64
#define COLOUR		3UL
/* The first word of a tree's root: it is black, and has no parent. */
#define ROOT		1UL

/* The first words of a list_head, an hlist_node or an rb_node. */
union link {
	unsigned long words[3];
	struct {
		unsigned long next;
		unsigned long prev;
	};
	struct {
		unsigned long parent;
		unsigned long children[2];
	};
};

/* Words that cannot be read are 0. */
static __always_inline union link link_at(struct ks_claims *claims, unsigned long address,
					  unsigned int words)
{
	const unsigned long *place = NULL;
	union link link = {};
	unsigned int i;

	if (ks_in_direct_map(address) && offset_in_page(address) <= PAGE_SIZE - sizeof(link))
		place = ks_reader_map(&claims->reader, address);
	if (place) {
		pagefault_disable();
		for (i = 0;
		     i < words && ks_load_nofault(&link.words[i], (unsigned long)(place + i)); i++)
			;
		pagefault_enable();
	} else {
		ks_peek_at(claims->ram, &link, (void *)address, words * sizeof(long));
	}
	for (i = 0; i < words; i++)
		if (link.words[i] >= SZ_4G)
			link.words[i] = (unsigned long)kasan_reset_tag((void *)link.words[i]);
	return link;
}

static bool is_child(struct ks_claims *claims, unsigned long child, unsigned long parent)
{
	return child && (link_at(claims, child, 1).parent & ~COLOUR) == parent;
}

/* The first and last entries of a list have their links at one offset, and the head elsewhere. */
static bool is_head(struct ks_claims *claims, unsigned long address, const union link *link)
{
	struct ks_slot_place own, first, last;

	if (claims->referrer.variables)
		return true;
	own = ks_peek_slot(claims->ram, address);
	first = ks_peek_slot(claims->ram, link->next);
	last = ks_peek_slot(claims->ram, link->prev);
	return first.size && last.size && first.offset == last.offset &&
	       (own.offset != first.offset || (own.size != first.size && own.size != last.size));
}

static struct ks_edge list_edge(bool head, unsigned long address)
{
	return head ? (struct ks_edge){ KS_HEAD, .list = address } :
		      (struct ks_edge){ KS_NEIGHBOUR };
}

/* @place is the first word of a link, and @target has it as its second. */
static struct ks_edge forward_edge(struct ks_claims *claims, unsigned long place,
				   const union link *target)
{
	union link own = link_at(claims, place, 2);

	if (link_at(claims, own.prev, 1).next == place)
		return list_edge(is_head(claims, place, &own), place);
	/* An hlist_head, or a red node of a tree whose parent is black. A nulls marker is small. */
	return list_edge(!(target->next & 1) || (target->next != ROOT && target->next < SZ_4G),
			 place);
}

struct ks_edge ks_classify(struct ks_claims *claims, unsigned long place,
			   unsigned long pointer)
{
	unsigned long address = pointer & ~COLOUR, before = place - sizeof(long);
	union link target = link_at(claims, address, 3), own;

	if (target.prev == place && pointer == address)
		return forward_edge(claims, place, &target);
	if (target.next == before) {
		own = link_at(claims, before, 2);
		return list_edge(link_at(claims, own.next, 2).prev == before &&
				 is_head(claims, before, &own), before);
	}
	if (target.children[0] == place || target.children[1] == place ||
	    (target.parent & ~COLOUR) == before ||
	    (target.parent & ~COLOUR) == before - sizeof(long))
		return (struct ks_edge){ KS_NEIGHBOUR };
	if (target.parent == ROOT && (is_child(claims, target.children[0], address) ||
				      is_child(claims, target.children[1], address)))
		return (struct ks_edge){ KS_HEAD, .tree = address };
	return (struct ks_edge){ KS_POINTER };
}

/* What a walk has met since it last claimed an entry. */
struct misses {
	u32 claimed:8;
	u32 unknown:24;
};

/* Returns whether to go on. */
static bool take(struct ks_claims *claims, unsigned long entry, struct misses *misses)
{
	struct ks_object *object = ks_held_at(claims, (void *)entry);

	if (!object)
		return ++misses->unknown < MAX_UNKNOWN && ks_peek_slot(claims->ram, entry).size &&
		       ks_claims_yield(claims);
	if (ks_claim_of(claims, object)->step || ks_claim_of(claims, object)->dying)
		return ++misses->claimed <= MAX_CLAIMED;
	ks_claim(claims, object);
	*misses = (struct misses){};
	return ks_claims_yield(claims);
}

static void walk_list(struct ks_claims *claims, unsigned long head)
{
	unsigned long at = head, next = link_at(claims, head, 1).next;
	struct misses misses = {};

	while (next != head) {
		union link link = link_at(claims, next, 2);

		if (link.prev != at || !take(claims, next, &misses))
			break;
		at = next;
		next = link.next;
	}
}

static noinline void walk_tree(struct ks_claims *claims, unsigned long root)
{
	struct misses misses[MAX_HEIGHT] = {};
	unsigned long stack[MAX_HEIGHT] = { root };
	unsigned int count = 1, i;

	while (count) {
		unsigned long node = stack[--count];
		struct misses above = misses[count];
		union link link = link_at(claims, node, 3);

		if (!take(claims, node, &above))
			continue;
		for (i = 0; i < 2 && count < MAX_HEIGHT; i++) {
			if (is_child(claims, link.children[i], node)) {
				misses[count] = above;
				stack[count++] = link.children[i];
			}
		}
	}
}

void ks_claim_entries(struct ks_claims *claims, const struct ks_edge *edge)
{
	if (edge->list)
		walk_list(claims, edge->list);
	if (edge->tree)
		walk_tree(claims, edge->tree);
}
