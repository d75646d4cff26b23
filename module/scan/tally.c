// SPDX-License-Identifier: GPL-2.0
/* Sums up the objects by site and set. This uses up their addresses. */
#include "state.h"

/* Keep the objects that count, with their site and set as the key to sort by. */
static void select_objects(struct ks_scan *scan, bool conclusive)
{
	struct ks_object *object, *kept = scan->objects;

	ks_for_each_object(object, scan) {
		u32 state = ks_object_state(object);

		if (!conclusive && ks_is_suspect(object)) {
			scan->findings->unreached++;
		} else if (ks_object_kind(object) != KS_PAGE && !(state & KS_OBJECT_GONE)) {
			kept->entry = object->entry;
			kept->start = (u64)ks_entry_handle(object->entry) << KS_SET_BITS |
				      (state & KS_OBJECT_SET);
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
	u32 handle = ks_entry_handle(object->entry);
	u32 age = ks_entry_age(object->entry, scan->findings->ended);
	struct ks_amount amount = ks_amount(&ks_site(&scan->books->sites, handle)->key,
					    ks_entry_size(object->entry));

	return (struct ks_holding){
		handle, object->start & KS_OBJECT_SET, amount.objects, amount.bytes, age, age
	};
}

int ks_tally_findings(struct ks_scan *scan, bool conclusive)
{
	struct ks_findings *findings = scan->findings;
	struct ks_holding *holding;
	struct ks_object *object;

	findings->ended = ks_now();
	select_objects(scan, conclusive);
	ks_sort_objects(scan, scan->objects, scan->count);
	ks_for_each_object(object, scan)
		findings->count += starts_run(scan, object);
	if (scan->err || !findings->count)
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
	return 0;
}
