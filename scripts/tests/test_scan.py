# SPDX-License-Identifier: GPL-2.0
"""The scan: leaks, retainers, and when it says that it does not know."""

import re

import pytest

from machine import FILES, SETTINGS, sizes, total
from planted import SCAN, Findings, plant, start
from surveys import Survey
from workload import quickly_on_all, everywhere, on_one_kernel

AWAIT_RCU = f"""for _ in $(seq 60); do
    awk -F'\\t' '/\\tplanted_rcu/ {{ n += $11 }} END {{ exit n > 0 }}' {FILES}/sites.tsv && break
    sleep 0.3; done
"""
OURS = " [kallsites_planted]"
LOSE = dict(plain=100, cycle=100, front=100, area=100, percpu=100, large=40, orphan=100)
LOST = dict(plain=100, cycle=200, front=100, behind=100, area=100, behind_area=100, percpu=100,
            large=40, orphan=100)
# What is held, and by which of the module's globals or sites.
BY_GLOBAL = {"global": "chain", "list": "list_head", "cpu_variable": "cpu_chain",
             "interior": "middle", "area_holder": "table", "cpu_holder": "cpu_table"}
BY_SITE = dict(in_area="area_holder", in_percpu="cpu_holder", in_page="page_holder")
BY_OLD_MEMORY = ["in_old_object", "in_old_block"]

# Processes, files, pipes, sockets, mounts, namespaces and cgroups; some of each stay.
WORK = """
work() {
    mkdir /tmp/work$1 /sys/fs/cgroup/work$1
    mount -t tmpfs work /tmp/work$1
    for i in 1 2 3 4 5 6; do
        sh -c "echo 0 >/sys/fs/cgroup/work$1/cgroup.procs; seq 3000 | sort >/tmp/work$1/$i"
        ln -s $i /tmp/work$1/a_link_with_a_name_too_long_for_its_dentry_$i
        mv /tmp/work$1/$i /tmp/work$1/moved$i
    done
    cat /proc/self/maps /proc/net/* /sys/class/net/lo/mtu >/dev/null 2>&1 || true
    nc -l -p $((7000 + $1)) </dev/null >/tmp/work$1/received &
    until echo hello | nc 127.0.0.1 $((7000 + $1)) 2>/dev/null; do sleep 0.05; done
    wait $!
    unshare -m true
    rmdir /sys/fs/cgroup/work$1
    [ $1 -lt 2 ] || { umount /tmp/work$1; rmdir /tmp/work$1; }
}
"""
TIDY = "umount /tmp/work*; rmdir /tmp/work*"


@pytest.fixture
def unused_vm(boot, kernel):
    # Allocation profiling rightly warns of a module that unloads with leaks.
    quiet = "sysctl.vm.mem_profiling=never" if kernel.has("MEM_ALLOC_PROFILING") else ""
    return boot(cmdline=quiet)


def assert_found(found, planted, share=0.95):
    for name, count in planted.items():
        assert total(found.of(name), "live_objects") == count
        assert count * share <= found.lost(name) <= count, (name, found.retainers(name))


def lose_and_scan(vm, share):
    # The leaks take the slots that kfree_rcu() has just given back.
    start(vm, plant(rcu=2000) + AWAIT_RCU + plant(**LOSE) + "rmmod kallsites_planted")
    found = Findings(vm)
    assert found.verdict == "complete"
    assert_found(found, LOST, share)
    assert found.lost_sites(but=LOST) == []
    return found


@pytest.mark.kernels("6.12")
@pytest.mark.matrix("6.1")
def test_lost_objects_are_found_where_memory_is_not_zeroed(boot):
    vm = boot(cmdline="init_on_alloc=0")
    vm.run(f"{WORK}\nwork 2\nwork 3")
    lose_and_scan(vm, 0.9)


