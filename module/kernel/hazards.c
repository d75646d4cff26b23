// SPDX-License-Identifier: GPL-2.0
/* Machines on which a read of RAM can be fatal, in a way that no fixup catches. */
#include <linux/bitfield.h>
#include <linux/pci.h>
#include <linux/sizes.h>

#include "compat.h"
#include "ram.h"

const char *ks_ram_hazard(void)
{
	/* A page that is passing between private and shared ends the guest if it is read. */
	if (ks_guest_is_encrypted())
		return "reading all memory is unsafe in an encrypted guest";
	/* The hypervisor takes pages from the kernel, and panics if one is read. */
	if (ks_hypervisor_is_protected())
		return "reading all memory is unsafe under protected KVM";
	if (!KS_CAN_SCAN)
		return "on arm64, reading all memory needs Linux 5.13 or later";
	return NULL;
}

#ifdef CONFIG_GART_IOMMU
#include KS_AMD_NB_HEADER
#include <asm/gart.h>

/*
 * Older AMD processors have a window for DMA, the GART aperture. If the firmware
 * leaves it no room, the kernel lays it over RAM, where it looks like any memory
 * that was reserved at boot.
 */
struct ks_span ks_gart_pfns(void)
{
	struct amd_northbridge *bridge = amd_nb_has_feature(AMD_NB_GART) ? node_to_amd_nb(0) : NULL;
	u32 base, control;

	/* All nodes have the same aperture. Its base is 0 if there is none. */
	if (!bridge || pci_read_config_dword(bridge->misc, AMD64_GARTAPERTUREBASE, &base) ||
	    pci_read_config_dword(bridge->misc, AMD64_GARTAPERTURECTL, &control) ||
	    !(base & GENMASK(14, 0)))
		return (struct ks_span){};
	return (struct ks_span){
		(base & GENMASK(14, 0)) * PFN_DOWN(SZ_32M),
		(unsigned long)PFN_DOWN(SZ_32M) << FIELD_GET(GENMASK(3, 1), control),
	};
}
#else
struct ks_span ks_gart_pfns(void)
{
	return (struct ks_span){};
}
#endif
