# SPDX-License-Identifier: GPL-2.0
"""Slab objects are reported to the byte, through every interface."""

import itertools

from machine import total
from workload import PAGE, quickly_on_all, everywhere, made_by, only, quickly_on_one, route_of
from workload import known_fixture  # noqa: F401

pytestmark = everywhere

KMALLOCS = ["kmalloc", "kmalloc_100", "kmalloc_node", "kmalloc_node_100",
            "kmalloc_track_caller", "kmalloc_array", "kzalloc", "kcalloc", "krealloc",
            "kvmalloc", "kvrealloc", "kmemdup", "kasprintf"]
CACHE_ALLOCS = ["kmem_cache_alloc", "kmem_cache_alloc_node", "kmem_cache_alloc_bulk"]
LARGE = ["kmalloc", "kmalloc_20000", "kmalloc_node", "kmalloc_node_20000",
         "kmalloc_track_caller", "kzalloc", "krealloc", "kvmalloc"]


def figures(site):
    return (site.live_objects, site.live_bytes, site.requested_bytes)


@quickly_on_all
def test_every_interface_from_every_context(known):
    known.load()
    known.do("create_cache", size=200)
    cases = [(op, 100, "kmalloc-128") for op in KMALLOCS] + \
        [(op, 200, "known_cache") for op in CACHE_ALLOCS] + \
        [(op, 20000, "kmalloc-large") for op in LARGE]
    nolock = known.offers("kmalloc_nolock")
    cases += [("kmalloc_nolock", 100, "kmalloc-128")] * nolock
    cases += [("kmem_cache_alloc_lru", 200, "known_cache")] * known.offers("kmem_cache_alloc_lru")
    slot = known.slot_sizes() | {"kmalloc-large": 8 * PAGE}
    frees = itertools.cycle(["kfree", "kvfree", "kfree_sensitive", "kfree_bulk"])
    cache_frees = itertools.cycle(["kmem_cache_free", "kmem_cache_free_bulk", "kfree",
                                   "kfree_bulk"])
    expected, held = {}, []
    for number, ((op, size, cache), context) in enumerate(
            itertools.product(cases, known.contexts)):
        # Up to 6.1, bulk allocation turns interrupts on.
        if "bulk" in op and context == "hardirq" and known.vm.kernel.version <= (6, 1):
            continue
        count = 3 if cache == "kmalloc-large" else 17 + number
        free = "kfree_nolock" if op == "kmalloc_nolock" else \
            next(cache_frees if cache == "known_cache" else frees)
        held.append((known.get(op, count, size, context=context), free))
        expected[op, cache, context] = (count, count * slot[cache], count * size)

    def ours(sites):
        found = {}
        for site in sites:
            # Before 6.1, a large kmalloc forgets whose behalf it is on.
            forgot = known.vm.kernel.version < (6, 1) and site.cache == "kmalloc-large" and \
                site.functions[0] == "for_caller"
            op = site.functions[forgot].removeprefix("known_")
            if (op, site.cache, site.context) in expected:
                assert (site.kind, site.module) == ("slab", "kallsites_known")
                assert found.setdefault((op, site.cache, site.context), site) is site
        return found

    assert {k: figures(s) for k, s in ours(known.sites()).items()} == expected

    for block, free in held:
        for number, context in enumerate(known.contexts[1:]):
            known.do(free, block.part(number, 1), context=context)
        done = len(known.contexts) - 1
        known.do(free, block.part(done, block.count - done))
    assert {k: (*figures(s), s.allocs, s.frees) for k, s in ours(known.sites()).items()} == \
        {k: (0, 0, 0, count, count) for k, (count, _, _) in expected.items()}


@quickly_on_one
def test_every_size_class(known):
    known.load()
    slot = known.slot_sizes()
    classes = {size: f"{size >> 10}k" if size >> 10 else str(size)
               for size in (96, 192, *(8 << n for n in range(11)))}
    # arm64 leaves out the smallest.
    classes = {size: name for size, name in classes.items()
               if size >= 128 or f"kmalloc-{name}" in slot}
    expected = {}
    for size, name in classes.items():
        known.get("kmalloc", 2, size)
        known.get("kmalloc", 3, size - 7)
        expected[f"kmalloc-{name}"] = (5, 5 * slot[f"kmalloc-{name}"], 5 * size - 21)
    known.get("kmalloc", 1, 8193)
    known.get("kmalloc", 1, 3 << 20)
    expected["kmalloc-large"] = (2, 4 * PAGE + (4 << 20), 8193 + (3 << 20))
    known.get("kmalloc", 5, 0)
    assert {s.cache: figures(s) for s in made_by(known.sites(), "kmalloc")} == expected


