/* SPDX-License-Identifier: GPL-2.0 */
/* The counts of what could not be recorded, and of the stack walks. */
#ifndef KS_STATS_H
#define KS_STATS_H

enum ks_stat {
	KS_DROP_OBJECTS_FULL,
	KS_DROP_STACKS_FULL,
	KS_DROP_SITES_FULL,
	KS_DROP_CHAIN_TOO_LONG,
	KS_DROP_PROBE_MISSED,
	KS_DROP_NESTED,
	KS_DROP_NMI,
	KS_DROP_TOO_LARGE,
	KS_DROP_CONTENDED,
	KS_DROP_REASONS,
	KS_MISSED_FREES = KS_DROP_REASONS,
	KS_WALKS,
	KS_WALKS_UNCACHED,
	KS_WALKS_FALLBACK,
	KS_STACKS_VERIFIED,
	KS_STACK_MISMATCHES,
	KS_STATS
};

struct ks_stats {
	unsigned long counts[KS_STATS];
};

extern const char *const ks_stat_names[KS_STATS];

#endif /* KS_STATS_H */
