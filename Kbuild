# SPDX-License-Identifier: GPL-2.0

include $(src)/module/kernel/compat.mk

# A header of another folder is named from the top, or from module/.
subdir-ccflags-y += -I$(src) -I$(src)/module

obj-m += kallsites.o

ks-folders := module module/* module/*/* module/*/*/* tables debugfs debugfs/*
ks-objects := $(patsubst $(src)/%.c,%.o,$(sort $(wildcard $(ks-folders:%=$(src)/%/*.c))))

# Of the unwinder's back ends, only one is built.
ks-back-ends := orc.o frame_pointer.o tracers.o generic.o
ks-back-end := generic.o
ifeq ($(CONFIG_X86_64)$(CONFIG_UNWINDER_ORC),yy)
ks-back-end := orc.o tracers.o
else ifeq ($(CONFIG_X86_64)$(CONFIG_UNWINDER_FRAME_POINTER),yy)
ks-back-end := frame_pointer.o tracers.o
endif

kallsites-y := $(filter-out $(ks-back-ends:%=module/stack/%),$(ks-objects))
kallsites-y += $(ks-back-end:%=module/stack/%)

# Hooks run inside other tracers' reach, and must not call back into them.
ccflags-remove-y += $(CC_FLAGS_FTRACE)

ifdef KALLSITES_TESTS
obj-m += kunit/
else
# A missing option is named first, and would drown in what follows from it.
ccflags-y += -Wfatal-errors
endif
