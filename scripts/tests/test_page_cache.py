# SPDX-License-Identifier: GPL-2.0
"""A plain page that joins the page cache is page cache from then on."""

import pytest

from machine import total
from torture import PARAMETERS
from workload import PAGE, everywhere

each_track = pytest.mark.parametrize("track", ["all", "all,user"])


def page_bytes(vm, function):
    """The unreclaimable and the reclaimable bytes of the pages allocated through `function`."""
    sites = [s for s in vm.sites(function) if s.kind == "page"]
    assert total(sites, "allocs"), "no page was seen"
    return tuple(total([s for s in sites if s.reclaimable == flag]) for flag in (0, 1))


@everywhere
@each_track
def test_pages_that_are_added_or_replace_others(vm, track):
    vm.load("torture")
    vm.load(track=track)
    vm.run("mkdir -p /tmp/ramfs; mount -t ramfs none /tmp/ramfs")
    try:
        for how in ("add_pages", "replace_pages"):
            # A page waits in a per-CPU batch on its way to the LRU lists.
            vm.run(f"echo 5 5<>/tmp/ramfs/file >{PARAMETERS}/{how}\n"
                   "echo 1 >/proc/sys/vm/drop_caches")
            assert page_bytes(vm, "torture_fill_cache") == (0, 64 * PAGE * ("user" in track))
    finally:
        vm.run("umount /tmp/ramfs")
    assert page_bytes(vm, "torture_fill_cache") == (0, 0)
    assert vm.stats()["missed_frees"] == vm.stats()["dropped"] == 0


@pytest.mark.slow
@pytest.mark.kernels("6.12")
def test_btrfs_metadata(boot):
    vm = boot()
    vm.run("modprobe -a btrfs loop; truncate -s 256M /tmp/disk; mkdir /tmp/btrfs\n"
           "mkfs.btrfs -q /tmp/disk")
    found = []
    for track in ("all", "all,user"):
        vm.load(track=track)
        # Files this small are kept in the metadata.
        vm.run(f"mount -t btrfs -o loop /tmp/disk /tmp/btrfs; mkdir /tmp/btrfs/{track}\n"
               f"head -c 4096000 /dev/zero | split -a 4 -b 2000 - /tmp/btrfs/{track}/; sync")
        found.append(page_bytes(vm, "alloc_extent_buffer"))
        vm.run("umount /tmp/btrfs; echo 1 >/proc/sys/vm/drop_caches")
        assert page_bytes(vm, "alloc_extent_buffer") == (0, 0)
        vm.run("rmmod kallsites")
    print(found)
    assert found[0] == (0, 0)
    assert found[1][0] == 0 and found[1][1] >= 4096000
