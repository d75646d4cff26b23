// SPDX-License-Identifier: GPL-2.0
#include <linux/fs.h>
#include <linux/fs_struct.h>
#include <linux/nsproxy.h>
#include <linux/proc_ns.h>
#include <linux/sched/task.h>

#include "kernel/mm/virtual.h"
#include "mount.h"

/* MNT_NS_INTERNAL of fs/mount.h. */
#define INTERNAL	ERR_PTR(-EINVAL)
/* A tree that changes can lead in a circle. */
#define MAX_NESTING	256

static void learn(const struct ks_ram *ram, struct ks_vfs *vfs, const struct task_struct *task)
{
	struct fs_struct *fs = ks_peek_pointer(ram, &task->fs);
	struct nsproxy *proxy = ks_peek_pointer(ram, &task->nsproxy);
	struct ks_mount *mount = ks_real_mount(ks_peek_pointer(ram, &fs->root.mnt));
	void *namespace = ks_peek_pointer(ram, &proxy->mnt_ns);
	struct ks_slot_place slot = ks_peek_slot(ram, (unsigned long)mount);
	unsigned int offset;

	vfs->mount_cache = slot.cache;
	vfs->dentry_cache =
		ks_peek_slot(ram, (unsigned long)ks_peek_pointer(ram, &mount->mnt.mnt_root)).cache;
	vfs->namespace_offset = 0;
	for (offset = sizeof(*mount); offset < slot.size && !vfs->namespace_offset;
	     offset += sizeof(long))
		if (ks_peek_pointer(ram, (void *)mount + offset) == namespace)
			vfs->namespace_offset = offset;
}

/* After a chroot, a task's root can be in another namespace than the task. */
void ks_vfs_init(const struct ks_ram *ram, struct ks_vfs *vfs)
{
	learn(ram, vfs, current);
	if (!vfs->namespace_offset)
		learn(ram, vfs, &init_task);
}

struct super_block *ks_mount_super(const struct ks_ram *ram, const struct ks_mount *mount)
{
	struct super_block *super = ks_peek_pointer(ram, &mount->mnt.mnt_sb);
	struct dentry *root = ks_peek_pointer(ram, &mount->mnt.mnt_root);
	struct ks_mount *parent = ks_peek_pointer(ram, &mount->parent);
	struct dentry *mountpoint = ks_peek_pointer(ram, &mount->mountpoint);

	if (!parent || ks_peek_pointer(ram, &root->d_sb) != super ||
	    ks_peek_pointer(ram, &mountpoint->d_sb) != ks_peek_pointer(ram, &parent->mnt.mnt_sb))
		return NULL;
	return ks_is_static((unsigned long)ks_peek_pointer(ram, &super->s_type)) ? super : NULL;
}

static void *namespace_of(const struct ks_ram *ram, const struct ks_vfs *vfs,
			  const struct ks_mount *mount)
{
	return vfs->namespace_offset ? ks_peek_pointer(ram, (void *)mount + vfs->namespace_offset) :
				       NULL;
}

bool ks_mount_is_internal(const struct ks_ram *ram, const struct ks_vfs *vfs,
			  const struct ks_mount *mount)
{
	int flags = ks_peek_value(ram, &mount->mnt.mnt_flags);
	void *namespace = namespace_of(ram, vfs, mount);

	/* Some, such as that of devtmpfs, bear no mark, but have never been unmounted. */
	return flags & MNT_INTERNAL || namespace == INTERNAL ||
	       (vfs->namespace_offset && !namespace && !(flags & MNT_UMOUNT));
}

struct ns_common *ks_mount_namespace(const struct ks_ram *ram, const struct ks_vfs *vfs,
				     const struct ks_mount *mount)
{
	return ks_mnt_ns_common(ram, namespace_of(ram, vfs, mount));
}

const char *ks_ns_type(const struct ks_ram *ram, const struct ns_common *ns, char *type)
{
	const struct proc_ns_operations *ops = ks_peek_pointer(ram, &ns->ops);
	const char *name = ks_is_static((unsigned long)ops) ? ks_peek_pointer(ram, &ops->name) :
							      NULL;

	return ks_peek_string(ram, type, KS_NS_TYPE_SIZE,
			      ks_is_static((unsigned long)name) ? name : NULL);
}

/* It comes first, but before 5.11 after a count. */
struct ns_common *ks_mnt_ns_common(const struct ks_ram *ram, const struct mnt_namespace *ns)
{
	char type[KS_NS_TYPE_SIZE];
	unsigned int offset;

	for (offset = 0; !IS_ERR_OR_NULL(ns) && offset <= sizeof(long); offset += sizeof(long))
		if (!strcmp(ks_ns_type(ram, (void *)ns + offset, type), "mnt"))
			return (void *)ns + offset;
	return NULL;
}

bool ks_peek_name(const struct ks_ram *ram, char *to, size_t size, const struct dentry *dentry,
		  const struct inode *inode)
{
	ks_peek_string(ram, to, size, ks_peek_pointer(ram, &dentry->d_name.name));
	return inode && ks_peek_pointer(ram, &dentry->d_inode) == inode;
}

static bool prepend_mountpoint(const struct ks_ram *ram, const struct ks_mount *mount,
			       const struct ks_mount *parent, struct ks_name *name)
{
	struct dentry *root = ks_peek_pointer(ram, &parent->mnt.mnt_root), *above;
	struct super_block *super = ks_peek_pointer(ram, &parent->mnt.mnt_sb);
	struct dentry *dentry = ks_peek_pointer(ram, &mount->mountpoint);

	for (; dentry != root && ks_peek_pointer(ram, &dentry->d_sb) == super; dentry = above) {
		above = ks_peek_pointer(ram, &dentry->d_parent);
		if (above == dentry)
			break;
		if (!ks_name_prepend(ram, name, ks_peek_pointer(ram, &dentry->d_name.name)))
			return false;
	}
	return true;
}

struct ks_mount *ks_mount_path(const struct ks_ram *ram, struct ks_mount *mount,
			       struct ks_name *name)
{
	struct ks_mount *parent;
	unsigned int nesting;
	bool room = true;

	ks_name_init(name);
	for (nesting = 0; nesting < MAX_NESTING; nesting++, mount = parent) {
		parent = ks_peek_pointer(ram, &mount->parent);
		if (!parent || parent == mount)
			break;
		room = room && prepend_mountpoint(ram, mount, parent, name);
	}
	return mount;
}
