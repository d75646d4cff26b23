# SPDX-License-Identifier: GPL-2.0
"""The counts balance under races and real work, and say so when they cannot."""

import re

import pytest

from machine import FILES, parse_sites, total
from workload import quickly_on_all, everywhere, made_by, only, quickly_on_one, stress
from workload import known_fixture  # noqa: F401


@everywhere
@quickly_on_all
def test_totals_are_exact_after_races_and_nested_interrupts(known):
    known.load()
    turns, rounds = 20000, 0
    block = known.reserve(64, turns)
    # On a real-time kernel the timer runs in a thread, and cannot nest.
    nests = "hardirq" in known.contexts
    while not rounds or (nests and known.parameter("nested") < 20 and rounds < 50):
        known.do("start_ticks", block)
        known.do("race", block)
        known.do("stop_ticks")
        rounds += 1
    assert known.parameter("nested") >= 20 or not nests

    def ours():
        sites = known.sites()
        return made_by(sites, "racer"), made_by(sites, "tick")

    racers, ticks = ours()
    assert total(racers, "allocs") == rounds * turns * known.possible_cpus()
    assert total(ticks, "allocs") == known.parameter("ticks")
    assert total(racers + ticks) == 64 * known.slot_sizes()["kmalloc-128"]
    known.free()
    assert {(s.live_bytes, s.allocs - s.frees) for s in sum(ours(), [])} == {(0, 0)}


@everywhere
def test_an_interrupt_handler_is_one_site(known):
    known.load()
    block = known.reserve(64, 5000)
    known.do("start_ticks", block)
    known.do("race", block)
    known.get("kmalloc", 5000, 64, route="????")
    known.shell("ls -l /proc/1 >/dev/null; sleep 0.1")
    known.do("stop_ticks")
    site = only(made_by(known.sites(), "tick"))
    assert site.allocs == known.parameter("ticks") > 100
    assert site.context == known.contexts[-1]


@everywhere
@quickly_on_one
def test_stop_start_and_reset(known):
    known.load()
    early = known.get("kmalloc", 10, 100)
    pages = known.get("alloc_pages", 10, 4096, "free_pages")
    known.control("stop")
    known.free(early.part(0, 4), pages)
    unseen = known.get("kmalloc", 100, 100)
    assert "stopped" in known.run(f"cat {FILES}/control")
    assert known.vm.facts()["state"] == "stopped"
    known.control("start")
    known.free(unseen.part(0, 50))
    known.get("kmalloc", 60, 100)
    sites = known.sites()
    site = only(made_by(sites, "kmalloc"))
    assert (site.live_objects, site.allocs, site.frees) == (66, 70, 4)
    assert total(made_by(sites, "alloc_pages")) == 0

    assert "was stopped or filtered for a time" in known.vm.read("summary")
    known.control("reset")
    assert made_by(known.sites(), "kmalloc") == []
    assert known.vm.facts()["gaps"] == "0"
    known.free()
    known.get("kmalloc", 3, 100)
    site = only(made_by(known.sites(), "kmalloc"))
    assert (site.live_objects, site.allocs, site.frees) == (3, 3, 0)


@pytest.mark.matrix("6.12-rt", "debug", "frame-pointer")
@pytest.mark.parametrize("seconds", [2, pytest.param(60, marks=pytest.mark.slow)])
def test_real_work_leaves_no_freed_object_recorded(known, seconds):
    known.load(track="all,user")
    # A buffer that waits for its own CPU to free it keeps its pages.
    known.shell("echo 0 >/proc/sys/net/core/skb_defer_max")
    known.shell(stress(seconds))
    known.shell("ping -c 20 -i 0.01 127.0.0.1; echo 3 >/proc/sys/vm/drop_caches")
    known.run()

    def excess(sites):
        """Caches of which more objects are recorded than the kernel has."""
        active = {row[0]: int(row[1]) for row in
                  map(str.split, known.run("cat /proc/slabinfo").splitlines()[2:])}
        return {cache for cache in active if active[cache] + 50 <
                total([s for s in sites if s.cache == cache], "live_objects")}

    sites = known.settled(lambda sites: not excess(sites), ".")
    print(f"{total(sites, 'allocs')} allocations, {total(sites, 'live_objects')} live")
    assert total(sites, "frees") > 10000
    # What only the finished work had is all gone. Sheaves stay with their cache.
    gone = "alloc_pipe_info|__sys_socket|do_epoll_|do_timer_create|tcp_sendmsg|udp_sendmsg"
    known.settled(lambda sites: sites and not any(
        s.live_objects for s in sites if re.search(gone, ";".join(s.functions[:3]))
        and not s.functions[0].startswith("__pcs_")), gone)
    # A stale entry shows when its address is handed out again.
    known.shell(stress(1))
    known.sites()


