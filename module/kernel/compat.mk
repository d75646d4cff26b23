# SPDX-License-Identifier: GPL-2.0
#
# Distributions backport, so look for features in the headers, not at versions.
# compat.h and compat/ say what each one means.

# A probe that finds nothing can leave a hook out, so it must look in the right place.
ifeq ($(wildcard $(srctree)/include/linux/slab.h),)
$(error kallsites cannot find the kernel's headers in $(srctree)/include)
endif

# Each takes the feature's name first.
ks-grep = $(shell grep -qsE '$(3)' $(2) && echo -DKS_HAVE_$(1))
ks-probe = $(call ks-grep,$(1),$(srctree)/include/linux/$(2),$(3))
ks-arch = $(call ks-grep,$(1),$(srctree)/arch/$(SRCARCH)/include/asm/$(2),$(3))
ks-event = $(call ks-grep,$(1),$(srctree)/include/trace/events/$(2),$(3))
ks-export = $(call ks-grep,$(1),$(objtree)/Module.symvers,\s$(2)\s)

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
ks-features += $(call ks-probe,INLINE_FOLIO_MAPPED,mm.h,inline bool folio_mapped)
ks-features += $(call ks-probe,FOLIO_PINS,mm.h,bool folio_maybe_dma_pinned)
ks-features += $(call ks-probe,MODULE_MEMORY,module.h,struct module_memory)
ks-features += $(call ks-probe,SHMEM_VMA_FLAGS,shmem_fs.h,shmem_file_setup.*vma_flags_t)
ks-features += $(call ks-probe,PAGE_BULK,gfp.h,alloc_pages_bulk)
ks-features += $(call ks-probe,ALLOC_LRU,slab.h,kmem_cache_alloc_lru)
ks-features += $(call ks-probe,VMALLOC_HUGE,vmalloc.h,vmalloc_huge)
ks-features += $(call ks-probe,HUGE_AREAS,vmalloc.h,HUGE_VMAP.*0x)
ks-features += $(call ks-probe,REPLACE_GFP,pagemap.h,^int replace_page_cache_page)
ks-features += $(call ks-probe,NEW_FOLIO,migrate.h,new_folio_t)
ks-features += $(call ks-probe,FTRACE_REGS,ftrace.h,struct ftrace_regs)
ks-features += $(call ks-probe,RECURSION_SAFE,ftrace.h,FL_RECURSION_SAFE)
ks-features += $(call ks-probe,GET_KRETPROBE,kprobes.h,get_kretprobe)
ks-features += $(call ks-probe,KRETPROBE_RET_ADDR,kprobes.h,kretprobe_find_ret_addr)
ks-features += $(call ks-probe,PER_CPU_PAGES,mmzone.h,\*per_cpu_pageset)
ks-features += $(call ks-probe,CC_PLATFORM,cc_platform.h,CC_ATTR_GUEST_MEM_ENCRYPT)
ks-features += $(call ks-probe,IN_HARDIRQ,preempt.h,define in_hardirq)
ks-features += $(call ks-probe,IRQ_WORK_INIT,irq_work.h,IRQ_WORK_INIT_HARD)
ks-features += $(call ks-probe,HK_TYPE,sched/isolation.h,HK_TYPE_DOMAIN)
ks-features += $(call ks-probe,TASK_FREEZABLE,sched.h,TASK_FREEZABLE)
ks-features += $(call ks-probe,BITRANGE,find.h,for_each_set_bitrange)
ks-features += $(call ks-probe,VMAP_PTE_SHIFT,vmalloc.h,arch_vmap_pte_supported_shift)
ks-features += $(call ks-probe,ESCAPE_NAP,seq_file.h,seq_escape_str)
ks-features += $(call ks-event,NODE_EVENTS,kmem.h,kmalloc_node)
ks-features += $(call ks-event,NODE_EVENT_CACHE,kmem.h,struct kmem_cache .s)
ks-features += $(call ks-event,PERCPU_CALL_SITE,percpu.h,call_site)
ks-features += $(call ks-event,FILEMAP_FOLIO,filemap.h,struct folio)
ks-features += $(call ks-export,FREE_FILTER,ftrace_free_filter)
ks-features += $(call ks-export,IRQ_STACKS,filter_irq_stacks)
ks-features += $(call ks-arch,GET_NOFAULT,uaccess.h,_get_kernel_nofault)
ks-features += $(call ks-arch,PROTECTED_KVM,virt.h,is_protected_kvm)
ks-features += $(if $(wildcard $(srctree)/include/net/page_pool/helpers.h),-DKS_HAVE_PAGE_POOL_DIRECTORY)
ks-features += $(if $(wildcard $(srctree)/arch/x86/include/asm/amd/nb.h),-DKS_HAVE_AMD_DIRECTORY)
ks-features += -DKS_MAKE_VERSION=$(VERSION) -DKS_MAKE_PATCHLEVEL=$(PATCHLEVEL)
ks-features += $(if $(KALLSITES_UNCHECKED),-DKS_UNCHECKED)
subdir-ccflags-y += $(ks-features) -include $(src)/module/kernel/compat/backports.h

# Before 5.18, the kernel is built as C89.
subdir-ccflags-y += $(if $(filter -std=gnu89,$(KBUILD_CFLAGS)),-std=gnu11)
subdir-ccflags-y += -Wno-declaration-after-statement
