/* SPDX-License-Identifier: GPL-2.0 */
/* Reads claimed memory, and claims what that refers to, breadth first. */
#ifndef KS_SPREAD_H
#define KS_SPREAD_H

#include "claims.h"

/* Queue what is pending, of one origin. */
void ks_resume(struct ks_claims *claims, enum ks_origin origin);
/* Read until the queue is empty. */
void ks_spread(struct ks_claims *claims);
/* Read memory that is no object, for the referrer. Its addresses are @shift below those to read. */
void ks_spread_from(struct ks_claims *claims, unsigned long start, unsigned long end,
		    unsigned long shift);

#endif /* KS_SPREAD_H */
