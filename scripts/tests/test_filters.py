# SPDX-License-Identifier: GPL-2.0
"""Filters, splitting and sampling choose what is recorded."""

import math
import re

import pytest

from machine import SETTINGS, total
from workload import PAGE, made_by, on_one_kernel, only, route_of
from workload import known_fixture  # noqa: F401

CGROUP = "/sys/fs/cgroup"


def recorded(known):
    """Operations and routes with live objects. All are then freed, unfiltered or not."""
    found = {(s.functions[0].removeprefix("known_"), route_of(s)) for s in known.sites()
             if s.live_objects and re.match("known_|kallsites_leaker", s.functions[0])}
    known.free()
    return found


@on_one_kernel
def test_filters_by_stack_cache_and_size(known):
    known.load()
    known.shell(known.vm.insmod("castor"))
    known.do("create_cache", size=3000)
    small, large, page = ("kmalloc", "a"), ("kmalloc", "bc"), ("alloc_pages", "cb")
    own, lent = ("kmem_cache_alloc", ""), ("kallsites_leaker_lend", "")
    slot = known.slot_sizes()["kmalloc-128"]
    for filters, expected in [
            ({}, {small, large, page, own, lent}),
            ({"filter_module": "kallsites_castor"}, {lent}),
            ({"filter_module": "nothing,kallsites_kn*"}, {small, large, page, own, lent}),
            ({"filter_module": "kallsites_know"}, set()),
            ({"filter_function": "known_hop_b"}, {large, page}),
            ({"filter_function": "known_hop_a,known_b?rrow"}, {small, lent}),
            ({"filter_function": "known_hop_b", "depth": 1}, {("kmalloc", ""), (page[0], "")}),
            ({"filter_cache": "known_cache,kmalloc-128"}, {own, small}),
            ({"filter_cache": "kmalloc-large"}, {large}),
            ({"filter_size": f"{slot}-{slot}"}, {small}),
            ({"filter_size": f"-{slot - 1}"}, set()),
            ({"filter_size": "8K-"}, {large, page}),
            ({"filter_size": "16K-1M", "filter_function": "known_hop_c"}, {large})]:
        known.set(**filters)
        known.get("kmalloc", 2, 100, route="a")
        known.get("kmalloc", 2, 20000, route="bc")
        known.get("alloc_pages", 2, 2 * PAGE, "free_pages", route="cb")
        known.get("kmem_cache_alloc", 2, 3000)
        known.get("borrow", 2, 512)
        known.set(**{name: 32 if name == "depth" else "" for name in filters})
        assert recorded(known) == expected, filters


@on_one_kernel
def test_a_filter_never_hides_a_free(known):
    known.load()
    known.shell(f"mkdir -p {CGROUP}/nobody")
    for name, value in [("filter_module", "none"), ("filter_function", "none"),
                        ("filter_cache", "none"), ("filter_size", "1G-"), ("filter_pid", 1),
                        ("filter_cgroup", "/nobody"), ("sample", "1G")]:
        blocks = [known.get("kmalloc", 2, 100), known.get("vmalloc", 2, PAGE),
                  known.get("alloc_pages", 2, PAGE, "free_pages"),
                  known.get("alloc_percpu", 2, 8, "free_percpu")]
        known.set(**{name: value})
        known.free(*blocks)
        known.set(**{name: 0 if name in ("sample", "filter_pid") else ""})
    sites = known.sites()
    known.run(f"rmdir {CGROUP}/nobody")
    for op in ("kmalloc", "vmalloc", "alloc_pages", "alloc_percpu"):
        kind = {"kmalloc": "slab", "alloc_pages": "page"}.get(op, op.removeprefix("alloc_"))
        site = only(made_by(sites, op, kind=kind))
        assert (site.allocs, site.frees, site.live_bytes) == (14, 14, 0)


def as_task(known, route, name=None, cgroup=None, **how):
    """Allocate from a new process. The name and the cgroup are printf formats."""
    steps = [f"printf '{name}' >/proc/self/comm"] if name else []
    if cgroup:
        steps += [f"at=$(printf '{CGROUP}{cgroup}')", 'mkdir -p "$at"',
                  'echo 0 >"$at/cgroup.procs"']
    steps.append(known.request("kmalloc", known.reserve(2, 100), route=route, **how))
    known.shell(f"({'; '.join(steps)})")


@pytest.fixture
def cgroups(vm):
    yield
    vm.run(f"find {CGROUP} -depth -type d -path '{CGROUP}/t*' -exec rmdir {{}} +")


