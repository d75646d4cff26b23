# SPDX-License-Identifier: GPL-2.0
"""Memory runs out: by injection, at max_memory, and for real."""

import itertools

import pytest

from machine import FILES, SETTINGS, total
from torture import REPORTS, RUNS, torture
from torture import rig_fixture  # noqa: F401

injection = torture("debug", matrix=[])
each_step = pytest.mark.parametrize(
    "rig", [*RUNS, pytest.param("exhaustive", marks=pytest.mark.slow)], indirect=True)
HOLD = "/sys/module/kallsites_load/parameters"


def inject(rig, **attributes):
    rig.run("cd /sys/kernel/debug", *(
        f"echo {value} >{injector}/{name.replace('_', '-')}"
        for injector in ("failslab", "fail_page_alloc") for name, value in attributes.items()))


@pytest.fixture
def injector(rig):
    """Lets any allocation be failed, and makes none fail yet."""
    rig.run("cd /sys/kernel/debug/fail_page_alloc", "echo 0 >min-order",
            "echo N >ignore-gfp-highmem")
    inject(rig, ignore_gfp_wait="N", verbose=0, task_filter="Y", times=-1)
    yield
    if rig.vm.alive:
        inject(rig, probability=0, interval=1, ignore_gfp_wait="Y", task_filter="N")


def steps(rig, samples):
    """Every allocation's number; or some that grow ever further apart."""
    if rig.exhaustive:
        return itertools.count(1)
    return (int(rig.random.uniform(1, samples) * samples ** power) + power
            for power in itertools.count())


def fail_each_step(rig, command, check, samples=4):
    """Run `command` with its Nth allocation failing, until it has fewer than N."""
    failures = 0
    for nth in steps(rig, samples):
        *_, status, left = rig.run(
            "set +e; exec 5>/proc/self/fail-nth 6</proc/self/fail-nth",
            # One whole line, or the shell's next read of its script could be what fails.
            f"echo {nth} >&5; {command}; status=$?; read -r left <&6; echo 0 >&5",
            "echo $status $left").split()
        check(status == "0")
        failures += status != "0"
        if int(left):
            print(f"{command}: under {nth} allocations, {failures} failures")
            assert status == "0" and failures
            return


@each_step
@injection
def test_failures_during_load(rig, injector):
    refused = 0
    with rig.leaving_nothing():
        for nth in steps(rig, 5):
            rig.switch(fail_load=nth)
            # Busybox's insmod would try a second time.
            if rig.vm.call(f"/usr/sbin/{rig.vm.insmod()}").status:
                refused += 1
                continue
            assert rig.vm.stats()["walks"]
            rig.run("rmmod kallsites")
            if rig.number("fail_left"):
                break
        rig.switch(fail_load=0)
    print(f"under {nth} allocations, {refused} loads refused")
    assert refused


@pytest.mark.slow
@each_step
@injection
def test_failures_while_hooks_are_attached_and_detached(rig, injector):
    def track():
        return rig.run(f"cat {SETTINGS}/track").strip()

    def attached(done):
        assert track() == ("vmalloc" if done else "percpu")
        rig.vm.set(track="percpu")

    def detached(done):
        assert track() == ("percpu" if done else "vmalloc")
        assert bool(rig.run("cat /sys/kernel/tracing/enabled_functions")) != done
        rig.vm.set(track="vmalloc")

    with rig.leaving_nothing():
        rig.vm.load(track="percpu")
        fail_each_step(rig, f"echo vmalloc >{SETTINGS}/track", attached, samples=2)
        rig.vm.set(track="vmalloc")
        fail_each_step(rig, f"echo percpu >{SETTINGS}/track", detached, samples=2)
        rig.run("rmmod kallsites")


@each_step
@injection
def test_failures_during_reads_and_commands(rig, injector):
    with rig.leaving_nothing():
        rig.vm.load(min_age=1, filter_module="kallsites_torture")
        rig.start_storm()
        rig.await_turns(4000)
        rig.switch(storm=0)
        if rig.heavy:
            fail_each_step(rig, f"echo scan >{FILES}/control", lambda done: None)
        for name in REPORTS if rig.heavy else ["summary"]:
            fail_each_step(rig, f"read -r _ <{FILES}/{name}", lambda done: None)
        rig.audit()
        fail_each_step(rig, f"echo reset >{FILES}/control", lambda done: None)
        rig.assert_recovered()
        rig.run("rmmod kallsites")


