# SPDX-License-Identifier: GPL-2.0
"""Pages, vmalloc areas and per-CPU memory are reported to the byte, and once."""

import itertools
import re

import pytest

from machine import total
from workload import HUGE, PAGE, quickly_on_all, everywhere, made_by, quickly_on_one, route_of
from workload import known_fixture  # noqa: F401

pytestmark = everywhere


def live(sites, kind):
    """Live bytes of `kind` by operation, context and route."""
    found = {}
    for site in sites:
        if site.kind == kind and site.live_bytes and site.functions[0].startswith("known_"):
            key = (site.functions[0][6:], site.context, route_of(site))
            found[key] = found.get(key, 0) + site.live_bytes
            assert site.requested_bytes == site.live_bytes
    return found


def letters(number):
    """A route of its own for each number."""
    return f"{number:b}".translate(str.maketrans("01", "ab"))


@quickly_on_all
def test_pages_through_every_interface_from_every_context(known):
    known.load()
    cases = [("alloc_pages", 1, "free_pages"), ("alloc_pages", 4, "free_pages"),
             ("alloc_pages", 1, "put_page"), ("alloc_pages", 1, "release_pages"),
             ("alloc_pages_node", 2, "free_pages"), ("get_free_pages", 8, "free_pages"),
             ("get_zeroed_page", 1, "free_pages"), ("alloc_compound", 4, "free_pages"),
             ("alloc_compound", 16, "put_page"),
             ("alloc_pages_exact", 1, "free_pages_exact"),
             ("alloc_pages_exact", 5, "free_pages_exact"),
             ("alloc_pages_exact", 8, "free_pages_exact")]
    cases += [case for case in [("folio_alloc", 1, "folio_put"), ("folio_alloc", 2, "folio_put"),
                                ("folio_alloc", 8, "release_pages"),
                                ("alloc_pages_bulk_array", 1, "free_pages"),
                                ("alloc_pages_bulk_list", 1, "release_pages"),
                                ("alloc_pages_nolock", 1, "free_pages")] if known.offers(case[0])]
    expected, held = {}, []
    for (number, (op, pages, free)), context in itertools.product(enumerate(cases),
                                                                  known.contexts):
        count = 33 if pages == 1 else 3
        block = known.get(op, count, pages * PAGE, None, context=context, route=letters(number))
        held.append((free, block, context))
        expected[op, context, letters(number)] = count * pages * PAGE
    for order in range(11):
        block = known.get("alloc_pages", 1, PAGE << order, None, route="c" + letters(order))
        held.append(("free_pages", block, "task"))
        expected["alloc_pages", "task", "c" + letters(order)] = PAGE << order
    found = live(known.sites(), "page")
    for free, block, context in held:
        known.do(free, block, context=context)
    after = live(known.sites(), "page")
    assert found == expected
    assert after == {}


@pytest.mark.lacking("5.10")
def test_bulk_allocation_leaves_filled_slots_to_their_owner(known):
    known.load()
    block = known.reserve(16, PAGE, "free_pages")
    known.do("alloc_pages", block.part(0, 2))
    known.do("alloc_pages", block.part(7, 3))
    known.do("alloc_pages_bulk_array", block)
    known.do("alloc_pages_bulk_array", block)
    # One page is left to the single-page path, which has an event of its own.
    known.get("alloc_pages_bulk_array", 1, PAGE, "free_pages", route="a")
    assert live(known.sites(), "page") == {
        ("alloc_pages", "task", ""): 5 * PAGE,
        ("alloc_pages_bulk_array", "task", ""): 11 * PAGE,
        ("alloc_pages_bulk_array", "task", "a"): PAGE}


def test_blocks_freed_in_parts(known):
    known.load()
    split = known.get("alloc_pages", 4, 8 * PAGE, None, route="a")
    known.do("split_page", split)
    shared = known.get("alloc_pages", 4, 8 * PAGE, None, route="b")
    known.do("get_page", shared)
    exact = known.get("alloc_pages_exact", 4, 5 * PAGE, None, route="c")

    def pages():
        return {route: size / PAGE / 4
                for (_, _, route), size in live(known.sites(), "page").items()}

    def free_parts(block, *parts):
        for part in parts:
            known.do("free_part", block, size=part * PAGE)

    assert pages() == {"a": 8, "b": 8, "c": 5}
    free_parts(split, 3, 0, 7)
    known.do("free_tail", shared)
    free_parts(exact, 0, 4)
    assert pages() == {"a": 5, "b": 1, "c": 3}
    free_parts(split, 1, 2, 6, 5, 4)
    known.do("put_page", shared)
    free_parts(exact, 2, 1, 3)
    assert pages() == {}


