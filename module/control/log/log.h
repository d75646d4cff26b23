/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the kernel log is told when the machine runs out of memory or panics: how much of RAM
 * is the kernel's, and which sites have it.
 *
 * Any lock may be held then by a task that waits for memory, or by a CPU that has been
 * stopped. So the log takes no snapshot. It reads the profile as a hook does, under RCU,
 * and works in static memory. log.c decides when, ranking.c what, and text.c writes it.
 */
#ifndef KS_LOG_H
#define KS_LOG_H

struct ks_profile;

void ks_log_init(void);
void ks_log_exit(void);
/* Under ks_lock. The log cannot reach the last survey, so this keeps a line about it ready. */
void ks_log_follow_survey(struct ks_profile *profile);

#endif /* KS_LOG_H */
