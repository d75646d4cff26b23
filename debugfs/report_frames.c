// SPDX-License-Identifier: GPL-2.0
#include "print.h"
#include "stack/step.h"

static const char *const flag_names[KS_FRAME_FLAGS] = {
	[KS_FRAME_CALL_SITE]	= "call-site",
	[KS_FRAME_IN_SLAB]	= "in-slab",
	[KS_FRAME_IN_PAGE]	= "in-page",
	[KS_FRAME_IN_VMALLOC]	= "in-vmalloc",
	[KS_FRAME_IN_PERCPU]	= "in-percpu",
	[KS_FRAME_BACKING]	= "backing",
	[KS_FRAME_REPEATS]	= "repeats",
	[KS_FRAME_USER]		= "user",
	[KS_FRAME_OWN]		= "own",
	[KS_FRAME_END]		= "end",
	[KS_FRAME_DROPPED]	= "dropped",
};

static int by_name(const void *left, const void *right, const void *unused)
{
	const struct ks_frame *a = left, *b = right;

	return strcmp(a->name->text, b->name->text);
}

static int prepare(struct ks_snapshot *snapshot)
{
	struct ks_frame *frames;
	int count = ks_snapshot_frames(snapshot, &frames);

	if (count >= 0) {
		ks_sort(frames, count, sizeof(*frames), by_name, NULL);
		snapshot->extra = frames;
	}
	return count;
}

static void head(struct seq_file *out, const struct ks_snapshot *snapshot)
{
	ks_print_caveats(out, snapshot, "# ");
	seq_puts(out, "# return address\tcaller's sp\tcaller's bp\tflags\n");
}

static void item(struct seq_file *out, const struct ks_snapshot *snapshot, unsigned int number)
{
	const struct ks_frame *frame = (struct ks_frame *)snapshot->extra + number;
	const struct ks_step *step = ks_step_of(frame);
	const char *base = step->base == KS_STEP_SP ? "sp" : "bp", *separator = "";
	unsigned int flag;

	ks_print_label(out, frame->name);
	if (step->base == KS_STEP_UNUSUAL)
		seq_puts(out, "\t-\t-\t");
	else
		seq_printf(out, step->base == KS_STEP_BP_INDIRECT ? "\t*(%s%+d)" : "\t%s%+d", base,
			   step->sp_offset);
	if (step->saves_bp)
		seq_printf(out, "\t*(%s%+d)\t", base, step->bp_offset);
	else if (step->base != KS_STEP_UNUSUAL)
		seq_puts(out, "\tbp\t");
	for_each_set_bit(flag, &frame->flags, KS_FRAME_FLAGS) {
		seq_printf(out, "%s%s", separator, flag_names[flag]);
		separator = ",";
	}
	seq_putc(out, '\n');
}

const struct ks_report ks_frames_report = {
	.name = "frames",
	.prepare = prepare,
	.head = head,
	.item = item,
};
