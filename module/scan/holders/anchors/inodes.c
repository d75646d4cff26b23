// SPDX-License-Identifier: GPL-2.0
#include <linux/fs.h>

#include "anchors.h"
#include "things.h"

/* What is known of a site or group: at first how many of its objects were no inodes. */
#define MAX_TRIES	8
#define DENTRIES	(MAX_TRIES + 1)
/* From here on, less this: the offset of the inode in its objects. */
#define INODES		(MAX_TRIES + 2)

#define HOST		offsetof(struct inode, i_data.host)

/* A file system's inode has the VFS's within it, and that has a pointer to itself. */
static u32 find_type(struct ks_claims *claims, const struct ks_object *object, u32 tries)
{
	unsigned long bytes = min(object->end - object->start, sizeof(claims->reader.words)),
		      offset;
	struct ks_slot_place slot = ks_peek_slot(claims->ram, object->start);
	unsigned long *words = claims->reader.words;

	/* The object's slab may have been freed since. */
	if (slot.size < bytes)
		return tries;
	if (slot.cache == claims->vfs.dentry_cache)
		return DENTRIES;
	if (bytes < sizeof(struct inode))
		return MAX_TRIES;
	if (!ks_peek(claims->ram, words, object->start, bytes))
		return tries + 1;
	for (offset = 0; offset + sizeof(struct inode) <= bytes; offset += sizeof(long))
		if (kasan_reset_tag((void *)words[(offset + HOST) / sizeof(long)]) ==
		    (void *)object->start + offset)
			return INODES + offset;
	return tries + 1;
}

/*
 * NULL for the file systems of pipes, sockets and the like, whose files go with whoever has
 * them open.
 */
static const struct ks_thing *file_system(const struct ks_claims *claims,
					  const struct super_block *super)
{
	const struct ks_thing *thing = ks_find_thing(claims, super);

	return thing && thing->kind == KS_SUPER && thing->used && thing->step ? thing : NULL;
}

/* So does a file that has been unlinked. */
static bool is_linked(const struct ks_claims *claims, const struct inode *inode)
{
	return ks_peek_value(claims->ram, &inode->i_nlink);
}

static void anchor_dentry(struct ks_claims *claims, struct ks_object *object)
{
	const struct ks_thing *super = NULL;
	struct dentry dentry;

	if (ks_peek(claims->ram, &dentry, object->start, sizeof(dentry)))
		super = file_system(claims, kasan_reset_tag(dentry.d_sb));
	if (!super || (d_unhashed(&dentry) && dentry.d_inode && !is_linked(claims, dentry.d_inode)))
		return;
	/* There are millions, and most point only to their like. */
	ks_anchor_object(claims, super->step, super->origin, object)->pending =
		dentry.d_fsdata || dentry.d_name.len >= DNAME_INLINE_LEN;
}

static void anchor_inode(struct ks_claims *claims, struct ks_object *object,
			 const struct inode *inode)
{
	const struct ks_thing *super = file_system(claims,
						   ks_peek_pointer(claims->ram, &inode->i_sb));

	if (super && is_linked(claims, inode))
		ks_anchor_object(claims, super->step, super->origin, object);
}

void ks_anchor_inodes(struct ks_claims *claims, u32 *types)
{
	struct ks_object *object;

	ks_for_each_object(object, claims->heap) {
		u32 *type =
			&types[ks_handle_place(claims->heap->findings, ks_object_handle(object))];

		if (!ks_claims_yield(claims))
			break;
		if (*type == MAX_TRIES || ks_object_kind(object) != KS_SLAB ||
		    !ks_is_held(object) || ks_claim_of(claims, object)->step)
			continue;
		if (*type < MAX_TRIES)
			*type = find_type(claims, object, *type);
		if (*type == DENTRIES)
			anchor_dentry(claims, object);
		else if (*type >= INODES)
			anchor_inode(claims, object, (void *)object->start + *type - INODES);
	}
}
