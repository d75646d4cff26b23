/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A hook can attach and never fire, if the compiler has inlined its function. So at load
 * we allocate and free through each hooked interface, and look at what was recorded.
 */
#ifndef KS_SELFTEST_H
#define KS_SELFTEST_H

#include "record/config.h"

/* One round through an interface. */
struct ks_round {
	struct kmem_cache *cache;	/* of objects of %KS_TRIAL_SIZE */
	unsigned long caller;		/* the return address of the trial's @get */
	void *objects[2];		/* the first is looked at; NULL if there was no memory */
	const void *memory;		/* which must have no record as pages; or NULL */
	unsigned long address;		/* as the objects table has it */
	size_t size;
	size_t bytes;
	bool fills_slot;		/* as its owner has called ksize() */
};

struct ks_trial {
	const char *name;
	enum ks_kind kind;
	void (*get)(struct ks_round *round);
	void (*put)(struct ks_round *round);
};

#define KS_TRIAL_SIZE 1000

/* Ends in an empty one. */
extern const struct ks_trial ks_trials[];

/*
 * Under ks_lock, with a profile and no probes. Leaves the settings in force, less what
 * has failed, and a new profile.
 */
int ks_selftest(void);

#endif /* KS_SELFTEST_H */
