// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel patches running code behind a breakpoint, and removes that last. If
 * another virtual CPU is translating the instruction just then, QEMU keeps the
 * breakpoint in its translation, and the guest dies of an int3 that is not in
 * memory. No hardware does that, so we carry out the instruction that is there.
 */
#include <linux/kdebug.h>
#include <linux/notifier.h>
#include <linux/printk.h>
#include <linux/string.h>
#include <asm/text-patching.h>

#include "kernel/compat.h"
#include "torture.h"

/* A kprobe takes any breakpoint at its address, even a disabled one of kallsites. */
static struct kprobe hooked[] = {
	{ .symbol_name = __stringify(KS_NOPROF(kmem_cache_alloc_bulk)) },
	{ .symbol_name = __stringify(KS_KREALLOC) },
	{ .symbol_name = __stringify(KS_VMALLOC_CORE) },
	{ .symbol_name = __stringify(KS_ALLOC_PAGES_BULK) },
	{ .symbol_name = "kmem_cache_free_bulk" },
	{ .symbol_name = "vfree" },
	{ .symbol_name = "vfree_atomic" },
	{ .symbol_name = "remove_vm_area" },
	{ .symbol_name = "split_page" },
	{ .symbol_name = "compaction_alloc" },
	{ .symbol_name = "alloc_migration_target" },
};

static void call(struct pt_regs *regs, unsigned long next, long distance)
{
	int3_emulate_push(regs, next);
	int3_emulate_jmp(regs, next + distance);
}

static bool carry_out(struct pt_regs *regs)
{
	static const u8 nop2[] = { 0x66, 0x90 }, nop5[] = { 0x0f, 0x1f, 0x44, 0x00, 0x00 };
	unsigned long at = regs->ip - INT3_INSN_SIZE;
	const union text_poke_insn *insn = (const void *)at;

	if (!memcmp(insn, nop2, sizeof(nop2)))
		int3_emulate_jmp(regs, at + sizeof(nop2));
	else if (!memcmp(insn, nop5, sizeof(nop5)))
		int3_emulate_jmp(regs, at + sizeof(nop5));
	else if (insn->opcode == JMP8_INSN_OPCODE)
		int3_emulate_jmp(regs, at + JMP8_INSN_SIZE + (s8)insn->text[1]);
	else if (insn->opcode == JMP32_INSN_OPCODE)
		int3_emulate_jmp(regs, at + JMP32_INSN_SIZE + insn->disp);
	else if (insn->opcode == CALL_INSN_OPCODE)
		call(regs, at + CALL_INSN_SIZE, insn->disp);
	else
		return false;
	pr_warn_once("torture: the emulator kept a breakpoint at %pS\n", insn);
	return true;
}

/* If the next patch has begun, trap again for it. */
static void on_kprobe(struct kprobe *probe, struct pt_regs *regs)
{
	if (!carry_out(regs))
		regs->ip -= INT3_INSN_SIZE;
}

static int on_trap(struct notifier_block *block, unsigned long trap, void *arg)
{
	struct pt_regs *regs = ((struct die_args *)arg)->regs;

	return trap == DIE_INT3 && !user_mode(regs) && carry_out(regs) ? NOTIFY_STOP : NOTIFY_DONE;
}

static struct notifier_block notifier = { .notifier_call = on_trap };
static struct kprobe *registered[ARRAY_SIZE(hooked)];
static int count;

int torture_emulator_init(void)
{
	struct kprobe *probe;

	for (probe = hooked; probe < hooked + ARRAY_SIZE(hooked); probe++) {
		probe->flags = KPROBE_FLAG_DISABLED;
		if (!register_kprobe(probe)) {
			/* Later probes at the address inherit this. */
			probe->ainsn.emulate_op = on_kprobe;
			registered[count++] = probe;
		}
	}
	return register_die_notifier(&notifier);
}

void torture_emulator_exit(void)
{
	unregister_die_notifier(&notifier);
	unregister_kprobes(registered, count);
}
