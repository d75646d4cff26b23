// SPDX-License-Identifier: GPL-2.0
#include <linux/utsname.h>

#include "tsv.h"

void ks_tsv_begin(struct seq_file *out, const char *name, time64_t time)
{
	seq_printf(out, "# kallsites %s 1\n# kernel ", name);
	ks_print_text(out, init_utsname()->release);
	seq_printf(out, "\n# time %lld\n", time);
}

/* With that length, a reader can tell a file that only lacks its last newline from one cut off. */
void ks_tsv_end_facts_of(struct seq_file *out, size_t length, unsigned int rows, const char *columns)
{
	seq_printf(out, "# last_stack_length %zu\n# rows %u\n%s", length, rows, columns);
}

void ks_tsv_end_facts(struct seq_file *out, const struct ks_context *last, unsigned int rows,
		      const char *columns)
{
	size_t length = 0;
	unsigned int at;

	for (at = 0; last && at < last->depth; at++)
		length += !!at + last->frames[at]->name->length +
			  (ks_frame_unloaded(last, at) ? strlen(KS_UNLOADED) : 0);
	ks_tsv_end_facts_of(out, length, rows, columns);
}

void ks_tsv_text(struct seq_file *out, const char *text)
{
	seq_putc(out, '\t');
	seq_puts(out, text);
}

void ks_tsv_number(struct seq_file *out, s64 number)
{
	seq_put_decimal_ll(out, "\t", number);
}

void ks_tsv_stack(struct seq_file *out, const struct ks_context *context)
{
	unsigned int at;

	seq_putc(out, '\t');
	for (at = 0; context && at < context->depth; at++) {
		if (at)
			seq_putc(out, ';');
		ks_print_frame(out, context, at);
	}
	seq_putc(out, '\n');
}
