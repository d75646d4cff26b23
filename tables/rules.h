/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The rules that turn a stack into a context: how deep it goes, how much of a
 * direct recursion it keeps, and which neighbouring frames fold into one.
 * These are pure functions, for any context.
 */
#ifndef KS_RULES_H
#define KS_RULES_H

#include "contexts.h"

#define KS_MAX_PATTERNS 32
#define KS_MAX_TEXT 255

/**
 * struct ks_pattern - a glob, with the number that it stands for
 * @start: where the glob is in the list's text
 * @value: a depth, a count or a group
 * @module: match the frame's module, not its function
 */
struct ks_pattern {
	u8 start;
	u8 value;
	bool module;
};

/* Holds no pointers, so that it can be copied. */
struct ks_patterns {
	unsigned int count;
	struct ks_pattern items[KS_MAX_PATTERNS];
	char text[KS_MAX_TEXT + 1];
};

/**
 * struct ks_rules - what a context keeps
 * @depth: frames in all, 1 to %KS_MAX_DEPTH
 * @recursion: frames of a run in one function; 0 keeps all
 * @depths: in place of @depth, frames from the innermost match outwards
 * @recursions: in place of @recursion
 * @groups: of neighbours with the same value, only the innermost is kept
 */
struct ks_rules {
	unsigned int depth;
	unsigned int recursion;
	struct ks_patterns depths;
	struct ks_patterns recursions;
	struct ks_patterns groups;
};

/* If not, the frames need no names. */
static inline bool ks_rules_use_names(const struct ks_rules *rules)
{
	return rules->recursion || rules->depths.count || rules->recursions.count ||
	       rules->groups.count;
}

/* These return the first pattern that matches, or NULL. */
const struct ks_pattern *ks_match_name(const struct ks_patterns *patterns, const char *name);
const struct ks_pattern *ks_match_frame(const struct ks_patterns *patterns,
					const struct ks_frame *frame);

unsigned int ks_rules_apply(const struct ks_rules *rules, struct ks_frame *const *stack,
			    unsigned int count, struct ks_context *context);

#endif /* KS_RULES_H */
