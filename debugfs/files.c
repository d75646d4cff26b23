// SPDX-License-Identifier: GPL-2.0
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "control/commands.h"
#include "files.h"
#include "print.h"

static const struct ks_report *const reports[] = {
	&ks_summary_report,
	&ks_sites_report,
	&ks_tsv_report,
	&ks_growth_report,
	&ks_survey_report,
	&ks_survey_tsv_report,
	&ks_leaks_report,
	&ks_holders_report,
	&ks_holders_tsv_report,
	&ks_retainers_report,
	&ks_folded_report,
	&ks_callgrind_report,
	&ks_frames_report,
	&ks_stats_report,
};

struct reader {
	const struct ks_report *report;
	struct ks_snapshot *snapshot;
	int items;
};

static struct dentry *directory;

/* Position 0 is the head, and the items follow. */
static void *start(struct seq_file *out, loff_t *position)
{
	struct reader *reader = out->private;

	return *position <= reader->items ? xa_mk_value(*position) : NULL;
}

static void *next(struct seq_file *out, void *cursor, loff_t *position)
{
	++*position;
	cond_resched();
	return start(out, position);
}

static void stop(struct seq_file *out, void *cursor)
{
}

static int show(struct seq_file *out, void *cursor)
{
	struct reader *reader = out->private;
	unsigned int position = xa_to_value(cursor);

	if (position)
		reader->report->item(out, reader->snapshot, position - 1);
	else if (reader->report->head)
		reader->report->head(out, reader->snapshot);
	if (position == reader->items && reader->snapshot->unlisted)
		ks_print_unlisted(out, reader->snapshot);
	return 0;
}

static const struct seq_operations iterator = {
	.start = start,
	.next = next,
	.stop = stop,
	.show = show,
};

static int open_report(struct inode *inode, struct file *file)
{
	const struct ks_report *report = inode->i_private;
	struct ks_snapshot *snapshot = ks_snapshot_take(report->parts);
	struct reader *reader;
	int items = PTR_ERR_OR_ZERO(snapshot) ?: report->prepare(snapshot);

	if (items >= 0) {
		reader = __seq_open_private(file, &iterator, sizeof(*reader));
		if (reader) {
			*reader = (struct reader){ report, snapshot, items };
			return 0;
		}
		items = -ENOMEM;
	}
	if (items == -ENOMEM)
		pr_err_ratelimited("no memory to open %s: close other reports, or raise max_memory\n",
				   report->name);
	if (!IS_ERR(snapshot))
		ks_snapshot_free(snapshot);
	return items;
}

static int release_report(struct inode *inode, struct file *file)
{
	struct seq_file *out = file->private_data;
	struct reader *reader = out->private;

	ks_snapshot_free(reader->snapshot);
	return seq_release_private(inode, file);
}

static const struct file_operations report_operations = {
	.owner = THIS_MODULE,
	.open = open_report,
	.read = seq_read,
	.llseek = seq_lseek,
	.release = release_report,
};

static int show_control(struct seq_file *out, void *unused)
{
	char text[128];

	return seq_write(out, text, ks_commands_show(text, sizeof(text)));
}

static int open_control(struct inode *inode, struct file *file)
{
	return single_open(file, show_control, NULL);
}

static ssize_t write_control(struct file *file, const char __user *buffer, size_t size,
			     loff_t *position)
{
	size_t taken = min_t(size_t, size, PAGE_SIZE);
	char *input = memdup_user_nul(buffer, taken);
	int err;

	if (IS_ERR(input))
		return PTR_ERR(input);
	/* What the text would hide, behind a NUL or our limit, must spoil the command. */
	if (taken < size || strlen(input) < taken)
		input[min(strlen(input), taken - 1)] = '?';
	err = ks_command(input);
	kfree(input);
	return err ?: size;
}

static const struct file_operations control_operations = {
	.owner = THIS_MODULE,
	.open = open_control,
	.read = seq_read,
	.write = write_control,
	.llseek = seq_lseek,
	.release = single_release,
};

int ks_files_create(void)
{
	struct dentry *last;
	unsigned int i;

	directory = debugfs_create_dir(KBUILD_MODNAME, NULL);
	last = debugfs_create_file("control", 0600, directory, NULL, &control_operations);
	/* Lockdown allows only files with no write bit to be opened. */
	for (i = 0; i < ARRAY_SIZE(reports) && !IS_ERR(last); i++)
		last = debugfs_create_file(reports[i]->name, 0400, directory, (void *)reports[i],
					   &report_operations);
	if (IS_ERR(last)) {
		pr_err("cannot create files in debugfs: %pe\n", last);
		debugfs_remove(directory);
	}
	return PTR_ERR_OR_ZERO(last);
}

void ks_files_remove(void)
{
	debugfs_remove(directory);
}
