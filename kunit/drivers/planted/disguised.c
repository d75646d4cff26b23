// SPDX-License-Identifier: GPL-2.0
/* Objects that are held, but not by an aligned pointer in the usual place. */
#include <linux/bvec.h>
#include <linux/io.h>
#include <linux/percpu.h>
#include <linux/scatterlist.h>
#include <linux/sizes.h>
#include <linux/vmalloc.h>

#include "planted.h"

#define MAX_EACH	64
/* An odd stride reaches every alignment. */
#define STRIDE		9
#define STACK_BYTES	(2 * PAGE_SIZE)
#define TAG		7UL
#define MAX_SPARES	SZ_64K

/* The first pointer lies across the end of a page. */
#define PACKED_AT(n)	(planted_bytes + PAGE_SIZE - 3 + (n) * STRIDE)

static u8 planted_bytes[2 * PAGE_SIZE] __aligned(PAGE_SIZE);
static struct bio_vec planted_vectors[MAX_EACH];
static struct scatterlist planted_scatterlist[MAX_EACH];
static phys_addr_t planted_addresses[MAX_EACH];
static void *planted_tops[MAX_EACH];
static unsigned long planted_tagged[MAX_EACH];
static void *planted_roomy;
static unsigned int packed, vectors, scattered, addresses, tops, tagged;

static noinline void planted_packed(void)
{
	void *object = packed < MAX_EACH ? planted_new() : NULL;

	if (object)
		memcpy(PACKED_AT(packed++), &object, sizeof(object));
}

static noinline void planted_vector(void)
{
	void *object = vectors < MAX_EACH ? planted_new() : NULL;

	if (object)
		planted_vectors[vectors++] = (struct bio_vec){
			.bv_page = virt_to_page(object),
			.bv_len = sizeof(struct planted),
			.bv_offset = offset_in_page(object),
		};
}

static noinline void planted_scattered(void)
{
	if (!scattered)
		sg_init_table(planted_scatterlist, MAX_EACH);
	if (scattered < MAX_EACH)
		sg_set_buf(&planted_scatterlist[scattered++], planted_new(), sizeof(struct planted));
}

static noinline void planted_physical(void)
{
	if (addresses < MAX_EACH)
		planted_addresses[addresses++] = virt_to_phys(planted_new());
}

static noinline void planted_top(void)
{
	void *stack = tops < MAX_EACH ? vzalloc(STACK_BYTES) : NULL;

	if (stack)
		planted_tops[tops++] = stack + STACK_BYTES;
}

/*
 * On x86 before 6.15, a pointer into the first per-CPU chunk is as small as a count. The
 * holes of fuller chunks are handed out first, so fill those.
 */
static noinline void planted_small_percpu(void)
{
	long __percpu **spares = vmalloc(MAX_SPARES * sizeof(*spares));
	unsigned int count = 0;

	while (spares && tagged < MAX_EACH && count < MAX_SPARES) {
		long __percpu *object = alloc_percpu(long);

		if (object && (__force unsigned long)object < SZ_4G) {
			planted_tagged[tagged++] = (__force unsigned long)object | TAG;
			break;
		}
		spares[count++] = object;
	}
	while (count) {
		free_percpu(spares[--count]);
		WRITE_ONCE(spares[count], NULL);
	}
	vfree(spares);
}

/* Uses more of a slot than it asked for, as some drivers do. */
static noinline void planted_in_roomy_slot(void)
{
	void *chain = planted_roomy ? planted_slot_end(planted_roomy, ksize(planted_roomy)) : NULL;

	planted_roomy = planted_roomy ?: kzalloc(PLANTED_SHORT, GFP_KERNEL | __GFP_NOFAIL);
	planted_push(&chain);
	planted_set_slot_end(planted_roomy, ksize(planted_roomy), chain);
}

const struct planted_op planted_disguised_ops[] = {
	PLANTED_OP(packed),
	PLANTED_OP(vector),
	PLANTED_OP(scattered),
	PLANTED_OP(physical),
	PLANTED_OP(top),
	PLANTED_OP(small_percpu),
	PLANTED_OP(in_roomy_slot),
	{}
};

void planted_disguised_exit(void)
{
	void *object;

	while (packed--) {
		memcpy(&object, PACKED_AT(packed), sizeof(object));
		kfree(object);
	}
	while (vectors--)
		kfree(page_address(planted_vectors[vectors].bv_page) +
		      planted_vectors[vectors].bv_offset);
	while (scattered--)
		kfree(sg_virt(&planted_scatterlist[scattered]));
	while (addresses--)
		kfree(phys_to_virt(planted_addresses[addresses]));
	while (tops--)
		vfree(planted_tops[tops] - STACK_BYTES);
	while (tagged--)
		free_percpu((void __percpu __force *)(planted_tagged[tagged] & ~TAG));
	if (planted_roomy)
		planted_free_chain(planted_slot_end(planted_roomy, ksize(planted_roomy)));
	kfree(planted_roomy);
}