@everywhere
@quickly_on_all
def test_lost_objects_are_found(unused_vm):
    vm = unused_vm
    found = lose_and_scan(vm, 0.95 if vm.kernel.has("INIT_ON_ALLOC_DEFAULT_ON") else 0.9)

    leaks = vm.read("leaks")
    listed = re.findall(r"in (\d+) lost objects?: site (\d+),.*\n"
                        r"  (\d+) bytes, (\d+) to (\d+) s old at the scan\n    (.*)", leaks)
    assert [(int(n), int(id), int(size), frame) for n, id, size, _, _, frame in listed] == [
        (s.lost_objects, s.id, s.lost_bytes, s.frames[0])
        for s in sorted(found.lost_sites(), key=lambda s: (-s.lost_bytes, s.id))]
    assert all(1 <= int(young) <= int(old) < 900 for *_, young, old, _ in listed)
    assert all(s.frames[0].endswith(OURS + " (unloaded)") for s in found.lost_sites())
    lost_line = f"in {total(found.sites, 'lost_objects')} objects of {len(listed)} sites."
    assert lost_line in leaks and lost_line in vm.read("summary")
    for child, root in (("behind", "front"), ("behind_area", "area")):
        (under,), (site,) = found.of(child), found.of(root)
        id, objects, size = map(int, under.lost_under.split(":"))
        assert (id, site.lost_under) == (site.id, "")
        assert 90 <= objects <= site.lost_objects
        assert size * 100 == objects * under.live_bytes
        assert f"hang from lost objects of site {site.id}." in leaks
    assert not re.search("planted-secret|ffff[0-9a-f]{12}", leaks + vm.read("retainers"))


@everywhere
@quickly_on_all
def test_held_objects_are_not_lost_and_their_retainers_are_named(vm):
    holders = dict.fromkeys(BY_SITE.values(), 1)
    chains = dict.fromkeys([*BY_GLOBAL, *BY_SITE, *BY_OLD_MEMORY, "xarray", "shared"], 20)
    start(vm, plant(**{**holders, **chains}, sleeper=1, notifier=1))
    found = Findings(vm)
    assert (found.verdict, found.lost_sites()) == ("complete", [])

    expected = {name: f"planted_{symbol}{OURS}" for name, symbol in BY_GLOBAL.items()}
    expected |= {name: found.as_retainer(holder) for name, holder in BY_SITE.items()}
    expected["in_old_block"] = "untracked"
    expected["in_old_object"] = next(
        f"group {g.id}" for g in Survey(vm, "").groups
        if g.cache == "kmalloc-128" and f"group {g.id}" in found.retainers("in_old_object"))
    expected["on_stack"] = r"stack of planted\073sleep/" + vm.run("pidof 'planted;sleep'").strip()
    expected["notifier"] = "reboot_notifier_list"
    node, = (s for s in found.sites if s.cache == "radix_tree_node" and s.live_objects
             and "planted_xarray" in s.functions)
    expected["xarray"] = f"site {node.id}"
    assert f"planted_array{OURS}" in node.retainers
    # A stale pointer can add a retainer to some, but not to most.
    assert [name for name in expected if expected[name] not in found.retainers(name)] == []
    assert sum(len(found.retainers(name)) == 1 for name in expected) > len(expected) / 2

    assert f"planted_frame{OURS}" in found.retainers("page_holder")
    linked = {name: total(found.of(name), "linked_objects") for name in expected}
    assert (linked["list"], linked["global"], linked["area_holder"]) == (20, 20, 0)

    table, *sets = vm.read("retainers").split("\nset ")
    sets = {int(id): [m.strip() for m in members] for id, *members in map(str.splitlines, sets)}
    rows = re.findall(r"^ *(\d+) +(\d+) +(g?\d+) +(\d+)  (.{40})  \S", table, re.M)
    assert list(sets) == sorted({int(row[3]) for row in rows})
    shared, = found.of("shared")
    ours = [row for row in rows if row[2] == str(shared.id)]
    assert sum(int(row[0]) for row in ours) == shared.live_bytes
    for _, _, _, id, short in ours:
        assert {f"planted_{n}{OURS}" for n in ("first", "second", "third")} <= set(sets[int(id)])
        assert short.endswith("...")


@everywhere
@quickly_on_all
def test_references_in_disguise_hold_their_objects(vm):
    held = dict.fromkeys(["packed", "vector", "scattered", "physical", "top", "in_roomy_slot"], 40)
    start(vm, plant(**held))
    found = Findings(vm)
    assert (found.verdict, found.lost_sites()) == ("complete", [])
    for name, holder in dict(packed="bytes", vector="vectors", scattered="scatterlist",
                             physical="addresses", top="tops").items():
        site, = found.of(name)
        assert site.live_objects == 40 and site.held_bytes == site.live_bytes
        assert f"planted_{holder}{OURS}" in found.retainers(name)


@on_one_kernel
def test_a_small_percpu_pointer_may_have_three_tag_bits(vm):
    start(vm, plant(small_percpu=16))
    found = Findings(vm)
    site, = (site for site in found.of("small_percpu") if site.kind == "percpu")
    assert (site.live_objects, site.held_bytes) == (16, site.live_bytes)
    assert f"planted_tagged{OURS}" in found.retainers("small_percpu")


