/* SPDX-License-Identifier: GPL-2.0 */
/* The workers that do what hooks cannot: allocate, rebuild, and keep time. */
#ifndef KS_WORKER_H
#define KS_WORKER_H

int ks_worker_start(void);
/* Not under ks_lock, and only once no hook runs. */
void ks_worker_stop(void);

#endif /* KS_WORKER_H */
