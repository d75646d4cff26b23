/* SPDX-License-Identifier: GPL-2.0 */
/* The lines of the log. docs/unattended.md shows them. */
#ifndef KS_LOG_TEXT_H
#define KS_LOG_TEXT_H

#include "kernel/meminfo.h"
#include "ranking.h"
#include "stack/symbols.h"

/* All that one writing needs, which is too much for a stack. The caller fills in @ram. */
struct ks_log {
	struct ks_ram_shares ram;
	struct ks_ranking ranking;
	unsigned int lines_left;
	const struct ks_site *shown[2 * KS_RANKS + 1];
	unsigned int shown_count;
	struct ks_symbol symbol;
};

/* Any context. */
void ks_log_write(struct ks_log *log, const char *occasion);

#endif /* KS_LOG_TEXT_H */
