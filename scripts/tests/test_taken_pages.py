# SPDX-License-Identifier: GPL-2.0
"""User pages that a driver pins or takes from shmem, and the gate's verdicts on them."""

import shlex
from pathlib import Path

import pytest

from gate_kit import CLEAN, INCONCLUSIVE, LEAK, gate
from machine import FILES, parse_sites, total
from pages import MIB, ask, called, start
from planted import Findings
from workload import everywhere

GUEST = Path(__file__).with_name("guest")
HUGE_PAGES = "/sys/kernel/mm/transparent_hugepage/enabled"
READ = f"cat {FILES}/sites.tsv\n"
# A page waits in a per-CPU batch on its way to the LRU lists, and to being freed.
DRAIN = "echo 1 >/proc/sys/vm/drop_caches\n"
each_track = pytest.mark.parametrize("track", [
    "all", pytest.param("all,user", marks=pytest.mark.slow)])


def readings(vm, *steps):
    """The sites after each step, all of which one process takes."""
    text = vm.run("".join(step + READ for step in steps))
    return [parse_sites(part) for part in text.split("# kallsites sites 1\n")[1:]]


def figures(sites, name, taken):
    """The live and the orphaned MiB that pages_NAME() has taken."""
    own = [s for s in called(sites, name) if not s.reclaimable]
    assert all(s.taken == taken for s in own)
    return total(own) / MIB, total(own, "orphaned_bytes") / MIB


def reclaimable(sites):
    return total([s for s in sites if s.reclaimable and s.kind == "page" and s.module])


def assert_exact(vm):
    stats = vm.stats()
    assert stats["missed_frees"] == stats["dropped"] == 0


@pytest.fixture(params=["always", pytest.param("never", marks=pytest.mark.slow)])
def huge_pages(vm, request):
    before = vm.call(f"cat {HUGE_PAGES}").out.partition("[")[2].partition("]")[0]
    if before:
        vm.run(f"echo {request.param} >{HUGE_PAGES}")
    yield
    if before and vm.alive:
        vm.run(f"echo {before} >{HUGE_PAGES}")


@everywhere
@each_track
def test_pins_that_outlive_their_process(vm, huge_pages, track):
    start(vm, track=track)
    alive, = readings(vm, ask(map=64, pin=64))
    assert figures(alive, "pin", "pinned") == (64, 0)
    orphaned = vm.sites()
    assert figures(orphaned, "pin", "pinned") == (64, 64)
    assert reclaimable([s for s in orphaned if s.module == "kallsites_pages"]) == 0
    assert f"  {64 * MIB} bytes are orphaned" in vm.read("sites")
    released, = readings(vm, ask(release=0))
    assert figures(released, "pin", "pinned") == (0, 0)
    assert_exact(vm)


@everywhere
def test_pins_go_when_they_are_released_and_count_once(vm, huge_pages):
    ways = ["pin", "pin_slow", "pin_remote", "pin_unlocked"]
    start(vm)
    # No report comes between a release and the next pin of the same pages.
    first, twice, *others, released = readings(
        vm, ask(map=4, pin=4), ask(pin_slow=4), *(ask(release=0, **{way: 4}) for way in ways[1:]),
        ask(release=0))
    for sites, owner in zip((first, twice, *others, released), ("pin", *ways, None), strict=True):
        assert [figures(sites, way, "pinned") for way in ways] == [
            (4 * (way == owner), 0) for way in ways]
    assert_exact(vm)


@everywhere
@each_track
def test_shmem_pages_and_buffers_are_the_drivers(vm, track):
    start(vm, ask(shmem_pages=64, shmem_buffer=64), track=track)
    sites = vm.sites()
    assert figures(sites, "shmem_pages", "shmem") == (64, 64)
    assert figures(sites, "shmem_buffer", "shmem") == (64, 0)
    assert total(called(sites, "shmem_pages"), "allocs") == 64 * 256
    assert reclaimable([s for s in sites if s.module == "kallsites_pages"]) == 0
    released, = readings(vm, ask(release=0) + DRAIN)
    assert total(called(released, "shmem_pages") + called(released, "shmem_buffer")) == 0
    assert_exact(vm)