@quickly_on_all
def test_vmalloc_through_every_interface(known):
    known.load()
    small = ["vmalloc", "vmalloc_gfp", "vmalloc_node", "vmalloc_user", "vmalloc_32",
             "vzalloc", "vcalloc"]
    blocks = [known.get(op, 3, 5 * PAGE - 100, "vfree") for op in small]
    large = ["kvmalloc", "kvrealloc"] + ["vmalloc_huge"] * known.offers("vmalloc_huge")
    blocks += [known.get(op, 1, HUGE) for op in large]
    known.get("vmap", 3, PAGE, "vunmap")
    assert live(known.sites(), "vmalloc") == {(op, "task", ""): 15 * PAGE for op in small} | {
        (op, "task", ""): HUGE for op in large}

    # An interrupt leaves the free to a worker.
    for block, context in zip(blocks, known.contexts[1:]):
        known.do("vfree", block, context=context)
    known.free()
    known.settled(lambda sites: not live(sites, "vmalloc"))


@pytest.mark.lacking("5.10")
def test_huge_vmalloc_areas_are_as_large_as_the_kernel_made_them(known):
    known.load()
    for size in (2 << 20, (2 << 20) + PAGE, 5 << 20):
        known.get("vmalloc_huge", 1, size)
    pages = re.findall(r"known_vmalloc_huge.* pages=(\d{3,})", known.run("cat /proc/vmallocinfo"))
    assert len(pages) == 3
    assert live(known.sites(), "vmalloc") == \
        {("vmalloc_huge", "task", ""): sum(map(int, pages)) * PAGE}


@quickly_on_one
def test_vmalloc_areas_that_are_reallocated(known):
    known.load()
    block = known.get("vmalloc", 1, 5 * PAGE - 100)
    known.do("kvrealloc", block, size=HUGE)
    assert live(known.sites(), "vmalloc") == {("kvrealloc", "task", ""): HUGE}
    known.free()
    assert live(known.sites(), "vmalloc") == {}


def test_vmalloc_area_that_shrinks_in_place(known):
    """Later kernels give the spare pages back. /proc/vmallocinfo tells."""
    known.load()
    block = known.get("vmalloc", 1, 77 * PAGE)
    # Up to 6.1 the test module gives 1 as the old size, so any other would move the area.
    sizes = [] if known.vm.kernel.version <= (6, 1) else [77 * PAGE - 1, 33 * PAGE - 1, 33 * PAGE]
    for size in [*sizes, 1]:
        known.do("kvrealloc", block, size=size)
        pages = known.run(r"sed -n 's/.* known_vmalloc.* pages=\([0-9]*\).*/\1/p' "
                          "/proc/vmallocinfo")
        assert live(known.sites(), "vmalloc") == {("vmalloc", "task", ""): int(pages) * PAGE}
    print(f"{int(pages)} of 77 pages are left")
    known.free()
    assert live(known.sites(), "vmalloc") == {}


def test_task_stacks(known):
    known.load()
    tasks, cached = 30, 2 * known.possible_cpus()
    size = (32 if known.vm.kernel.has("KASAN") else 16) << 10

    def stacks(sites):
        return [s for s in sites if s.kind == "vmalloc"]

    pids = known.run(f"for i in $(seq {tasks}); do sleep 1000 & echo $!; done").split()
    try:
        found = stacks(known.sites("copy_process"))
    finally:
        known.run(f"kill {' '.join(pids)}")
    # Each CPU keeps two stacks for reuse, which may be older than the load.
    assert total(found, "live_objects") >= tasks - cached
    assert total(found) == total(found, "live_objects") * size
    known.settled(lambda sites: total(stacks(sites), "live_objects") < tasks / 2,
                  "copy_process")


def test_per_cpu_memory_counts_every_possible_cpu(known):
    known.load()
    cpus = known.possible_cpus()
    known.get("alloc_percpu", 10, 1000, "free_percpu")
    expected = {("alloc_percpu", "task", ""): 10 * 1000 * cpus}
    for context in known.contexts:
        known.get("alloc_percpu_gfp", 5, 24, "free_percpu", context=context)
        expected["alloc_percpu_gfp", context, ""] = 5 * 24 * cpus
    # The allocator's event adds the memory cgroup's own overhead to this one.
    known.get("alloc_percpu_gfp", 5, 64, "free_percpu", flags="a", route="a")
    expected["alloc_percpu_gfp", "task", "a"] = 5 * 64 * cpus
    known.shell("echo 0 >/sys/devices/system/cpu/cpu1/online")
    known.get("alloc_percpu", 1, 4096, "free_percpu", route="b")
    expected["alloc_percpu", "task", "b"] = 4096 * cpus
    known.shell("echo 1 >/sys/devices/system/cpu/cpu1/online")
    assert live(known.sites(), "percpu") == expected
    known.free()
    assert live(known.sites(), "percpu") == {}


