# SPDX-License-Identifier: GPL-2.0
"""What a process was charged, against what its death frees."""

import statistics
from collections import Counter

import pytest

from holding import Holders, hold
from machine import FILES, total
from planted import SCAN
from surveys import SURVEY, Survey

# Each count takes some 6 to 20 MiB. The search was tuned with the first kinds alone.
TUNED = dict(udp=5000, unix=8000, tcp=600, pipes=1000, epoll=40000, inotify=80000, mappings=30000,
             namespaces=60, mounts=400, io_uring=12800)
HELD_OUT = dict(timerfds=12000, timers=20000, keys=5000, bpf_map=16000, memfds=6000, threads=300)
PAGES = ["other", "vmalloc", "stacks", "page_tables", "kmalloc_large"]
STACK_BYTES = 16384
LIMITS = """echo 1000000 | tee /proc/sys/fs/inotify/max_queued_events /proc/sys/vm/max_map_count \
    /proc/sys/fs/epoll/max_user_watches"""


def pool(row):
    """Slab is told apart by its cache. Per-CPU chunks keep their pages, so count their objects."""
    if row.kind == "percpu":
        return row.kind
    return row.cache if row.kind == "slab" and row.cache != "kmalloc-large" else "pages"


def pages_in_use(vm):
    lines = vm.run(f"{SURVEY}; head -n 40 {FILES}/survey.tsv | grep '^# ram_'").splitlines()
    ram = dict(line.removeprefix("# ram_").split() for line in lines)
    # A death can start dozens of workers, which then linger.
    workers = int(vm.run("cat /proc/[0-9]*/comm 2>/dev/null | grep -c ^kworker"))
    return sum(int(ram[line]) for line in PAGES) - vm.stats()["own_bytes"] - workers * STACK_BYTES


def in_use(vm):
    survey, used = Survey(vm), Counter()
    for group in survey.groups:
        used[pool(group)] += group.bytes
    for site in vm.sites():
        used[pool(site)] += site.live_bytes
    # A batch that moves to a CPU's list of free pages during a survey puts that one off.
    used["pages"] = statistics.median(pages_in_use(vm) for _ in range(3))
    return used


def kill(vm, pid):
    """Returns what is in use once the frees that wait for a grace period or a worker are done."""
    # A struct net is freed only when the next namespace goes.
    vm.run(f"""kill -9 {pid}; while test -e /proc/{pid}/exe; do sleep 0.2; done
        sleep 2; unshare -n true; sleep 5""", 300)
    used = in_use(vm)
    while (used - (later := in_use(vm))).total() > 100_000:
        used = later
    return later


@pytest.mark.slow
@pytest.mark.parametrize("begun", ["before", "after"])
@pytest.mark.parametrize("kinds", [TUNED, HELD_OUT], ids=["tuned", "held_out"])
def test_a_process_is_charged_what_its_death_frees(boot, kinds, begun):
    vm = boot()
    vm.run(LIMITS)
    if begun == "after":
        vm.load(min_age=1)
    pids = {kind: hold(vm, kind, count) for kind, count in kinds.items()}
    # These stay, and must not be taken for the others of their kind.
    for kind, count in kinds.items():
        hold(vm, kind, count // 4)
    if begun == "before":
        vm.load(min_age=1)
    found = Holders(vm, f"unshare -n true; sleep 6; {SCAN}")
    found.assert_adds_up()

    # The first death fills caches, such as that of stacks.
    wrong, before = [], kill(vm, hold(vm, "udp", 1))
    for kind, pid in pids.items():
        row = found.process(pid)
        charged = Counter(pages=row.page_bytes)
        for part, size in found.parts(row):
            charged[pool(part)] += size
        after = kill(vm, pid)
        freed, before = before - after, after
        right = (charged & freed).total() / freed.total()
        survived = (charged - freed).total() / charged.total()
        print(f"{kind}: {freed.total() >> 10} KiB freed, {right:.1%} charged, {survived:.1%} "
              f"survived\n  missed: {(freed - charged).most_common(3)}"
              f"\n  survived: {(charged - freed).most_common(3)}")
        if right < 0.9 or survived > 0.02 or freed.total() < 3 << 20:
            wrong.append(kind)
    assert total(found.rows, "bytes") > 50 << 20 and wrong == []
