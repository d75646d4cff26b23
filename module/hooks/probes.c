// SPDX-License-Identifier: GPL-2.0
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include "kernel/tracing/returns.h"
#include "probes.h"
#include "record/record.h"

/* Returns that one probe can wait for. In a shortage, many tasks sleep in an allocator. */
#define MAX_PENDING 1024

static struct ks_probe *const lists[KS_KINDS] = {
	[KS_SLAB]	= ks_slab_probes,
	[KS_PAGE]	= ks_page_probes,
	[KS_VMALLOC]	= ks_vmalloc_probes,
	[KS_PERCPU]	= ks_percpu_probes,
};

static unsigned long missed_by_detached;

static struct ks_probe *next_probe(struct ks_probe *probe, unsigned int *kind)
{
	if (probe[1].name)
		return probe + 1;
	return ++*kind < KS_KINDS ? lists[*kind] : NULL;
}

#define for_each_probe(probe, kind) \
	for (kind = 0, probe = lists[0]; probe; probe = next_probe(probe, &(kind)))

unsigned int ks_probes_kinds(unsigned int track)
{
	return track & BIT(KS_USER) ? (track & ~BIT(KS_USER)) | BIT(KS_PAGE) : track;
}

static bool wanted(unsigned int track, enum ks_kind kind)
{
	return ks_probes_kinds(track) & BIT(kind);
}

/* Those of pages, the page cache and per-CPU memory are not exported. */
static void match_tracepoint(struct tracepoint *tracepoint, void *arg)
{
	struct ks_probe *probe = arg;

	if (!strcmp(tracepoint->name, probe->name))
		probe->tracepoint = tracepoint;
}

static int attach_tracepoint(struct ks_probe *probe)
{
	for_each_kernel_tracepoint(match_tracepoint, probe);
	if (!probe->tracepoint)
		return -ENOENT;
	return tracepoint_probe_register(probe->tracepoint, probe->on_event, NULL);
}

/*
 * A network interrupt that refills its buffers during another return probe would
 * be skipped. So we leave the kprobe disabled, and call its handler, which hooks
 * the return, from ftrace. That nests, except in NMIs and breakpoint handlers.
 */
static void catch_return(struct ks_probe *probe, struct pt_regs *regs)
{
	if (unlikely(in_nmi()))
		ks_record_drop(KS_DROP_NMI);
	else if (!probe->needless || !probe->needless(regs))
		probe->kretprobe.kp.pre_handler(&probe->kretprobe.kp, regs);
}

static void enter_function(unsigned long ip, unsigned long caller, struct ftrace_ops *ops,
			   struct ftrace_regs *regs)
{
	struct ks_fentry *hook;

	preempt_disable_notrace();
	hook = ks_fentry_at(container_of(ops, struct ks_fentry_set, ops), ip);
	if (hook) {
		struct ks_probe *probe = container_of(hook, struct ks_probe, fentry);

		if (probe->on_entry)
			probe->on_entry(regs);
		else
			catch_return(probe, ftrace_get_regs(regs));
	}
	preempt_enable_notrace();
}

static KS_DEFINE_FENTRY_SET(entries, enter_function, 0);
static KS_DEFINE_FENTRY_SET(returns, enter_function, FTRACE_OPS_FL_SAVE_REGS);

static struct ks_fentry_set *set_of(const struct ks_probe *probe)
{
	return probe->on_entry ? &entries : &returns;
}

#ifdef CONFIG_KRETPROBE_ON_RETHOOK
static __always_inline void leave_function(struct rethook_node *node, struct kretprobe *kretprobe,
					   struct pt_regs *regs)
{
	kretprobe->handler(container_of(node, struct kretprobe_instance, node), regs);
}

KS_DEFINE_RETHOOK_HANDLER(on_rethook, leave_function);

/*
 * The kernel's handler for a kretprobe's rethook takes it that no kprobe is running:
 * it overwrites this CPU's kprobe status, and leaves current_kprobe NULL. We also
 * catch returns inside other kprobes, so our rethook gets a handler that does neither.
 */
static void bypass_kprobe_state(struct kretprobe *kretprobe)
{
	WRITE_ONCE(*(rethook_handler_t __force *)&kretprobe->rh->handler, on_rethook);
}
#else
static void bypass_kprobe_state(struct kretprobe *kretprobe)
{
}
#endif

/* Where the kernel hides a return address for good, these two go around the handlers. */
static int before_hiding(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct kretprobe *kretprobe = get_kretprobe(instance);

	/* It is NULL once the probe is being removed. */
	if (!kretprobe || container_of(kretprobe, struct ks_probe, kretprobe)->before(instance, regs))
		return 1;
	ks_note_return(kretprobe, regs);
	return 0;
}

static int after_hiding(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct kretprobe *kretprobe = get_kretprobe(instance);
	unsigned long ip = instruction_pointer(regs);

	if (!kretprobe)
		return 0;
	instruction_pointer_set(regs, ks_hidden_return(instance));
	container_of(kretprobe, struct ks_probe, kretprobe)->on_return(instance, regs);
	instruction_pointer_set(regs, ip);
	ks_forget_return(kretprobe, instance, regs);
	return 0;
}

/* What the kernel allocates for a return probe. */
static size_t pool_bytes(const struct ks_probe *probe)
{
	return MAX_PENDING * (sizeof(struct kretprobe_instance) + probe->data_size +
			      KS_KRETPROBE_RINGS * sizeof(void *));
}

