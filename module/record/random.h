/* SPDX-License-Identifier: GPL-2.0 */
/* Random numbers for hooks: a multiplicative congruential generator, with Knuth's multiplier. */
#ifndef KS_RANDOM_H
#define KS_RANDOM_H

#include <linux/percpu.h>

DECLARE_PER_CPU(u64, ks_random_state);

/* With preemption off. The high bits are the better ones. */
static __always_inline u32 ks_random_u32(void)
{
	u64 state = raw_cpu_read(ks_random_state) * 6364136223846793005ULL;

	raw_cpu_write(ks_random_state, state);
	return upper_32_bits(state);
}

#endif /* KS_RANDOM_H */
