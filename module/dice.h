/* SPDX-License-Identifier: GPL-2.0 */
/* Random numbers for hooks: a multiplicative congruential generator, with Knuth's multiplier. */
#ifndef KS_DICE_H
#define KS_DICE_H

#include <linux/percpu.h>

DECLARE_PER_CPU(u64, ks_dice);

/* With preemption off. The high bits are the better ones. */
static __always_inline u32 ks_roll(void)
{
	u64 dice = raw_cpu_read(ks_dice) * 6364136223846793005ULL;

	raw_cpu_write(ks_dice, dice);
	return upper_32_bits(dice);
}

#endif /* KS_DICE_H */
