// SPDX-License-Identifier: GPL-2.0
/*
 * The notes of our own return probes. A note is claimed by cmpxchg, and then used only
 * on the stack that it is about. If its row is full, a stack ends at the probe.
 */
#include <linux/hash.h>

#include "returns.h"

#if !KS_PROBES_ARE_TRANSPARENT
#define ROW_BITS	9
#define ROW_NOTES	4

static struct note {
	unsigned long frame;
	unsigned long address;
} notes[1 << ROW_BITS][ROW_NOTES] ____cacheline_aligned;

#define for_each_note(note, frame) \
	for (struct note *row = notes[hash_long(frame, ROW_BITS)], *note = row; \
	     note < row + ROW_NOTES; note++)

void ks_note_return(struct kretprobe_instance *instance, struct pt_regs *regs)
{
#ifdef CONFIG_ARM64
	unsigned long frame = frame_pointer(regs), address = procedure_link_pointer(regs);
#else
	unsigned long frame = regs->sp, address = *(unsigned long *)frame;
#endif

	for_each_note(note, frame) {
		if (!cmpxchg(&note->frame, 0, frame)) {
			WRITE_ONCE(note->address, address);
			return;
		}
	}
}

unsigned long ks_hidden_return(struct kretprobe_instance *instance)
{
	return (unsigned long)instance->ret_addr;
}

void ks_forget_return(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	unsigned long frame = IS_ENABLED(CONFIG_ARM64) ? frame_pointer(regs) :
							 (unsigned long)instance->fp;

	for_each_note(note, frame)
		cmpxchg(&note->frame, frame, 0);
}

unsigned long ks_noted_return(unsigned long frame, unsigned long word)
{
	for_each_note(note, frame)
		if (frame && READ_ONCE(note->frame) == frame)
			return READ_ONCE(note->address);
	return word;
}

void ks_forget_returns(void)
{
	memset(notes, 0, sizeof(notes));
}
#endif
