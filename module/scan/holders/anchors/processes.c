// SPDX-License-Identifier: GPL-2.0
#include <linux/cgroup.h>
#include <linux/cred.h>
#include <linux/fdtable.h>
#include <linux/fs_struct.h>
#include <linux/ipc_namespace.h>
#include <linux/kasan.h>
#include <linux/nsproxy.h>
#include <linux/pid_namespace.h>
#include <linux/sched/signal.h>
#include <linux/time_namespace.h>
#include <linux/user_namespace.h>
#include <linux/utsname.h>
#include <net/net_namespace.h>

#include "anchors.h"
#include "kernel/compat.h"
#include "kernel/structs/page_tables.h"
#include "scan/holders/spread.h"
#include "scan/holders/unrecorded.h"
#include "things.h"

struct table_walk {
	struct ks_claims *claims;
	u32 step;
};

unsigned int ks_list_tasks(struct ks_task *tasks, unsigned int room)
{
	struct task_struct *process, *task;
	unsigned int count = 0;

	guard(rcu)();
	for_each_process_thread(process, task)
		if (count++ < room)
			tasks[count - 1].task = kasan_reset_tag(task);
	return count;
}

/* 0 if the task has been reaped. Its memory may be anyone's by now, and must not be shown. */
static pid_t pid_of(const struct ks_claims *claims, const struct task_struct *task)
{
	pid_t pid = ks_peek_value(claims->ram, &task->tgid);

	if (pid <= 0 || pid > PID_MAX_LIMIT || !ks_peek_pointer(claims->ram, &task->thread_pid))
		return 0;
	return ks_peek_slot(claims->ram, (unsigned long)task).cache ==
	       ks_peek_slot(claims->ram, (unsigned long)kasan_reset_tag(current)).cache ? pid : 0;
}

static u32 process_step(struct ks_claims *claims, const struct task_struct *task, pid_t pid)
{
	const struct task_struct *leader = ks_peek_pointer(claims->ram, &task->group_leader);
	char comm[TASK_COMM_LEN];
	struct ks_holder *holder;
	u32 step;

	ks_peek_string(claims->ram, comm, sizeof(comm), leader->comm);
	if (pid_of(claims, leader) != pid)
		return KS_SHARED;
	step = ks_holder_step(claims->paths, KS_HOLDER_PROCESS, "process %s/%d", comm, pid);
	if (step != KS_SHARED) {
		holder = ks_holder_of(claims->paths, step);
		holder->pid = pid;
		holder->comm = ks_paths_label(claims->paths, comm);
		holder->cgroup = ks_paths_label(claims->paths, ks_task_cgroup(claims, task));
	}
	return step;
}

/* Claim what the pointer at @place points to, and return that pointer. */
static void *anchor_field(struct ks_claims *claims, u32 step, const void *place)
{
	void *pointer = ks_peek_pointer(claims->ram, place);

	ks_anchor(claims, step, KS_PROCESS, pointer, 0);
	return pointer;
}

static void enter(struct ks_claims *claims, u32 step, const struct ns_common *ns)
{
	struct ks_thing *thing = ks_keep(claims, KS_NAMESPACE, ns, step);

	if (thing)
		thing->used = true;
}

/* @place has a pointer to a namespace, whose ns_common is at @offset. */
static void enter_at(struct ks_claims *claims, u32 step, const void *place, size_t offset)
{
	void *namespace = ks_peek_pointer(claims->ram, place);

	if (namespace)
		enter(claims, step, namespace + offset);
}

static void enter_namespaces(struct ks_claims *claims, u32 step, const struct nsproxy *proxy,
			     const struct cred *cred)
{
	enter(claims, step,
	      ks_mnt_ns_common(claims->ram, ks_peek_pointer(claims->ram, &proxy->mnt_ns)));
	enter_at(claims, step, &proxy->net_ns, offsetof(struct net, ns));
	enter_at(claims, step, &proxy->ipc_ns, offsetof(struct ipc_namespace, ns));
	enter_at(claims, step, &proxy->uts_ns, offsetof(struct uts_namespace, ns));
	enter_at(claims, step, &proxy->pid_ns_for_children, offsetof(struct pid_namespace, ns));
	enter_at(claims, step, &proxy->time_ns, offsetof(struct time_namespace, ns));
	enter_at(claims, step, &proxy->cgroup_ns, offsetof(struct cgroup_namespace, ns));
	enter_at(claims, step, &cred->user_ns, offsetof(struct user_namespace, ns));
}

/* Claim pages that hold no pointer of interest, so that they are not read. */
static void anchor_unread(struct ks_claims *claims, u32 step, struct ks_object *object)
{
	ks_anchor_object(claims, step, KS_PROCESS, object)->pending = false;
}

