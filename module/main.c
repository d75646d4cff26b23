// SPDX-License-Identifier: GPL-2.0
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/mm.h>
#include <linux/module.h>
#include <linux/security.h>
#include <linux/sizes.h>

#include "control/log/log.h"
#include "control/notifier.h"
#include "control/recording.h"
#include "control/selftest.h"
#include "control/worker.h"
#include "debugfs/files.h"
#include "hooks/probes.h"
#include "kernel/slub.h"
#include "record/record.h"
#include "stack/symbols.h"
#include "stack/text.h"
#include "stack/walk.h"

struct ks_budget ks_budget;
DEFINE_MUTEX(ks_lock);

static unsigned long default_max_memory(void)
{
	unsigned long ram = totalram_pages() << PAGE_SHIFT;

	return max3(ram / 32, min_t(unsigned long, ram / 8, SZ_128M), (unsigned long)SZ_16M);
}

/* The budget needs its limit before anything else is allocated. */
static int __init start_recording(void)
{
	struct ks_config *draft;
	int err;

	mutex_lock(&ks_lock);
	draft = ks_config_draft();
	if (!draft->max_memory)
		draft->max_memory = default_max_memory();
	ks_record_init();
	err = ks_config_apply(draft) ?: ks_stack_init() ?: ks_symbols_init() ?: ks_text_init() ?:
	      ks_recording_reset() ?: ks_selftest();
	if (err == -ENOMEM)
		pr_err("out of memory, with max_memory at %lu\n", ks_budget.limit);
	mutex_unlock(&ks_lock);
	return err;
}

/* Also undoes any part of start_recording(). */
static void stop_recording(void)
{
	mutex_lock(&ks_lock);
	ks_recording_end();
	ks_text_exit();
	mutex_unlock(&ks_lock);
	ks_symbols_exit();
	ks_stack_exit();
}

static int __init kallsites_init(void)
{
	int err;

	/* The kernel does not ask a module's probes, so we ask for it. */
	if (security_locked_down(LOCKDOWN_KPROBES) || security_locked_down(LOCKDOWN_TRACEFS)) {
		pr_err("lockdown forbids tracing on this kernel; see kernel_lockdown(7)\n");
		return -EPERM;
	}
	err = ks_slub_init() ?: ks_worker_start();
	if (err)
		return err;
	err = ks_notifier_init();
	if (err)
		goto stop_worker;
	err = start_recording() ?: ks_files_create();
	if (!err) {
		ks_log_init();
		return 0;
	}

	stop_recording();
	ks_notifier_exit();
stop_worker:
	ks_worker_stop();
	rcu_barrier();
	ks_probes_exit();
	return err;
}

static void __exit kallsites_exit(void)
{
	ks_log_exit();
	ks_files_remove();
	stop_recording();
	ks_notifier_exit();
	ks_worker_stop();
	rcu_barrier();
	WARN_ON(atomic_long_read(&ks_budget.used));
	ks_probes_exit();
}

module_init(kallsites_init);
module_exit(kallsites_exit);
MODULE_DESCRIPTION("Shows which call stacks own kernel memory, and who keeps it alive");
MODULE_LICENSE("GPL");
