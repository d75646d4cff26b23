/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KS_FILES_H
#define KS_FILES_H

/* The files may exist only while there is a profile. */
int ks_files_create(void);
void ks_files_remove(void);

#endif /* KS_FILES_H */
