// SPDX-License-Identifier: GPL-2.0
#include <linux/uaccess.h>

#include "kernel/modules.h"
#include "private.h"
#include "probes.h"
#include "record/record.h"
#include "record/review/pieces.h"

/* Frees are followed before any piece is recorded. */
enum { FREE, ALLOC };

/* Never changes while its probes are attached. */
static struct pool {
	struct ks_pool_rule rule;
	const struct module *module;	/* NULL unless attached */
	char names[2][MODULE_NAME_LEN + KS_MAX_TEXT + 1];
} pools[KS_MAX_POOLS];

struct ks_probe ks_private_probes[KS_MAX_POOLS][2];

/* An int leaves anything in the upper half of its register. */
static int before_alloc(unsigned int number, struct kretprobe_instance *instance, struct pt_regs *regs)
{
	const struct ks_pool_rule *rule = &pools[number].rule;
	u32 *size = (void *)instance->data;

	*size = rule->size;
	if (rule->size_argument) {
		unsigned long argument = regs_get_kernel_argument(regs, rule->size_argument - 1);

		if (!rule->size_in_field)
			*size = lower_32_bits(argument);
		else if (copy_from_kernel_nofault(size, (void *)argument + rule->size, sizeof(*size)))
			*size = 0;
	}
	return !*size;
}

/* 0 for what is no kernel address, such as an error. */
static unsigned long address_of(unsigned long piece)
{
	piece = (unsigned long)kasan_reset_tag((void *)piece);
	return piece >= PAGE_OFFSET && !IS_ERR_VALUE(piece) ? ks_piece_address(piece) : 0;
}

static int after_alloc(unsigned int number, struct kretprobe_instance *instance, struct pt_regs *regs)
{
	u32 size = *(u32 *)instance->data;
	struct ks_event event = {
		.origin = ks_origin_at_return(regs),
		.call_site = instruction_pointer(regs),
		.variant = KS_FIRST_POOL + number,
		.kind = KS_SLAB,
	};

	ks_record_object(&event, address_of(regs_return_value(regs)), size, size);
	return 0;
}

static void on_free(unsigned int number, struct ftrace_regs *regs)
{
	ks_record_free(address_of(ks_argument(regs, pools[number].rule.piece_argument - 1)));
}

/* A handler is not told which probe it is for. */
#define DEFINE_HANDLERS(number)										\
	static int before_alloc_##number(struct kretprobe_instance *instance, struct pt_regs *regs)	\
	{ return before_alloc(number, instance, regs); }						\
	static int after_alloc_##number(struct kretprobe_instance *instance, struct pt_regs *regs)	\
	{ return after_alloc(number, instance, regs); }							\
	static void on_free_##number(struct ftrace_regs *regs) { on_free(number, regs); }
#define HANDLERS(number) { before_alloc_##number, after_alloc_##number, on_free_##number }

DEFINE_HANDLERS(0)
DEFINE_HANDLERS(1)
DEFINE_HANDLERS(2)
DEFINE_HANDLERS(3)

static const struct handlers {
	kretprobe_handler_t before_alloc;
	kretprobe_handler_t after_alloc;
	void (*on_free)(struct ftrace_regs *regs);
} handlers[] = { HANDLERS(0), HANDLERS(1), HANDLERS(2), HANDLERS(3) };
static_assert(ARRAY_SIZE(handlers) == KS_MAX_POOLS);

/* The module cannot go before its notice has got ks_lock. */
static const struct module *find_module_of(const char *alloc, const char *free)
{
	struct module *module;

	guard(rcu)();
	for (module = ks_next_module(THIS_MODULE); module; module = ks_next_module(module))
		if (READ_ONCE(module->state) != MODULE_STATE_GOING &&
		    ks_module_has_function(module, alloc) && ks_module_has_function(module, free))
			break;
	return module;
}

static void attach(const struct ks_pool_rules *rules, unsigned int number)
{
	const struct ks_pool_rule *rule = &rules->items[number];
	const struct module *module = find_module_of(rules->text + rule->alloc, rules->text + rule->free);
	struct ks_probe *pair = ks_private_probes[number];
	struct pool *pool = &pools[number];

	if (!module)
		return;
	pool->rule = *rule;
	snprintf(pool->names[FREE], sizeof(*pool->names), "%s:%s", module->name, rules->text + rule->free);
	snprintf(pool->names[ALLOC], sizeof(*pool->names), "%s:%s", module->name, rules->text + rule->alloc);
	pair[FREE] = (struct ks_probe){ .name = pool->names[FREE], .on_entry = handlers[number].on_free };
	pair[ALLOC] = (struct ks_probe){
		.name = pool->names[ALLOC],
		.before = handlers[number].before_alloc,
		.on_return = handlers[number].after_alloc,
		.data_size = sizeof(u32),
	};
	if (ks_probes_attach_pair(pair))
		ks_probes_detach_pair(pair);
	else
		pool->module = module;
}

void ks_private_pools_attach(void)
{
	const struct ks_config *config = ks_config_locked();
	unsigned int number;

	for (number = 0; config->track & BIT(KS_SLAB) && number < config->pools.count; number++)
		if (!pools[number].module)
			attach(&config->pools, number);
}

unsigned int ks_private_pools_detach(const struct module *module)
{
	unsigned int number, detached = 0;

	for (number = 0; number < KS_MAX_POOLS; number++) {
		if (pools[number].module && (!module || pools[number].module == module)) {
			ks_probes_detach_pair(ks_private_probes[number]);
			pools[number].module = NULL;
			detached |= BIT(number);
		}
	}
	return detached;
}

unsigned int ks_private_pools_attached(void)
{
	unsigned int number, count = 0;

	for (number = 0; number < KS_MAX_POOLS; number++)
		count += !!pools[number].module;
	return count;
}
