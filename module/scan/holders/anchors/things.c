// SPDX-License-Identifier: GPL-2.0
#include <linux/hash.h>

#include "things.h"

/* The slot of @address, or the empty one where it belongs. */
static struct ks_thing *slot_of(const struct ks_claims *claims, const void *address)
{
	unsigned long at = hash_ptr(address, claims->thing_bits);

	while (claims->things[at].address && claims->things[at].address != address)
		at = (at + 1) & (BIT(claims->thing_bits) - 1);
	return &claims->things[at];
}

struct ks_thing *ks_find_thing(const struct ks_claims *claims, const void *address)
{
	struct ks_thing *thing = slot_of(claims, address);

	return thing->address ? thing : NULL;
}

struct ks_thing *ks_keep(struct ks_claims *claims, enum ks_thing_kind kind, const void *address,
			 u32 keeper)
{
	struct ks_thing *thing = slot_of(claims, address);

	if (!address)
		return NULL;
	if (!thing->address) {
		if (claims->thing_count >= BIT(claims->thing_bits) / 4 * 3) {
			ks_leave_out(
				claims,
				"some mounts, namespaces or new objects are left out, for lack of room");
			return NULL;
		}
		claims->thing_count++;
		*thing = (struct ks_thing){ address, kind };
	}
	if (!thing->keeper)
		thing->keeper = keeper;
	else if (keeper && !ks_same_holder(claims, keeper, thing->keeper))
		thing->several = true;
	return thing;
}

u32 ks_sole_keeper(const struct ks_claims *claims, const struct ks_thing *thing)
{
	if (!thing->keeper || thing->several)
		return 0;
	return ks_holder_of(claims->paths, thing->keeper)->kind == KS_HOLDER_PROCESS ?
		       thing->keeper :
		       0;
}

void ks_count_remnant(struct ks_claims *claims, u32 step, enum ks_remnant remnant)
{
	ks_holder_of(claims->paths, step)->remnants[remnant]++;
	claims->paths->remnants[remnant]++;
}

struct ks_thing *ks_next_thing(const struct ks_claims *claims, enum ks_thing_kind kind,
			       struct ks_thing *thing)
{
	for (thing = thing ? thing + 1 : claims->things;
	     thing < claims->things + BIT(claims->thing_bits) && ks_claims_yield(claims); thing++)
		if (thing->address && thing->kind == kind)
			return thing;
	return NULL;
}
