# SPDX-License-Identifier: GPL-2.0
"""The command with the module, in guests."""

import re

import pytest

from command_kit import KALLSITES, kallsites, pprof
from kallsites.source import Source
from machine import SETTINGS
from vm.kernels import ROOT

pytestmark = pytest.mark.kernels("6.12")
slow = pytest.mark.slow
CLEAN, LEAK, FAILED, INCONCLUSIVE = 0, 3, 4, 5
NOTHING, POINTER, IN_LIST, PACKET = range(4)
OURS = "--module kallsites-gate"
SERVE = "sh -c 'echo >/sys/module/kallsites_gate/parameters/serve'"
# Debian's programs, not Busybox's.
COMMAND = f"env PATH=/usr/sbin:/usr/bin {KALLSITES}"


def gate(vm, options, command):
    return vm.call(f"{COMMAND} run --fail-on-leak --ko {vm.module('kallsites')} --set min_age=1 "
                   f"{options} -- {command}", 900)


def cycle(vm, forget):
    return f"sh -c 'insmod {vm.module('gate')} forget={forget} && rmmod kallsites_gate'"


def loaded(vm):
    return "kallsites" in vm.run("cut -d' ' -f1 /proc/modules").split()


def line_of(code):
    lines = (ROOT / "kunit/gate/driver.c").read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if code in line)


@pytest.mark.matrix("6.1")
def test_gate_waits_for_rcu_and_passes_a_clean_driver(vm):
    done = gate(vm, OURS, cycle(vm, NOTHING))
    assert done.status == CLEAN and "left nothing" in done.err, done
    assert not loaded(vm)


@pytest.mark.matrix("6.1")
@pytest.mark.parametrize("forget", [POINTER, pytest.param(IN_LIST, marks=slow)])
def test_gate_fails_one_forgotten_object_and_names_its_line(vm, forget):
    done = gate(vm, f"{OURS} --settle 7 --debug-info {vm.module('gate')}", cycle(vm, forget))
    assert done.status == LEAK and "1 object at 1 site, +2.0 KiB" in done.err, done
    assert re.search(rf"gate_new_request \(inlined\)  \S+driver.c:{line_of('kzalloc')}\n"
                     rf" +gate_serve_one\S+ \[kallsites_gate\] \(unloaded\)  "
                     rf"\S+driver.c:{line_of('= gate_new_request')}\n", done.out), done
    assert not loaded(vm)


@slow
def test_gate_fails_what_the_kernel_allocated_for_the_driver(vm):
    done = gate(vm, OURS, cycle(vm, PACKET))
    assert done.status == LEAK and "2 objects at 2 sites" in done.err, done
    assert "__alloc_skb" in done.out


@slow
def test_gate_without_a_module_judges_only_what_this_run_lost(vm):
    vm.load()
    vm.load("gate", forget=POINTER)
    done = gate(vm, "", f"sh -c 'for i in $(seq 20); do \"$@\"; done' - {SERVE}")
    assert done.status == LEAK and "gate_serve_one" in done.out.split("Left behind")[1], done
    vm.run("echo 0 >/sys/module/kallsites_gate/parameters/forget")
    done = gate(vm, "", SERVE)
    assert done.status == CLEAN and "gate_serve_one" in done.out, done


@slow
@pytest.mark.parametrize("options", [OURS, ""])
@pytest.mark.parametrize("forget, status", [(NOTHING, CLEAN), (IN_LIST, LEAK)])
def test_gate_judges_growth_by_round(vm, options, forget, status):
    vm.load("gate", forget=forget)
    done = gate(vm, f"{options} --repeat 3 --settle 8", SERVE)
    assert done.status == status, done
    assert status == CLEAN or "3 objects at 1 site" in done.err, done


def test_gate_puts_a_loaded_module_back_when_the_command_fails(vm):
    vm.load(min_age=1, depth=20)
    vm.control("stop")
    done = gate(vm, "--set depth=40", f"sh -c 'cat {SETTINGS}/depth; exit 7'")
    assert (done.status, done.out) == (FAILED, "40\n") and "status 7" in done.err, done
    assert (vm.facts()["state"], vm.facts()["setting_depth"]) == ("stopped", "20")


