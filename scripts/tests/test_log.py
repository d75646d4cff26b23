# SPDX-License-Identifier: GPL-2.0
"""The kernel log names the culprit when memory runs out or the kernel panics."""

import re
from collections import defaultdict

import pytest
from pytest import approx

from logs import GREEDY, HOG, TAKE_ALL, VICTIM, logs_in
from machine import FILES, SETTINGS, built
from planted import plant
from torture import Rig
from vm.guest import COMPLAINT
from vm.kernels import ROOT, run

pytestmark = pytest.mark.kernels("6.12")
MIB = 1 << 20
HOLD = "/sys/module/kallsites_load/parameters/hold"
# From here on, the driver does its harm while it holds the module's lock.
UNDER_LOCK = f"echo 0x$(grep -w ks_lock /proc/kallsyms | cut -d' ' -f1) >{GREEDY}/lock"


def died_of(vm, command, cause):
    """The logs, of a guest that had no other trouble."""
    console = vm.end(command)
    assert [found[0] for found in COMPLAINT.finditer(console)] == ["Kernel panic"], console
    assert cause in console
    return logs_in(console)


def assert_rate_limited(logs):
    for before, after in zip(logs, logs[1:]):
        assert after.time - before.time > 55 or \
            after.unreclaimable - before.unreclaimable > after.total / 8.5, after.text


