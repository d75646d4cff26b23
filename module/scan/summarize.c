// SPDX-License-Identifier: GPL-2.0
#include "summarize.h"

/* An object's key to sort by is its site, and then these bits of its state. */
#define KEY_STATE (KS_OBJECT_SET | KS_OBJECT_LOST)

/* Keep the objects that count, with their keys in place of their addresses. */
static void select_objects(struct ks_heap *heap, struct ks_findings *findings)
{
	struct ks_object *object, *kept = heap->objects;

	ks_for_each_object(object, heap) {
		u32 state = ks_object_state(object);

		if (ks_is_suspect(object)) {
			findings->unreached++;
		} else if (state & KS_OBJECT_SET && !(state & KS_OBJECT_GONE)) {
			*kept = *object;
			kept->start = (u64)ks_entry_handle(object->entry) << 32 | (state & KEY_STATE);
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

static struct ks_holding holding_of(const struct ks_heap *heap, const struct ks_object *object,
				    time64_t now)
{
	u32 handle = ks_entry_handle(object->entry), state = ks_object_state(object);
	const struct ks_site_key *key = &ks_entry_site(heap, object->entry)->key;
	u32 age = ks_entry_age(object->entry, now);
	struct ks_amount amount = ks_entry_amount(key, object->entry);
	bool judged = key->kind != KS_PAGE && !ks_is_exempt(heap, object);

	return (struct ks_holding){
		.handle = handle,
		.set = state & KS_OBJECT_LOST ? 0 : state & KS_OBJECT_SET,
		.root = state & KS_OBJECT_LOST ? state & KS_OBJECT_SET : 0,
		.estimated = key->sample || ks_entry_shift(object->entry),
		.objects = amount.objects,
		.bytes = amount.bytes,
		.linked = state & KS_OBJECT_LINKED ? amount.objects : 0,
		.judged_bytes = judged ? ks_bytes(key, ks_entry_size(object->entry)) : 0,
		.oldest = age,
		.youngest = age,
	};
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
	if (!findings->holdings)
		return -ENOMEM;

	holding = findings->holdings - 1;
	ks_for_each_object(object, heap) {
		struct ks_holding one = holding_of(heap, object, findings->ended);

		if (starts_run(heap, object))
			*++holding = one;
		else
			ks_holding_add(holding, &one);
		if (one.set)
			ks_set(&findings->retainers, one.set)->used = true;
	}
	return 0;
}

void ks_note_coverage(struct ks_findings *findings, s64 kernel_bytes)
{
	unsigned int i;

	for (i = 0; i < findings->count; i++)
		findings->judged_bytes += findings->holdings[i].judged_bytes;
	kernel_bytes -= atomic_long_read(&ks_budget.used);
	findings->unjudged_bytes = max(kernel_bytes - findings->judged_bytes, 0LL);
}