@slow
def test_gate_unloads_when_it_is_terminated(vm):
    assert gate(vm, "", "sh -c 'kill $PPID; exec sleep 60'").status == 143
    assert not loaded(vm)


@slow
@pytest.mark.parametrize("options, cause", [
    ("--module nonesuch", "no allocation was seen from nonesuch"),
    ("--set sample=4096", "sampled")])
def test_gate_is_inconclusive(vm, options, cause):
    done = gate(vm, options, "true")
    assert done.status == INCONCLUSIVE and cause in done.err, done


@slow
@pytest.mark.parametrize("commands", ["stop start", "reset"])
def test_gate_is_inconclusive_after_a_gap(vm, commands):
    vm.load()
    # An earlier gap neither spoils a run nor hides a gap in it.
    vm.control("stop")
    vm.control("start")
    done = gate(vm, OURS, cycle(vm, NOTHING))
    assert done.status == CLEAN, done
    done = gate(vm, "", f"sh -c 'for word in {commands}; do echo $word >{SETTINGS}/control; done'")
    assert done.status == INCONCLUSIVE and "for a part of the run" in done.err, done


@slow
def test_gate_is_inconclusive_after_a_kind_is_dropped(vm):
    done = gate(vm, "--set track=slab,percpu", f"sh -c 'echo percpu >{SETTINGS}/track'")
    assert done.status == INCONCLUSIVE and "for a part of the run" in done.err, done


@slow
def test_gate_is_inconclusive_after_drops(vm):
    vm.load("load")
    knobs = "/sys/module/kallsites_load/parameters"
    done = gate(vm, "--set max_memory=16M --settle 0",
                f"sh -c 'echo 600000 1 16 >{knobs}/hold; echo >{knobs}/release; "
                f"echo 128M >{SETTINGS}/max_memory'")
    assert done.status == INCONCLUSIVE and "could not be recorded" in done.err, done


DRIVERS = {
    "dummy": "modprobe dummy numdummies=2; ip link set dummy0 up",
    "veth": "modprobe veth; ip link add v0 type veth peer name v1; ip link set v0 up",
    "loop": "modprobe loop; truncate -s 1M /tmp/disk; losetup /dev/loop0 /tmp/disk; "
            "cat /dev/loop0 >/dev/null; losetup -d /dev/loop0",
    "brd": "modprobe brd rd_nr=1; dd if=/dev/zero of=/dev/ram0 bs=64k count=16 conv=fsync",
    # These two leave an alias of a slab cache, and sysfs entries that cached inodes hold.
    "bridge": "modprobe bridge; ip link add br0 type bridge; ip link set br0 up",
    "zram": "modprobe zram; echo 64M >/sys/block/zram0/disksize; "
            "dd if=/dev/urandom of=/dev/zram0 bs=64k count=16 conv=fsync",
}


@slow
@pytest.mark.matrix("6.1")
@pytest.mark.parametrize("driver, runs", [(name, 20 if name in ("dummy", "veth") else 1)
                                          for name in DRIVERS])
def test_gate_passes_a_clean_in_tree_driver_every_time(vm, driver, runs):
    for attempt in range(runs):
        done = gate(vm, f"--module {driver}", f"sh -ec '{DRIVERS[driver]}; rmmod {driver}'")
        assert done.status == CLEAN, f"run {attempt + 1}:\n{done.out}{done.err}"


