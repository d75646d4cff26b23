// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

#include "hooks/private.h"
#include "notifier.h"
#include "record/merge.h"
#include "recording.h"
#include "stack/descriptors.h"
#include "stack/text.h"

static bool in_init_text(unsigned long ip, void *module)
{
	return within_module_init(ip - 1, module);
}

static bool in_text(unsigned long ip, void *module)
{
	return within_module(ip - 1, module);
}

static void forget_code(struct ks_profile *profile, bool (*gone)(unsigned long ip, void *module),
			struct module *module)
{
	/* From here on, a hook that still meets this code names it at once. */
	ks_text_remove(gone, module);
	ks_wait_for_hooks();
	ks_name_frames(&profile->stacks);
	ks_frames_drop(&profile->stacks.frames, gone, module);
	ks_forget_trails();
}

static int on_module(struct notifier_block *block, unsigned long state, void *arg)
{
	struct module *module = arg;
	struct ks_profile *profile;

	mutex_lock(&ks_lock);
	profile = ks_profile_locked();
	if (profile) {
		/* On arrival too: asynchronous work can outlast the other two notices. */
		forget_code(profile, state == MODULE_STATE_LIVE ? in_init_text : in_text, module);
		if (state == MODULE_STATE_COMING) {
			ks_restore_frames(&profile->stacks, module);
			ks_text_add(module);
			ks_private_pools_attach();
		} else if (state == MODULE_STATE_GOING) {
			ks_recording_drop_pools(module);
			ks_retire_module(profile, module->name, ks_recording_follow_sites);
		}
	}
	mutex_unlock(&ks_lock);
	return NOTIFY_OK;
}

static struct notifier_block notifier = { .notifier_call = on_module };

int ks_notifier_init(void)
{
	return register_module_notifier(&notifier);
}

void ks_notifier_exit(void)
{
	unregister_module_notifier(&notifier);
}
