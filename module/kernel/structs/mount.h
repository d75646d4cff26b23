/* SPDX-License-Identifier: GPL-2.0 */
/* All that we know of the private structs of mounts. Everything here only peeks. */
#ifndef KS_MOUNT_H
#define KS_MOUNT_H

#include <linux/mount.h>
#include <linux/ns_common.h>

#include "peek.h"

/* The start of struct mount. A mount is believed only if these fields agree with each other. */
struct ks_mount {
	struct hlist_node hash;
	struct ks_mount *parent;
	struct dentry *mountpoint;
	struct vfsmount mnt;
};

/**
 * struct ks_vfs - what a task's root shows of the rest
 * @mount_cache: the slab cache of mounts, which may hold other things too
 * @dentry_cache: likewise
 * @namespace_offset: of a mount's pointer to its namespace, or 0 if that is not known
 */
struct ks_vfs {
	unsigned long mount_cache;
	unsigned long dentry_cache;
	unsigned int namespace_offset;
};

struct mnt_namespace;

void ks_vfs_init(const struct ks_ram *ram, struct ks_vfs *vfs);
/* The superblock of any object of the mounts' cache, or NULL if that is no mount. */
struct super_block *ks_mount_super(const struct ks_ram *ram, const struct ks_mount *mount);
/* Whether the kernel made it for itself, so that it is in no namespace. */
bool ks_mount_is_internal(const struct ks_ram *ram, const struct ks_vfs *vfs,
			  const struct ks_mount *mount);
/* NULL if it has none. */
struct ns_common *ks_mount_namespace(const struct ks_ram *ram, const struct ks_vfs *vfs,
				     const struct ks_mount *mount);
struct ns_common *ks_mnt_ns_common(const struct ks_ram *ram, const struct mnt_namespace *ns);
/* Where it is mounted, from the top of its tree, which this returns. */
struct ks_mount *ks_mount_path(const struct ks_ram *ram, struct ks_mount *mount,
			       struct ks_name *name);

/* False unless @dentry is still that of @inode afterwards, as freed memory must not be shown. */
bool ks_peek_name(const struct ks_ram *ram, char *to, size_t size, const struct dentry *dentry,
		  const struct inode *inode);

/* Such as "net". @type has room for %KS_NS_TYPE_SIZE. */
#define KS_NS_TYPE_SIZE 8
const char *ks_ns_type(const struct ks_ram *ram, const struct ns_common *ns, char *type);

static inline struct ks_mount *ks_real_mount(struct vfsmount *mnt)
{
	return mnt ? container_of(mnt, struct ks_mount, mnt) : NULL;
}

#endif /* KS_MOUNT_H */