static int register_return(struct ks_probe *probe)
{
	int err;

	probe->kretprobe = (struct kretprobe){
		.kp.symbol_name = probe->name,
		.kp.flags = KS_KPROBES_MISS_NESTED ? KPROBE_FLAG_DISABLED : 0,
		.entry_handler = KS_PROBES_ARE_TRANSPARENT ? probe->before : before_hiding,
		.handler = KS_PROBES_ARE_TRANSPARENT ? probe->on_return : after_hiding,
		.data_size = probe->data_size,
		.maxactive = MAX_PENDING,
	};
	if (!ks_budget_charge(&ks_budget, pool_bytes(probe)))
		return -ENOMEM;
	err = register_kretprobe(&probe->kretprobe);
	if (err) {
		ks_budget_refund(&ks_budget, pool_bytes(probe));
		return err;
	}
	if (KS_KPROBES_MISS_NESTED)
		bypass_kprobe_state(&probe->kretprobe);
	probe->fentry.address = (unsigned long)probe->kretprobe.kp.addr;
	return 0;
}

static bool uses_ftrace(const struct ks_probe *probe)
{
	return probe->on_entry || (probe->on_return && KS_KPROBES_MISS_NESTED);
}

static int attach_probe(struct ks_probe *probe)
{
	int err = 0;

	if (probe->on_event)
		err = attach_tracepoint(probe);
	else if (probe->on_return)
		err = register_return(probe);
	probe->attached = !err;
	if (!err && uses_ftrace(probe))
		err = ks_fentry_add(set_of(probe), &probe->fentry, probe->name);
	probe->absent = err == -ENOENT && probe->optional;
	if (probe->absent)
		return 0;
	if (err)
		pr_err("cannot attach to %s: %pe\n", probe->name, ERR_PTR(err));
	return err;
}

static unsigned long missed(const struct ks_probe *probe)
{
	if (!probe->attached || !probe->on_return)
		return 0;
	/* The kernel counts these with plain stores. */
	return data_race(probe->kretprobe.nmissed + probe->kretprobe.kp.nmissed);
}

/* After this and a grace period, neither a tracepoint nor ftrace calls the probe. */
static void silence(struct ks_probe *probe)
{
	if (probe->on_event)
		tracepoint_probe_unregister(probe->tracepoint, probe->on_event, NULL);
	else if (uses_ftrace(probe))
		ks_fentry_remove(set_of(probe), &probe->fentry);
}

static void release(struct ks_probe *probe)
{
	if (probe->on_return) {
		unregister_kretprobe(&probe->kretprobe);
		if (!KS_PROBES_ARE_TRANSPARENT)
			ks_forget_returns(&probe->kretprobe);
		missed_by_detached += missed(probe);
		ks_budget_refund(&ks_budget, pool_bytes(probe));
	}
	probe->attached = false;
}

int ks_probes_attach(unsigned int track)
{
	struct ks_probe *probe;
	unsigned int kind;
	int err = 0;

	for_each_probe(probe, kind)
		if (!err && !probe->attached && !probe->absent && wanted(track, kind))
			err = attach_probe(probe);
	return err;
}

static void wait_for_silence(void)
{
	ks_fentry_settle(&entries);
	ks_fentry_settle(&returns);
	tracepoint_synchronize_unregister();
	synchronize_rcu();
}

void ks_probes_detach_except(unsigned int track)
{
	struct ks_probe *probe;
	unsigned int kind;
	bool any = false;

	for_each_probe(probe, kind) {
		if (probe->attached && !wanted(track, kind)) {
			silence(probe);
			any = true;
		}
	}
	if (!any)
		return;
	wait_for_silence();
	for_each_probe(probe, kind)
		if (probe->attached && !wanted(track, kind))
			release(probe);
}

int ks_probes_attach_pair(struct ks_probe pair[2])
{
	return attach_probe(&pair[0]) ?: attach_probe(&pair[1]);
}

void ks_probes_detach_pair(struct ks_probe pair[2])
{
	struct ks_probe *probe;

	for (probe = pair; probe < pair + 2 && probe->attached; probe++)
		silence(probe);
	wait_for_silence();
	for (probe = pair; probe < pair + 2 && probe->attached; probe++)
		release(probe);
}

void ks_probes_exit(void)
{
	if (!entries.registered && !returns.registered)
		return;
	pr_err("ftrace has shut itself off and still calls this module, so the unload cannot end; all else is released\n");
	for (;;) {
		ks_set_idle_for_good();
		schedule();
	}
}

unsigned long ks_probes_missed(void)
{
	unsigned long total = missed_by_detached;
	struct ks_probe *probe;
	unsigned int kind, pool;

	for_each_probe(probe, kind)
		total += missed(probe);
	for (pool = 0; pool < KS_MAX_POOLS; pool++)
		total += missed(&ks_private_probes[pool][0]) + missed(&ks_private_probes[pool][1]);
	return total;
}

bool ks_probes_disarmed(void)
{
	struct ks_probe *probe;
	unsigned int kind;

	for_each_probe(probe, kind)
		if (probe->attached && probe->on_return && !uses_ftrace(probe) &&
		    !ks_kprobe_is_armed(&probe->kretprobe.kp))
			return true;
	return false;
}

int ks_probes_simulate(const char *function, void *argument, void *result)
{
	struct kretprobe_instance *instance;
	struct pt_regs regs = {};
	struct ks_probe *probe;
	unsigned int kind;

	for_each_probe(probe, kind)
		if (probe->attached && probe->on_return && !strcmp(probe->name, function))
			break;
	if (!probe)
		return -ENOENT;
	instance = kzalloc(sizeof(*instance) + probe->data_size, GFP_KERNEL | __GFP_NOWARN);
	if (!instance)
		return -ENOMEM;

	preempt_disable();
	ks_set_first_argument(&regs, (unsigned long)argument);
	if (!probe->before(instance, &regs)) {
		regs_set_return_value(&regs, (unsigned long)result);
		probe->on_return(instance, &regs);
	}
	preempt_enable();
	kfree(instance);
	return 0;
}