@everywhere
@each_track
def test_pages_of_a_users_file_are_the_drivers_only_while_it_has_them(vm, track):
    start(vm, "dd if=/dev/zero of=/tmp/shared bs=1M count=4; " + DRAIN, track=track)
    take = f"exec 5</tmp/shared\n{ask(shmem_of_user=5)}exec 5<&-\n"
    taken, released, orphaned = readings(vm, take, ask(release=0), f"{take}rm /tmp/shared\n")
    assert [figures(sites, "shmem_of_user", "shmem") for sites in (taken, released, orphaned)] == [
        (4, 0), (0, 0), (4, 4)]
    assert [reclaimable(called(sites, "shmem_of_user")) for sites in (taken, released, orphaned)] \
        == [0, 4 * MIB * ("user" in track), 0]
    assert_exact(vm)


@pytest.mark.slow
@pytest.mark.kernels("6.12")
def test_pages_of_a_memfd(vm):
    start(vm)
    for name, how in (("pin_memfd", "pinned"), ("shmem_of_user", "shmem")):
        script = ("import os; fd = os.memfd_create('m'); os.write(fd, bytes(4 << 20)); "
                  f"os.dup2(fd, 5); os.system({DRAIN + ask(**{name: 5}) + READ!r}); "
                  f"os.system({ask(release=0) + READ!r})")
        _, taken, released = vm.run(f"python3 -c {shlex.quote(script)}").split(
            "# kallsites sites 1\n")
        assert figures(parse_sites(taken), name, how) == (4, 0)
        assert figures(parse_sites(released), name, how) == (0, 0)


@pytest.mark.slow
def test_io_uring_buffers_and_pages_that_a_pipe_strands(vm):
    vm.load(track="all,user", min_age=1)
    vm.run(f"""python3 {GUEST}/odd_pages.py 4 >/tmp/odd & echo $! >/tmp/odd.pid
               until grep -q ready /tmp/odd; do kill -0 $!; sleep 0.2; done; sleep 3; {DRAIN}""")
    found = Findings(vm)
    vm.run("kill $(cat /tmp/odd.pid)")
    assert (found.verdict, found.lost_sites()) == ("complete", [])
    taken = [s for s in found.sites if s.taken and s.live_bytes]
    buffers = [s for s in taken if "io_sqe_buffers_register" in s.functions]
    # A huge page that is pinned in part is pinned.
    assert 4 * MIB <= total(buffers) <= 6 * MIB and total(buffers, "orphaned_bytes") == 0
    in_pipe = [s for s in taken if "shmem_write_begin" in s.functions]
    assert total(in_pipe) == total(in_pipe, "orphaned_bytes") == 4 * MIB
    assert total(taken, "reclaimable") == 0


def cycle(vm, forget, **requests):
    work = f"sh -ec {shlex.quote(ask(**requests))}"
    return "sh -ec " + shlex.quote(
        f"{vm.insmod('pages', forget=forget)}; {work}; rmmod kallsites_pages")


MISTAKES = dict(map=8, pin=8, shmem_pages=8, shmem_buffer=8, dropped=100)


@pytest.mark.kernels("6.12")
@pytest.mark.matrix("6.1")
def test_the_gate_fails_each_way_to_keep_pages(boot):
    vm = boot()
    done = gate(vm, "--module kallsites_pages --no-lines --settle 1", cycle(vm, 1, **MISTAKES))
    assert done.status == LEAK
    entries = done.out.split("Undecided:")[0].split("\n\n")
    for name, state in dict(pin="8.0 MiB orphaned", shmem_pages="MiB orphaned",
                            shmem_buffer="(shmem)", dropped="unreachable").items():
        own = [e for e in entries if " of page " in e and f"    pages_{name}+" in e.split("\n")[1]]
        assert own and all(state in entry for entry in own), name


@pytest.mark.slow
@pytest.mark.parametrize("options", ["--module kallsites_pages", ""])
def test_the_gate_passes_a_driver_that_gives_all_back(vm, options):
    requests = dict(MISTAKES, packets=200, mempool=8, dma_pool=8, for_device=8)
    assert gate(vm, f"{options} --no-lines", cycle(vm, 0, **requests)).status == CLEAN


@pytest.mark.slow
@pytest.mark.parametrize("requests, status, said", [
    (dict(map=8, pin=8), LEAK, "orphaned"), (dict(shmem_pages=8), LEAK, "orphaned"),
    (dict(shmem_buffer=8), LEAK, "unreachable"), (dict(dropped=100), LEAK, "unreachable"),
    (dict(coherent=100), INCONCLUSIVE, "no reference")])
def test_the_gate_needs_no_module_to_see_them(boot, requests, status, said):
    vm = boot()
    done = gate(vm, "--no-lines --settle 1", cycle(vm, 1, **requests))
    assert done.status == status and said in done.out + done.err
