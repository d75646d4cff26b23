/* SPDX-License-Identifier: GPL-2.0 */
/* The module parameters that make up a config. */
#ifndef KS_SETTINGS_H
#define KS_SETTINGS_H

#include "input.h"
#include "record/config.h"

/* Start @cursor at 0. Writes the next setting's value and returns its name, or NULL. */
const char *ks_setting_show(const struct ks_config *config, unsigned int *cursor,
			    char value[KS_TEXT_SIZE]);

#endif /* KS_SETTINGS_H */
