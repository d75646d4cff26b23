/* SPDX-License-Identifier: GPL-2.0 */
/* The variables of the kernel and its modules, as holders. */
#ifndef KS_VARIABLES_H
#define KS_VARIABLES_H

#include "claims.h"

/* These claim what the variables refer to, and leave it in the queue. */
void ks_read_variables(struct ks_claims *claims);
void ks_read_percpu_variables(struct ks_claims *claims, const struct ks_span *variables);

/* Make the variable at @address the referrer. */
void ks_name_variable(struct ks_claims *claims, unsigned long address);

#endif /* KS_VARIABLES_H */
