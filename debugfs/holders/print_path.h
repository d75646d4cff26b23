/* SPDX-License-Identifier: GPL-2.0 */
/* The text of holders and paths. These need %KS_TAKE_HOLDINGS. */
#ifndef KS_PRINT_PATH_H
#define KS_PRINT_PATH_H

#include "debugfs/print.h"

#define KS_HOLDER_COLUMNS "holder\tholder_bytes\tpath"

/* What made the objects of the site or group that has @handle now, and then its id. */
void ks_print_maker(struct seq_file *out, const struct ks_snapshot *snapshot, u32 handle);
/* The steps up to @step, from the one at @depth on: 0 is the holder. */
void ks_print_path(struct seq_file *out, const struct ks_snapshot *snapshot, u32 step,
		   unsigned int depth, const char *separator);
/* Each of those columns after a tab, for the site or group that has @handle now; 0 has none. */
void ks_print_holder_columns(struct seq_file *out, const struct ks_snapshot *snapshot, u32 handle);

#endif /* KS_PRINT_PATH_H */
