# SPDX-License-Identifier: GPL-2.0
"""Totals stay exact wherever allocations come from, and whatever changes under them."""

import re

import pytest

from machine import FILES, total
from torture import PARAMETERS, X86, torture
from torture import rig_fixture  # noqa: F401

CPUS = "/sys/devices/system/cpu"
READER = f"cat {FILES}/sites.tsv {FILES}/stats >/dev/null; sleep 0.3"
DRIVERS = {"task": "torture_thread", "softirq": "torture_soft_tick", "hardirq": "torture_hard_tick"}

# Verification checks each stack against the kernel's unwinder, but turns the quick path off.
both_ways = pytest.mark.parametrize("verify", [0, 1], ids=["quick", "verified"])


def audit(rig, verify):
    """Audit the storm, and hold its stacks to what is known of them."""
    rig.switch(storm=0)
    for source, sites in rig.storm_sites().items():
        for site in sites:
            drivers = set(site.functions) & set(DRIVERS.values())
            if rig.vm.kernel.has("PREEMPT_RT") and site.context == "softirq":
                assert drivers in ({DRIVERS["softirq"]}, {DRIVERS["hardirq"]}), site
            else:
                assert drivers == {DRIVERS[site.context]}, (site.context, site)
            assert site.kind == source.replace("bulk", "slab"), site
    stats = rig.vm.stats()
    if verify:
        assert stats["stacks_verified"] and stats["stack_mismatches"] == 0, stats
    else:
        assert stats["stacks_verified"] == 0 and stats["walks_uncached"] < stats["walks"] / 2, stats
    return rig.audit()


