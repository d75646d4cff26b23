// SPDX-License-Identifier: GPL-2.0
#include <linux/sched.h>

#include "frames.h"

#define UNNAMED "(unnamed)"

struct ks_label ks_unnamed = { .length = sizeof(UNNAMED) - 1, .text = UNNAMED };

struct drop {
	bool (*gone)(unsigned long ip, void *arg);
	void *arg;
};

int ks_frames_init(struct ks_frames *frames, struct ks_arena *arena, u32 slots)
{
	return ks_index_init(&frames->index, arena, slots, 35, 50);
}

void ks_frames_destroy(struct ks_frames *frames)
{
	ks_index_destroy(&frames->index);
}

const struct ks_frame *ks_frames_of_name(struct ks_frames *frames, const struct ks_label *name)
{
	/* Pairs with the cmpxchg in push(). */
	u32 ref = smp_load_acquire(&name->frames);

	return ref ? ks_arena_at(frames->index.arena, ref) : NULL;
}

static void push(u32 *list, struct ks_frame *frame)
{
	u32 first = READ_ONCE(*list);

	do {
		frame->namesake = first;
	} while (!try_cmpxchg(list, &first, frame->ref));
}

static struct ks_frame *make(struct ks_arena *arena, const struct ks_frame *draft, u32 *list)
{
	u32 ref = ks_arena_take(arena, sizeof(*draft));
	struct ks_frame *frame;

	if (!ref)
		return NULL;
	frame = ks_arena_at(arena, ref);
	*frame = *draft;
	frame->ref = ref;
	push(list, frame);
	return frame;
}

/* Take a dropped descriptor of the draft's name, or else make one. */
static struct ks_frame *claim(struct ks_arena *arena, const struct ks_frame *draft)
{
	/* Pairs with the cmpxchg in push(). */
	u32 ref, first = smp_load_acquire(&draft->name->frames);
	struct ks_frame *frame;

	for (ref = first; ref; ref = frame->namesake) {
		frame = ks_arena_at(arena, ref);
		if (!READ_ONCE(frame->ip) && !cmpxchg(&frame->ip, 0, draft->ip)) {
			frame->step = draft->step;
			WRITE_ONCE(frame->flags, draft->flags);
			return frame;
		}
	}
	return make(arena, draft, &draft->name->frames);
}

static void release(struct ks_frame *frame)
{
	set_bit(KS_FRAME_DROPPED, &frame->flags);
	/* Pairs with the cmpxchg on ip in claim(). */
	smp_store_release(&frame->ip, 0);
}

/* Returns the descriptor that the table now holds: @frame, or a rival's. */
static struct ks_frame *publish(struct ks_frames *frames, struct ks_frame *frame)
{
	struct ks_frame *winner;
	unsigned long ip;

	if (!frame)
		return NULL;
	ip = READ_ONCE(frame->ip);
	winner = ks_index_add(&frames->index, ks_frames_hash(ip), ks_frame_has_ip, &ip, frame->ref);
	if (winner != frame)
		release(frame);
	return winner;
}

static bool add(struct ks_frames *frames, const struct ks_frame *draft)
{
	return ks_frames_find(frames, draft->ip) ||
	       publish(frames, claim(frames->index.arena, draft));
}

unsigned int ks_frames_add(struct ks_frames *frames, const struct ks_frame *drafts,
			   unsigned int count)
{
	unsigned int i = 0;

	while (i < count && add(frames, &drafts[i]))
		i++;
	return i;
}

struct ks_frame *ks_frames_add_unnamed(struct ks_frames *frames, const struct ks_frame *draft)
{
	/*
	 * A descriptor is on the list before anyone can find it, so that ks_frames_name()
	 * misses none. It cannot be given back from there.
	 */
	if (!ks_index_has_room(&frames->index))
		return NULL;
	return publish(frames, make(frames->index.arena, draft, &frames->unnamed));
}

bool ks_frames_name(struct ks_frames *frames, bool (*name)(struct ks_frame *frame, void *arg),
		    void *arg)
{
	u32 ref = xchg(&frames->unnamed, 0);
	bool all = true;

	while (ref) {
		struct ks_frame *frame = ks_arena_at(frames->index.arena, ref);

		ref = frame->namesake;
		if (ks_frame_is(frame, KS_FRAME_DROPPED))
			continue;
		if (name(frame, arg)) {
			push(&frame->name->frames, frame);
		} else {
			push(&frames->unnamed, frame);
			all = false;
		}
		cond_resched();
	}
	return all;
}

static bool keep_unless_gone(void *entry, void *arg)
{
	struct ks_frame *frame = entry;
	struct drop *drop = arg;

	if (!drop->gone(READ_ONCE(frame->ip), drop->arg))
		return true;
	release(frame);
	return false;
}

void ks_frames_drop(struct ks_frames *frames, bool (*gone)(unsigned long ip, void *arg),
		    void *arg)
{
	struct drop drop = { gone, arg };

	ks_index_walk(&frames->index, keep_unless_gone, &drop);
}