@on_one_kernel
def test_a_long_list_is_held_by_its_head_and_large_sets_are_many(vm):
    start(vm, plant(list=100_000, shared=5), max_retainers=2)
    found = Findings(vm)
    assert (found.verdict, found.lost_sites()) == ("complete", [])
    assert found.retainers("shared") == {"MANY"}
    assert "    MANY: more than 2\n" in vm.read("retainers")

    found = Findings(vm, f"echo 32 >{SETTINGS}/max_retainers; {SCAN}")
    site, = found.of("list")
    assert f"planted_list_head{OURS}" in found.retainers("list")
    assert re.search(rf"^ *{site.live_bytes} +100000 +{site.id} ", vm.read("retainers"), re.M)


def test_pointers_in_free_slots_tails_and_files_hide_nothing(unused_vm):
    vm = unused_vm
    start(vm, plant(stale=3, filed=100, tail=100))
    found = Findings(vm)
    assert_found(found, {"stale": 300, "filed": 100, "behind_tail": 100})
    # Nor does what the first scan left in memory.
    assert Findings(vm).lost("stale") >= found.lost("stale") - 3


@everywhere
@quickly_on_all
def test_ordinary_work_loses_nothing(unused_vm):
    vm = unused_vm
    start(vm)
    during = Findings(vm, f"""{WORK}
        {plant(shuffler=1)}
        work 0
        (n=1; until [ -e /tmp/enough ]; do work $n; n=$((n + 1)); done) &
        {SCAN}
        touch /tmp/enough; wait $!; rm /tmp/enough""")
    assert (during.verdict, during.lost_sites(), Survey(vm, "").lost()) == ("complete", [], [])
    after = Findings(vm)
    vm.run(TIDY)
    assert (after.verdict, after.lost_sites()) == ("complete", [])
    facts = vm.facts()
    judged, unjudged = (int(facts[f"scan_{name}_bytes"]) for name in ("judged", "unjudged"))
    assert total(after.sites, "judged_bytes") > 0
    assert judged == total(after.sites + Survey(vm, "").groups, "judged_bytes")
    assert unjudged > int(vm.run("grep SUnreclaim /proc/meminfo").split()[1]) * 512 - judged
    said = re.search(r"\nNothing is lost among the (.*) that it judged.\nIt did not judge (.*) of ",
                     vm.read("leaks"))
    assert sizes(said[0]) == pytest.approx([judged, unjudged], rel=0.01)


@pytest.mark.slow
@quickly_on_all
def test_heavy_work_loses_nothing(boot):
    vm = boot()
    stressors = "fork pthread pipe sock sockpair udp epoll mmap dentry open timerfd sem msg"
    start(vm, plant(shuffler=1) + "cd /tmp; stress-ng -q -t 900 " +
          " ".join(f"--{name} 1" for name in stressors.split()) + " & echo $! >/tmp/stress")
    for _ in range(2):
        found = Findings(vm, f"sleep 10; {SCAN}")
        assert (found.verdict, found.lost_sites(), Survey(vm, "").lost()) == ("complete", [], [])
    found = Findings(vm, f"""pid=$(cat /tmp/stress); kill -INT $pid
        while [ -e /proc/$pid/exe ]; do sleep 1; done; {SCAN}""")
    assert (found.verdict, found.lost_sites()) == ("complete", [])


@on_one_kernel
def test_findings_follow_an_unloaded_module_and_go_with_a_reset(unused_vm):
    vm = unused_vm
    start(vm, plant(plain=50, area_holder=1, in_area=5))
    assert "No scan yet" in vm.read("leaks") and vm.facts()["scan"] == "none"
    before = Findings(vm)
    after = Findings(vm, "rmmod kallsites_planted")
    (old,), (successor,) = before.of("plain"), after.of("plain")
    assert successor.id != old.id and successor.lost_objects == old.lost_objects >= 47
    holder, held = (next(s for s in after.sites if s.functions[0] == f"planted_{name}")
                    for name in ("area_holder", "in_area"))
    assert holder.unloaded and f"site {holder.id}" in held.retainers.split(";")

    # A second load starts the site afresh, and unloads while a scan watches its objects.
    again = Findings(vm, vm.insmod("planted") + "\n" + plant(plain=50))
    assert {s.id: s.lost_objects for s in again.of("plain")} == {
        old.id: 0, successor.id: successor.lost_objects}
    merged = Findings(vm, f"{SCAN} & sleep 0.5; rmmod kallsites_planted; wait $!")
    assert_found(merged, {"plain": 100})

    kept = vm.run(f"exec 3<{FILES}/leaks; echo reset >{FILES}/control; cat <&3")
    assert f"{merged.lost('plain')} lost objects: site {successor.id}," in kept
    assert "No scan yet" in vm.read("retainers") and vm.stats()["scan_objects"] == 0


