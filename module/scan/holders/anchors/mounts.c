// SPDX-License-Identifier: GPL-2.0
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/nsproxy.h>
#include <linux/sched/task.h>

#include "anchors.h"
#include "things.h"

#define TYPE_SIZE 32

/* The next held object of the mounts' cache, or NULL. A slab's objects are next to each other. */
static struct ks_object *next_candidate(struct ks_claims *claims, struct ks_object *object)
{
	const struct ks_heap *heap = claims->heap;
	unsigned long page = 0;

	for (object = object ? object + 1 : heap->objects; object < heap->objects + heap->count;
	     object++) {
		if (PFN_DOWN(object->start) == page || ks_object_kind(object) != KS_SLAB)
			continue;
		if (!ks_claims_yield(claims))
			break;
		if (ks_peek_slot(claims->ram, object->start).cache != claims->vfs.mount_cache)
			page = PFN_DOWN(object->start);
		else if (ks_is_held(object))
			return object;
	}
	return NULL;
}

unsigned long ks_count_mounts(struct ks_claims *claims)
{
	struct ks_object *object = NULL;
	unsigned long count = 0;

	while ((object = next_candidate(claims, object)))
		count++;
	return count;
}

/* That is how "ip netns add" keeps one. */
static void keep_mounted_namespace(struct ks_claims *claims, const struct ks_mount *mount)
{
	struct dentry *root = ks_peek_pointer(claims->ram, &mount->mnt.mnt_root);
	struct inode *inode = ks_peek_pointer(claims->ram, &root->d_inode);
	struct ks_thing *thing = ks_keep(claims, KS_NAMESPACE,
					 ks_peek_pointer(claims->ram, &inode->i_private), 0);

	if (thing)
		thing->several = true;
}

void ks_find_mounts(struct ks_claims *claims)
{
	struct ks_object *object = NULL;

	if (!claims->vfs.namespace_offset)
		ks_leave_out(claims, "this kernel's mounts could not be read");
	while ((object = next_candidate(claims, object))) {
		struct ks_mount *mount = (void *)object->start;
		struct super_block *super = ks_mount_super(claims->ram, mount);

		if (!super)
			continue;
		ks_keep(claims, KS_MOUNT, mount, 0);
		if (ks_peek_value(claims->ram, &super->s_magic) == NSFS_MAGIC &&
		    !ks_mount_is_internal(claims->ram, &claims->vfs, mount))
			keep_mounted_namespace(claims, mount);
	}
}

/* NULL if it is detached: it has no namespace, or an anonymous one, which no process can enter. */
static const struct ks_thing *namespace_of(const struct ks_claims *claims,
					   const struct ks_mount *mount)
{
	const struct ks_thing *thing = ks_find_thing(claims,
						     ks_mount_namespace(claims->ram, &claims->vfs,
									mount));

	return thing && thing->step ? thing : NULL;
}

/* A detached tree stays whole while its top is kept. */
static void inherit_keeper(struct ks_claims *claims, struct ks_thing *thing)
{
	struct ks_mount *mount = (void *)thing->address;
	const struct ks_thing *above = namespace_of(claims, mount);

	if (above) {
		ks_keep(claims, KS_MOUNT, mount, above->step);
		return;
	}
	above = ks_find_thing(claims, ks_mount_path(claims->ram, mount, &claims->name));
	if (above) {
		ks_keep(claims, KS_MOUNT, mount, above->keeper);
		thing->several |= above->several;
	}
}

static bool is_initial(const struct ks_claims *claims, const struct ks_thing *namespace)
{
	const struct nsproxy *proxy = ks_peek_pointer(claims->ram, &init_task.nsproxy);

	return namespace->address ==
	       ks_mnt_ns_common(claims->ram, ks_peek_pointer(claims->ram, &proxy->mnt_ns));
}

static u32 holder_step(struct ks_claims *claims, struct ks_mount *mount)
{
	const struct ks_thing *namespace = namespace_of(claims, mount);
	const char *path;

	if (!namespace)
		return ks_holder_step(claims->paths, KS_HOLDER_MOUNT, "mount (detached)");
	ks_mount_path(claims->ram, mount, &claims->name);
	path = ks_name_text(&claims->name);
	if (is_initial(claims, namespace))
		return ks_holder_step(claims->paths, KS_HOLDER_MOUNT, "mount %s", path);
	return ks_holder_step(claims->paths, KS_HOLDER_MOUNT, "mount %s in mnt:[%u]", path,
			      ks_peek_value(claims->ram,
					    &((struct ns_common *)namespace->address)->inum));
}