@pytest.mark.slow
@injection
def test_failures_while_the_tables_grow(rig, injector):
    # New workers inherit this from kthreadd.
    workers = ("for task in $(grep -lE '^(kthreadd|kworker/[0-9:]*H)' /proc/[0-9]*/comm); do "
               "echo {} >${{task%comm}}make-it-fail || :; done")
    rig.vm.load()
    rig.vm.load("load")
    slots = rig.vm.stats()["objects_slots"]

    def start_storm(size):
        rig.run("echo 0 >/proc/2/make-it-fail")
        rig.start_storm(size)
        rig.run(workers.format(1))

    rig.run(workers.format(1))
    try:
        inject(rig, probability=100)
        start_storm(slots + 10000)
        rig.await_turns(slots)
        rig.assert_reports_show_estimates()
        rig.audit()
        assert rig.vm.stats()["objects_slots"] == slots
        # Now each step of a growth has its turn to fail.
        for interval in range(2, rig.size(2, 8)):
            rig.vm.control("reset")
            inject(rig, interval=interval)
            start_storm(slots)
            rig.run(f"echo 5000 {5000 * interval} 8 >{HOLD}/hold || :")
            rig.await_turns(slots)
            rig.audit()
    finally:
        if rig.vm.alive:
            inject(rig, probability=0)
            rig.run(workers.format(0))
    assert_records_again(rig)


def assert_records_again(rig):
    """With no reset and no other help, new objects are recorded in full."""
    def held():
        # Without what the slab takes for itself on the way.
        return total([s for s in rig.vm.sites() if s.functions[0] == "load_allocate"],
                     "live_objects")

    # The worker tries again every second.
    rig.run(f"echo 1 >{HOLD}/release", "sleep 2",
            "for _ in $(seq 20); do",
            f"grep -qx 'thinned_sites 0' {FILES}/stats && break; sleep 1; done")
    assert held() == 0
    rig.run(f"echo 5000 1 8 >{HOLD}/hold")
    assert held() == 5000


@torture()
def test_max_memory_is_reached(rig):
    limit = 16 << 20
    rig.vm.load("load")
    rig.vm.load(max_memory=limit, min_age=1)
    rig.run(f"echo 1 1 8 >{HOLD}/hold")
    rig.start_storm()
    rig.await_turns(4000)
    within = f"awk '/^own_bytes/ {{ exit $2 > {limit} }}' {FILES}/stats; sleep 0.5"
    with rig.meanwhile(within):
        rig.run(f"echo 350000 {rig.size(1, 30000)} 8 >{HOLD}/hold")
    rig.switch(storm=0)
    stats = rig.vm.stats()
    assert stats["own_bytes"] <= limit
    rig.assert_reports_show_estimates()
    rig.run(f"echo scan >{FILES}/control")
    assert rig.vm.facts()["scan"] == "complete"
    assert not total(rig.vm.sites(), "lost_objects"), rig.vm.read("leaks")
    rig.audit()
    assert_records_again(rig)
    rig.assert_recovered()


@pytest.mark.slow
@torture()
def test_out_of_memory_storm(rig):
    def kills():
        return rig.vm.console().count("Killed process")

    hog = "sh -c 'echo 1000 >/proc/self/oom_score_adj; exec tail /dev/zero' || :"
    reader = f"cat {FILES}/summary {FILES}/sites.tsv >/dev/null || :; sleep 1"
    rig.vm.load("load")
    rig.vm.load(track="all,user", min_age=1)
    rig.run(f"echo 1 1 8 >{HOLD}/hold")
    goal = kills() + rig.size(2, 10)
    rig.start_storm(200_000)
    with rig.meanwhile(hog, hog, reader, f"echo scan >{FILES}/control || :; sleep 1"):
        while kills() < goal:
            rig.await_turns(20000)
    # No allocation of ours may have called the killer.
    assert "[kallsites]" not in rig.run(
        "dmesg | sed -n '/invoked oom-killer/,/Mem-Info/p' | grep -v ' ? ' || :")
    if rig.audit():
        rig.assert_reports_show_losses()
    assert_records_again(rig)


@pytest.mark.kernels("6.12")
def test_the_default_limit_is_a_small_share_of_ram(vm):
    vm.load()
    ram = int(vm.run("grep MemTotal /proc/meminfo").split()[1]) << 10
    assert int(vm.facts()["setting_max_memory"]) == max(ram // 32, min(ram // 8, 128 << 20))
