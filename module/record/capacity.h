/* SPDX-License-Identifier: GPL-2.0 */
/* Keeps the objects within the capacity of their table, by thinning out sites. */
#ifndef KS_CAPACITY_H
#define KS_CAPACITY_H

#include <linux/time64.h>

struct ks_profile;

/**
 * struct ks_capacity - the last time that the sites' shifts were set
 * @paused: by a scan, which would take the objects that are thinned out under it for freed
 * @thinning: some site has a shift
 * @futile: there were too many objects, but none could be thinned out
 * @entries: the most in the table since
 * @limit: the table's capacity
 * @when: by ks_now()
 */
struct ks_capacity {
	bool paused;
	bool thinning;
	bool futile;
	unsigned long entries;
	unsigned long limit;
	time64_t when;
};

/* Resize the objects table, thin it out, or stop thinning. Sleeps; one caller at a time. */
void ks_capacity_maintain(struct ks_profile *profile);

#endif /* KS_CAPACITY_H */
