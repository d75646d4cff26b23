# SPDX-License-Identifier: GPL-2.0
"""Stacks are right, and the context rules shape them."""

import itertools
import re

import pytest

from machine import total
from workload import everywhere, made_by, on_one_kernel, only, quickly_on_one, route_of, stress
from workload import known_fixture  # noqa: F401


def routes(known):
    """Live objects by route, which are then forgotten."""
    found = {route_of(s): s.live_objects for s in made_by(known.sites(), "kmalloc")
             if s.live_objects}
    known.free()
    return found


@everywhere
@pytest.mark.kernels("5.10", "6.1", "6.12")
def test_stacks_run_from_the_caller_to_the_entry(known):
    known.load(verify_stacks=1)
    wanted = ["a", "v", "r", "avrb", "rrvv", "vrvr"]
    for route, context in itertools.product(wanted, known.contexts):
        known.get("kmalloc", 20, 100, route=route, context=context)
    sites = made_by(known.sites(), "kmalloc")
    assert sorted((route_of(s), s.context, s.live_objects) for s in sites) == \
        sorted(itertools.product(wanted, known.contexts, [20]))
    for site in sites:
        hops = [f"known_hop_{letter}" for letter in reversed(route_of(site))]
        caller = {"task": "known_run"}.get(site.context, f"known_{site.context}")
        ours = ["known_kmalloc", "known_arrive", *hops, "known_follow", "known_serve", caller]
        assert site.functions[:len(ours)] == ours
        assert site.cut_short == ""
        assert all(re.fullmatch(r"[\w.]+\+0x[0-9a-f]+/0x[0-9a-f]+ \[kallsites_known\]", frame)
                   for frame in site.frames[:len(ours)])
        assert ("vfs_write" in site.functions) == (site.context == "task")
        if site.context == "softirq":
            assert site.functions[-1] in ("handle_softirqs", "__do_softirq")
        if site.context == "task":
            assert re.match("entry_SYSCALL_64|el0t_64_sync", site.functions[-1])
    stats = known.vm.stats()
    assert stats["stacks_verified"] >= total(sites, "allocs")
    assert stats["stack_mismatches"] == 0


@everywhere
def test_frames_of_every_shape_stay_on_the_fast_walk(known):
    known.load()
    known.get("kmalloc", 16, 100, route="vr??rv")
    known.run()
    before = known.vm.stats()
    known.get("kmalloc", 20000, 100, route="vr??rv")
    known.run()
    after = known.vm.stats()
    assert after["walks"] - before["walks"] >= 20000
    assert after["walks_fallback"] - before["walks_fallback"] < 200
    assert after["walks_uncached"] - before["walks_uncached"] < 1000
    assert "known_hop_v+" in known.vm.read("frames")


