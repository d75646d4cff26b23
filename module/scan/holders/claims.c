// SPDX-License-Identifier: GPL-2.0
#include "claims.h"
#include "kernel/compat.h"
#include "kernel/mm/virtual.h"
#include "unrecorded.h"

static u32 step_for(struct ks_claims *claims, u32 parent, const struct ks_object *object)
{
	u32 handle = ks_object_handle(object), *last = claims->last_step;

	if (ks_claim_of(claims, object)->dying)
		parent = ks_text_step(claims, parent, "dying cgroup");
	if (parent != last[0] || handle != last[1]) {
		last[0] = parent;
		last[1] = handle;
		last[2] = ks_objects_step(claims->paths, parent, handle);
	}
	return last[2];
}

void ks_enqueue(struct ks_claims *claims, u32 number)
{
	claims->each[number].queued = true;
	ks_numbered(claims, number)->next = 0;
	if (claims->first)
		ks_numbered(claims, claims->last - 1)->next = number + 1;
	else
		claims->first = number + 1;
	claims->last = number + 1;
}

u32 ks_dequeue(struct ks_claims *claims)
{
	u32 first = claims->first;

	if (first) {
		claims->first = ks_numbered(claims, first - 1)->next;
		claims->each[first - 1].queued = false;
	}
	return first;
}

void ks_claim(struct ks_claims *claims, struct ks_object *object)
{
	struct ks_claim *claim = ks_claim_of(claims, object);

	claim->step = step_for(claims, claims->referrer.step, object);
	claim->origin = claims->referrer.origin;
	ks_enqueue(claims, claim - claims->each);
}

void ks_share(struct ks_claims *claims, struct ks_object *object)
{
	struct ks_claim *claim = ks_claim_of(claims, object);

	if (!ks_same_holder(claims, claim->step, KS_SHARED))
		claim->step = step_for(claims, ks_others_step(claims->paths, claim->step), object);
}

struct ks_claim *ks_anchor_object(struct ks_claims *claims, u32 parent, enum ks_origin origin,
				  struct ks_object *object)
{
	struct ks_claim *claim = ks_claim_of(claims, object);

	if (!claim->step) {
		claim->step = step_for(claims, parent, object);
		claim->origin = origin;
		claim->anchored = true;
		claim->pending = true;
	} else if (!ks_same_holder(claims, claim->step, parent)) {
		ks_share(claims, object);
	}
	return claim;
}

struct ks_claim *ks_add_block(struct ks_claims *claims, u32 step, enum ks_origin origin,
			      unsigned long start, unsigned long end)
{
	struct ks_claim *claim = &claims->each[claims->heap->count + claims->block_count];

	if (claims->block_count == claims->block_room) {
		ks_leave_out(claims,
			     "some memory that has no site was not followed, for lack of room");
		return NULL;
	}
	claims->blocks[claims->block_count++] = (struct ks_object){ start, end };
	*claim = (struct ks_claim){ .step = step, .origin = origin, .pending = true };
	return claim;
}

struct ks_claim *ks_anchor(struct ks_claims *claims, u32 parent, enum ks_origin origin,
			   const void *pointer, size_t bytes)
{
	struct ks_object *object = ks_held_at(claims, pointer);
	unsigned long start = (unsigned long)pointer;

	if (object)
		return ks_anchor_object(claims, parent, origin, object);
	if (!pointer || !bytes)
		return NULL;
	if (ks_is_static(start)) {
		if (claims->static_count == KS_STATIC_ANCHORS)
			return NULL;
		claims->statics[claims->static_count++] = (struct ks_span){ start, bytes };
	} else if (!ks_peek_slot(claims->ram, start).size) {
		return ks_claim_pages(claims, parent, origin, start & PAGE_MASK);
	}
	return ks_add_block(claims, parent, origin, start, start + bytes);
}