static bool anchor_page_table(unsigned long table, void *arg)
{
	const struct table_walk *walk = arg;
	struct ks_object *object = ks_held_at(walk->claims, (void *)table);

	if (!ks_claims_yield(walk->claims))
		return false;
	if (!object)
		return ks_charge_page(walk->claims, walk->step, table);
	if (ks_claim_of(walk->claims, object)->step)
		return false;
	anchor_unread(walk->claims, walk->step, object);
	return true;
}

static void anchor_memory(struct ks_claims *claims, u32 step, const struct task_struct *task)
{
	void *stack = ks_peek_pointer(claims->ram, &task->stack);
	struct ks_object *object = ks_held_at(claims, stack);
	struct mm_struct *mm = anchor_field(claims, step, &task->mm);

	if (object)
		anchor_unread(claims, step, object);
	else if (stack)
		ks_count_pages(claims, ks_text_step(claims, step, "stacks"),
			       THREAD_SIZE / PAGE_SIZE);
	if (mm)
		ks_walk_page_tables(claims->ram, mm, anchor_page_table,
				    &(struct table_walk){
					    claims, ks_text_step(claims, step, "page tables") });
}

static void keep_mount(struct ks_claims *claims, u32 step, const struct path *path)
{
	ks_keep(claims, KS_MOUNT, ks_real_mount(ks_peek_pointer(claims->ram, &path->mnt)), step);
}

static void anchor_task(struct ks_claims *claims, u32 step, const struct task_struct *task)
{
	struct nsproxy *proxy = anchor_field(claims, step, &task->nsproxy);
	struct fs_struct *fs = anchor_field(claims, step, &task->fs);
	struct cred *cred = anchor_field(claims, step, &task->real_cred);

	ks_anchor(claims, step, KS_PROCESS, task, sizeof(*task));
	anchor_field(claims, step, &task->thread_pid);
	anchor_field(claims, step, &task->signal);
	anchor_field(claims, step, &task->sighand);
#ifdef CONFIG_CGROUPS
	anchor_field(claims, step, &task->cgroups);
#endif
	anchor_memory(claims, step, task);
	if (proxy)
		enter_namespaces(claims, step, proxy, cred);
	if (fs) {
		keep_mount(claims, step, &fs->root);
		keep_mount(claims, step, &fs->pwd);
	}
}

typedef void files_visit_t(struct ks_claims *claims, u32 process, struct files_struct *files);

/* The threads of a process most often share theirs. */
static void visit_files(struct ks_claims *claims, const struct ks_task *tasks, unsigned int count,
			files_visit_t *visit)
{
	struct files_struct *files, *before = NULL;
	unsigned int i;

	for (i = 0; i < count && ks_claims_yield(claims); i++, before = files) {
		files = ks_peek_pointer(claims->ram, &tasks[i].task->files);
		if (files && tasks[i].step &&
		    (files != before || tasks[i].step != tasks[i - 1].step))
			visit(claims, tasks[i].step, files);
	}
}

void ks_anchor_processes(struct ks_claims *claims, struct ks_task *tasks, unsigned int count)
{
	pid_t pid, before = 0;
	unsigned int i;

	for (i = 0; i < count && ks_claims_yield(claims); i++, before = pid) {
		const struct task_struct *task = tasks[i].task;

		pid = pid_of(claims, task);
		if (!pid)
			continue;
		tasks[i].step = pid == before ? tasks[i - 1].step : process_step(claims, task, pid);
		anchor_task(claims, tasks[i].step, task);
	}
	visit_files(claims, tasks, count, ks_anchor_files);
	visit_files(claims, tasks, count, ks_follow_files);
}

void ks_read_stack(struct ks_claims *claims, const struct ks_task *task)
{
	unsigned long stack = (unsigned long)ks_peek_pointer(claims->ram, &task->task->stack);
	unsigned long sp = (unsigned long)ks_peek_pointer(claims->ram, &ks_saved_sp(task->task));
	unsigned long word;

	/* In the struct of a task that has gone, the two can be anything. */
	if (!task->step || task->task == kasan_reset_tag(current) || sp - stack >= THREAD_SIZE ||
	    !ks_peek_at(claims->ram, &word, (void *)sp, sizeof(word)))
		return;
	claims->referrer = (struct ks_referrer){
		.step = ks_text_step(claims, task->step, "stacks"),
		.origin = KS_PROCESS,
		.span = { stack, THREAD_SIZE },
	};
	ks_spread_from(claims, sp, stack + THREAD_SIZE, 0);
}