@on_one_kernel
def test_what_is_not_recorded_still_holds(unused_vm):
    vm = unused_vm
    start(vm, plant(area_holder=1, in_area=5, plain=50) + f"echo stop >{FILES}/control\n" +
          plant(in_area=5) + f"echo slab >{SETTINGS}/track")
    found = Findings(vm)
    assert (found.verdict, found.lost_sites(but=["plain"])) == ("complete", [])
    # The chain runs from the area, which is forgotten, through the unrecorded objects.
    assert any(f"group {g.id}" in found.retainers("in_area")
               for g in Survey(vm, "").groups if g.cache == "kmalloc-128")
    assert_found(found, {"plain": 50})


def assert_inconclusive(vm, reason):
    found = Findings(vm, "")
    assert (found.verdict, found.lost_sites()) == (f"inconclusive: {reason}", [])
    assert vm.read("leaks").endswith(f"inconclusive: {reason}.\nIt lists no leaks.\n")
    return found


@on_one_kernel
def test_a_sampled_leak_is_estimated_and_none_is_invented(unused_vm):
    vm = unused_vm
    start(vm, plant(plain=4000, list=4000), sample=512)
    found = Findings(vm)
    assert (found.verdict, found.lost_sites(but=["plain"])) == ("complete", [])
    assert found.lost("plain") == pytest.approx(4000, rel=0.15) and found.retainers("list")
    assert re.search(r"Lost, by estimate: .*\n(.*\n)*.* lost objects: .*, estimate\n",
                     vm.read("leaks"))


@on_one_kernel
def test_a_missed_free_invents_no_leak_and_hides_no_other(unused_vm):
    vm = unused_vm
    start(vm, plant(plain=100, unseen_free=1))
    for _ in range(2):
        found = Findings(vm)
        assert total(found.of("unseen_free"), "live_objects")
        assert (found.verdict, found.lost_sites(but=["plain"])) == ("complete", [])
        assert_found(found, {"plain": 100})
        # The same slots are handed out again, which shows that their frees were missed.
        vm.run(plant(unseen_free=1))
    assert total(found.sites, "missed_frees") == total(found.of("unseen_free"), "missed_frees") > 0


@on_one_kernel
def test_a_scan_past_max_memory_fails_and_gives_all_back(vm):
    start(vm, plant(plain=50, list=400_000) + "sleep 1")
    before = vm.stats()["own_bytes"]
    vm.set(max_memory=before + (1 << 20))
    assert "memory" in vm.call(SCAN).err
    assert_inconclusive(vm, "it ran out of memory")
    assert vm.stats()["own_bytes"] < before + (1 << 19)


@pytest.mark.kernels("6.12", "debug")
@pytest.mark.matrix("6.1", "6.12-rt")
def test_a_signal_ends_a_scan_and_one_that_waits_for_it(vm):
    start(vm, plant(plain=50), min_age=3600)
    for delay in (0, 1):
        statuses = vm.run(f"""{SCAN} & first=$!
            until [ "$(cut -d' ' -f3 /proc/$first/stat)" = S ]; do :; done
            echo scan >{SETTINGS}/control & second=$!
            sleep {delay}; cat {FILES}/summary >/dev/null
            kill $second; wait $second || echo $?
            kill $first; wait $first || echo $?""")
        assert statuses.split() == ["143", "143"]
        assert_inconclusive(vm, "it was interrupted")


@pytest.mark.slow
def test_memory_that_is_offline_poisoned_or_huge_is_passed_over(boot):
    vm = boot(cmdline="movablecore=512M")
    start(vm, plant(plain=100, area=100) + """
        echo 16 >/proc/sys/vm/nr_hugepages
        cd /sys/devices/system/memory
        for page in 1 2 3; do echo 0x6010${page}000 >soft_offline_page; done
        echo offline >memory13/state""")
    assert int(vm.run("grep HardwareCorrupted /proc/meminfo").split()[1]) == 12
    found = Findings(vm, f"""{SCAN} &
        sleep 0.2; echo offline >/sys/devices/system/memory/memory14/state; wait $!""")
    assert (found.verdict, found.lost_sites(but=LOST)) == ("complete", [])
    assert_found(found, {"plain": 100, "area": 100})

    vm.run(f"""echo 10 >{SETTINGS}/min_age; {SCAN} &
        sleep 3; echo online >/sys/devices/system/memory/memory14/state; wait $!""")
    assert_inconclusive(vm, "memory came online during the scan")
