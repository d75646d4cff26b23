/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Plants objects for the scan to judge. Write "NAME COUNT" to the parameter `run`
 * to call planted_NAME() COUNT times. That function is the objects' call site.
 */
#ifndef PLANTED_H
#define PLANTED_H

#include <linux/list.h>
#include <linux/slab.h>

/* Tests look for this in the reports, where it must not be. */
#define PLANTED_SECRET "planted-secret"

/* A request that leaves the second half of its slot unused. */
#define PLANTED_SLOT	512
#define PLANTED_SHORT	(PLANTED_SLOT / 2 + 1)

struct planted {
	struct list_head link;
	void *child;
	char text[104];
};

struct planted_op {
	const char *name;
	void (*plant)(void);
};

#define PLANTED_OP(name) { #name, planted_##name }

extern const struct planted_op planted_lost_ops[], planted_held_ops[], planted_thread_ops[];
extern const struct planted_op planted_disguised_ops[], planted_owned_ops[];

int planted_lost_init(void);
void planted_lost_exit(void);
int planted_held_init(void);
void planted_held_exit(void);
void planted_disguised_exit(void);
void planted_owned_exit(void);
void planted_threads_exit(void);

static __always_inline struct planted *planted_new(void)
{
	struct planted *object = kzalloc(sizeof(*object), GFP_KERNEL | __GFP_NOFAIL);

	strscpy(object->text, PLANTED_SECRET, sizeof(object->text));
	return object;
}

/* Put a new object at the front of a chain. */
static __always_inline void planted_push(void **chain)
{
	struct planted *object = planted_new();

	object->child = *chain;
	*chain = object;
}

/* The last word of a slot of @bytes, which KASAN may count as out of bounds. */
static noinline __no_sanitize_address __maybe_unused void *planted_slot_end(void *slot, size_t bytes)
{
	return *(void **)(slot + bytes - sizeof(void *));
}

static noinline __no_sanitize_address __maybe_unused void planted_set_slot_end(void *slot, size_t bytes,
									       void *word)
{
	OPTIMIZER_HIDE_VAR(slot);
	*(void **)(slot + bytes - sizeof(void *)) = word;
}

static inline void planted_free_chain(struct planted *object)
{
	while (object) {
		struct planted *next = object->child;

		kfree(object);
		object = next;
	}
}

#endif /* PLANTED_H */