@pytest.mark.matrix("5.10", "6.1", "7.x", "debug")
@pytest.mark.parametrize("mib", [384, pytest.param(1536, marks=pytest.mark.slow)])
def test_a_driver_that_takes_all_pages_is_in_the_log(boot, kernel, mib):
    vm = boot(memory_mib=mib * 3 // 2 if kernel.has("KASAN") else mib)
    vm.load(min_age=3600)
    vm.load("greedy")

    # Neither of these is the machine's end, or may silence the log of that.
    vm.run("echo +memory >/sys/fs/cgroup/cgroup.subtree_control; cd /sys/fs/cgroup; mkdir small\n"
           "echo 8M >small/memory.max\n" +
           VICTIM.format("echo $$ >small/cgroup.procs; exec tail /dev/zero") +
           f"\necho 1000000 >{GREEDY}/balloon")
    assert "Memory cgroup out of memory: Killed" in vm.console() and not logs_in(vm.console())

    vm.run(HOG)
    innocent = logs_in(vm.console())[0]
    assert len(innocent.lines) <= 24 and "holds only" in innocent.verdict
    assert innocent.site("largest.*?")[2]

    vm.run(f"""echo -1000 >/proc/self/oom_score_adj
               exec 5<{FILES}/sites
               echo scan >{FILES}/control & scan=$!
               until grep -q msleep /proc/$scan/stack; do kill -0 $scan; sleep 0.1; done
               {UNDER_LOCK}
               {TAKE_ALL}
               for _ in 1 2 3; do {HOG}; done
               kill $scan
               read -r line <&5""")
    assert vm.console().count("Out of memory: Killed") >= 5
    assert_rate_limited(logs := logs_in(vm.console()))
    log = next(log for log in logs if "holds only" not in log.verdict)
    size, grown, stack = log.site("largest and fastest-growing")
    assert stack[:2] == ["greedy_take_page", "greedy_take"] and "do_syscall_64" in stack
    assert size == grown == approx(log.unreclaimable - innocent.unreclaimable, rel=0.1)
    assert size > (1.3 * 1024 if mib > 1024 else 150) * MIB
    assert re.search(r"is from greedy_take_page\+\S+ \[kallsites_greedy\]$", log.verdict)

    # A panic is not rate-limited.
    *_, last = died_of(vm, f"echo 1 >/proc/sys/vm/panic_on_oom\n{TAKE_ALL}", "panic_on_oom")
    assert last.text.startswith("at the panic") and "greedy_take_page" in last.verdict


@pytest.mark.matrix("5.10", "6.1", "7.x")
def test_a_panic_tells_the_largest_the_growing_and_what_has_no_site(boot):
    vm = boot(memory_mib=768, cmdline="hugepages=50")
    for name in ("load", "greedy", "planted"):
        vm.load(name)
    vm.run(plant(request=40000))
    vm.load(interval=86400)
    vm.load("leaky")
    vm.run(f"""echo 40 >{GREEDY}/take
               echo 30000 500 4000 >{HOLD}
               echo survey >{FILES}/control
               echo 1 >{SETTINGS}/interval
               until grep -qE '^# intervals ([2-9]|..)' {FILES}/sites.tsv; do sleep 0.2; done
               echo 86400 >{SETTINGS}/interval
               for _ in $(seq 500); do echo ! >/dev/leaky || :; done 2>/dev/null
               rmmod kallsites_leaky
               {UNDER_LOCK}
               echo survey >{FILES}/control""")
    ram = {name: int(value) for name, value in
           re.findall(r"# ram_(\w+) (\d+)", vm.read("survey.tsv"))}
    log, = died_of(vm, f"echo 1 >{GREEDY}/panic", "greedy was told to")

    # The survey counts pages one by one, where the log reads the kernel's counters.
    others = "free", "user", "page_cache", "shmem", "hugetlb", "slab_reclaimable"
    assert log.unreclaimable == approx(ram["total"] - sum(ram[use] for use in others), abs=8 * MIB)
    assert 40000 * 2048 < log.without_site < log.unreclaimable - 40 * MIB - 30000 * 4096
    assert re.search(r"no site, surveyed .*: 78.. MiB in kmalloc-2k that point to planted_request",
                     log.text)
    assert log.site("largest")[:2] == (40 * MIB, 0)
    assert log.site("fastest-growing")[:2] == approx((500 * 4096,) * 2, rel=0.01)
    assert re.search(r"leaky_new_message\S+ \[kallsites_leaky\] \(unloaded\)", log.text)
    assert re.search(r"117 MiB in 500 sites is from load_allocate", log.text)
    assert log.site("one of those")[2][0] == "load_allocate"
    assert "load_allocate" in log.verdict


@pytest.mark.slow
@pytest.mark.kernels("6.12", "debug")
def test_the_log_in_a_storm_of_kills_scans_and_reads(boot):
    rig = Rig(vm := boot(memory_mib=512, cpus=4, cmdline="log_buf_len=8M"), percent=0)
    vm.load(min_age=1)
    vm.load("greedy")
    rig.start_storm()
    rig.run("echo -1000 >/proc/1/oom_score_adj", f"echo 120 >{GREEDY}/take")
    with rig.meanwhile(HOG, HOG, f"cat {FILES}/summary {FILES}/sites.tsv >/dev/null || :",
                       f"echo scan >{FILES}/control || :",
                       f"echo baseline >{FILES}/control; sleep 1"):
        while vm.console().count("Killed process") < 12:
            rig.await_turns(2000)
    assert_rate_limited(logs := logs_in(vm.console()))
    assert logs and all(log.site("largest.*?")[2][0] == "greedy_take_page" for log in logs)
    rig.switch(storm=0)
    rig.run("rmmod kallsites", HOG)
    assert len(logs_in(vm.console())) == len(logs)


def test_the_log_calls_nothing_that_allocates_or_waits(kernel):
    """Follows every call in the object files, from the log's functions out to the kernel's."""
    calls, todo = defaultdict(set), []
    objects = [path.relative_to(ROOT).with_suffix(".o") for top in ("module", "tables")
               for path in (ROOT / top).rglob("*.c")]
    objects = [path for path in objects if (built(kernel) / path).exists()]
    _, *parts = re.split(r"(?m)^(\S+): +file format .*",
                         run("objdump", "-drt", "--no-show-raw-insn", *objects, cwd=built(kernel)))
    for path, code in zip(parts[::2], parts[1::2]):
        static = {name: (path, name) for name in re.findall(r"(?m)^\w+ l +F .* (\w+)\S*$", code)
                  if not re.search(rf" g +F .* {name}\n", code)}
        for name, body in re.findall(r"(?m)^\w+ <(\w+)\S*>:\n((?:.+\n)*)", code):
            # A call with a relocation shows the next instruction, or function, as its target.
            body = re.sub(r"<\S+>\n(?=.*R_X86)", "", body)
            calls[static.get(name, name)] |= {static.get(callee, callee) for callee in
                                              re.findall(r"(?:_PLT32\s+|<)(\w+)", body)}
            if "/log/" in path and not re.search("ks_log_(init|exit)", name):
                todo.append(static.get(name, name))
    reached = set()
    while todo:
        if (function := todo.pop()) not in reached:
            reached.add(function)
            todo += calls.get(function, ())
    assert {"ks_sites_peek", "ks_ram_shares_read", "_printk"} <= reached
    harmless = (r"_printk|scnprintf|sprint_symbol|str\w+|kstrtoull|mem(set|cpy)|glob_match|"
                r"_find_\w+_bit|pfn_to_online_page|__rcu_read_(un)?lock|__SCT__preempt_schedule|"
                r"__x86_\w+_thunk\w*|__stack_chk_fail|__fortify_\w+|__ubsan_\w+")
    assert {name for name in reached - set(calls) if not re.fullmatch(harmless, name)} == set()
