/* SPDX-License-Identifier: GPL-2.0 */
/* Sites added up by module, cache, title or function. */
#ifndef KS_ROLLUP_H
#define KS_ROLLUP_H

#include "report.h"

enum ks_rollup_by {
	KS_BY_MODULE,		/* the innermost on the stack */
	KS_BY_CACHE,
	KS_BY_TITLE,
	KS_BY_FUNCTION,		/* the allocator's caller */
};

struct ks_total {
	const struct ks_site *example;
	s64 bytes;
	s64 objects;
	s64 grown_bytes;
	s64 grown_objects;
	s64 steady_bytes;	/* the growth of the sites that grew steadily */
	u32 sites;
	bool estimated;
};

/* The largest totals. Reclaimable memory has totals of its own, after the others. */
struct ks_rollup {
	enum ks_rollup_by by;
	bool growth;
	struct ks_total *totals;
	unsigned int count;
};

void ks_total_add(struct ks_total *total, const struct ks_row *row);
/* With @growth, the totals are of the change since the baseline. */
int ks_rollup(struct ks_snapshot *snapshot, struct ks_rollup *rollup, enum ks_rollup_by by,
	      bool growth);
void ks_print_rollup(struct seq_file *out, const struct ks_snapshot *snapshot,
		     const struct ks_rollup *rollup);

#endif /* KS_ROLLUP_H */
