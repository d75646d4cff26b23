// SPDX-License-Identifier: GPL-2.0
#include <linux/kasan.h>
#include <linux/mm.h>
#include <linux/vmalloc.h>

#include "probes.h"
#include "record/record.h"

/* An area of huge pages is rounded up to them. Otherwise a guard page follows. */
static size_t bytes_mapped(const void *area, size_t size)
{
	size_t bytes = PAGE_ALIGN(size);
	size_t unit = size >= PMD_SIZE ? PMD_SIZE : BIT(arch_vmap_pte_supported_shift(size));

	if (area && !IS_ALIGNED(bytes, unit) && IS_ALIGNED((unsigned long)area, unit) &&
	    vmalloc_to_page(area + bytes))
		return ALIGN(bytes, unit);
	return bytes;
}

static int before_alloc(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	*(size_t *)instance->data = ks_vmalloc_size(regs_get_kernel_argument(regs, 0));
	return 0;
}

static int after_alloc(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	const void *area = kasan_reset_tag((void *)regs_return_value(regs));
	size_t bytes = bytes_mapped(area, *(size_t *)instance->data);
	struct ks_event event = {
		.origin = ks_origin_at_return(regs),
		.call_site = instruction_pointer(regs),
		.kind = KS_VMALLOC,
	};

	ks_record_object(&event, (unsigned long)area, bytes, bytes);
	return 0;
}

/*
 * Every free passes remove_vm_area(), but Clang and -O3 inline that. Every free from
 * another file enters vfree() or vfree_atomic(). To see one twice does no harm.
 */
static void on_free(struct ftrace_regs *regs)
{
	ks_record_free((unsigned long)kasan_reset_tag((void *)ks_argument(regs, 0)));
}

#ifdef KS_VREALLOC
struct resize {
	const void *area;
	size_t bytes;
};

static int before_resize(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct resize *resize = (void *)instance->data;

	resize->area = kasan_reset_tag((void *)regs_get_kernel_argument(regs, 0));
	resize->bytes = PAGE_ALIGN(regs_get_kernel_argument(regs, 1));
	return !resize->area || !resize->bytes;
}

/* An area that moved was seen to be allocated and freed. One that stayed may be shorter. */
static int after_resize(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct resize *resize = (void *)instance->data;

	if (kasan_reset_tag((void *)regs_return_value(regs)) == resize->area &&
	    !vmalloc_to_page(resize->area + resize->bytes))
		ks_record_resize((unsigned long)resize->area, resize->bytes);
	return 0;
}
#endif

/* At -O3, GCC gives callers in the same file copies that lack their constant arguments. */
#define CLONE(number) {									\
	.name = __stringify(KS_VMALLOC_CORE) ".constprop." #number, .optional = true,	\
	.before = before_alloc, .on_return = after_alloc, .data_size = sizeof(size_t),	\
}

struct ks_probe ks_vmalloc_probes[] = {
	KS_RETURN(KS_VMALLOC_CORE, ks_vmalloc_core_t, before_alloc, after_alloc, size_t),
#ifdef KS_HAVE_HUGE_AREAS
	CLONE(0), CLONE(1), CLONE(2),
#endif
	KS_ENTRY(vfree, void(const void *), on_free),
#ifdef vrealloc
	/* vrealloc() may call a part of vfree() that GCC has split off. */
	KS_ENTRY(remove_vm_area, struct vm_struct *(const void *), on_free, .optional = true),
#else
	KS_ENTRY(vfree_atomic, void(const void *), on_free),
#endif
#ifdef KS_VREALLOC
	KS_RETURN(KS_VREALLOC, ks_vrealloc_t, before_resize, after_resize, struct resize),
#endif
	{}
};
