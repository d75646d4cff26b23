/* SPDX-License-Identifier: GPL-2.0 */
/* The layout that the files for programs share: facts, column names, and rows that end in a stack. */
#ifndef KS_TSV_H
#define KS_TSV_H

#include "print.h"

/* Line 1, and the facts `kernel` and `time`. */
void ks_tsv_begin(struct seq_file *out, const char *name, time64_t time);
/* The facts that tell a cut-off file, and then @columns. @last is the last row's stack, or NULL. */
void ks_tsv_end_facts(struct seq_file *out, const struct ks_context *last, unsigned int rows,
		      const char *columns);
/* The same for rows that end in another column, of which the last has @length characters. */
void ks_tsv_end_facts_of(struct seq_file *out, size_t length, unsigned int rows, const char *columns);

/* Each cell comes after a tab. The stack ends the row, and may be NULL. */
void ks_tsv_text(struct seq_file *out, const char *text);
void ks_tsv_number(struct seq_file *out, s64 number);
void ks_tsv_stack(struct seq_file *out, const struct ks_context *context);

#endif /* KS_TSV_H */
