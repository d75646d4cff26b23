// SPDX-License-Identifier: GPL-2.0
#include "books.h"
#include "config.h"
#include "moves.h"
#include "probes.h"

#define ALL_KINDS (BIT(KS_KINDS) - 1)

DEFINE_MUTEX(ks_lock);
/* On for as long as any hook can see a config that samples. */
DEFINE_STATIC_KEY_FALSE(ks_sampling);

const char *const ks_kind_names[] = { "slab", "page", "vmalloc", "percpu", "user" };

/* One is in force, and the other is the draft. */
static struct ks_config configs[2] = { {
	.recording = true,
	.track = ALL_KINDS,
	.interval = 10,
	.min_age = 2,
	.max_retainers = 8,
	.max_size = ULONG_MAX,
	.rules.depth = 32,
} };

const struct ks_config __rcu *ks_config = RCU_INITIALIZER(&configs[0]);

struct ks_config *ks_config_draft(void)
{
	const struct ks_config *now = ks_config_locked();
	struct ks_config *draft = &configs[!now->parity];

	*draft = *now;
	draft->parity = !now->parity;
	return draft;
}

/* On failure nothing has changed. */
int ks_config_apply(struct ks_config *draft)
{
	unsigned int old_track = ks_config_locked()->track;
	struct ks_books *books = ks_books_locked();
	int err;

	draft->active = books && draft->recording ? draft->track : 0;
	/* Some user pages are known only by their stacks. */
	if (draft->active & BIT(KS_USER))
		draft->active |= BIT(KS_PAGE);
	draft->quick = draft->split || draft->verify_stacks || ks_config_selects(draft) ?
		       0 : draft->active;
	WRITE_ONCE(ks_budget.limit, draft->max_memory);
	if (!books) {
		rcu_assign_pointer(ks_config, draft);
		return 0;
	}

	err = ks_probes_attach(draft->track);
	if (err) {
		ks_probes_detach_except(old_track);
		return err;
	}
	if (ks_config_omits(draft) || ks_config_omits(ks_config_locked()) ||
	    draft->track & ~old_track)
		ks_books_note_gap(books);
	else if (old_track & ~draft->track)
		books->breaks++;
	if (!draft->sample && ks_config_locked()->sample)
		ks_sieve_open(&books->sieve);
	if (draft->sample && !static_key_enabled(&ks_sampling)) {
		static_branch_enable(&ks_sampling);
		synchronize_rcu();
	}
	rcu_assign_pointer(ks_config, draft);
	synchronize_rcu();
	if (!draft->sample)
		static_branch_disable(&ks_sampling);
	/* Before the next draft brings the old parity back. */
	ks_forget_trails();

	ks_probes_detach_except(draft->track);
	if (old_track & ~draft->track)
		ks_forget_kinds(books, old_track & ~draft->track);
	return 0;
}
