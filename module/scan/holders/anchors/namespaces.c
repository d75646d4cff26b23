// SPDX-License-Identifier: GPL-2.0
#include <linux/ipc_namespace.h>
#include <linux/netdevice.h>
#include <linux/xarray.h>
#include <net/net_namespace.h>

#include "anchors.h"
#include "things.h"

/* IPC_MSG_IDS of ipc/util.h. */
#define MESSAGE_QUEUES	1
/* Of an XArray with 32-bit indices and the smallest nodes. */
#define MAX_HEIGHT	8
/* A list that changes can lead away from its head. */
#define MAX_DEVICES	SZ_1M

static void anchor_devices(struct ks_claims *claims, u32 parent, const struct net *net)
{
	const struct list_head *head = &net->dev_base_head, *link = head;
	unsigned int left = MAX_DEVICES;
	char name[IFNAMSIZ];

	while ((link = ks_peek_next(claims->ram, head, link)) && left-- &&
	       ks_claims_yield(claims)) {
		const struct net_device *device = list_entry(link, struct net_device, dev_list);

		ks_peek_string(claims->ram, name, sizeof(name), device->name);
		ks_anchor(claims, ks_text_step(claims, parent, "device %s", name), KS_LASTING,
			  device, sizeof(*device));
		/* The hardware stays when the namespace goes. */
		ks_anchor(claims, ks_text_step(claims, KS_SHARED, "hardware"), KS_LASTING,
			  ks_peek_pointer(claims->ram, &device->dev.parent), 0);
	}
}

static void anchor_queue(struct ks_claims *claims, const struct ks_thing *thing,
			 const struct kern_ipc_perm *queue)
{
	int id = ks_peek_value(claims->ram, &queue->id);
	const struct ns_common *ns = thing->address;
	u32 step;

	if (ks_sole_keeper(claims, thing))
		step = ks_text_step(claims, thing->step, "queue msqid %d", id);
	else
		step = ks_holder_step(claims->paths, KS_HOLDER_QUEUE, "queue msqid %d in ipc:[%u]",
				      id, ks_peek_value(claims->ram, &ns->inum));
	ks_anchor(claims, step, KS_LASTING, queue, 0);
}

static void anchor_queues(struct ks_claims *claims, const struct ks_thing *thing, void *entry,
			  unsigned int height)
{
	const struct xa_node *node = xa_is_node(entry) ? xa_to_node(entry) : NULL;
	unsigned int i;

	if (entry && !xa_is_internal(entry))
		anchor_queue(claims, thing, entry);
	for (i = 0; node && height && i < XA_CHUNK_SIZE && ks_claims_yield(claims); i++)
		anchor_queues(claims, thing, ks_peek_pointer(claims->ram, &node->slots[i]),
			      height - 1);
}

static void anchor_ipc(struct ks_claims *claims, const struct ks_thing *thing,
		       const struct ipc_namespace *ipc)
{
	struct ks_thing *mount;

	ks_anchor(claims, thing->step, KS_LASTING, ipc, sizeof(*ipc));
	anchor_queues(claims, thing,
		      ks_peek_pointer(claims->ram,
				      &ipc->ids[MESSAGE_QUEUES].ipcs_idr.idr_rt.xa_head),
		      MAX_HEIGHT);
	/* POSIX queues are the files of this mount. */
	mount = ks_keep(claims, KS_MOUNT, ks_real_mount(ks_peek_pointer(claims->ram, &ipc->mq_mnt)),
			0);
	if (mount) {
		mount->keeper = thing->step;
		mount->used = true;
	}
}

static void anchor_namespace(struct ks_claims *claims, struct ks_thing *thing)
{
	const struct ns_common *ns = thing->address;
	u32 keeper = ks_sole_keeper(claims, thing);
	char type[KS_NS_TYPE_SIZE];

	if (!*ks_ns_type(claims->ram, ns, type))
		return;
	if (keeper)
		thing->step = ks_text_step(claims, keeper, "%s namespace", type);
	else
		thing->step = ks_holder_step(claims->paths, KS_HOLDER_NAMESPACE,
					     "namespace %s:[%u]", type,
					     ks_peek_value(claims->ram, &ns->inum));
	if (!thing->used)
		ks_count_remnant(claims, thing->step, KS_UNUSED_NAMESPACES);

	if (!strcmp(type, "net")) {
		const struct net *net = container_of(ns, struct net, ns);

		ks_anchor(claims, thing->step, KS_LASTING, net, sizeof(*net));
		anchor_devices(claims, thing->step, net);
	} else if (!strcmp(type, "ipc")) {
		anchor_ipc(claims, thing, container_of(ns, struct ipc_namespace, ns));
	} else {
		ks_anchor(claims, thing->step, KS_LASTING, ns, 0);
	}
}

/* A network namespace can outlive all that we know to keep one. */
static void find_networks(struct ks_claims *claims)
{
#ifdef CONFIG_NET
	struct net *net;

	guard(rcu)();
	for_each_net_rcu(net)
		ks_keep(claims, KS_NAMESPACE, kasan_reset_tag(&net->ns), 0);
#endif
}

void ks_anchor_namespaces(struct ks_claims *claims)
{
	struct ks_thing *thing;

	find_networks(claims);
	ks_for_each_thing(thing, claims, KS_NAMESPACE)
		anchor_namespace(claims, thing);
}
