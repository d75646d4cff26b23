// SPDX-License-Identifier: GPL-2.0
#include <linux/kallsyms.h>
#include <linux/kasan.h>

#include "compat.h"
#include "modules.h"

struct module *ks_next_module(struct module *module)
{
	struct list_head *link = &module->list;

	do {
		link = rcu_dereference(list_next_rcu(link));
		module = list_entry(link, struct module, list);
		/* The list's head is not exported, but it alone lies in the kernel's image. */
	} while (ks_in_image(link) || READ_ONCE(module->state) == MODULE_STATE_UNFORMED);
	return module == THIS_MODULE ? NULL : module;
}

struct ks_span ks_module_span(const struct module *module, unsigned int part)
{
	void *base = READ_ONCE(ks_module_part(module, part)->base);

	return (struct ks_span){ (unsigned long)kasan_reset_tag(base),
				 base ? PAGE_ALIGN(READ_ONCE(ks_module_part(module, part)->size)) : 0 };
}

bool ks_module_has_function(struct module *module, const char *name)
{
	const struct mod_kallsyms *table = rcu_dereference(module->kallsyms);
	unsigned int i;

	for (i = 0; i < table->num_symtab; i++) {
		const Elf_Sym *symbol = &table->symtab[i];

		if (ELF_ST_TYPE(symbol->st_info) == STT_FUNC && within_module_core(symbol->st_value, module) &&
		    !strcmp(table->strtab + symbol->st_name, name))
			return true;
	}
	return false;
}

bool ks_find_kernel_variable(unsigned long address, char *name, struct ks_span *span)
{
	unsigned long offset, size;
	char *plus;

	sprint_symbol(name, address);
	plus = strchr(name, '+');
	if (!plus || strchr(plus, '[') || sscanf(plus, "+%lx/%lx", &offset, &size) != 2)
		return false;
	*plus = '\0';
	*span = (struct ks_span){ address - offset, size };
	return true;
}

/* sprint_symbol() knows neither the sizes of a module's data nor its per-CPU data. */
bool ks_find_module_variable(unsigned long address, char *name, struct ks_span *span)
{
	const struct mod_kallsyms *table;
	struct module *module;
	unsigned int i;

	guard(rcu)();
	ks_for_each_module(module)
		if (within_module(address, module) ||
		    address - ks_module_percpu(module) < ks_module_percpu_size(module))
			break;
	if (!module)
		return false;
	table = rcu_dereference(module->kallsyms);
	for (i = 0; i < table->num_symtab; i++) {
		const Elf_Sym *symbol = &table->symtab[i];

		*span = (struct ks_span){ symbol->st_value, symbol->st_size };
		if (ks_within(span, address)) {
			snprintf(name, KSYM_SYMBOL_LEN, "%s [%s]",
				 table->strtab + symbol->st_name, module->name);
			return true;
		}
	}
	return false;
}
