// SPDX-License-Identifier: GPL-2.0
/*
 * The notes of our own return probes. A note is claimed by cmpxchg, and then used only
 * on the stack that it is about, or by whoever has removed its probe. If its row is full,
 * a stack ends at the probe.
 */
#include <linux/hash.h>

#include "returns.h"

#if !KS_PROBES_ARE_TRANSPARENT
#define ROW_BITS	9
#define ROW_NOTES	4

static struct note {
	unsigned long frame;
	unsigned long address;
	const struct kretprobe *probe;	/* NULL before @frame is given up */
} notes[1 << ROW_BITS][ROW_NOTES] ____cacheline_aligned;

#define for_each_note(note, frame) \
	for (struct note *row = notes[hash_long(frame, ROW_BITS)], *note = row; \
	     note < row + ROW_NOTES; note++)

void ks_note_return(const struct kretprobe *probe, struct pt_regs *regs)
{
#ifdef CONFIG_ARM64
	unsigned long frame = frame_pointer(regs), address = procedure_link_pointer(regs);
#else
	unsigned long frame = regs->sp, address = *(unsigned long *)frame;
#endif

	for_each_note(note, frame) {
		if (!cmpxchg(&note->frame, 0, frame)) {
			WRITE_ONCE(note->address, address);
			/* Pairs with the acquire in ks_forget_return(). */
			smp_store_release(&note->probe, probe);
			return;
		}
	}
}

unsigned long ks_hidden_return(struct kretprobe_instance *instance)
{
	return (unsigned long)instance->ret_addr;
}

static void give_up(struct note *note)
{
	WRITE_ONCE(note->probe, NULL);
	/* Pairs with the cmpxchg in ks_note_return(). */
	smp_store_release(&note->frame, 0);
}

void ks_forget_return(const struct kretprobe *probe, struct kretprobe_instance *instance,
		      struct pt_regs *regs)
{
	unsigned long frame = IS_ENABLED(CONFIG_ARM64) ? frame_pointer(regs) :
							 (unsigned long)instance->fp;

	for_each_note(note, frame)
		/* Pairs with the release in ks_note_return(): the frame is no earlier note's. */
		if (smp_load_acquire(&note->probe) == probe && READ_ONCE(note->frame) == frame)
			give_up(note);
}

unsigned long ks_noted_return(unsigned long frame, unsigned long word)
{
	for_each_note(note, frame)
		if (frame && READ_ONCE(note->frame) == frame)
			return READ_ONCE(note->address);
	return word;
}

void ks_forget_returns(const struct kretprobe *probe)
{
	unsigned int row, i;

	for (row = 0; row < ARRAY_SIZE(notes); row++)
		for (i = 0; i < ROW_NOTES; i++)
			if (READ_ONCE(notes[row][i].probe) == probe)
				give_up(&notes[row][i]);
}
#endif