def test_objects_freed_through_rcu_reach_zero(known):
    known.load()
    # The kernel drains a batch at once when it fills a page with pointers.
    block = known.get("kmalloc", 2000, 100)
    assert only(made_by(known.sites(), "kmalloc")).live_objects == 2000
    for number, context in enumerate(known.contexts[1:]):
        known.do("kfree_rcu", block.part(100 * number, 100), context=context)
    known.do("kfree_rcu", block)
    sites = known.settled(lambda sites: not total(made_by(sites, "kmalloc")))
    assert only(made_by(sites, "kmalloc")).frees == 2000


def test_krealloc(known):
    known.load()
    slot = known.slot_sizes()
    block = known.get("kmalloc", 10, 100)

    def live():
        return [(s.functions[0], s.cache, s.live_bytes) for s in known.sites()
                if s.live_objects and s.functions[0].startswith("known_")]

    known.do("krealloc", block, size=120)
    assert live() == [("known_kmalloc", "kmalloc-128", 10 * slot["kmalloc-128"])]
    assert only(made_by(known.sites(), "kmalloc")).requested_bytes == 10 * 120
    known.do("krealloc", block, size=1000)
    assert live() == [("known_krealloc", "kmalloc-1k", 10 * slot["kmalloc-1k"])]
    known.do("krealloc", block, size=3 * PAGE)
    known.do("krealloc", block, size=10)
    assert live() == [("known_krealloc", "kmalloc-large", 10 * 4 * PAGE)]
    known.do("krealloc", block, size=0)
    assert live() == []


@quickly_on_one
def test_one_cache_breaks_down_by_stack(known):
    known.load()
    known.do("create_cache", size=1000)
    counts = {"a": 500, "b": 30, "ab": 2, "ba": 1}
    for route, count in counts.items():
        known.get("kmem_cache_alloc", count, 1000, route=route)
    slot = known.slot_sizes()["known_cache"]
    assert {route_of(s): s.live_bytes for s in known.sites() if s.cache == "known_cache"} == \
        {route: count * slot for route, count in counts.items()}


def test_caches_are_named_and_marked_as_the_kernel_has_them(known):
    known.load()
    for create, route in [("create_cache", "a"), ("create_reclaimable_cache", "b"),
                          ("create_mergeable_cache", "c")]:
        name = f"known_{route}"
        known.shell(f"printf {name} >/sys/module/kallsites_known/parameters/cache_name")
        known.do(create, size=192)
        block = known.get("kmem_cache_alloc", 7, 192, route=route)
        aliases, reclaimable, slot = map(int, known.run(
            f"cd /sys/kernel/slab/{name}; cat aliases reclaim_account slab_size").split())
        site = only([s for s in made_by(known.sites(), "kmem_cache_alloc") if s.live_objects])
        assert (route_of(site), site.merged, site.reclaimable, site.live_bytes) == \
            (route, aliases > 0, reclaimable, 7 * slot)
        assert reclaimable == (route == "b")
        assert aliases or route != "c" or known.vm.kernel.has("KASAN")
        assert site.cache in known.slot_sizes()
        known.run(f"[ /sys/kernel/slab/{site.cache} -ef /sys/kernel/slab/{name} ]")
        known.free(block)
    # A site outlives its cache, whose address the next cache is likely to take.
    assert {"known_a", "known_b"} < {s.cache for s in known.sites()}


def test_a_million_objects_with_default_settings(known):
    count = 1_000_000
    known.load(slots=count + 1)
    known.run()
    idle = known.vm.stats()
    block = known.get("kmalloc", count, 64)
    site = only(made_by(known.sites(), "kmalloc"))
    assert (site.live_objects, site.live_bytes) == \
        (count, count * known.slot_sizes()["kmalloc-64"])
    full = known.vm.stats()
    assert full["objects_slots"] > count

    known.free(block)
    sites = known.settled(
        lambda _: known.vm.stats()["objects_slots"] < full["objects_slots"] / 8)
    assert figures(only(made_by(sites, "kmalloc"))) == (0, 0, 0)
    after = known.vm.stats()
    print(f"own bytes: idle {idle['own_bytes']}, full {full['own_bytes']}, "
          f"after {after['own_bytes']}")
    assert after["own_bytes"] < idle["own_bytes"] + (full["own_bytes"] - idle["own_bytes"]) / 4
