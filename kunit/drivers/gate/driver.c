// SPDX-License-Identifier: GPL-2.0
/*
 * A driver for the leak gate to judge. It serves a batch of requests at load,
 * and another at each write to its "serve" parameter. It frees them through
 * RCU, all but the one that "forget" tells it to forget.
 */

#include <linux/device.h>
#include <linux/fs.h>
#include <linux/module.h>
#include <linux/pid.h>
#include <linux/rcupdate.h>
#include <linux/sched.h>
#include <linux/skbuff.h>
#include <linux/slab.h>

#define BATCH 50

enum forget {
	FORGET_NOTHING,
	FORGET_POINTER,		/* Nothing points to the request. */
	FORGET_IN_LIST,		/* The request stays reachable. */
	FORGET_PACKET,		/* The kernel allocated it for us. */
	FORGET_REFERENCE,	/* To an object that was allocated without us. */
	FORGET_IN_TABLE,	/* The kernel keeps it in an array. */
	FORGET_REGISTERED,	/* The kernel keeps it on a list. */
};

struct gate_request {
	struct rcu_head rcu;
	struct gate_request *next;
	char payload[1500];
};

static int forget;
module_param(forget, int, 0600);
MODULE_PARM_DESC(forget, "What to forget, as a number of enum forget");

static bool fragments;
module_param(fragments, bool, 0600);
MODULE_PARM_DESC(fragments, "Use page fragments, of which the kernel keeps the last page");

static struct gate_request *gate_backlog;

static __always_inline struct gate_request *gate_new_request(void)
{
	return kzalloc(sizeof(struct gate_request), GFP_KERNEL);
}

static int gate_use_kernel(enum forget mistake)
{
	void *fragment = fragments ? netdev_alloc_frag(2048) : NULL;
	dev_t number;

	if (fragment)
		skb_free_frag(fragment);

	switch (mistake) {
	case FORGET_REFERENCE:
		get_task_pid(current, PIDTYPE_PID);
		return 0;
	case FORGET_IN_TABLE:
		return alloc_chrdev_region(&number, 0, 1, KBUILD_MODNAME);
	case FORGET_REGISTERED:
		return wakeup_source_register(NULL, KBUILD_MODNAME) ? 0 : -ENOMEM;
	default:
		return 0;
	}
}

static noinline int gate_serve_one(enum forget mistake)
{
	struct gate_request *request = gate_new_request();
	struct sk_buff *packet;

	if (!request)
		return -ENOMEM;

	packet = alloc_skb(100, GFP_KERNEL);
	if (mistake != FORGET_PACKET)
		consume_skb(packet);

	if (mistake == FORGET_IN_LIST) {
		request->next = READ_ONCE(gate_backlog);
		WRITE_ONCE(gate_backlog, request);
	} else if (mistake != FORGET_POINTER) {
		kfree_rcu(request, rcu);
	}
	return gate_use_kernel(mistake);
}

static noinline int gate_serve(const char *value, const struct kernel_param *param)
{
	int i, err = 0;

	for (i = 0; i < BATCH && !err; i++)
		err = gate_serve_one(i == BATCH / 2 ? forget : FORGET_NOTHING);
	return err;
}
module_param_call(serve, gate_serve, NULL, NULL, 0200);

static int __init gate_init(void)
{
	return gate_serve(NULL, NULL);
}
module_init(gate_init);

static void __exit gate_exit(void)
{
}
module_exit(gate_exit);

MODULE_DESCRIPTION("A driver that can forget one object");
MODULE_LICENSE("GPL");
