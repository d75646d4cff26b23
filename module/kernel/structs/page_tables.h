/* SPDX-License-Identifier: GPL-2.0 */
/* Lists the page tables of a process that may change them, or exit, at any time. */
#ifndef KS_PAGE_TABLES_H
#define KS_PAGE_TABLES_H

#include "kernel/ram.h"

/* Gets a table's address in the direct map. Returns false to skip those below it. */
typedef bool ks_table_visit_t(unsigned long table, void *arg);

void ks_walk_page_tables(const struct ks_ram *ram, const struct mm_struct *mm,
			 ks_table_visit_t *visit, void *arg);

#endif /* KS_PAGE_TABLES_H */
