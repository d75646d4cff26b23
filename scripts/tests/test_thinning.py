# SPDX-License-Identifier: GPL-2.0
"""When room runs short, large sites become estimates and small ones stay exact."""

import re

import pytest

from machine import FILES, total
from planted import Findings, plant, start
from workload import known_fixture  # noqa: F401
from workload import made_by, on_one_kernel, only, route_of

MIB = 1 << 20
# Looks up names that do not exist, each of which leaves a dentry.
MISS = """python3 -c 'import os
at = os.open("{0}", os.O_RDONLY)
for name in range({1}): os.access(str(name), os.F_OK, dir_fd=at)'
"""


def by_route(known, op="kmalloc"):
    return {route_of(s): s for s in made_by(known.sites(), op)}


def assert_exact(site, count):
    assert (site.live_objects, site.allocs, site.estimated, site.thinned) == (count, count, 0, 0)


@on_one_kernel
def test_a_large_site_is_estimated_until_room_comes_back(known):
    count = 600_000
    known.load(slots=count + 2000, max_memory="16M")
    known.get("kmalloc", 100, 64, route="a")
    large = known.get("kmalloc", count, 64, route="b")
    known.get("kmalloc", 100, 64, route="c")
    sites = by_route(known)
    assert_exact(sites["a"], 100)
    assert_exact(sites["c"], 100)
    assert (sites["b"].estimated, sites["b"].allocs) == (1, count) and sites["b"].thinned > 1
    assert sites["b"].live_objects == pytest.approx(count, rel=0.05)
    assert sites["b"].live_bytes == sites["b"].live_objects * sites["a"].live_bytes // 100
    assert known.vm.stats()["own_bytes"] <= 16 * MIB
    # The worker has thinned the site out again and again, and left the table room.
    known.settled(lambda _: known.vm.stats()["objects_load_percent"] <= 65)

    facts = known.vm.facts()
    assert facts["estimated"] == "1"
    for name in ("summary", "sites", "growth", "leaks", "retainers", "callgrind"):
        assert facts["caveat_thinned"] in known.vm.read(name), name
    text = known.vm.read("sites")
    assert re.search(rf"site {sites['b'].id}, .*, estimate\n", text)
    assert not re.search(rf"site {sites['a'].id}, .*estimate", text)
    assert re.search(r"^\[estimate\];.*known_hop_b", known.vm.read("folded"), re.M)

    known.free(large)
    known.settled(lambda sites: not any(s.estimated for s in sites))
    known.do("kmalloc", large.part(0, 1000), route="b")
    site = by_route(known)["b"]
    assert (site.live_objects, site.allocs, site.estimated) == (1000, count + 1000, 0)


@on_one_kernel
def test_reclaimable_objects_are_thinned_out_first(known):
    known.load(slots=200_000, max_memory="16M")
    known.do("create_reclaimable_cache", size=56)
    known.get("kmalloc", 65_000, 8, route="a")
    for route in "ab":
        known.get("kmem_cache_alloc", 60_000, 56, route=route)
    known.settled(lambda sites: any(s.estimated for s in sites))
    assert_exact(by_route(known)["a"], 65_000)
    for site in by_route(known, "kmem_cache_alloc").values():
        assert site.estimated and site.live_objects == pytest.approx(60_000, rel=0.1)


@on_one_kernel
def test_pages_and_samples_are_thinned_out_and_still_balance(known):
    known.load(slots=600_000, max_memory="16M")
    known.get("alloc_pages", 40_000, 4 * 4096, "free_pages")
    known.set(sample=16)
    known.get("kmalloc", 500_000, 8)
    sites = known.sites()
    pages, sampled = only(made_by(sites, "alloc_pages")), only(made_by(sites, "kmalloc"))
    assert pages.thinned and pages.live_bytes == pytest.approx(40_000 * 4 * 4096, rel=0.05)
    assert sampled.thinned and sampled.live_objects == pytest.approx(500_000, rel=0.05)
    known.free()
    sites = known.sites()
    assert total(made_by(sites, "alloc_pages") + made_by(sites, "kmalloc")) == 0


def assert_small_leak(found, name="plain"):
    site = only(found.of(name))
    assert_exact(site, 100)
    assert found.verdict == "complete" and 90 <= site.lost_objects <= 100


def scales(memory_mib, count):
    """A tenth of `count` in the least budget, and then all of it with default settings."""
    return pytest.mark.parametrize("memory_mib, count, settings", [
        (1024, count // 10, {"max_memory": "16M"}),
        pytest.param(memory_mib, count, {}, marks=pytest.mark.slow)])


@pytest.mark.kernels("6.12")
@scales(1024, 2_800_000)
def test_a_leak_is_found_among_dentries(boot, memory_mib, count, settings):
    vm = boot(memory_mib=memory_mib)
    vm.run("modprobe -a brd ext4 crc32c_generic; /sbin/mke2fs -qt ext4 /dev/ram0\n"
           "mkdir /tmp/disk; mount /dev/ram0 /tmp/disk")
    start(vm, plant(plain=50), **settings)
    vm.run(MISS.format("/tmp/disk", count) + plant(plain=50), 3600)
    found = Findings(vm)
    dentries = total([s for s in found.sites if s.cache == "dentry"], "live_objects")
    print(dentries, "dentries;", found.lost("plain"), "lost;", vm.facts())
    assert dentries == pytest.approx(count, rel=0.05)
    assert_small_leak(found)
    assert found.lost_sites(but=["plain"]) == [] and vm.stats()["dropped"] == 0


@pytest.mark.kernels("6.12")
@scales(2048, 6_000_000)
def test_a_huge_leak_is_sized_and_a_later_one_is_exact(boot, memory_mib, count, settings):
    vm = boot(memory_mib=memory_mib)
    start(vm, **settings)
    vm.run(plant(small=count, plain=100), 3600)
    own, limit = vm.stats()["own_bytes"], int(vm.facts()["setting_max_memory"])
    found = Findings(vm)
    huge = only(found.of("small"))
    print(f"{huge.live_bytes} live, {huge.lost_bytes} lost; {own} of {limit} bytes used;",
          f"{found.lost('plain')} of 100 lost")
    assert huge.estimated and vm.stats()["dropped"] == 0
    assert huge.live_bytes == pytest.approx(count * 64, rel=0.05)
    assert huge.lost_bytes == pytest.approx(count * 64, rel=0.05)
    assert_small_leak(found)
    assert found.lost_sites(but=["small", "plain"]) == []
    assert "Lost, by estimate" in vm.run(f"head {FILES}/leaks")
    assert limit * 0.45 < own <= limit
