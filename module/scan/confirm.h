/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Step 3: confirm the suspects.
 *
 * The machine runs during a pass, so a pointer can move from memory that is still
 * to be read into memory that has been. A suspect is lost only if it stays in the
 * objects table, or without a site in its slot, unchanged, through the wait and then
 * through a pass that clears no other suspect, or through all passes that are allowed.
 * Whatever a cleared one points to is cleared with it.
 */
#ifndef KS_SCAN_CONFIRM_H
#define KS_SCAN_CONFIRM_H

#include "mark/pass.h"

/**
 * struct ks_confirmation - how that went
 * @waited: for suspects to change
 * @unsettled: the last pass that is allowed still cleared more than chance would
 */
struct ks_confirmation {
	ktime_t waited;
	bool unsettled;
};

/* After the first of @passes. Unless the result is unsettled, the suspects that stay are lost. */
int ks_confirm(struct ks_confirmation *result, struct ks_passes *passes, unsigned int min_age);

#endif /* KS_SCAN_CONFIRM_H */
