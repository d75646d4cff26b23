/* SPDX-License-Identifier: GPL-2.0 */
#ifndef KS_COMMANDS_H
#define KS_COMMANDS_H

#include <linux/types.h>

/* Run a command as a user wrote it. Returns when the work is done. */
int ks_command(const char *input);
/* Write the commands and the state. Returns the length. */
int ks_commands_show(char *buffer, size_t size);

#endif /* KS_COMMANDS_H */