@torture()
@both_ways
def test_nested_interrupts_while_the_tables_grow_and_shrink(rig, verify):
    slots = 150_000
    rig.vm.load(verify_stacks=verify)
    idle = rig.vm.stats()["objects_slots"]
    rig.start_storm(slots)
    largest = idle
    with rig.meanwhile(READER):
        while rig.counts()["turns"] < rig.size(4, 20) * slots:
            largest = max(largest, rig.vm.stats()["objects_slots"])
            rig.await_turns(slots // 4)
    assert largest > idle
    contexts = {site.context for site in rig.storm_sites()["slab"]}
    if rig.vm.kernel.has("PREEMPT_RT"):
        assert contexts == {"task", "softirq"}
    else:
        assert contexts == {"task", "softirq", "hardirq"} and rig.counts()["nested"]
    audit(rig, verify)


@torture()
def test_cpu_hotplug(rig):
    rig.vm.load()
    cpus = int(rig.run("nproc"))
    rig.start_storm(120_000 if rig.heavy else 3000)
    with rig.meanwhile(READER, f"echo baseline >{FILES}/control; sleep 0.3"):
        for _ in range(rig.size(2, 40)):
            chosen = rig.random.sample(range(1, cpus), rig.random.randrange(1, cpus))
            rig.run(*(f"echo {state} >{CPUS}/cpu{cpu}/online" for state in (0, 1)
                      for cpu in chosen))
            rig.await_turns(2000)
    # What a CPU has counted must not go down with it.
    rig.run(f"echo 0 >{CPUS}/cpu1/online")
    try:
        audit(rig, verify=0)
    finally:
        rig.run(f"echo 1 >{CPUS}/cpu1/online")


@torture()
@both_ways
def test_other_modules_come_and_go(rig, verify):
    rig.vm.load(verify_stacks=verify)
    rig.start_storm()
    loads = [rig.random.choice(["castor", "pollux"]) for _ in range(rig.size(4, 150))]
    with rig.meanwhile(READER, f"{rig.vm.insmod('known')}; rmmod kallsites_known"):
        rig.run(*(f"{rig.vm.insmod(name)}; rmmod kallsites_{name}" for name in loads))
    sites = rig.vm.sites()
    for name in set(loads):
        leaks = [s for s in sites if s.module == f"kallsites_{name}" and s.live_objects]
        # Without what the kernel takes for itself on the way, such as KASAN's stack depot.
        own = [s for s in leaks if s.module in s.frames[0]]
        assert total(own, "live_objects") == 6 * loads.count(name)
        assert all(site.unloaded for site in leaks)
    audit(rig, verify)


@torture(matrix=X86)
def test_hooks_entered_from_nmi(rig):
    rig.vm.load()
    rig.start_storm()
    sent = 0
    while sent < rig.size(200, 20000) or not rig.number("nmis_in_hook"):
        rig.switch(nmis=200)
        sent += 200
    # Each entered the hooks of an allocation, a free and a bulk free.
    assert rig.vm.stats()["dropped_nmi"] == 3 * sent
    rig.assert_reports_show_losses()
    assert audit(rig, verify=0) == 0


@torture()
@both_ways
def test_hooks_entered_from_a_hook(rig, verify):
    rig.switch(reenter=1)
    rig.vm.load(verify_stacks=verify)
    for _ in range(rig.size(1, 20)):
        # After a reset the unwinder is asked about every frame again.
        rig.vm.control("reset")
        rig.start_storm()
        rig.await_turns(5000)
        assert rig.vm.stats()["dropped_nested"]
        audit(rig, verify)


@pytest.mark.kernels("6.12")
@pytest.mark.matrix("6.1")
def test_hooks_entered_while_the_clock_is_suspended(boot):
    vm = boot()
    vm.load("torture")
    vm.load()
    vm.run(f"echo 5 >{PARAMETERS}/suspended")
    sites = vm.sites("torture_while_suspended")
    assert [(s.allocs, s.frees) for s in sites if s.module == "kallsites_torture"
            and s.functions[0] == "torture_while_suspended"] == [(5, 5)]


@pytest.mark.kernels("6.12")
@pytest.mark.matrix("6.1")
def test_the_workers_stay_off_an_isolated_cpu(boot):
    vm = boot(cmdline="isolcpus=1")
    vm.load("load")
    vm.load()
    slots = vm.stats()["objects_slots"]
    events = "/sys/kernel/tracing/events/workqueue/workqueue_execute_start"
    hold = f"echo {slots // 8} 1 8 >/sys/module/kallsites_load/parameters/hold"
    trace = vm.run(f"echo 1 >{events}/enable\n"
                   f"taskset 2 chrt -f 1 sh -c 'for i in 1 2 3 4 5 6 7 8; do {hold}; done'\n"
                   "grep 'function re.* .kallsites.' /sys/kernel/tracing/trace")
    assert set(re.findall(r" \[(\d+)\] ", trace)) == {"000"}
    assert vm.stats()["objects_slots"] > slots


@pytest.mark.kernels("6.12")
@pytest.mark.matrix("6.1", "6.12-rt")
def test_pages_keep_their_owner_when_the_kernel_moves_them(boot):
    def pages(function):
        return [s for s in vm.sites(function) if s.kind == "page"]

    vm = boot(memory_mib=512)
    vm.run("modprobe zram; echo 64M >/sys/block/zram0/disksize")
    vm.load(track="all,user")
    # Pages of three owners take turns, and those of one go, which leaves holes.
    vm.run("for i in $(seq 0 63); do for file in /dev/zram0 /tmp/kept /tmp/holes; do\n"
           "dd if=/dev/urandom of=$file bs=64k count=1 seek=$i conv=notrunc,fsync\n"
           "done; done; rm /tmp/holes; echo 1 >/proc/sys/vm/drop_caches")
    owners = ("zs_malloc", "shmem_write_begin")
    before = [pages(function) for function in owners]
    assert total(before[0]) == int(vm.run("cat /sys/block/zram0/mm_stat").split()[2])
    vm.run("echo 1 >/proc/sys/vm/compact_memory; echo 1 >/proc/sys/vm/drop_caches")
    for old, new in zip(before, map(pages, owners)):
        assert total(new, "frees") > total(old, "frees"), "no page has moved"
        assert total(new) == total(old) >= 4 << 20
    assert vm.stats()["missed_frees"] == vm.stats()["dropped"] == 0
    vm.run("echo 1 >/sys/block/zram0/reset")
    assert total(pages("zs_malloc")) == 0
