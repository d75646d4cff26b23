// SPDX-License-Identifier: GPL-2.0
#include <linux/oom.h>

#include "kernel/compat.h"
#include "log.h"
#include "text.h"

#define QUIET_SECONDS 60

/* A storm calls the killer many times a second. Only a large rise in kernel memory is news. */
static bool is_due(const struct ks_ram_shares *ram)
{
	static time64_t quiet_until;
	static s64 logged;

	if (ks_now() < quiet_until && ram->unreclaimable < logged + ram->total / 8)
		return false;
	quiet_until = ks_now() + QUIET_SECONDS;
	logged = ram->unreclaimable;
	return true;
}

/* Under the kernel's oom_lock. It does not call this for a cgroup that is at its limit. */
static int on_oom(struct notifier_block *block, unsigned long unused, void *freed)
{
	static struct ks_log log;

	/* A balloon or a driver has given pages back, so nothing will be killed. */
	if (*(unsigned long *)freed)
		return NOTIFY_DONE;
	ks_ram_shares_read(&log.ram);
	if (is_due(&log.ram))
		ks_log_write(&log, "out of memory");
	return NOTIFY_DONE;
}

/* It can interrupt on_oom(), so it has memory of its own. */
static int on_panic(struct notifier_block *block, unsigned long unused, void *message)
{
	static struct ks_log log;

	ks_ram_shares_read(&log.ram);
	ks_log_write(&log, "at the panic");
	return NOTIFY_DONE;
}

/* Last, to see what the others have freed. */
static struct notifier_block oom_notifier = { .notifier_call = on_oom, .priority = INT_MIN };
static struct notifier_block panic_notifier = { .notifier_call = on_panic };

/* These fail only for a block that is on its list already. */
void ks_log_init(void)
{
	register_oom_notifier(&oom_notifier);
	atomic_notifier_chain_register(&panic_notifier_list, &panic_notifier);
}

void ks_log_exit(void)
{
	atomic_notifier_chain_unregister(&panic_notifier_list, &panic_notifier);
	unregister_oom_notifier(&oom_notifier);
}
