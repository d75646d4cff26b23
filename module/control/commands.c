// SPDX-License-Identifier: GPL-2.0
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>

#include "commands.h"
#include "input.h"
#include "record/profile.h"
#include "recording.h"
#include "scan/scan.h"
#include "survey/survey.h"

#define COMMANDS "start, stop, reset, baseline, survey or scan"

enum command { START, STOP, RESET, BASELINE, SURVEY, SCAN };

static const char *const names[] = { "start", "stop", "reset", "baseline", "survey", "scan" };

static int reset_profile(void)
{
	int err = ks_recording_reset();

	if (err)
		pr_err_ratelimited("no memory to reset: close open reports, or raise max_memory\n");
	return err;
}

static int run_locked(enum command command)
{
	struct ks_profile *profile = ks_profile_locked();
	struct ks_config *draft;

	if (command == START || command == STOP) {
		draft = ks_config_draft();
		draft->recording = command == START;
		return ks_config_apply(draft);
	}
	/* Before we have loaded, there is nothing to forget or to measure from. */
	if (!profile)
		return 0;
	if (command == RESET)
		return reset_profile();
	ks_recording_review();
	ks_profile_baseline(profile);
	return 0;
}

int ks_command(const char *input)
{
	int command = -EINVAL, err;
	char text[KS_TEXT_SIZE];

	if (ks_input_trim(text, input))
		command = match_string(names, ARRAY_SIZE(names), text);
	if (command < 0)
		return ks_input_refuse("command", input, COMMANDS);
	if (command == SURVEY)
		return ks_survey();
	if (command == SCAN)
		return ks_scan();

	mutex_lock(&ks_lock);
	err = run_locked(command);
	mutex_unlock(&ks_lock);
	return err;
}

int ks_commands_show(char *buffer, size_t size)
{
	bool recording;

	mutex_lock(&ks_lock);
	recording = ks_config_locked()->recording;
	mutex_unlock(&ks_lock);
	return scnprintf(buffer, size, "commands: " COMMANDS "\nstate: %s\n",
			 recording ? "recording" : "stopped");
}

/* Lockdown forbids writes to debugfs, but not to parameters. */
static int set_control(const char *input, const struct kernel_param *param)
{
	int err;

	/* As an open debugfs file does, keep rmmod away. */
	if (!try_module_get(THIS_MODULE))
		return -ENODEV;
	/* A scan is long, and the other parameters should not wait for it. */
	kernel_param_unlock(THIS_MODULE);
	err = ks_command(input);
	kernel_param_lock(THIS_MODULE);
	module_put(THIS_MODULE);
	return err;
}

static int get_control(char *buffer, const struct kernel_param *param)
{
	return ks_commands_show(buffer, PAGE_SIZE);
}

static const struct kernel_param_ops control_ops = { .set = set_control, .get = get_control };
module_param_cb(control, &control_ops, NULL, 0600);
MODULE_PARM_DESC(control, "Takes a command: " COMMANDS);