@pytest.mark.kernels("debug")
def test_injected_failures_are_counted(known):
    known.load()
    known.do("create_cache", size=200)
    ops = ["kmalloc", "kmem_cache_alloc", "kmem_cache_alloc_bulk"]
    known.shell("cd /sys/kernel/debug/failslab; echo 0 >verbose; echo 1 >task-filter; "
                "echo -1 >times; echo 100 >probability; echo 1 >/proc/self/make-it-fail")
    for op in ops:
        known.get(op, 5, 200, flags="n")
    known.shell("echo 0 >/proc/self/make-it-fail; echo 0 >probability; echo 0 >task-filter")
    sites = known.sites()
    # The five objects of the bulk request are one failure.
    assert [(s.failed, s.allocs, s.live_bytes) for op in ops for s in made_by(sites, op)] == \
        [(5, 0, 0), (5, 0, 0), (1, 0, 0)]


def test_failed_page_allocations_are_counted(known):
    known.load()
    # The DMA zone has 16 MiB.
    known.get("alloc_pages", 10, 2 << 20, "free_pages", flags="dn")
    refused = known.parameter("empty")
    site = only(made_by(known.sites(), "alloc_pages"))
    assert (site.failed, site.allocs, site.live_bytes) == \
        (refused, 10 - refused, (10 - refused) * (2 << 20))
    assert refused


@everywhere
@quickly_on_one
def test_own_memory_is_shown_and_left_out_of_the_profile(known):
    known.load()
    known.run()
    idle = known.vm.stats()["own_bytes"]
    known.get("kmalloc", 60000, 64, route="????????")
    known.shell(f"cat {FILES}/summary {FILES}/growth {FILES}/frames >/dev/null")
    assert known.sites(r"\[kallsites\]") == []
    assert known.vm.stats()["own_bytes"] > max(idle, 60000 * 8)


@everywhere
@quickly_on_one
def test_a_read_is_one_snapshot_whatever_its_buffer_size(known):
    known.load(filter_function="known_kmalloc", depth=4)
    block = known.get("kmalloc", 4, 100, route="??")
    known.run()
    for size in (1, 7, 4096, 1 << 20):
        known.shell(f"exec 4<{FILES}/sites.tsv; dd bs=1 count=30 <&4 >/tmp/read")
        known.free(block)
        known.do("kmalloc", block, route="??")
        known.do("kfree", block.part(0, 1))
        known.shell(f"dd bs={size} <&4 >>/tmp/read")
        known.do("kmalloc", block.part(0, 1), route="??")
        text = known.run("cat /tmp/read; rm /tmp/read")
        sites = parse_sites(text)
        assert f"\n# rows {len(sites)}\n" in text and text.startswith("# kallsites sites 1\n")
        assert [s.live_objects for s in made_by(sites, "kmalloc")] == [1] * 4


# Opens a socket in each cgroup, and keeps them all until its input ends.
SOCKETS = """
import glob, socket, sys
held = []
for procs in [*glob.glob("dying*/cgroup.procs"), "cgroup.procs"]:
    open(procs, "wb", 0).write(b"0")
    held.append(socket.socket())
open("/tmp/dying/ready", "w")
sys.stdin.read()
"""


@pytest.mark.matrix("6.1", "7.x", "debug", "frame-pointer")
@quickly_on_one
def test_dying_cgroups_are_charged_to_their_creators(known):
    known.load(depth=40)
    known.shell("""
        cd /sys/fs/cgroup
        echo +memory >cgroup.subtree_control
        mkdir /tmp/dying
        for i in $(seq 200); do
            mkdir dying$i
            echo $$ >dying$i/cgroup.procs
            echo x >/tmp/dying/$i
            echo $$ >cgroup.procs
        done""")
    if known.vm.kernel.version >= (7, 0):
        # There a page passes to the parent when its cgroup goes.
        known.shell(f"""while [ -e /tmp/dying ]; do sleep 0.2; done | python3 -c '{SOCKETS}' &
            until [ -e /tmp/dying/ready ]; do sleep 0.2; done""")
    known.shell("rmdir dying*")

    def held(sites):
        return {(owner, kind): [s.live_objects for s in sites if s.kind == kind
                                and s.live_objects and owner in s.functions[:3]]
                for owner in ("mem_cgroup_css_alloc", "cgroup_mkdir")
                for kind in ("slab", "percpu")}

    found = held(known.sites("cgroup_mkdir"))
    dying = int(known.run("grep nr_dying_desc /sys/fs/cgroup/cgroup.stat").split()[1])
    known.run("rm -r /tmp/dying")
    assert dying >= 200
    assert all(200 in counts for counts in found.values()), found
    # Each CPU's cache of charges holds on to the last cgroup that it served.
    known.settled(lambda sites: all(n <= 2 * known.possible_cpus() for n in
                                    held(sites)["mem_cgroup_css_alloc", "percpu"]),
                  "cgroup_mkdir")
