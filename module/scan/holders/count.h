/* SPDX-License-Identifier: GPL-2.0 */
/* Adds the objects up at their steps, and finds the main holder of each site and group. */
#ifndef KS_COUNT_H
#define KS_COUNT_H

#include "claims.h"

/* @lists has a 0 for each place. False if memory ran out, or the scan has failed. */
bool ks_count_claims(struct ks_claims *claims, u32 *lists);

#endif /* KS_COUNT_H */
