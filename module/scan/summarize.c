// SPDX-License-Identifier: GPL-2.0
#include <linux/math64.h>

#include "summarize.h"

/* An object's key to sort by is its handle, and then these bits of its state. */
#define KEY_STATE (KS_OBJECT_SET | KS_OBJECT_LOST)

/* Keep the objects that count, with their keys in place of their addresses. */
static void select_objects(struct ks_heap *heap, struct ks_findings *findings)
{
	struct ks_object *object, *kept = heap->objects;

	ks_for_each_object(object, heap) {
		u32 state = ks_object_state(object);

		if (ks_is_unreferenced(object)) {
			state = (u32)KS_PAGE << KS_OBJECT_KIND_SHIFT |
				(state & KS_OBJECT_GONE ? findings->page_table : findings->no_reference);
			atomic_set(&object->state, state);
		}
		if (ks_is_suspect(object)) {
			findings->unreached++;
		} else if (state & KS_OBJECT_SET && !(state & KS_OBJECT_GONE)) {
			*kept = *object;
			kept->start = (u64)ks_object_handle(object) << 32 | (state & KEY_STATE);
			kept++;
		}
		ks_workers_yield(heap->workers);
	}
	heap->count = kept - heap->objects;
}

static bool starts_run(struct ks_heap *heap, const struct ks_object *object)
{
	ks_workers_yield(heap->workers);
	return object == heap->objects || object->start != object[-1].start;
}

static void weigh_recorded(const struct ks_heap *heap, const struct ks_object *object,
			   struct ks_holding *holding)
{
	const struct ks_site *site = ks_entry_site(heap, object->entry);
	const struct ks_site_key *key = &site->key;
	struct ks_amount amount = ks_entry_amount(key, object->entry);

	/* The pages of a block that was split are judged as one, and counted singly. */
	if (READ_ONCE(site->split_order))
		amount.objects *= PFN_UP(ks_entry_size(object->entry));
	holding->estimated = key->sample || ks_entry_shift(object->entry);
	holding->objects = amount.objects;
	holding->bytes = amount.bytes;
	holding->linked = ks_object_state(object) & KS_OBJECT_LINKED ? amount.objects : 0;
	holding->judged_bytes = ks_bytes(key, ks_entry_size(object->entry));
	if (key->kind == KS_PAGE &&
	    (ks_site_is_doubted(heap, object) || ks_holding_is_unreferenced(heap->findings, holding)))
		holding->judged_bytes = 0;
	holding->oldest = ks_entry_age(object->entry, heap->findings->ended);
	holding->youngest = holding->oldest;
}

struct ks_holding ks_weigh(const struct ks_heap *heap, const struct ks_object *object)
{
	u32 state = ks_object_state(object);
	struct ks_holding holding = {
		.handle = ks_object_handle(object),
		.set = state & KS_OBJECT_LOST ? 0 : state & KS_OBJECT_SET,
		.root = state & KS_OBJECT_LOST ? state & KS_OBJECT_SET : 0,
	};
	const struct ks_group *group = ks_handle_group(heap->findings, holding.handle);

	if (group) {
		holding.objects = 1;
		holding.bytes = ks_group_cache(heap->findings->survey, group)->slot_size;
		holding.judged_bytes = holding.bytes;
	} else {
		weigh_recorded(heap, object, &holding);
	}
	if (ks_is_exempt(heap, object))
		holding.judged_bytes = 0;
	return holding;
}

bool ks_scale_holding(const struct ks_findings *findings, struct ks_holding *holding)
{
	const struct ks_group *group = ks_handle_group(findings, holding->handle);

	if (!group || !group->estimated)
		return false;
	holding->estimated = true;
	holding->objects = mul_u64_u64_div_u64(holding->objects, group->objects, group->read);
	holding->bytes = holding->objects * ks_group_cache(findings->survey, group)->slot_size;
	return true;
}

int ks_summarize(struct ks_heap *heap, struct ks_findings *findings)
{
	struct ks_holding *holding;
	struct ks_object *object;

	findings->ended = ks_now();
	select_objects(heap, findings);
	ks_heap_sort(heap);
	ks_for_each_object(object, heap)
		findings->count += starts_run(heap, object);
	if (heap->workers->err)
		return heap->workers->err;
	findings->holdings = ks_budget_alloc(&ks_budget, findings->count * sizeof(*holding));
	if (!findings->holdings) {
		/* The leaks matter more than the holders. */
		ks_paths_free(findings->paths);
		findings->paths = NULL;
		findings->holdings = ks_budget_alloc(&ks_budget, findings->count * sizeof(*holding));
	}
	if (!findings->holdings)
		return -ENOMEM;

	holding = findings->holdings - 1;
	ks_for_each_object(object, heap) {
		struct ks_holding one = ks_weigh(heap, object);

		if (starts_run(heap, object))
			*++holding = one;
		else
			ks_holding_add(holding, &one);
		if (one.set)
			ks_set(&findings->retainers, one.set)->used = true;
	}
	for (holding = findings->holdings; holding < findings->holdings + findings->count; holding++)
		ks_scale_holding(findings, holding);
	return 0;
}

void ks_note_coverage(struct ks_findings *findings, s64 kernel_bytes)
{
	unsigned int i;

	for (i = 0; i < findings->count; i++) {
		findings->judged_bytes += findings->holdings[i].judged_bytes;
		if (findings->holdings[i].set == findings->no_reference)
			findings->unreferenced_bytes += findings->holdings[i].bytes;
	}
	kernel_bytes -= atomic_long_read(&ks_budget.used);
	findings->unjudged_bytes = max(kernel_bytes - findings->judged_bytes, 0LL);
}
