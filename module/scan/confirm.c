// SPDX-License-Identifier: GPL-2.0
/*
 * The machine runs during a pass, so a pointer can move from memory that is still
 * to be read into memory that has been. A suspect is lost only if it stays on the
 * books, unchanged, through the wait and then through a pass that clears no other
 * suspect. Whatever a cleared one points to is cleared with it. These later passes
 * also look for references in disguise, which is affordable once suspects are few.
 */
#include <linux/delay.h>
#include <linux/jhash.h>

#include "state.h"

#define MAX_PASSES	6
#define PARTITION	256

static void sum_words(struct ks_worker *worker, const unsigned long *words, unsigned int count,
		      unsigned long address)
{
	size_t bytes = ks_copy_words(worker, words, count) * sizeof(long);

	worker->checksum = jhash2((u32 *)worker->words, bytes / sizeof(u32), worker->checksum);
}

static u32 checksum(struct ks_worker *worker, const struct ks_object *object)
{
	ks_read_from(worker, KS_FROM_OBJECT);
	worker->checksum = 0;
	ks_read_object(worker, object, sum_words);
	return worker->checksum;
}

static void visit_suspects(struct ks_worker *worker,
			   void (*visit)(struct ks_worker *worker, struct ks_object *object))
{
	struct ks_scan *scan = worker->scan;
	unsigned long number, to;

	while (ks_claim(scan, scan->count, PARTITION, &number, &to))
		for (; number < to; number++)
			if (ks_is_suspect(&scan->objects[number]))
				visit(worker, &scan->objects[number]);
}

static void note(struct ks_worker *worker, struct ks_object *object)
{
	if (ks_is_exempt(worker->scan, object))
		ks_acquit(worker->scan, object);
	else
		object->checksum = checksum(worker, object);
}

static void note_suspects(struct ks_worker *worker)
{
	visit_suspects(worker, note);
}

static u64 see_object(unsigned long address, u64 entry, void *arg)
{
	struct ks_scan *scan = arg;
	unsigned int kind = ks_site(&scan->books->sites, ks_entry_handle(entry))->key.kind;
	unsigned long start = ks_object_start(kind, address);
	struct ks_object *object = ks_object_at(scan, start);

	/* Its site changes if a module unloads, and its weight if the site is thinned out. */
	if (object && object->start == start && ks_is_suspect(object) &&
	    !((object->entry ^ entry) & KS_ENTRY_BORN) &&
	    ks_entry_size(object->entry) == ks_entry_size(entry))
		atomic_or(KS_OBJECT_SEEN, &object->state);
	return entry;
}

static void see_objects(struct ks_worker *worker)
{
	struct ks_scan *scan = worker->scan;

	while (ks_scan_goes_on(scan) && ks_objects_walk_next(&scan->walk, see_object, scan))
		;
}

static void judge(struct ks_worker *worker, struct ks_object *object)
{
	u32 state = atomic_fetch_andnot(KS_OBJECT_SEEN, &object->state);
	unsigned long shift = ks_object_kind(object) == KS_PERCPU ? per_cpu_offset(0) : 0;

	/* The table would still have an object whose free went unseen. */
	if ((state & (KS_OBJECT_SEEN | KS_OBJECT_GONE)) != KS_OBJECT_SEEN ||
	    !ks_readable(worker->scan, object->start + shift))
		atomic_or(KS_OBJECT_GONE, &object->state);
	else if (object->checksum == checksum(worker, object))
		return;
	ks_acquit(worker->scan, object);
}

static void judge_suspects(struct ks_worker *worker)
{
	visit_suspects(worker, judge);
}

/* 0 once the scan has failed. */
static u32 count_suspects(struct ks_scan *scan)
{
	struct ks_object *object;
	u32 count = 0;

	ks_for_each_object(object, scan) {
		if (!ks_scan_goes_on(scan))
			return 0;
		count += ks_is_suspect(object);
	}
	return count;
}

/* Clear the suspects that were freed or written to, and return how many are left. */
static u32 review(struct ks_scan *scan)
{
	ks_workers_walk_books(scan, see_objects);
	ks_workers_run(scan, judge_suspects);
	ks_propagate(scan);
	return count_suspects(scan);
}

int ks_confirm(struct ks_scan *scan, unsigned int min_age, ktime_t *waited)
{
	u32 suspects, before;
	ktime_t began;

	ks_workers_run(scan, note_suspects);
	ks_propagate(scan);
	if (!count_suspects(scan) || READ_ONCE(scan->doubt))
		return scan->err;

	began = ktime_get();
	msleep_interruptible(min_age * MSEC_PER_SEC);
	*waited = ktime_sub(ktime_get(), began);

	scan->thorough = true;
	for (suspects = review(scan), before = 0; suspects && suspects != before;) {
		if (scan->findings->passes == MAX_PASSES) {
			WRITE_ONCE(scan->doubt, "pointers kept moving");
			break;
		}
		before = suspects;
		ks_mark_all(scan);
		suspects = review(scan);
	}
	return scan->err;
}
