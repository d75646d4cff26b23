// SPDX-License-Identifier: GPL-2.0
#include <linux/glob.h>
#include <linux/string.h>

#include "rules.h"

static const struct ks_pattern *match(const struct ks_patterns *patterns, const char *name,
				      const char *module)
{
	unsigned int i;

	for (i = 0; i < patterns->count; i++) {
		const struct ks_pattern *pattern = &patterns->items[i];
		const char *subject = pattern->module ? module : name;

		if (subject && glob_match(patterns->text + pattern->start, subject))
			return pattern;
	}
	return NULL;
}

const struct ks_pattern *ks_match_name(const struct ks_patterns *patterns, const char *name)
{
	return match(patterns, name, NULL);
}

const struct ks_pattern *ks_match_frame(const struct ks_patterns *patterns,
					const struct ks_frame *frame)
{
	return match(patterns, frame->function->text, frame->module ? frame->module->text : NULL);
}

/**
 * ks_rules_apply() - choose the frames of a context
 * @rules: what to keep
 * @stack: innermost first
 * @count: frames in @stack
 * @context: its frames and depth are set
 *
 * Return: how many frames of @stack decided the result. That is @count + 1 if a
 * longer stack could have given another.
 */
unsigned int ks_rules_apply(const struct ks_rules *rules, struct ks_frame *const *stack,
			    unsigned int count, struct ks_context *context)
{
	const struct ks_pattern *depth_rule = NULL, *group = NULL;
	unsigned int i, depth = rules->depth, run = 0;

	if (!ks_rules_use_names(rules)) {
		context->depth = min(count, depth);
		memcpy(context->frames, stack, context->depth * sizeof(*stack));
		return min(count + 1, depth);
	}

	context->depth = 0;
	for (i = 0; i < count; i++) {
		const struct ks_pattern *inner_group = group, *recursion_rule;
		unsigned int recursion;

		run = i && stack[i]->function == stack[i - 1]->function &&
		      stack[i]->module == stack[i - 1]->module ? run + 1 : 1;
		recursion_rule = ks_match_frame(&rules->recursions, stack[i]);
		recursion = recursion_rule ? recursion_rule->value : rules->recursion;
		if (recursion && run > recursion)
			continue;

		group = ks_match_frame(&rules->groups, stack[i]);
		if (group && inner_group && group->value == inner_group->value)
			continue;

		if (!depth_rule) {
			depth_rule = ks_match_frame(&rules->depths, stack[i]);
			if (depth_rule)
				depth = min_t(u32, context->depth + depth_rule->value, KS_MAX_DEPTH);
		}
		context->frames[context->depth++] = stack[i];
		if (context->depth >= depth)
			break;
	}
	return i + 1;
}
