/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The namespaces, mounts and superblocks that have been met, by address. One that a single process
 * keeps alive is a step on that process's paths. Any other is a holder itself.
 */
#ifndef KS_THINGS_H
#define KS_THINGS_H

#include "scan/holders/claims.h"

enum ks_thing_kind {
	KS_NAMESPACE,
	KS_MOUNT,
	KS_SUPER,
	KS_NEWCOMER,	/* an object that is newer than the heap, and is read only once */
};

/**
 * struct ks_thing - one of those
 * @address: of its ns_common, mount or super_block
 * @kind: which it is
 * @keeper: the first step that was seen to keep it, or 0
 * @several: steps of other holders keep it too
 * @used: of a namespace: a process is in it. Of an internal mount or a superblock: its files
 *        have names, and so outlive whoever has them open
 * @origin: of a superblock: that of its files
 * @rank: of @mount
 * @mount: of a superblock: the mount that names it best, or NULL
 * @step: the parent of its objects' steps, once that is known
 */
struct ks_thing {
	const void *address;
	enum ks_thing_kind kind;
	u32 keeper;
	bool several;
	bool used;
	u8 origin;
	u8 rank;
	const struct ks_mount *mount;
	u32 step;
};

/* NULL if it has not been met. */
struct ks_thing *ks_find_thing(const struct ks_claims *claims, const void *address);
/* Find or add one. @keeper may be 0. NULL if @address is, or there is no room. */
struct ks_thing *ks_keep(struct ks_claims *claims, enum ks_thing_kind kind, const void *address,
			 u32 keeper);
/* The step of the one process that keeps it, or 0. */
u32 ks_sole_keeper(const struct ks_claims *claims, const struct ks_thing *thing);
void ks_count_remnant(struct ks_claims *claims, u32 step, enum ks_remnant remnant);

/* The next of a kind after @thing, or after NULL the first. Those that are added may be missed. */
struct ks_thing *ks_next_thing(const struct ks_claims *claims, enum ks_thing_kind kind,
			       struct ks_thing *thing);

#define ks_for_each_thing(thing, claims, kind) \
	for (thing = NULL; (thing = ks_next_thing(claims, kind, thing));)

#endif /* KS_THINGS_H */
