// SPDX-License-Identifier: GPL-2.0
#include "count.h"
#include "scan/summarize.h"

static struct ks_path_step *step_to_count_at(struct ks_claims *claims,
					     const struct ks_object *object, u32 unclaimed)
{
	u32 handle = ks_object_handle(object), id = ks_claim_of(claims, object)->step;
	struct ks_path_step *step =
		ks_step_at(claims->paths, id ?: ks_objects_step(claims->paths, unclaimed, handle));

	if (step->kind == KS_STEP_OBJECTS && step->name == handle)
		return step;
	id = ks_last_resort_step(claims->paths, handle);
	return id ? ks_step_at(claims->paths, id) : NULL;
}

static bool count_objects(struct ks_claims *claims)
{
	u32 unclaimed = ks_text_step(claims, KS_SHARED, "no holder found");
	u32 dying = claims->paths->remnants[KS_DYING_CGROUPS];
	struct ks_object *object;

	ks_for_each_object(object, claims->heap) {
		struct ks_holding one;
		struct ks_path_step *step;

		if (!ks_is_held(object))
			continue;
		step = step_to_count_at(claims, object, unclaimed);
		if (!step || !ks_claims_yield(claims))
			return false;
		one = ks_weigh(claims->heap, object);
		step->objects += one.objects;
		step->bytes += one.bytes;
		step->estimated |= one.estimated;
		if (ks_claim_of(claims, object)->cgroup) {
			ks_holder_of(claims->paths, step->id)->remnants[KS_DYING_CGROUPS]++;
			dying--;
		}
	}
	/* The scan may have had no room for some. */
	ks_holder_of(claims->paths, KS_SHARED)->remnants[KS_DYING_CGROUPS] += dying;
	return true;
}

static void scale(const struct ks_findings *findings, struct ks_path_step *step)
{
	struct ks_holding holding = { .handle = step->name, .objects = step->objects };

	if (ks_scale_holding(findings, &holding)) {
		step->objects = holding.objects;
		step->bytes = holding.bytes;
		step->estimated = true;
	}
}

/* @list has the steps of one site or group. */
static struct ks_share main_share(const struct ks_paths *paths, u32 list)
{
	const struct ks_holder *main = ks_holder_of(paths, list);
	struct ks_share share = {};
	u32 id;

	for (id = list; id; id = ks_step_at(paths, id)->next) {
		struct ks_holder *holder = ks_holder_of(paths, id);

		holder->sum += ks_step_at(paths, id)->bytes;
		if (holder->sum > main->sum)
			main = holder;
	}
	share.bytes = main->sum;
	for (id = list; id; id = ks_step_at(paths, id)->next) {
		ks_holder_of(paths, id)->sum = 0;
		if (ks_holder_of(paths, id) == main &&
		    (!share.step ||
		     ks_step_at(paths, id)->bytes > ks_step_at(paths, share.step)->bytes))
			share.step = id;
	}
	return share;
}

bool ks_count_claims(struct ks_claims *claims, u32 *lists)
{
	const struct ks_findings *findings = claims->heap->findings;
	struct ks_paths *paths = claims->paths;
	u32 id, place;

	if (!count_objects(claims))
		return false;
	ks_for_each_step(id, paths) {
		struct ks_path_step *step = ks_step_at(paths, id);

		if (step->kind == KS_STEP_OBJECTS && step->bytes) {
			scale(findings, step);
			place = ks_handle_place(findings, step->name);
			step->next = lists[place];
			lists[place] = id;
		}
		ks_claims_yield(claims);
	}
	for (place = 0; place < paths->places && ks_claims_yield(claims); place++)
		if (lists[place])
			paths->shares[place] = main_share(paths, lists[place]);
	return ks_claims_yield(claims);
}
