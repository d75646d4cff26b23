/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finds the memory in which the kernel leaves pointers that it will never use again.
 * It exports none of the variables that lead there, so they are known by content.
 */
#ifndef KS_KERNEL_STALE_H
#define KS_KERNEL_STALE_H

#include <linux/kallsyms.h>

#include "ram.h"

/**
 * struct ks_stale_search - one search, by a task that may sleep
 * @ram: what may be read
 * @found: told of each such range of the direct map. It may be empty, or start at 0
 * @variables: the per-CPU variables of the CPU that is being searched
 * @name: private
 */
struct ks_stale_search {
	const struct ks_ram *ram;
	void (*found)(struct ks_stale_search *search, unsigned long start, unsigned long bytes);
	struct ks_span variables;
	char name[KSYM_SYMBOL_LEN];
};

void ks_find_sheaves(struct ks_stale_search *search);
/* @timer_function is the address of that field in some delayed work among the variables. */
void ks_find_rcu_pages(struct ks_stale_search *search, unsigned long timer_function);
/* @pointer is the value of one of the variables. */
void ks_find_dead_stack(struct ks_stale_search *search, unsigned long pointer);

#endif /* KS_KERNEL_STALE_H */
