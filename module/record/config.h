/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The settings in force. A config never changes once it is published; a new one
 * takes its place, under ks_lock.
 */
#ifndef KS_CONFIG_H
#define KS_CONFIG_H

#include <linux/jump_label.h>
#include <linux/rcupdate.h>

#include "kallsites.h"
#include "tables/rules.h"

enum ks_kind {
	KS_SLAB,
	KS_PAGE,
	KS_VMALLOC,
	KS_PERCPU,
	KS_KINDS,
	/* Only a bit of `track`. Its sites are of the kind KS_PAGE, and reclaimable. */
	KS_USER = KS_KINDS,
};

/* A site's memory is kept by a pool, so its stack only made that pool grow. */
enum ks_pool_kind {
	KS_POOL_NONE,
	KS_POOL_PAGE_FRAG,
	KS_POOL_PAGE_POOL,
	KS_POOL_MEMPOOL,
	KS_POOL_DMA_POOL,
	KS_POOL_PRIVATE,
};

/* How a site came by user pages that it did not allocate; see review/taken.h. */
enum ks_taken {
	KS_TAKEN_NONE,
	KS_TAKEN_PINNED,
	KS_TAKEN_SHMEM,		/* from a user's file */
	KS_TAKEN_BUFFER,	/* from a shmem file that a driver made */
	KS_TAKEN_STRANDED,	/* it did allocate them, as user pages, and unseen code keeps them */
};

#define KS_MAX_POOLS 4

/**
 * struct ks_pool_rule - how to see the pieces of a driver's private pool
 * @alloc: where the name of the function that returns a piece is in the text
 * @free: likewise, for the one that takes it back
 * @size_argument: of @alloc, from 1; 0 if every piece has @size bytes
 * @size_in_field: that argument points to a struct, which has 32 bits of size at the offset @size
 * @piece_argument: of @free, from 1
 * @size: see above
 */
struct ks_pool_rule {
	u8 alloc;
	u8 free;
	u8 size_argument;
	bool size_in_field;
	u8 piece_argument;
	u32 size;
};

struct ks_pool_rules {
	unsigned int count;
	struct ks_pool_rule items[KS_MAX_POOLS];
	char text[KS_MAX_TEXT + 1];
};

enum ks_split {
	KS_SPLIT_NONE,
	KS_SPLIT_TASK,
	KS_SPLIT_CGROUP,
};

/* The settings that are kept as they were written. */
enum ks_text_setting {
	KS_TEXT_NONE,
	KS_TEXT_FILTER_MODULE,
	KS_TEXT_FILTER_FUNCTION,
	KS_TEXT_FILTER_CACHE,
	KS_TEXT_FILTER_SIZE,
	KS_TEXT_FILTER_CGROUP,
	KS_TEXT_DEPTH_RULES,
	KS_TEXT_RECURSION_RULES,
	KS_TEXT_GROUPS,
	KS_TEXT_POOLS,
	KS_TEXTS
};

/* What the self-test has found. */
struct ks_selftest {
	unsigned int tried_kinds;
	unsigned int failed_kinds;	/* which are never tracked */
	bool walk_failed;		/* so the kernel's unwinder does every walk */
	unsigned int passed;
	unsigned int not_run;
	unsigned int microseconds;
};

/* docs/reference.md describes the settings. */
struct ks_config {
	/* Derived when the config is applied, for the hooks. */
	unsigned int active;	/* @track while recording, else 0 */
	unsigned int quick;	/* @active, unless a setting needs more than a trail */
	bool named;		/* a filter or rule needs the names of frames */
	unsigned int parity;	/* differs from that of the config before */

	struct ks_selftest selftest;
	bool records_own;	/* during the self-test, and only of the kinds on trial */

	bool recording;
	unsigned int track;
	unsigned int sample;
	unsigned int verify_stacks;
	unsigned int split;
	unsigned int filter_pid;
	unsigned int interval;
	unsigned int min_age;
	unsigned int max_retainers;
	unsigned int listed;
	unsigned long max_memory;
	unsigned long min_size;
	unsigned long max_size;
	u64 cgroup_id;
	struct ks_patterns filter_module;
	struct ks_patterns filter_function;
	struct ks_patterns filter_cache;
	struct ks_rules rules;
	struct ks_pool_rules pools;
	char texts[KS_TEXTS][KS_MAX_TEXT + 1];
};

extern const struct ks_config __rcu *ks_config;
DECLARE_STATIC_KEY_FALSE(ks_sampling);
extern const char *const ks_kind_names[KS_USER + 1];
extern const char *const ks_taken_names[KS_TAKEN_STRANDED + 1];
extern const char *const ks_pool_names[KS_POOL_PRIVATE + 1];

/* Under ks_lock. A copy of the config in force, to be changed and applied, or just left. */
struct ks_config *ks_config_draft(void);
void ks_config_set_defaults(struct ks_config *draft);

/* Whether a filter looks at more than the stack and the cache. */
static inline bool ks_config_selects(const struct ks_config *config)
{
	return config->filter_pid || config->cgroup_id || config->min_size ||
	       config->max_size != ULONG_MAX;
}

static inline bool ks_config_filters(const struct ks_config *config)
{
	return config->filter_module.count || config->filter_function.count ||
	       config->filter_cache.count || ks_config_selects(config);
}

static inline bool ks_config_omits(const struct ks_config *config)
{
	return !config->recording || ks_config_filters(config);
}

static inline const struct ks_config *ks_config_locked(void)
{
	return rcu_dereference_protected(ks_config, lockdep_is_held(&ks_lock));
}

#endif /* KS_CONFIG_H */
