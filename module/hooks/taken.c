// SPDX-License-Identifier: GPL-2.0
#include "kernel/mm/blocks.h"
#include "record/review/taken.h"
#include "taken.h"

/* Direct I/O and the like pin pages for a moment, and often. A driver may just omit the flag. */
static bool is_brief(struct pt_regs *regs, unsigned int flags_at)
{
	return !(regs_get_kernel_argument(regs, flags_at) & FOLL_LONGTERM) &&
	       ks_in_image((void *)ks_origin_at_entry(regs).ip);
}

bool ks_pin_is_brief(struct pt_regs *regs)
{
	return is_brief(regs, 2);
}

static int keep_array(struct kretprobe_instance *instance, struct pt_regs *regs, unsigned int at)
{
	*(struct page ***)instance->data = (void *)regs_get_kernel_argument(regs, at);
	return !*(struct page ***)instance->data;
}

int ks_before_pin(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	return is_brief(regs, 2) || keep_array(instance, regs, 3);
}

int ks_before_remote_pin(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	return is_brief(regs, 3) || keep_array(instance, regs, 4);
}

int ks_before_unlocked_pin(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	return is_brief(regs, 3) || keep_array(instance, regs, 2);
}

/* It fills an array of folios, and a folio has the address of its first page. */
int ks_before_memfd_pin(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	return keep_array(instance, regs, 3);
}

static struct ks_event event_at(struct pt_regs *regs, enum ks_taken taken)
{
	return (struct ks_event){
		.origin = ks_origin_at_return(regs),
		.call_site = instruction_pointer(regs),
		.variant = taken,
		.kind = KS_PAGE,
	};
}

static void record_pins(struct pt_regs *regs, struct page **pages, long count)
{
	struct ks_event event = event_at(regs, KS_TAKEN_PINNED);
	long from, to;

	for (from = 0; from < count; from = to) {
		struct page *head = compound_head(pages[from]);

		for (to = from + 1; to < count && compound_head(pages[to]) == head; to++)
			;
		ks_record_taken(&event, head, to - from);
	}
}

int ks_after_pin(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	record_pins(regs, *(struct page ***)instance->data, regs_return_value(regs));
	return 0;
}

int ks_after_fast_pin(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	record_pins(regs, *(struct page ***)instance->data, (int)regs_return_value(regs));
	return 0;
}

int ks_before_shmem(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	*(unsigned long *)instance->data = ks_is_driver_file((void *)regs_get_kernel_argument(regs, 0)) ?
					   KS_TAKEN_BUFFER : KS_TAKEN_SHMEM;
	return 0;
}

int ks_after_shmem(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct ks_event event = event_at(regs, *(unsigned long *)instance->data);
	struct page *page = (void *)regs_return_value(regs);

	if (!IS_ERR_OR_NULL(page))
		ks_record_taken(&event, compound_head(page), 1);
	return 0;
}