/*
 * What a mount itself takes goes with its namespace or its keeper. A machine can have so many
 * that only those which name a file system's holder become one.
 */
static u32 mount_step(struct ks_claims *claims, const struct ks_thing *thing, bool internal)
{
	const struct ks_thing *namespace = internal ? NULL : namespace_of(claims, thing->address);
	u32 keeper = ks_sole_keeper(claims, thing);

	if (internal) {
		keeper = thing->used ? thing->keeper : KS_SHARED;
		return ks_text_step(claims, keeper, "internal mount");
	}
	if (namespace)
		return ks_text_step(claims, namespace->step, "mount");
	return keeper ? ks_text_step(claims, keeper, "detached mount") :
			holder_step(claims, (void *)thing->address);
}

/* A file system is best named by a mount of its root, in the initial namespace. */
static u8 rank_of(const struct ks_claims *claims, const struct ks_mount *mount,
		  const struct super_block *super)
{
	const struct ks_thing *namespace = namespace_of(claims, mount);
	bool whole = ks_peek_pointer(claims->ram, &mount->mnt.mnt_root) ==
		     ks_peek_pointer(claims->ram, &super->s_root);

	return 1 + whole + (!namespace ? 0 : is_initial(claims, namespace) ? 4 : 2);
}

static void anchor_mount(struct ks_claims *claims, struct ks_thing *thing)
{
	const struct ks_mount *mount = thing->address;
	struct super_block *super = ks_mount_super(claims->ram, mount);
	bool internal = ks_mount_is_internal(claims->ram, &claims->vfs, mount);
	struct ks_thing *contents;

	if (!super)
		return;
	thing->step = mount_step(claims, thing, internal);
	ks_anchor(claims, thing->step, KS_LASTING, mount, 0);
	if (!internal && !namespace_of(claims, mount) && claims->vfs.namespace_offset)
		ks_count_remnant(claims, thing->step, KS_DETACHED_MOUNTS);

	contents = ks_keep(claims, KS_SUPER, super, thing->step);
	if (!contents)
		return;
	contents->several |= thing->several;
	contents->used |= thing->used;
	/* A mount of a namespace's file is no mount of its whole file system. */
	if (!internal && ks_peek_value(claims->ram, &super->s_magic) != NSFS_MAGIC) {
		u8 rank = rank_of(claims, mount, super);

		contents->used = true;
		if (rank > contents->rank) {
			contents->rank = rank;
			contents->mount = mount;
		}
	}
}

static bool is_window(unsigned long magic)
{
	switch (magic) {
	case CGROUP_SUPER_MAGIC:
	case CGROUP2_SUPER_MAGIC:
	case DEBUGFS_MAGIC:
	case DEVPTS_SUPER_MAGIC:
	case PROC_SUPER_MAGIC:
	case SECURITYFS_MAGIC:
	case SYSFS_MAGIC:
	case TRACEFS_MAGIC:
		return true;
	default:
		return false;
	}
}

static void anchor_super(struct ks_claims *claims, struct ks_thing *thing)
{
	const struct super_block *super = thing->address;
	struct file_system_type *type = ks_peek_pointer(claims->ram, &super->s_type);
	u32 parent = ks_sole_keeper(claims, thing);
	char name[TYPE_SIZE];

	if (!parent)
		parent = thing->mount ? holder_step(claims, (void *)thing->mount) : thing->keeper;
	ks_peek_string(claims->ram, name, sizeof(name), ks_peek_pointer(claims->ram, &type->name));
	thing->step = ks_text_step(claims, parent, "%s", name);
	thing->origin = is_window(ks_peek_value(claims->ram, &super->s_magic)) ? KS_WINDOW :
										 KS_LASTING;
	ks_anchor(claims, thing->step, thing->origin, super, 0);
	/* The disk stays when the file system goes. */
	if (ks_peek_pointer(claims->ram, &super->s_bdev)) {
		parent = ks_text_step(claims, KS_SHARED, "hardware");
		ks_anchor(claims, parent, KS_LASTING, ks_peek_pointer(claims->ram, &super->s_bdev),
			  0);
		ks_anchor(claims, parent, KS_LASTING, ks_peek_pointer(claims->ram, &super->s_bdi),
			  0);
	}
}

void ks_anchor_mounts(struct ks_claims *claims)
{
	struct ks_thing *thing;

	ks_for_each_thing(thing, claims, KS_MOUNT)
		inherit_keeper(claims, thing);
	ks_for_each_thing(thing, claims, KS_MOUNT)
		anchor_mount(claims, thing);
	ks_for_each_thing(thing, claims, KS_SUPER)
		anchor_super(claims, thing);
}
