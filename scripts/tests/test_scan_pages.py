# SPDX-License-Identifier: GPL-2.0
"""The scan's verdicts on pages: lost, held, or no reference found."""

import re
import socket

import pytest

from machine import total
from pages import MIB, ask, called, start, through
from planted import Findings
from workload import PAGE, everywhere

OURS = " [kallsites_pages]"
# The requests, and the objects and bytes that they make.
DROPPED = dict(dropped=(2000, 2000, PAGE), dropped_block=(200, 200, 4 * PAGE),
               dropped_split=(200, 800, PAGE), dropped_parent=(200, 200, PAGE))
BY_VARIABLE = dict(by_pointer="pointers", by_address="addresses", block="blocks", ring="rings",
                   split="splits", in_list="list", in_chain="chain", in_extent="extents")
BY_NUMBER = ["by_frame", "by_old_frame", "by_entry", "by_value", "by_mapping"]


def lost_elsewhere(found):
    return [s for s in found.lost_sites() if not s.functions[0].startswith("pages_dropped")
            and "pages_dropped_parent" not in s.functions]


def assert_adds_up(sites):
    assert sum(total(sites, f"{verdict}_bytes") for verdict in ("lost", "held", "unreferenced")) \
        == total(sites) > 0


@everywhere
def test_dropped_pages_are_lost_and_no_others(boot):
    vm = boot()
    start(vm, ask(**dict.fromkeys([*BY_VARIABLE, *BY_NUMBER, "for_device", "coherent"], 200),
                  **{name: requests for name, (requests, _, _) in DROPPED.items()}))
    found = Findings(vm)
    assert (found.verdict, lost_elsewhere(found)) == ("complete", [])
    print({name: total(called(found.sites, name), "lost_objects") for name in DROPPED})

    # A stale pointer hides a page as it does an object, and more of them fall in a larger one.
    for name, (_, objects, size) in DROPPED.items():
        site, = called(found.sites, name)
        assert (site.live_objects, site.judged_bytes) == (objects, objects * size)
        assert objects * (0.98 if name == "dropped" else 0.9) <= site.lost_objects <= objects, name
        assert site.lost_bytes == site.lost_objects * size
        assert_adds_up([site])
    parent, = called(found.sites, "dropped_parent")
    child, = through(found.sites, "dropped_parent", "slab")
    assert child.lost_objects >= 180 and child.lost_under.startswith(f"{parent.id}:")

    for name in (*BY_VARIABLE, *BY_NUMBER):
        sites = called(found.sites, name)
        assert total(sites, "held_bytes") == total(sites) >= 200 * PAGE, name
        if name in BY_VARIABLE:
            assert all(f"pages_{BY_VARIABLE[name]}{OURS}" in s.retainers for s in sites), name

    mapped, = called(found.sites, "for_device")
    coherent, = through(found.sites, "coherent")
    for site in (mapped, coherent):
        assert 180 <= site.unreferenced_objects <= 200 and site.judged_bytes == 0
        assert_adds_up([site])
    behind, = (s for s in called(found.sites, "child", "slab") if "pages_for_device" in s.functions)
    assert f"site {mapped.id}" in behind.retainers.split(";")

    leaks = vm.read("leaks")
    dropped, = called(found.sites, "dropped")
    assert f"in {dropped.lost_objects} lost objects: site {dropped.id}, page" in leaks
    assert "\nNo reference found: " in leaks
    assert {str(mapped.id), str(coherent.id)} <= set(
        re.findall(r"with no reference found: site (\d+),", leaks))


DEVICES = ["-device", "virtio-balloon-pci", "-device", "virtio-rng-pci",
           "-netdev", "hubport,id=a,hubid=0", "-device", "virtio-net-pci,netdev=a,romfile=",
           "-netdev", "hubport,id=b,hubid=0", "-device", "e1000,netdev=b,romfile=",
           "-blockdev", "null-co,node-name=disk,size=16777216,read-zeroes=on",
           "-device", "virtio-blk-pci,drive=disk", "-device", "qemu-xhci"]
USE_DEVICES = """
modprobe -a virtio_balloon virtio_net virtio_blk virtio-rng e1000 xhci_pci zram
ip link set eth0 up; ip link set eth1 up
dd if=/dev/vda of=/dev/null bs=1M count=2 iflag=direct
echo 64M >/sys/block/zram0/disksize
dd if=/usr/bin/python3 of=/dev/zram0 bs=1M count=4 conv=fsync
for n in 1 2 3 4; do sleep 900 & done
"""


def inflate(monitor, mib):
    with socket.socket(socket.AF_UNIX) as port:
        port.connect(str(monitor))
        port.sendall(f"balloon {mib}\n".encode())
        prompts = b""
        while prompts.count(b"(qemu)") < 2:
            prompts += port.recv(4096)


@pytest.mark.kernels("6.12")
@pytest.mark.matrix("6.1")
@pytest.mark.parametrize("iommu", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_rings_dma_buffers_page_tables_balloons_and_zsmalloc_are_not_lost(boot, tmp_path, iommu):
    monitor = tmp_path / "monitor"
    vm = boot(memory_mib=1024, cmdline="intel_iommu=on" * iommu, qemu_options=[
        *["-device", "intel-iommu"] * iommu, *DEVICES, "-monitor", f"unix:{monitor},server,nowait"])
    vm.run(f"{vm.insmod(min_age=1)}\n{USE_DEVICES}", 600)
    inflate(monitor, 1024 - 32)
    vm.run("until grep -q 'balloon_inflate 8192' /proc/vmstat; do sleep 0.2; done")
    found = Findings(vm)
    assert (found.verdict, found.lost_sites()) == ("complete", [])

    pages = [s for s in found.sites if s.kind == "page" and s.live_bytes]
    print([(s.functions[:3], s.unreferenced_bytes) for s in pages
           if s.unreferenced_bytes > s.page_table_bytes])
    wanted = {"vring_alloc_queue": 4 * PAGE, "e1000_open": 2 * PAGE, "xhci_mem_init": 4 * PAGE,
              "update_balloon_size": 32 * MIB, "zs_malloc": MIB, "pte_alloc_one": 4 * PAGE}
    for function, least in (wanted | {"intel_iommu_map_pages": PAGE} if iommu else wanted).items():
        sites = [s for s in pages if any(name.startswith(function) for name in s.functions)]
        assert total(sites, "held_bytes") + total(sites, "unreferenced_bytes") >= least, function
    tables = [s for s in pages if s.functions[0] == "pte_alloc_one"]
    assert total(tables, "page_table_bytes") == total(tables, "unreferenced_bytes") > 0
