// SPDX-License-Identifier: GPL-2.0
/*
 * A driver with the faults that "kallsites explain" must name. Write "FAULT COUNT" to
 * /sys/module/kallsites_faulty/parameters/commit. What it leaks stays until the guest ends.
 *
 *   reply    leaks a buffer through three wrappers, which a path that frees shares
 *   session  leaks an object and its five parts, each from a site of its own
 *   event    leaks 64 bytes
 *   job      keeps 4 KiB on a list, with a pointer to a function of ours
 *   page     drops a page
 */
#include <linux/list.h>
#include <linux/module.h>
#include <linux/skbuff.h>
#include <linux/slab.h>

struct session {
	char *name;
	void *key;
	void *window;
	void *table;
	struct sk_buff *greeting;
	char state[200];
};

struct job {
	struct list_head link;
	void (*done)(struct job *job);
	char data[4000];
};

static LIST_HEAD(faulty_jobs);

/* Keeps the compiler from dropping an allocation, or from making its call a jump. */
static __always_inline void *used(void *object)
{
	barrier_data(object);
	return object;
}

static noinline void *faulty_memory(size_t size)
{
	return used(kzalloc(size, GFP_KERNEL));
}

static noinline void *faulty_buffer(size_t size)
{
	return used(faulty_memory(size + 8));
}

static noinline void *faulty_message(size_t size)
{
	return used(faulty_buffer(size + 8));
}

static noinline void faulty_send_request(void)
{
	kfree(faulty_message(1000));
	barrier();
}

static noinline void faulty_send_reply(void)
{
	used(faulty_message(1000));
}

static void faulty_exchange(void)
{
	faulty_send_request();
	faulty_send_reply();
	barrier();
}

static noinline void *faulty_alloc_table(void)
{
	return used(kcalloc(60, sizeof(void *), GFP_KERNEL));
}

static void faulty_open_session(void)
{
	static const char key[100] = "secret";
	struct session *session = kzalloc(sizeof(*session), GFP_KERNEL);

	if (!session)
		return;
	session->name = kasprintf(GFP_KERNEL, "session of %s on a faulty device", current->comm);
	session->key = kmemdup(key, sizeof(key), GFP_KERNEL);
	session->window = kzalloc(2000, GFP_KERNEL);
	session->table = faulty_alloc_table();
	session->greeting = alloc_skb(300, GFP_KERNEL);
	used(session);
}

static void faulty_note_event(void)
{
	used(kzalloc(64, GFP_KERNEL));
}

static void faulty_job_done(struct job *job)
{
	list_del(&job->link);
	kfree(job);
}

static void faulty_queue_job(void)
{
	struct job *job = kzalloc(sizeof(*job), GFP_KERNEL);

	if (job) {
		job->done = faulty_job_done;
		list_add_tail(&job->link, &faulty_jobs);
	}
}

static void faulty_refill_ring(void)
{
	used(dev_alloc_page());
}

static const struct {
	const char *name;
	void (*commit)(void);
} faults[] = {
	{ "reply", faulty_exchange },
	{ "session", faulty_open_session },
	{ "event", faulty_note_event },
	{ "job", faulty_queue_job },
	{ "page", faulty_refill_ring },
};

static int faulty_commit(const char *text, const struct kernel_param *param)
{
	unsigned int i, count;
	char name[16];

	if (sscanf(text, "%15s %u", name, &count) != 2)
		return -EINVAL;
	for (i = 0; i < ARRAY_SIZE(faults); i++) {
		if (strcmp(name, faults[i].name))
			continue;
		while (count--) {
			faults[i].commit();
			cond_resched();
		}
		return 0;
	}
	return -EINVAL;
}
module_param_call(commit, faulty_commit, NULL, NULL, 0200);

static void __exit faulty_exit(void)
{
	struct job *job, *next;

	list_for_each_entry_safe(job, next, &faulty_jobs, link)
		job->done(job);
}

module_exit(faulty_exit);
MODULE_DESCRIPTION("A driver with faults for kallsites to explain");
MODULE_LICENSE("GPL");
