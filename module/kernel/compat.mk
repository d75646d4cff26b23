# SPDX-License-Identifier: GPL-2.0
#
# Distributions backport, so look for features in the headers, not at versions.
# compat.h says what each one means.

# A probe that finds nothing can leave a hook out, so it must look in the right place.
ifeq ($(wildcard $(srctree)/include/linux/slab.h),)
$(error kallsites cannot find the kernel's headers in $(srctree)/include)
endif

ks-probe = $(shell grep -qsE '$(3)' $(srctree)/include/linux/$(2) && echo -DKS_HAVE_$(1))

ks-features := $(call ks-probe,FTRACE_ARGS,ftrace.h,ftrace_regs_has_args)
ks-features += $(call ks-probe,GUARDS,cleanup.h,define guard)
ks-features += $(call ks-probe,NOPROF,slab.h,kmem_cache_alloc_bulk_noprof)
ks-features += $(call ks-probe,KMALLOC_TYPE_CALLER,slab.h,kmalloc_type.gfp_t flags. unsigned long)
ks-features += $(call ks-probe,PAGE_BULK_LIST,gfp.h,list_head .page_list)
ks-features += $(call ks-probe,REPLACE_FOLIO,pagemap.h,replace_page_cache_folio)
ks-features += $(call ks-probe,KERNFS_RCU,kernfs.h,__rcu.*__parent)
ks-features += $(call ks-probe,SLAB_BULK_BOOL,slab.h,^bool kmem_cache_alloc_bulk)
ks-features += $(call ks-probe,SLAB_RCU_FREE,slab.h,CONFIG_KVFREE_RCU_BATCHED|sheaf_capacity)
ks-features += $(call ks-probe,SHEAVES,slab.h,sheaf_capacity)
ks-features += $(call ks-probe,MEMDESC_FLAGS,mm_types.h,memdesc_flags_t flags)
ks-features += $(call ks-probe,KVFREE_RCU_HEAD,rcupdate.h,kvfree_call_rcu.struct kvfree_rcu_head)
ks-features += $(call ks-probe,PREEMPTIBLE_TRACEPOINTS,tracepoint.h,srcu_fast)
ks-features += $(call ks-probe,OBJPOOL,kprobes.h,objpool)
ks-features += $(call ks-probe,WQ_PERCPU,workqueue.h,WQ_PERCPU)
ks-features += $(call ks-probe,WQ_DFL,workqueue.h,system_dfl_wq)
ks-features += $(call ks-probe,HRTIMER_SETUP,hrtimer.h,hrtimer_setup)
ks-features += $(call ks-probe,FOLIO_PINS,mm.h,bool folio_maybe_dma_pinned)
ks-features += $(call ks-probe,MODULE_MEMORY,module.h,struct module_memory)
ks-features += $(call ks-probe,SHMEM_VMA_FLAGS,shmem_fs.h,shmem_file_setup.*vma_flags_t)
ks-features += $(if $(wildcard $(srctree)/arch/x86/include/asm/amd/nb.h),-DKS_HAVE_AMD_DIRECTORY)
ks-features += $(if $(KALLSITES_UNCHECKED),-DKS_UNCHECKED)
subdir-ccflags-y += $(ks-features)
