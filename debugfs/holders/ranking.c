// SPDX-License-Identifier: GPL-2.0
#include "ranking.h"
#include "record/entry.h"

static bool is_counted(const struct ks_snapshot *snapshot, const struct ks_path_step *step)
{
	return step->bytes &&
	       (step->kind == KS_STEP_PAGES || ks_handle_now(&snapshot->scan, step->name));
}

static void add_part(const struct ks_snapshot *snapshot, struct ks_rank *rank,
		     const struct ks_path_step *step)
{
	const struct ks_findings *findings = snapshot->scan.findings;
	struct ks_part *part = &rank->parts[rank->count++];
	const struct ks_group *group;
	bool reclaimable;

	part->step = step->id;
	if (step->kind == KS_STEP_PAGES) {
		rank->page_bytes += step->bytes;
		return;
	}
	part->handle = ks_handle_now(&snapshot->scan, step->name);
	group = ks_handle_group(findings, part->handle);
	if (group) {
		part->objects = step->objects;
		reclaimable = ks_group_cache(findings->survey, group)->reclaimable;
	} else {
		const struct ks_site_key *key = &ks_snapshot_site(snapshot, part->handle)->key;

		part->objects = ks_whole_objects(key, step->objects);
		reclaimable = key->reclaimable;
	}
	ks_rank_add(rank, &(struct ks_rank){
		.estimated = step->estimated,
		.objects = part->objects,
		.bytes = step->bytes,
		.reclaimable = reclaimable ? step->bytes : 0,
	});
}

void ks_rank_add(struct ks_rank *to, const struct ks_rank *more)
{
	to->estimated |= more->estimated;
	to->objects += more->objects;
	to->bytes += more->bytes;
	to->reclaimable += more->reclaimable;
	to->page_bytes += more->page_bytes;
}

static int by_handle(const void *a, const void *b, const void *unused)
{
	return ks_larger_first(((const struct ks_part *)b)->handle,
			       ((const struct ks_part *)a)->handle);
}

int ks_rank_holders(struct ks_snapshot *snapshot, struct ks_ranking *ranking)
{
	const struct ks_paths *paths = snapshot->scan.findings ? snapshot->scan.findings->paths :
								 NULL;
	struct ks_rank *rank, *ranks;
	struct ks_part *parts;
	u32 id, total = 0;

	if (!paths)
		return 0;
	ranks = ks_snapshot_alloc(snapshot, paths->holders, sizeof(*ranks));
	if (!ranks)
		return -ENOMEM;
	ks_for_each_step(id, paths) {
		rank = &ranks[ks_holder_of(paths, id)->place];
		rank->holder = ks_holder_of(paths, id);
		rank->count += is_counted(snapshot, ks_step_at(paths, id));
		total += is_counted(snapshot, ks_step_at(paths, id));
		cond_resched();
	}
	parts = ks_snapshot_alloc(snapshot, total, sizeof(*parts));
	if (!parts)
		return -ENOMEM;
	for (rank = ranks; rank < ranks + paths->holders; rank++) {
		rank->parts = parts;
		parts += rank->count;
		rank->count = 0;
	}
	ks_for_each_step(id, paths) {
		if (is_counted(snapshot, ks_step_at(paths, id)))
			add_part(snapshot, &ranks[ks_holder_of(paths, id)->place],
				 ks_step_at(paths, id));
		cond_resched();
	}

	*ranking = (struct ks_ranking){ paths, ranks };
	for (rank = ranks; rank < ranks + paths->holders; rank++) {
		ks_sort(rank->parts, rank->count, sizeof(*parts), by_handle, NULL);
		ks_rank_add(&ranking->total, rank);
		if (rank->count)
			ranks[ranking->count++] = *rank;
	}
	return 0;
}

static bool is_before(const struct ks_paths *paths, const struct ks_part *a,
		      const struct ks_part *b)
{
	return (ks_larger_first(ks_step_at(paths, a->step)->bytes, ks_step_at(paths, b->step)->bytes) ?:
			a - b) < 0;
}

const struct ks_part *ks_next_largest(const struct ks_paths *paths, const struct ks_rank *rank,
				      const struct ks_part *after)
{
	const struct ks_part *part, *next = NULL;

	for (part = rank->parts; part < rank->parts + rank->count; part++)
		if ((!after || is_before(paths, after, part)) &&
		    (!next || is_before(paths, part, next)))
			next = part;
	return next;
}
