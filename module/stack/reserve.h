/* SPDX-License-Identifier: GPL-2.0 */
/*
 * When the tables cannot grow, what is left of their reserves goes to short
 * stacks. Many stacks share each of those, so a flood of new stacks leaves room
 * for the next function that allocates. The less room, the fewer frames.
 */
#ifndef KS_RESERVE_H
#define KS_RESERVE_H

#include "stacks.h"
#include "tables/sites.h"

/*
 * Find or add the site of @key and @draft. With no room for that, cut @draft short.
 * Hook context. Fails as ks_sites_intern() does, and leaves the context of @key
 * NULL if that was what did not fit.
 */
struct ks_site *ks_reserve_intern(struct ks_stacks *stacks, struct ks_sites *sites,
				  struct ks_site_key *key, struct ks_context *draft);

/* Hook context. Add a frame without its name, unless room is kept for short stacks. */
struct ks_frame *ks_reserve_add_frame(struct ks_stacks *stacks, const struct ks_frame *draft);

/* Call this after each attempt to refill the reserves. Sleeps. */
void ks_reserve_review(struct ks_stacks *stacks, struct ks_sites *sites);

/* Whether the last refill left too little for full stacks. Trails go when there is more. */
static inline bool ks_reserve_is_short(const struct ks_stacks *stacks)
{
	return READ_ONCE(stacks->shortfall);
}

#endif /* KS_RESERVE_H */
