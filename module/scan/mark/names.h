/* SPDX-License-Identifier: GPL-2.0 */
/* Names the memory that holds a pointer, once one is found there. */
#ifndef KS_SCAN_NAMES_H
#define KS_SCAN_NAMES_H

#include <linux/kallsyms.h>

#include "scan/heap.h"

/* How the memory that is being read gets its name as a retainer. */
enum ks_source_kind {
	KS_FROM_UNTRACKED,
	KS_FROM_MEMMAP,		/* a struct page */
	KS_FROM_IMAGE,		/* the direct map, where the kernel's image may lie */
	KS_FROM_MODULE,
	KS_FROM_PERCPU,
	KS_FROM_STACK,
	KS_FROM_OBJECT,
};

/**
 * struct ks_source - the memory that a worker is reading
 * @kind: how it is named
 * @self: pointers into this do not count
 * @named: the addresses that @set is right for
 * @set: the singleton of its name
 * @handle: of an object: its site or group
 * @held_by: of an object: its own set
 * @linked: of an object: it points to another of its site
 * @pid: of a stack
 * @comm: of a stack
 */
struct ks_source {
	enum ks_source_kind kind;
	struct ks_span self;
	struct ks_span named;
	u32 set;
	u32 handle;
	u32 held_by;
	bool linked;
	pid_t pid;
	char comm[TASK_COMM_LEN];
};

/**
 * struct ks_names - what all workers share
 * @workers: the scan's
 * @findings: has the names and the sets
 * @static_percpu: the per-CPU variables, which have symbols
 * @site_sets: each site's or group's singleton, once it is needed
 * @untracked: the singleton of that name
 */
struct ks_names {
	struct ks_workers *workers;
	struct ks_findings *findings;
	const struct ks_span *static_percpu;
	u32 *site_sets;
	u32 untracked;
};

/* One worker's. */
struct ks_namer {
	struct ks_names *names;
	u32 last_union[3];		/* two sets, and their union */
	char name[KSYM_SYMBOL_LEN];
	char escaped[4 * KSYM_SYMBOL_LEN];
};

/* These return ids of sets; MANY after failing the scan. */
u32 ks_source_set(struct ks_namer *namer, struct ks_source *source, unsigned long address);
u32 ks_named_set(struct ks_namer *namer, const char *name);
u32 ks_join_sets(struct ks_namer *namer, u32 a, u32 b);

#endif /* KS_SCAN_NAMES_H */
