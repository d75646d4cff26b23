// SPDX-License-Identifier: GPL-2.0
#include <linux/fdtable.h>
#include <linux/magic.h>
#include <linux/net.h>
#include <net/sock.h>

#include "anchors.h"
#include "kernel/mm/virtual.h"
#include "things.h"

/* A socket with this many bytes queued has a step of its own, and not one for its kind. */
#define HEAVY		SZ_256K
#define KIND_SIZE	48

/* One open file, as far as it has been read. */
struct open_file {
	unsigned int fd;
	struct file *file;
	struct ks_mount *mount;
	struct dentry *dentry;
	struct inode *inode;
	unsigned long magic;
	struct sock *sock;
};

typedef void file_visit_t(struct ks_claims *claims, u32 process, const struct open_file *open);

static void visit_table(struct ks_claims *claims, u32 process, const struct files_struct *files,
			file_visit_t *visit)
{
	const struct ks_ram *ram = claims->ram;
	struct fdtable *table = ks_peek_pointer(ram, &files->fdt);
	struct file **slots = ks_peek_pointer(ram, &table->fd);
	unsigned int count = ks_peek_value(ram, &table->max_fds), fd;

	for (fd = 0; fd < count && ks_claims_yield(claims); fd++) {
		struct open_file open = { fd };
		struct super_block *super;

		/* The table may have been freed, and its size be anything. */
		if (!ks_peek_at(ram, &open.file, slots + fd, sizeof(open.file)))
			break;
		if (!open.file)
			continue;
		open.file = kasan_reset_tag(open.file);
		open.mount = ks_real_mount(ks_peek_pointer(ram, &open.file->f_path.mnt));
		open.dentry = ks_peek_pointer(ram, &open.file->f_path.dentry);
		open.inode = ks_peek_pointer(ram, &open.file->f_inode);
		super = ks_peek_pointer(ram, &open.inode->i_sb);
		open.magic = ks_peek_value(ram, &super->s_magic);
		if (open.magic == SOCKFS_MAGIC) {
			struct socket *socket = ks_peek_pointer(ram, &open.file->private_data);

			open.sock = ks_peek_pointer(ram, &socket->sk);
		}
		if (open.magic)
			visit(claims, process, &open);
	}
}

static const char *kind_of(struct ks_claims *claims, const struct open_file *open, char *kind)
{
	const struct ks_ram *ram = claims->ram;
	umode_t mode = ks_peek_value(ram, &open->inode->i_mode);
	struct proto *protocol;

	if (open->sock) {
		protocol = ks_peek_pointer(ram, &open->sock->sk_prot);
		strlcat(ks_peek_string(ram, kind, sizeof(protocol->name), protocol->name),
			" socket", KIND_SIZE);
		return ks_is_static((unsigned long)protocol) ? kind : "socket";
	}
	if (open->magic == NSFS_MAGIC)
		return "namespace";
	if ((open->magic == ANON_INODE_FS_MAGIC || S_ISCHR(mode) || S_ISBLK(mode)) &&
	    ks_peek_name(ram, kind, KIND_SIZE, open->dentry, open->inode))
		return kind;
	return S_ISFIFO(mode) ? "pipe" : S_ISDIR(mode) ? "directory" : "file";
}

static bool is_heavy(const struct ks_ram *ram, const struct sock *sock)
{
	return ks_peek_value(ram, &sock->sk_rmem_alloc.counter) >= HEAVY ||
	       ks_peek_value(ram, &sock->sk_wmem_queued) >= HEAVY;
}

static void anchor_file(struct ks_claims *claims, u32 process, const struct open_file *open)
{
	char text[KIND_SIZE];
	const char *kind = kind_of(claims, open, text);
	struct ks_path_step *step;

	if (open->sock && is_heavy(claims->ram, open->sock))
		step = ks_step_at(claims->paths,
				  ks_text_step(claims, process, "fd %u (%s)", open->fd, kind));
	else
		step = ks_step_at(claims->paths,
				  ks_named_step(claims->paths, process, KS_STEP_FD, "%s", kind));
	if (step->kind == KS_STEP_FD && !step->objects++)
		step->number = open->fd;
	ks_anchor(claims, step->id, KS_PROCESS, open->file, 0);
}

void ks_anchor_files(struct ks_claims *claims, u32 process, struct files_struct *files)
{
	ks_anchor(claims, process, KS_PROCESS, files, 0);
	visit_table(claims, process, files, anchor_file);
}

static void anchor_queue(struct ks_claims *claims, u32 step, const char *name,
			 const struct sk_buff_head *queue)
{
	const struct list_head *head = (const void *)queue,
			       *link = ks_peek_next(claims->ram, head, head);
	unsigned int left = ks_peek_value(claims->ram, &queue->qlen);

	if (link)
		step = ks_text_step(claims, step, "%s", name);
	for (; link && left-- && ks_claims_yield(claims);
	     link = ks_peek_next(claims->ram, head, link))
		ks_anchor(claims, step, KS_PROCESS, link, 0);
}

static void follow_socket(struct ks_claims *claims, u32 step, const struct sock *sock)
{
	ks_anchor(claims, step, KS_PROCESS, sock, sizeof(*sock));
	anchor_queue(claims, step, "receive queue", &sock->sk_receive_queue);
	anchor_queue(claims, step, "send queue", &sock->sk_write_queue);
	if (IS_ENABLED(CONFIG_NET_NS)) {
		struct net *net = ks_peek_pointer(claims->ram, &sock->sk_net);

		ks_keep(claims, KS_NAMESPACE, net ? &net->ns : NULL, step);
	}
}

static void follow_file(struct ks_claims *claims, u32 step, const struct open_file *open)
{
	struct ks_object *object = ks_held_at(claims, open->file);
	struct ks_claim *claim = object ? ks_claim_of(claims, object) : NULL;

	if (claim && claim->step) {
		if (claim->followed)
			return;
		claim->followed = true;
		step = ks_step_at(claims->paths, claim->step)->parent ?: KS_SHARED;
	}
	ks_keep(claims, KS_MOUNT, open->mount, step);
	if (open->magic == NSFS_MAGIC)
		ks_keep(claims, KS_NAMESPACE, ks_peek_pointer(claims->ram, &open->inode->i_private),
			step);
	/* The private data of a device's file may be the device. That of these goes with them. */
	if (open->magic == SOCKFS_MAGIC || open->magic == PIPEFS_MAGIC ||
	    open->magic == ANON_INODE_FS_MAGIC)
		ks_anchor(claims, step, KS_PROCESS,
			  ks_peek_pointer(claims->ram, &open->file->private_data), 0);
	if (open->sock)
		follow_socket(claims, step, open->sock);
}

void ks_follow_files(struct ks_claims *claims, u32 process, struct files_struct *files)
{
	visit_table(claims, process, files, follow_file);
}
