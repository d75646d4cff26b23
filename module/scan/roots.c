// SPDX-License-Identifier: GPL-2.0
/*
 * Gives each lost object a root: a lost object that leads to it, and that no other
 * leads to, except around a cycle. One leak and all that hangs from it then read as one.
 *
 * A first round searches from each lost object that no search has reached yet. No
 * earlier search led to that object, but a later one may. So a second round takes
 * those starting points last to first, and each claims all that is still unclaimed.
 */
#include "state.h"

/* No lost object is due to be read, so the flag is free. */
#define STARTING_POINT KS_OBJECT_DUE

static void claim(struct ks_worker *worker, struct ks_object *object)
{
	u32 mark = worker->root ?: KS_OBJECT_LOST;

	if (!ks_is_suspect(object) || ks_object_state(object) & mark & KS_OBJECT_LOST)
		return;
	atomic_or(mark, &object->state);
	ks_list_object(worker, object);
}

static void claim_targets(struct ks_worker *worker, const unsigned long *words, unsigned int count,
			  unsigned long address)
{
	unsigned int i;

	count = ks_sift(worker, words, count);
	for (i = 0; i < count; i++) {
		struct ks_object *object = ks_object_at(worker->scan, worker->words[i]);

		if (object && !ks_is_plain_number(object, worker->words[i]))
			claim(worker, object);
	}
}

/* With a @root of 0, this only marks what it reaches as lost. */
static void search_from(struct ks_worker *worker, struct ks_object *object, u32 root)
{
	worker->root = root;
	claim(worker, object);
	while ((object = ks_next_listed(worker))) {
		ks_read_from(worker, KS_FROM_OBJECT);
		ks_read_object(worker, object, claim_targets);
	}
}

static void find_roots(struct ks_worker *worker)
{
	struct ks_scan *scan = worker->scan;
	struct ks_object *object;

	/* The order matters, so one worker does it all. */
	if (worker != scan->workers)
		return;
	ks_for_each_object(object, scan) {
		if (ks_is_suspect(object) && !(ks_object_state(object) & KS_OBJECT_LOST)) {
			atomic_or(STARTING_POINT, &object->state);
			search_from(worker, object, 0);
		}
		if (!ks_scan_goes_on(scan))
			return;
	}
	while (object-- > scan->objects && ks_scan_goes_on(scan))
		if (ks_is_suspect(object) && ks_object_state(object) & STARTING_POINT)
			search_from(worker, object, ks_entry_handle(object->entry));
}

int ks_find_lost_roots(struct ks_scan *scan)
{
	return ks_workers_run(scan, find_roots);
}
