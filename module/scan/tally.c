// SPDX-License-Identifier: GPL-2.0
/* Sums up the objects by site and set. This uses up their addresses. */
#include "state.h"

/* An object's key to sort by is its site, and then these bits of its state. */
#define KEY_STATE (KS_OBJECT_SET | KS_OBJECT_LOST)

/* Keep the objects that count, with their keys in place of their addresses. */
static void select_objects(struct ks_scan *scan)
{
	struct ks_object *object, *kept = scan->objects;

	ks_for_each_object(object, scan) {
		u32 state = ks_object_state(object);

		if (ks_is_suspect(object)) {
			scan->findings->unreached++;
		} else if (state & KS_OBJECT_SET && !(state & KS_OBJECT_GONE)) {
			*kept = *object;
			kept->start = (u64)ks_entry_handle(object->entry) << 32 | (state & KEY_STATE);
			kept++;
		}
		ks_scan_goes_on(scan);
	}
	scan->count = kept - scan->objects;
}

static bool starts_run(struct ks_scan *scan, const struct ks_object *object)
{
	ks_scan_goes_on(scan);
	return object == scan->objects || object->start != object[-1].start;
}

static struct ks_holding holding_of(const struct ks_scan *scan, const struct ks_object *object)
{
	u32 handle = ks_entry_handle(object->entry), state = ks_object_state(object);
	const struct ks_site_key *key = &ks_site(&scan->books->sites, handle)->key;
	u32 age = ks_entry_age(object->entry, scan->findings->ended);
	struct ks_amount amount = ks_entry_amount(key, object->entry);
	bool judged = key->kind != KS_PAGE && !ks_is_exempt(scan, object);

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

static void measure_coverage(struct ks_scan *scan)
{
	struct ks_findings *findings = scan->findings;
	s64 others = -atomic_long_read(&ks_budget.used);
	unsigned int i;

	for (i = 0; i < findings->count; i++)
		findings->judged_bytes += findings->holdings[i].judged_bytes;
	for (i = 0; i < scan->worker_count; i++)
		others += scan->workers[i].kernel_bytes;
	findings->unjudged_bytes = max(others - findings->judged_bytes, 0LL);
}

int ks_tally_findings(struct ks_scan *scan, bool conclusive)
{
	struct ks_findings *findings = scan->findings;
	struct ks_holding *holding;
	struct ks_object *object;

	findings->ended = ks_now();
	select_objects(scan);
	ks_sort_objects(scan, scan->objects, scan->count);
	ks_for_each_object(object, scan)
		findings->count += starts_run(scan, object);
	if (scan->err)
		return scan->err;
	findings->holdings = ks_budget_alloc(&ks_budget, findings->count * sizeof(*holding));
	if (!findings->holdings)
		return -ENOMEM;

	holding = findings->holdings - 1;
	ks_for_each_object(object, scan) {
		struct ks_holding one = holding_of(scan, object);

		if (starts_run(scan, object))
			*++holding = one;
		else
			ks_holding_add(holding, &one);
		if (one.set)
			ks_set(&findings->retainers, one.set)->used = true;
	}
	if (conclusive)
		measure_coverage(scan);
	return 0;
}