def test_record_then_diff_report_and_export(vm, tmp_path):
    vm.load()
    vm.load("gate", forget=IN_LIST)
    progress = vm.run(f"""
        {COMMAND} record -o /share/rec --interval 600 --scan 2>/tmp/progress &
        until grep -q '1 snapshot' /tmp/progress; do kill -0 $!; sleep 0.2; done
        for i in 1 2 3; do {SERVE}; done
        kill $!; wait $!; cat /tmp/progress""")
    rec = (vm.share / "rec").rename(tmp_path / "rec")
    assert "3 snapshots" in progress and len(Source(str(rec))) == 3

    # The module's build ID, read in the guest, matches the file.
    given = rec, "--debug-info", vm.module("gate")
    assert f"driver.c:{line_of('kzalloc')}" in kallsites("diff", *given, "--limit", 1000)
    assert "gate_backlog [kallsites_gate]" in kallsites("report", *given, "-o", "-")
    kallsites("export", "-f", "pprof", rec, "-o", tmp_path / "pb")
    live_bytes = sum(site.live_bytes for site in Source(str(rec))[-1].sites)
    assert f"of {live_bytes}B total" in pprof("-top", "-unit=byte", tmp_path / "pb")


@slow
def test_a_recording_survives_a_full_disk_and_a_kill(vm):
    vm.load()
    done = vm.call(f"""
        mkdir /tmp/small; mount -t tmpfs -o size=400k none /tmp/small
        trap 'cp /tmp/small/rec /share/full; umount /tmp/small' EXIT
        {COMMAND} record -o /tmp/small/rec --interval 0.1""")
    kept = re.search(r"No space left on device; \S+ keeps (\d+) whole", done.err)
    assert done.status == 1 and kept, done
    assert len(Source(str(vm.share / "full"))) == int(kept[1])
    assert "exists" in vm.call(f"{COMMAND} record -o /share/full").err

    vm.run(f"""{COMMAND} record -o /share/killed --interval 0.1 2>/tmp/killed &
               until grep -q '2 snapshots' /tmp/killed; do kill -0 $!; sleep 0.1; done
               kill -9 $!; wait $! || true""")
    assert Source(str(vm.share / "killed"))[1].sites


@slow
def test_top_follows_the_module(vm):
    vm.load(filter_module="kallsites_gate")
    vm.run(f"""
        t() {{ LC_ALL=C.UTF-8 tmux -f /dev/null -S /tmp/tmux "$@"; }}
        shows() {{ until t capture-pane -p | grep -q "$1"; do t has; sleep 0.5; done; }}
        t new-session -d -x 120 -y 30 {COMMAND} top --interval 0.5
        shows 'only allocations that match'
        insmod {vm.module('gate')} forget={IN_LIST}
        t send-keys / gate_serve_one Enter
        shows ' 2.0 KiB  *1  *+2.0 KiB .* gate_serve_one'
        t send-keys B
        shows ' 2.0 KiB  *1  *0 B .* gate_serve_one'
        t send-keys q""")


@slow
def test_each_thing_missing_gets_one_line(vm):
    def refusal(command):
        done = vm.call(command)
        assert (done.status, done.out, done.err.count("\n")) == (1, "", 1), done
        return done.err

    assert "modprobe kallsites" in refusal(f"{COMMAND} top")
    assert "make install" in refusal(f"{COMMAND} run -- true")
    vm.load()
    vm.run(f"cp -r {ROOT}/scripts/bin {ROOT}/scripts/kallsites /tmp")
    for arguments in ("report", "run -- true"):
        assert "sudo" in refusal(f"/usr/bin/setpriv --reuid 65534 /tmp/bin/kallsites {arguments}")
    assert "refused depth=99" in refusal(f"{COMMAND} run --set depth=99 -- true")
    assert "no setting" in refusal(f"{COMMAND} run --set ../depth=9 -- true")
    assert "mount -t debugfs" in refusal(f"""
        trap 'mount -t debugfs none /sys/kernel/debug' EXIT
        umount -l /sys/kernel/debug
        {COMMAND} record""")


@slow
def test_a_hostile_task_name_stays_text(vm):
    vm.load(split="task")
    metrics = vm.run(r"""printf '<b>"\n\033[2J;\\\t\377' >/proc/self/comm
                         mkdir /sys/fs/cgroup/named; exec 3</dev/null 4</dev/null
                         """ f"{COMMAND} export -f prometheus --limit 1000\n"
                     "rmdir /sys/fs/cgroup/named")
    assert r'owner="<b>\"\\012\\033[2J\\073\\134\\011\\377"' in metrics