def test_memory_behind_other_allocators_is_not_counted_again(known):
    known.load()
    cpus = known.possible_cpus()
    known.do("create_cache", size=4000)
    slot = known.slot_sizes()
    cases = {"a": ("kmalloc", 2048, 4096, slot["kmalloc-4k"], "kvfree"),
             "b": ("kmalloc", 128, 65536, 65536, "kvfree"),
             "c": ("kmem_cache_alloc_bulk", 2048, 4000, slot["known_cache"], "kvfree"),
             "aa": ("vmalloc", 8, 1 << 20, 1 << 20, "kvfree"),
             "ab": ("kvmalloc", 2, HUGE, HUGE, "kvfree"),
             "ba": ("alloc_percpu", 256, 16384, 16384 * cpus, "free_percpu")}
    for route, (op, count, size, _, free) in cases.items():
        known.get(op, count, size, free, route=route)
    sites = known.sites()
    for route, (op, count, _, handed_out, _) in cases.items():
        ours = [s for s in sites if route_of(s) == route and "kasan_" not in s.stack]
        assert total(made_by(ours, op)) >= count * handed_out
        # The allocators' bookkeeping is memory too: page tables, arrays of pages, and
        # the bitmaps and cgroup pointers of per-CPU chunks.
        if op == "alloc_percpu":
            ours = [s for s in ours if s.kind in ("percpu", "page")]
        assert total(ours) < count * handed_out * 1.05, ours


def test_page_cache_and_user_pages_are_off_by_default(known):
    known.load()
    size = 4 << 20

    def user_pages(name):
        known.shell(f"dd if=/dev/zero of=/tmp/{name} bs={size} count=1")
        return [s for s in known.sites("shmem_") if s.kind == "page" and s.live_bytes]

    assert user_pages("untracked") == []
    known.set(track="all,user")
    found = user_pages("tracked")
    assert (total(found), {s.reclaimable for s in found}) == (size, {1})
    # The buffer of dd, which may be in huge pages.
    buffers = [s for s in known.sites("handle_mm_fault") if s.kind == "page" and s.reclaimable]
    assert total(buffers, "frees") >= size / (2 << 20)
    known.shell("rm /tmp/untracked /tmp/tracked")
    # A page waits in a per-CPU batch on its way to the LRU lists.
    known.shell("echo 1 >/proc/sys/vm/drop_caches")
    known.settled(lambda sites: not total([s for s in sites if s.kind == "page"]), "shmem_")


def test_failed_allocations_are_counted_and_add_no_bytes(known):
    known.load()
    known.get("kmalloc", 3, 1 << 30)
    known.get("vmalloc_gfp", 4, 1 << 40)
    # Without waiting, the per-CPU allocator has only a few spare pages to give.
    known.get("alloc_percpu_gfp", 200, 32768, "free_percpu", flags="n", context="softirq")
    refused = known.parameter("empty")
    assert refused
    sites = known.sites()
    # Before 5.13, the hook comes after the check of the size. See docs/kernels.md.
    too_large = 4 if known.vm.kernel.version >= (5, 13) else 0
    assert [(total(made_by(sites, op), "failed"), total(made_by(sites, op)))
            for op in ("kmalloc", "vmalloc_gfp", "alloc_percpu_gfp")] == \
        [(3, 0), (too_large, 0), (refused, (200 - refused) * 32768 * known.possible_cpus())]


@quickly_on_one
def test_track_selects_kinds(known):
    def hooks():
        return known.run("cat /sys/kernel/tracing/enabled_functions "
                         "/sys/kernel/debug/kprobes/list")

    ops = {"slab": ("kmalloc", "kvfree"), "page": ("alloc_pages", "free_pages"),
           "vmalloc": ("vmalloc", "kvfree"), "percpu": ("alloc_percpu", "free_percpu")}
    none = hooks()
    known.load()
    for kind in ops:
        known.set(track=kind)
        for op, free in ops.values():
            known.get(op, 2, PAGE, free)
        sites = known.sites(".")
        assert {s.kind for s in sites} == {kind}
        assert total(made_by(sites, ops[kind][0]), "live_objects") == 2
        assert bool(re.search("vm_area|vmalloc", hooks())) == (kind == "vmalloc")
        # All but the first were added to `track` late.
        assert known.vm.facts()["gaps"] == str(int(kind != "slab"))
        known.free()
    known.shell("rmmod kallsites")
    assert hooks() == none
