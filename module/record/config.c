// SPDX-License-Identifier: GPL-2.0
#include "config.h"

#define ALL_KINDS (BIT(KS_KINDS) - 1)

/* On for as long as any hook can see a config that samples. */
DEFINE_STATIC_KEY_FALSE(ks_sampling);

const char *const ks_kind_names[] = { "slab", "page", "vmalloc", "percpu", "user" };
const char *const ks_taken_names[] = { "", "pinned", "shmem", "shmem", "pinned" };
const char *const ks_pool_names[] = { "", "page_frag", "page_pool", "mempool", "dma_pool", "private" };

#define DEFAULTS		\
	.recording = true,	\
	.track = ALL_KINDS,	\
	.interval = 10,		\
	.min_age = 2,		\
	.max_retainers = 8,	\
	.listed = 20,		\
	.max_size = ULONG_MAX,	\
	.rules.depth = 32

/* One is in force, and the other is the draft. */
static struct ks_config configs[2] = { { DEFAULTS } };

const struct ks_config __rcu *ks_config = RCU_INITIALIZER(&configs[0]);

struct ks_config *ks_config_draft(void)
{
	const struct ks_config *now = ks_config_locked();
	struct ks_config *draft = &configs[!now->parity];

	*draft = *now;
	draft->parity = !now->parity;
	return draft;
}

void ks_config_set_defaults(struct ks_config *draft)
{
	unsigned int parity = draft->parity;

	*draft = (struct ks_config){ DEFAULTS };
	draft->parity = parity;
}
