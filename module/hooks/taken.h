/* SPDX-License-Identifier: GPL-2.0 */
/* The probes on the ways in which a driver comes by user pages. They belong to those of pages. */
#ifndef KS_HOOKS_TAKEN_H
#define KS_HOOKS_TAKEN_H

#include <linux/mm.h>
#include <linux/shmem_fs.h>

#include "probes.h"

/* Each is the entry handler of one function. */
typedef int ks_before_t(struct kretprobe_instance *instance, struct pt_regs *regs);
ks_before_t ks_before_pin, ks_before_remote_pin, ks_before_unlocked_pin, ks_before_memfd_pin;
ks_before_t ks_before_shmem;
int ks_after_pin(struct kretprobe_instance *instance, struct pt_regs *regs);
int ks_after_fast_pin(struct kretprobe_instance *instance, struct pt_regs *regs);
int ks_after_shmem(struct kretprobe_instance *instance, struct pt_regs *regs);
bool ks_pin_is_brief(struct pt_regs *regs);

#define KS_PIN_PROBE(function, type, before) \
	KS_RETURN(function, type, before, ks_after_pin, struct page **)
#define KS_SHMEM_PROBE(function, pointer)							\
	KS_RETURN(function, pointer(struct address_space *, pgoff_t, gfp_t), ks_before_shmem,	\
		  ks_after_shmem, unsigned long)

#endif /* KS_HOOKS_TAKEN_H */