@everywhere
@pytest.mark.parametrize("walks", [30_000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_mixed_work_agrees_with_the_kernels_unwinder(vm, walks):
    vm.load(verify_stacks=1)
    while (stats := vm.stats())["stacks_verified"] < walks:
        vm.run(stress(2 if walks < 100_000 else 20, vm.kernel))
    print({name: stats[name] for name in stats if re.match("walks|stack|dropped$|missed", name)})
    assert stats["stack_mismatches"] == stats["missed_frees"] == 0
    assert stats["walks_fallback"] < stats["walks"] / 100
    assert stats["walks_uncached"] < 5000 + stats["walks"] / 100


@everywhere
def test_whole_stacks_are_not_marked(vm):
    vm.load(depth=64, track="all,user")
    vm.run("""
        ip link set lo up; ping -c1 127.0.0.1; ls -lR /sys/class/net/lo/ /proc/self/
        echo 0 >/sys/devices/system/cpu/cpu1/online
        echo 1 >/sys/devices/system/cpu/cpu1/online""")
    sites = [s for s in vm.sites() if len(s.frames) < 64]
    assert [s for s in sites if s.cut_short or "(unnamed)" in s.stack] == []
    for kind in ("kthread", "do_softirq|handle_softirqs", "exc_page_fault|el0_da", "sys_openat"):
        assert any(re.search(kind, s.stack) for s in sites), kind


@everywhere
def test_a_stack_that_the_unwinder_loses_is_marked(known):
    known.load()
    for route in ("axb", "bxb", "ab"):
        known.get("kmalloc", 5, 100, route=route)
    assert {(route_of(s), s.cut_short, s.live_objects)
            for s in made_by(known.sites(), "kmalloc")} == {("xb", "unwinder", 10), ("ab", "", 5)}


@everywhere
@quickly_on_one
def test_depth_marks_a_stack_only_if_it_leaves_frames_out(known):
    def mark(**settings):
        known.set(**settings)
        known.get("kmalloc", 3, 100, route="abc")
        site = only([s for s in made_by(known.sites(), "kmalloc") if s.live_objects])
        known.free()
        return len(site.frames), site.cut_short

    known.load()
    whole, _ = mark()
    assert mark(depth=whole) == (whole, "")
    assert mark(depth=whole - 1) == (whole - 1, "depth")
    assert mark(depth=64, depth_rules="known_hop_c:2") == (4, "depth")
    assert mark(depth_rules="", groups="known_hop_?") == (whole - 2, "")


def expect_a_site_for_each_stack(known, bits):
    count = 1 << bits
    known.load(slots=count + 1, depth=bits + 2, **({"max_memory": "1G"} if bits > 14 else {}))
    known.get("kmalloc", count, 64, route="?" * bits)
    sites = made_by(known.sites("known_kmalloc"), "kmalloc")
    assert len({route_of(s) for s in sites}) == len(sites) == count
    assert {s.live_objects for s in sites} == {1}


@everywhere
@quickly_on_one
def test_every_distinct_stack_has_a_site(known):
    expect_a_site_for_each_stack(known, 14)


@on_one_kernel
def test_a_cpu_that_runs_no_worker_cuts_no_stack_on_another(known):
    """A real-time task wakes the worker on its CPU, and keeps that CPU through the burst."""
    def burst(block, route):
        return known.request("kmalloc", block, route=route)

    few, many = known.reserve(1 << 9, 64), known.reserve(1 << 13, 64)
    other = f"until [ -e /tmp/go ]; do :; done; {burst(many, '?' * 13)}; : >/tmp/done"
    hog = f"{burst(few, 'c' + '?' * 9)}; : >/tmp/go; until [ -e /tmp/done ]; do :; done"
    known.load(depth=15)
    known.shell(f'taskset 1 sh -c "{other}" &\n'
                f'taskset 2 chrt -f 1 sh -c "{hog}"; wait; rm /tmp/go /tmp/done')
    sites = made_by(known.sites("known_kmalloc"), "kmalloc")
    assert len({route_of(s) for s in sites}) == len(sites) == few.count + many.count


@pytest.mark.slow
@quickly_on_one
def test_stacks_with_one_hash_have_two_sites(known):
    """Among 2**18 stacks, some eight pairs share any 32-bit hash."""
    expect_a_site_for_each_stack(known, 18)


@on_one_kernel
def test_a_flood_of_stacks_starves_no_other_site(known):
    def live(op, route):
        return sorted((s.cut_short, s.live_objects) for s in made_by(known.sites(), op)
                      if s.live_objects and route in route_of(s))

    flood = known.reserve(1 << 15, 64)
    known.load(max_memory="16M")
    known.get("kmalloc", 7, 100, route="ccc")
    # The second round has the same stacks in another cache, so it needs only sites.
    for size in (64, 200):
        known.do("kmalloc", flood, size=size, route="?" * 15)
        sites = [s for s in made_by(known.sites(), "kmalloc") if "c" not in route_of(s)]
        assert total(sites, "live_objects") == flood.count
        assert {s.cut_short for s in sites} == {"", "memory"}
        assert all(len(s.frames) <= 4 for s in sites if s.cut_short)
        known.free(flood)

    # A setting makes it forget the trails, so that the known stack is looked up again.
    known.set(min_age=3)
    known.get("kmalloc", 7, 100, route="ccc")
    known.get("kvmalloc", 100, 100, route="cvc")
    assert live("kmalloc", "ccc") == [("", 14)]
    assert live("kvmalloc", "") == [("memory", 100)]

    # Raise the limit, leave a trail before the worker's next round, and wait for that.
    known.set(max_memory="64M")
    known.free(known.get("kvmalloc", 1, 100, route="cvc"))
    known.shell("sleep 2")
    known.get("kvmalloc", 50, 100, route="cvc")
    assert live("kvmalloc", "") == [("", 50), ("memory", 100)]


@on_one_kernel
def test_depth(known):
    known.load()
    for depth, expected in [(None, 32), (1, 1), (5, 5), (64, 64)]:
        if depth:
            known.set(depth=depth)
        known.get("kmalloc", 2, 100, route="ab" * 38 + "?")
        found = [(len(s.frames), s.live_objects) for s in made_by(known.sites(), "kmalloc")
                 if s.live_objects]
        assert found == ([(1, 2)] if depth == 1 else [(expected, 1)] * 2)
        known.free()


@on_one_kernel
def test_depth_rules(known):
    known.load(depth_rules="known_hop_c:2,known_hop_v:40")
    for route in ("aaacb", "bbacb", "vbc", "ab" * 25 + "v", "ab" * 25):
        known.get("kmalloc", 1, 100, route=route)
    assert routes(known) == {"acb": 2, "bc": 1, ("ab" * 20)[1:] + "v": 1, "ab" * 15: 1}
    known.set(depth_rules="")
    known.get("kmalloc", 1, 100, route="aaacb")
    assert routes(known) == {"aaacb": 1}


@on_one_kernel
def test_recursion(known):
    known.load()

    def folded():
        for route in ("abbbc", "aaaabbbbbc", "ababab"):
            known.get("kmalloc", 1, 100, route=route)
        return routes(known)

    assert folded() == {"abbbc": 1, "aaaabbbbbc": 1, "ababab": 1}
    known.set(recursion=1)
    assert folded() == {"abc": 2, "ababab": 1}
    known.set(recursion=2, recursion_rules="known_hop_b:4")
    assert folded() == {"abbbc": 1, "aabbbbc": 1, "ababab": 1}
    known.set(recursion=0, recursion_rules="known_hop_?:1")
    assert folded() == {"abc": 2, "ababab": 1}


@on_one_kernel
def test_a_rule_applies_to_frames_that_were_just_seen(known):
    known.load()
    known.free(known.get("kmalloc", 1, 100, route="abbbc"))
    known.set(recursion=1)
    known.get("kmalloc", 1, 100, route="abbbc")
    assert routes(known) == {"abc": 1}


@on_one_kernel
def test_groups(known):
    known.load(groups="known_hop_a+known_hop_b")
    for route in ("abacab", "baacbb", "ab"):
        known.get("kmalloc", 1, 100, route=route)
    assert routes(known) == {"acb": 2, "b": 1}
    known.set(groups="[kallsites_known]")
    known.get("kmalloc", 8, 100, route="???")
    site = only([s for s in made_by(known.sites(), "kmalloc") if s.live_objects])
    assert (site.live_objects, site.functions[:2]) == (8, ["known_kmalloc", "param_attr_store"])


@pytest.mark.slow
def test_a_hook_leaves_new_frames_to_be_named_later(boot):
    """Naming this stack's frames in the hook takes 60,000 instructions."""
    vm = boot(icount=True)
    vm.load("load")
    vm.load()
    files = "/sys/module/kallsites_load/parameters"
    assert 0 < int(vm.run(f"echo 100 100 32 >{files}/hold; cat {files}/worst")) < 10_000
    assert total(vm.sites("load_allocate"), "live_objects") >= 100
