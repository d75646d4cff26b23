# SPDX-License-Identifier: GPL-2.0
"""The memory of pools is marked, and the pieces of a private one get sites."""

import pytest

from machine import SETTINGS, total
from pages import ask, called, start, through
from planted import Findings, plant
from workload import PAGE, everywhere

FRAGMENT_PAGE = 32 << 10
CHUNK, PIECE = 64 << 10, 1000
RULE = "pages_pool_alloc:{}:pages_pool_free:arg2"


@everywhere
def test_the_pages_of_the_kernels_pools_are_marked(vm):
    vm.load("planted")
    has_page_pool = vm.kernel.has("PAGE_POOL")
    start(vm, ask(packets=4000, mempool=16, dma_pool=32, by_pointer=1)
          + plant(pool_page=64) * has_page_pool)
    found = Findings(vm)
    assert (found.verdict, found.lost_sites()) == ("complete", [])

    def pools(sites):
        return {s.pool for s in sites}, total(sites)

    assert pools(through(found.sites, "mempool")) == ({"mempool"}, 16 * PAGE)
    assert pools(through(found.sites, "dma_pool")) == ({"dma_pool"}, 32 * PAGE)
    assert pools(called(found.sites, "by_pointer")) == ({""}, PAGE)
    if has_page_pool:
        assert pools([s for s in found.sites if s.kind == "page"
                      and "planted_pool_page" in s.functions]) == ({"page_pool"}, 64 * PAGE)

    # One packet in 20 is kept, and keeps a page that the other caller most often asked for.
    passed, kept = (through(found.sites, f"{who}_packet") for who in ("pass", "keep"))
    assert {s.pool for s in passed + kept} == {"page_frag"}
    assert total(passed + kept) >= 190 * FRAGMENT_PAGE and total(passed) > 4 * total(kept)
    keeper, = (s for s in through(found.sites, "keep_packet", "slab") if s.live_objects)
    assert keeper.live_objects == 200 and not keeper.pool
    assert all(f"site {keeper.id}" in s.retainers.split(";") for s in passed if s.live_objects > 2)
    assert {s.holder for s in passed if s.live_objects > 2} == {keeper.holder} == {
        "pages_backlog [kallsites_pages]"}
    assert ", for a pool (page_frag)\n" in vm.read("sites")


def private_pool(vm):
    """The sites of the pieces, and those of the chunks around them."""
    sites = vm.sites()
    return ([s for s in sites if s.cache == "pages_pool_alloc"],
            [s for s in sites if s.functions[0] == "pages_pool_chunk"])


@everywhere
@pytest.mark.parametrize("size", ["arg2", *(pytest.param(size, marks=pytest.mark.slow)
                                            for size in ("1000", "arg1+8"))])
def test_the_pieces_of_a_private_pool_get_sites_and_count_once(vm, size):
    vm.load(pools=RULE.format(size), min_age=1)
    assert vm.stats()["pools_attached"] == 0
    vm.load("pages")
    assert vm.stats()["pools_attached"] == 1
    # A chunk has room for 65 pieces, and they come from vmalloc, kmalloc and pages in turn.
    vm.run(ask(fill_pool=0, keep_pieces=300, pass_pieces=90))
    pieces, chunks = private_pool(vm)
    assert {s.functions[0]: (s.allocs, s.live_objects, s.live_bytes, s.pool) for s in pieces} == {
        "pages_keep_pieces": (300, 300, 300 * PIECE, ""), "pages_pass_pieces": (90, 0, 0, "")}
    assert total(pieces + chunks) == total(pieces + chunks, "grown_bytes") == 6 * CHUNK
    assert {(s.kind, s.pool) for s in chunks} == {
        (kind, "private") for kind in ("vmalloc", "slab", "page")}
    assert Findings(vm).lost_sites() == []

    vm.set(pools="")
    pieces, chunks = private_pool(vm)
    assert (pieces, total(chunks), vm.stats()["pools_attached"]) == ([], 6 * CHUNK, 0)
    vm.set(pools=RULE.format(size))
    vm.run(ask(keep_pieces=10))
    assert total(private_pool(vm)[0]) == 10 * PIECE
    vm.run(ask(release=0))
    assert [total(sites) for sites in private_pool(vm)] == [0, 0]
    vm.run(f"{ask(keep_pieces=10)}rmmod kallsites_pages")
    stats = vm.stats()
    assert (stats["pools_attached"], stats["missed_frees"], stats["dropped"]) == (0, 0, 0)
    assert [total(sites) for sites in private_pool(vm)] == [0, 0]


@pytest.mark.slow
@pytest.mark.kernels("6.12")
def test_a_bad_pool_is_refused_and_one_of_the_kernels_is_not_hooked(vm):
    good = RULE.format("arg2")
    vm.load(pools=good)
    for bad in ("a", "a:8:b", "a:8:b:2", "a:0:b:arg1", "a:arg0:b:arg1", "a:arg7:b:arg1",
                "a:8+8:b:arg1", "a:arg1+:b:arg1", ":8:b:arg1", "a*:8:b:arg1", "a:8:b:arg1:c",
                "a:8:b:arg1,", ",".join(["a:8:b:arg1"] * 5)):
        assert "Invalid argument" in vm.call(f"echo '{bad}' >{SETTINGS}/pools").err, bad
    assert vm.facts()["setting_pools"] == good
    vm.set(pools="sprint_symbol:8:glob_match:arg1")
    assert vm.stats()["pools_attached"] == 0
