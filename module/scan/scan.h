/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A scan looks through kernel memory for pointers to the objects of sites and groups. Its
 * steps are listed in scan.c, and docs/scan.md tells what they find and miss.
 */
#ifndef KS_SCAN_H
#define KS_SCAN_H

#include "findings.h"

/**
 * struct ks_last_scan - of the profile in force
 * @findings: NULL if there was no scan, or it failed
 * @inconclusive: why it lists no leaks, or NULL
 */
struct ks_last_scan {
	struct ks_findings *findings;
	const char *inconclusive;
};

/* Under ks_lock. */
extern struct ks_last_scan ks_last_scan;

/* Not under ks_lock. Returns when the scan is done, or the caller gets a signal. */
int ks_scan(void);

/* Under ks_lock. Free the last findings, and give this reason, or NULL, in their place. */
void ks_scan_discard(const char *inconclusive);
/* Under ks_lock, while the sites of the profile in force have successors. */
void ks_scan_follow_sites(const struct ks_sites *sites);

#endif /* KS_SCAN_H */
