// SPDX-License-Identifier: GPL-2.0
#include <linux/glob.h>
#include <linux/string_helpers.h>

#include "symbols.h"

#define HEX "[0-9a-f]"

/* Too large for the stack of an allocator's caller. */
struct buffers {
	struct ks_symbol symbol;
	char escaped[4 * KSYM_SYMBOL_LEN];
};

static struct buffers __percpu *buffers;

int ks_symbols_init(void)
{
	buffers = ks_budget_alloc_percpu(&ks_budget, sizeof(struct buffers));
	return buffers ? 0 : -ENOMEM;
}

void ks_symbols_exit(void)
{
	ks_budget_free_percpu(&ks_budget, buffers, sizeof(struct buffers));
}

struct ks_symbol *ks_symbol_buffer(void)
{
	return &this_cpu_ptr(buffers)->symbol;
}

struct ks_label *ks_name(struct ks_stacks *stacks, const char *name)
{
	struct buffers *b;
	int length;

	guard(irqsave)();
	b = this_cpu_ptr(buffers);
	length = string_escape_mem(name, strnlen(name, sizeof(b->escaped) / 4), b->escaped,
				   sizeof(b->escaped), KS_ESCAPE);
	return ks_labels_intern(&stacks->labels, b->escaped, length);
}

/* The text is "function+0x1f/0x40", and then " [module]" if there is one. */
static bool split(struct ks_symbol *symbol)
{
	char *plus = strchr(symbol->text, '+'), *slash, *space;

	slash = plus ? strchr(plus, '/') : NULL;
	if (!slash)
		return false;
	space = strchrnul(slash, ' ');
	symbol->function = symbol->text;
	symbol->module = *space ? space + strlen(" [") : NULL;
	*strchrnul(space, ']') = '\0';
	*plus = *slash = *space = '\0';
	return !kstrtoul(plus + 1, 16, &symbol->offset) && !kstrtoul(slash + 1, 16, &symbol->size);
}

static bool is_generated(const struct ks_symbol *symbol)
{
	if (symbol->module)
		return str_has_prefix(symbol->module, "__builtin__") || !strcmp(symbol->module, "bpf");
	return glob_match("bpf_prog_" HEX HEX HEX HEX HEX HEX HEX HEX "*", symbol->function) ||
	       glob_match("bpf_trampoline_[0-9]*", symbol->function);
}

bool ks_symbol_find(struct ks_symbol *symbol, unsigned long address)
{
	sprint_symbol(symbol->text, address);
	return split(symbol) && !is_generated(symbol);
}

bool ks_symbol_parse(struct ks_symbol *symbol, const struct ks_label *name)
{
	return strscpy(symbol->text, name->text, sizeof(symbol->text)) > 0 && split(symbol);
}

const char *ks_symbol_print_call(struct ks_symbol *symbol)
{
	int length = scnprintf(symbol->name, sizeof(symbol->name), "%s+%#lx/%#lx", symbol->function,
			       symbol->offset + 1, symbol->size);

	if (symbol->module)
		scnprintf(symbol->name + length, sizeof(symbol->name) - length, " [%s]",
			  symbol->module);
	return symbol->name;
}

bool ks_symbol_name_frame(struct ks_stacks *stacks, struct ks_symbol *symbol, struct ks_frame *frame)
{
	struct ks_label *name, *function, *module = NULL;

	ks_symbol_print_call(symbol);
	if (symbol->module) {
		module = ks_name(stacks, symbol->module);
		if (!module)
			return false;
	}
	*strchrnul(symbol->function, '.') = '\0';
	function = ks_name(stacks, symbol->function);
	name = ks_name(stacks, symbol->name);
	if (!name || !function)
		return false;
	ks_frame_set_name(frame, name, function, module);
	return true;
}