@on_one_kernel
def test_filters_by_process_and_cgroup(known, cgroups):
    known.load()
    known.shell(f"echo $$ >{SETTINGS}/filter_pid")
    known.get("kmalloc", 2, 100, route="a")
    as_task(known, "b")
    known.get("kmalloc", 2, 100, route="c", context="hardirq")
    assert recorded(known) == {("kmalloc", "a")}

    known.shell(f"mkdir {CGROUP}/top")
    known.set(filter_pid=0, filter_cgroup="/top")
    as_task(known, "a", cgroup="/top/below")
    as_task(known, "b", cgroup="/topmost")
    as_task(known, "c")
    as_task(known, "aa", cgroup="/top/below", context="softirq")
    known.set(filter_cgroup="")
    assert recorded(known) == {("kmalloc", "a")}


@on_one_kernel
def test_split_by_task_and_cgroup(known, cgroups):
    known.load()

    def owners():
        for name, cgroup in [("one", "/top/x"), ("two", "/top/x"), ("two", "/top/y")]:
            as_task(known, "a", name, cgroup)
        as_task(known, "b", "one", "/top/x", context="hardirq")
        found = sorted((route_of(s), s.owner, s.live_objects)
                       for s in made_by(known.sites(), "kmalloc") if s.live_objects)
        known.free()
        return found

    assert owners() == [("a", "", 6), ("b", "", 2)]
    known.set(split="task")
    assert owners() == [("a", "one", 2), ("a", "two", 4), ("b", "", 2)]
    known.set(split="cgroup")
    assert owners() == [("a", "/top/x", 4), ("a", "/top/y", 2), ("b", "", 2)]


@on_one_kernel
def test_hostile_names_stay_text(known, cgroups):
    known.load(split="task")
    task, cgroup, cache = r"a\011\012\073\134\033\377 9", r"/t\011\073\033[2J\303", r"c\012\073\011"
    as_task(known, "a", task)
    known.set(split="cgroup")
    as_task(known, "b", cgroup=cgroup)
    known.set(split="none")
    known.shell(f"printf '{cache}' >/sys/module/kallsites_known/parameters/cache_name")
    known.do("create_cache", size=200)
    known.get("kmem_cache_alloc", 1, 200)
    sites = known.sites()
    assert {route_of(s): s.owner for s in made_by(sites, "kmalloc")} == {"a": task, "b": cgroup}
    assert only(made_by(sites, "kmem_cache_alloc")).cache == cache
    for name in ("summary", "sites", "growth", "folded", "callgrind"):
        text = known.vm.read(name)
        assert re.fullmatch(r"[ -~\n]*", text), name
        assert name != "sites" or all(escaped in text for escaped in (task, cgroup, cache))


def assert_estimate(sites, count, size, mean):
    """Within six standard deviations of the truth."""
    chance = size / mean
    spread = 6 * math.sqrt(count * (1 - chance) / chance)
    assert abs(total(sites, "live_objects") - count) <= spread + 1
    assert abs(total(sites) - count * size) <= (spread + 1) * size
    assert {s.estimated for s in sites} == {1}


@on_one_kernel
def test_sampling_is_unbiased(known):
    known.load(slots=200_000)
    slot = known.slot_sizes()
    small, medium = slot["kmalloc-64"], slot["kmalloc-2k"]

    # One sample in every eight objects would always land on one of eight sites.
    known.set(sample=8 * small)
    known.get("kmalloc", 64000, 64, route="c???")
    sites = [s for s in made_by(known.sites(), "kmalloc")]
    assert len(sites) == 8
    for site in sites:
        assert_estimate([site], 8000, small, 8 * small)

    # Not a multiple of any size, so that weights are not whole numbers.
    mean = 2 * medium + 1000
    known.set(sample=mean)
    known.get("kmalloc", 100_000, 64, route="a")
    known.get("kmalloc", 8000, 2048, route="b")
    known.get("alloc_pages", 4000, PAGE, "free_pages")
    known.get("vmalloc", 20, 8 * PAGE)
    sites = known.sites()
    for route, count, size in [("a", 100_000, small), ("b", 8000, medium)]:
        assert_estimate([s for s in made_by(sites, "kmalloc") if route_of(s) == route],
                        count, size, mean)
    assert_estimate(made_by(sites, "alloc_pages", kind="page"), 4000, PAGE, mean)
    assert total(made_by(sites, "vmalloc", kind="vmalloc")) == 20 * 8 * PAGE
    assert known.vm.stats()["objects_entries"] < 40000

    assert known.vm.facts()["estimated"] == "1"
    for name in ("summary", "sites", "growth", "folded", "callgrind"):
        assert "estimate" in known.vm.read(name).lower(), name

    # Each object gives back its own weight, whatever the rate is by then.
    known.set(sample=0)
    known.free()
    assert {(s.live_bytes, s.live_objects) for s in made_by(known.sites(), "kmalloc")} == {(0, 0)}
