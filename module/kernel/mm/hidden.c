// SPDX-License-Identifier: GPL-2.0
#include <linux/fs.h>
#include <linux/kasan.h>
#include <linux/sysctl.h>

#include "hidden.h"
#include "virtual.h"

bool ks_is_directory_page(const struct ks_ram *ram, struct page *copy)
{
	unsigned long mapping = (unsigned long)kasan_reset_tag(copy->mapping);
	unsigned long inode = mapping - offsetof(struct inode, i_data);
	umode_t mode;

	return mapping && IS_ALIGNED(mapping, sizeof(long)) && !PageHWPoison(copy) &&
	       ks_peek(ram, &mode, inode + offsetof(struct inode, i_mode), sizeof(mode)) &&
	       S_ISDIR(mode) && ks_pointer_at(ram, mapping + offsetof(struct address_space, host)) == inode;
}

/* The references are in the page tables of an IOMMU, or in pages of compressed swap. */
bool ks_cache_hides_pointers(const char *name)
{
	static const char *const names[] = {
		"exynos-iommu-lv2table", "io-pgtable_armv7s_l2", "z3fold_handle",
	};

	return match_string(names, ARRAY_SIZE(names), name) >= 0;
}

static bool is_sysctl_header(const struct ks_ram *ram, unsigned long address)
{
	struct ctl_table_header header;

	return ks_peek(ram, &header, address, sizeof(header)) && header.nreg == 1 &&
	       ks_is_static((unsigned long)header.root) && header.set == &header.root->default_set;
}

/*
 * An empty sysctl table is registered to make its directory, and is then in no tree. Before 6.5,
 * nor is the header of a nested table, which only lists the headers of its parts.
 */
bool ks_is_kept_for_good(const struct ks_ram *ram, unsigned long address)
{
	struct ctl_table_header header;

	if (!ks_peek(ram, &header, address, sizeof(header)))
		return false;
	if (!header.ctl_table && ks_is_static((unsigned long)header.ctl_table_arg))
		address = ks_pointer_at(ram, address + sizeof(header));
	return is_sysctl_header(ram, address);
}
