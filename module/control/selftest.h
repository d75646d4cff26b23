/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A hook can attach and never fire, if the compiler has inlined its function. So at load
 * we allocate and free through each hooked interface, and look at what was recorded.
 */
#ifndef KS_SELFTEST_H
#define KS_SELFTEST_H

#include "record/config.h"

/* What all trials share. */
struct ks_fixture {
	struct kmem_cache *cache;
	struct vfsmount *mount;
	int mounts;
	struct inode *inode;		/* a file that only we know; NULL if there was no memory */
};

/* One round through an interface. */
struct ks_round {
	struct kmem_cache *cache;
	struct inode *inode;
	unsigned long caller;		/* the return address of the trial's @get */
	void *objects[2];		/* the first is looked at; NULL if there was no memory */
	const void *memory;		/* which must have no record as pages; or NULL */
	unsigned long address;		/* as the objects table has it */
	size_t size;
	size_t bytes;
	bool fills_slot;		/* as its owner has called ksize() */
	bool for_device;		/* as it has been mapped for DMA */
	unsigned long area;		/* where a pinned page is in the caller's memory; or 0 */
	struct file *file;		/* of a page from shmem; or NULL */
};

/**
 * struct ks_trial - a way to allocate and free
 * @name: for the log
 * @kind: of the record that @get must leave
 * @get: allocates, and fills in the round
 * @put: frees
 * @cede: optional. Must end the record before @put does. False if there was no memory.
 * @stands_in: for a function that a module cannot reach. It can fail, but never counts as passed.
 */
struct ks_trial {
	const char *name;
	enum ks_kind kind;
	void (*get)(struct ks_round *round);
	void (*put)(struct ks_round *round);
	bool (*cede)(struct ks_round *round);
	bool stands_in;
};

extern const struct ks_trial ks_trials[];
extern const unsigned int ks_trial_count;

int ks_fixture_create(struct ks_fixture *fixture);
void ks_fixture_destroy(struct ks_fixture *fixture);

/*
 * Under ks_lock, with a new profile and no probes. Leaves the settings in force, less what
 * has failed, and the profile empty.
 */
int ks_selftest(void);
/*
 * As ks_config_apply(), but first tries any kind that @draft adds and that could not be
 * attached at the load. Meanwhile the other kinds see only frees.
 */
int ks_selftest_and_apply(struct ks_config *draft);

#endif /* KS_SELFTEST_H */
