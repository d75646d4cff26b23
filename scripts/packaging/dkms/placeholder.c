// SPDX-License-Identifier: GPL-2.0
/* What DKMS installs for a kernel that kallsites does not build on. See "build". */
#include <linux/errno.h>
#include <linux/module.h>

#include "reason.h"

static int __init placeholder_init(void)
{
	pr_err("kallsites: not built for this kernel: %s\n", REASON);
	return -EOPNOTSUPP;
}
module_init(placeholder_init);

MODULE_INFO(refusal, REASON);
MODULE_DESCRIPTION("Placeholder: kallsites does not build on this kernel");
MODULE_LICENSE("GPL");
