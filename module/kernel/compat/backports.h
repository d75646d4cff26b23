/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Helpers of later kernels under their usual names, where this one lacks them. Every
 * file includes this first, through compat.mk.
 */
#ifndef KS_COMPAT_BACKPORTS_H
#define KS_COMPAT_BACKPORTS_H

#ifndef KS_HAVE_GUARDS
/* These headers would define it first. A file may repeat this very definition. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt
#include <linux/mutex.h>
#include <linux/rcupdate.h>

/* A guard is a variable that keeps what its end needs. */
#define KS_DEFINE_GUARD(name, parameter, begin, end)			\
	static __always_inline unsigned long ks_begin_##name(parameter)	\
	{								\
		unsigned long kept = 0;					\
									\
		begin;							\
		return kept;						\
	}								\
	static __always_inline void ks_end_##name(unsigned long *kept)	\
	{								\
		end;							\
	}

KS_DEFINE_GUARD(rcu, void, rcu_read_lock(), rcu_read_unlock())
KS_DEFINE_GUARD(preempt, void, preempt_disable(), preempt_enable())
KS_DEFINE_GUARD(irqsave, void, local_irq_save(kept), local_irq_restore(*kept))
KS_DEFINE_GUARD(mutex, struct mutex *lock, mutex_lock(lock); kept = (unsigned long)lock,
		mutex_unlock((struct mutex *)*kept))

#define guard(name) \
	unsigned long __UNIQUE_ID(guard) __maybe_unused __attribute__((cleanup(ks_end_##name))) = \
		ks_begin_##name
#define scoped_guard(name, ...) for (guard(name)(__VA_ARGS__), once = 1; once; once = 0)
#endif

#ifndef KS_HAVE_IN_HARDIRQ
#define in_hardirq() in_irq()
#endif

#ifndef KS_HAVE_IRQ_WORK_INIT
#define IRQ_WORK_INIT_HARD(function) { .func = function, .flags = ATOMIC_INIT(IRQ_WORK_HARD_IRQ) }
#endif

#ifndef KS_HAVE_HK_TYPE
#define HK_TYPE_DOMAIN	HK_FLAG_DOMAIN
#define HK_TYPE_WQ	HK_FLAG_WQ
#endif

/* Before 6.1, the freezer passes over a task that has this flag. */
#ifdef KS_HAVE_TASK_FREEZABLE
#define ks_set_idle_for_good() set_current_state(TASK_IDLE | TASK_FREEZABLE)
#else
#define ks_set_idle_for_good() ({ current->flags |= PF_FREEZER_SKIP; set_current_state(TASK_IDLE); })
#endif

#ifndef KS_HAVE_BITRANGE
#define for_each_set_bitrange(from, to, map, size)				\
	for ((to) = 0; (from) = find_next_bit(map, size, to),			\
	     (to) = find_next_zero_bit(map, size, from), (from) < (size);)
#endif

#ifndef KS_HAVE_VMAP_PTE_SHIFT
#define arch_vmap_pte_supported_shift(size) ((void)(size), PAGE_SHIFT)
#endif

/*
 * The last two arguments of string_escape_mem(), for text in a report: all that is not
 * printable ASCII, the backslash and the semicolon. Before 5.14, that takes a list.
 */
#ifdef KS_HAVE_ESCAPE_NAP
#define KS_ESCAPE ESCAPE_OCTAL | ESCAPE_NAP | ESCAPE_APPEND, "\\;"
#else
#include <linux/string.h>
#define KS_ESCAPE ESCAPE_OCTAL, "\\;\177" \
	"\1\2\3\4\5\6\7\10\11\12\13\14\15\16\17" \
	"\20\21\22\23\24\25\26\27\30\31\32\33\34\35\36\37" \
	"\200\201\202\203\204\205\206\207\210\211\212\213\214\215\216\217" \
	"\220\221\222\223\224\225\226\227\230\231\232\233\234\235\236\237" \
	"\240\241\242\243\244\245\246\247\250\251\252\253\254\255\256\257" \
	"\260\261\262\263\264\265\266\267\270\271\272\273\274\275\276\277" \
	"\300\301\302\303\304\305\306\307\310\311\312\313\314\315\316\317" \
	"\320\321\322\323\324\325\326\327\330\331\332\333\334\335\336\337" \
	"\340\341\342\343\344\345\346\347\350\351\352\353\354\355\356\357" \
	"\360\361\362\363\364\365\366\367\370\371\372\373\374\375\376\377"
#define __ks_seq_escape(out, text, flags, only) ((void)(flags), seq_escape(out, text, only))
#define seq_escape_str(...) __ks_seq_escape(__VA_ARGS__)
#endif

#endif /* KS_COMPAT_BACKPORTS_H */
