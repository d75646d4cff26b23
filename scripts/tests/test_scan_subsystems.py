# SPDX-License-Identifier: GPL-2.0
"""What the kernel's own subsystems hold in odd ways is not lost."""

from pathlib import Path

import pytest

from machine import total
from planted import Findings

GUEST = Path(__file__).with_name("guest")
SILENT_USB_DEVICE = ["-device", "qemu-xhci", "-chardev", "null,id=silent",
                     "-device", "usb-serial,chardev=silent,always-plugged=on"]
SET_UP = """
modprobe -a openvswitch xhci_pci sd_mod
modprobe scsi_debug dif=1 dix=1
until [ -e /dev/sda ] && [ -e /dev/bus/usb/001/002 ]; do sleep 0.2; done
echo 3600 >/sys/block/sda/device/timeout
until echo 900000 >/sys/bus/pseudo/drivers/scsi_debug/delay; do sleep 0.2; done
"""
WORK = f"""
python3 {GUEST}/tunnel_flows.py 100
for n in $(seq 20); do
    dd if=/dev/sda of=/dev/null bs=4k count=1 skip=$((n * 8)) iflag=direct &
done
python3 {GUEST}/usb_transfers.py /dev/bus/usb/001/002 10 >/tmp/usb &
until grep -q pending /tmp/usb; do kill -0 $!; sleep 0.2; done
until [ $(awk '{{ print $1 }}' /sys/block/sda/inflight) = 20 ]; do sleep 0.2; done
"""


@pytest.mark.kernels("6.12")
@pytest.mark.matrix("6.1", "6.12-rt")
def test_tunnel_flows_stalled_reads_and_usb_transfers_lose_nothing(boot):
    vm = boot(qemu_options=SILENT_USB_DEVICE)
    vm.run(f"{SET_UP}\n{vm.insmod(min_age=1)}\n{WORK}", 600)
    found = Findings(vm)
    assert (found.verdict, found.lost_sites()) == ("complete", [])
    for function, objects in (("metadata_dst_alloc", 100), ("bio_integrity_prep", 20),
                              ("proc_do_submiturb", 30)):
        sites = [s for s in found.sites if s.functions[0] == function]
        assert total(sites, "live_objects") >= objects, function
        assert total(sites, "held_bytes") == total(sites), function
