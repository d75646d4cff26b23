# SPDX-License-Identifier: GPL-2.0
"""The command with the module, in guests."""

import re

import pytest

from command_kit import kallsites, pprof
from gate_kit import COMMAND, IN_LIST, SERVE, line_of
from kallsites.source import Source
from machine import FILES
from planted import plant, start_late
from vm.kernels import ROOT

pytestmark = pytest.mark.kernels("6.12")
slow = pytest.mark.slow
TMUX = """t() { LC_ALL=C.UTF-8 tmux -f /dev/null -S /tmp/tmux.$$ "$@"; }
          shows() { until t capture-pane -p | grep -q "$1"; do t has; sleep 0.5; done; }
          quit() { t send-keys q; while t has 2>/dev/null; do sleep 0.2; done; }"""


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


def test_two_surveys_show_the_group_that_grew_while_nothing_recorded(vm, tmp_path):
    vm.run(f"""{vm.insmod('planted')}\n{plant(request=1000, ticket=3000)}{vm.insmod()}
               echo survey >{FILES}/control; cat {FILES}/survey.tsv >/share/monday
               rmmod kallsites\n{plant(request=4096)}{vm.insmod()}\n{plant(request=1)}
               {COMMAND} record --survey --count 1 -o /share/tuesday""")
    days = [(vm.share / day).rename(tmp_path / day) for day in ("monday", "tuesday")]
    out = kallsites("diff", *days, "--limit", 1, "--debug-info", vm.module("planted"))
    assert re.search(r"\n\+8.0 MiB in \+4,096 objects of kmalloc-2k, now 10.0 MiB \(inferred\)\n"
                     r" +points to planted_request_done .*\n +likely the stack of site \d+:\n"
                     r"(.*inlined.*\n)* +planted_request\+.*owned.c:\d+\n", out), out
    assert re.search(r'inferred_objects{.*likely_function="planted_request .*} 5096.0\n',
                     kallsites("export", "-f", "prometheus", days[1]))
    page = kallsites("report", days[1], "-o", "-")
    assert '"likely planted_request' in page and "<summary>survey</summary>" in page


@slow
def test_a_leak_from_before_the_load_is_exported_and_is_not_the_gates(boot, tmp_path):
    start_late(vm := boot(), session=2000)
    vm.run(f"{COMMAND} record --scan --count 1 -o /share/old; {COMMAND} run --fail-on-leak -- true")
    rec = (vm.share / "old").rename(tmp_path / "rec")
    lost = [group for group in Source(str(rec))[-1].groups if group.lost_objects]
    assert {group.module for group in lost} == {"kallsites_planted"}
    assert 1800 <= sum(group.lost_objects for group in lost) <= 2000
    kallsites("export", "-f", "pprof", rec, "-o", tmp_path / "pb")
    assert f"of {sum(group.lost_bytes for group in lost)}B total" in pprof(
        "-top", "-unit=byte", "-sample_index=inferred_lost_space", tmp_path / "pb")
    assert 'id="inferred-lost"' in kallsites("report", rec, "-o", "-")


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
        {TMUX}
        t new-session -d -x 120 -y 30 {COMMAND} top --interval 0.5
        shows 'filter'
        insmod {vm.module('gate')} forget={IN_LIST}
        t send-keys / gate_serve_one Enter
        shows '^ *2.0 KiB  *1  *+2.0 KiB .* gate_serve_one'
        t send-keys B
        shows '^ *2.0 KiB  *1  *0 B .* gate_serve_one'
        quit""")


@slow
def test_top_surveys_and_scans_on_a_key(vm):
    vm.run(f"""{vm.insmod('planted')}\n{plant(request=8192)}{vm.insmod()}
        {TMUX}
        t new-session -d -x 120 -y 30 {COMMAND} top --interval 0.5
        shows 'S survey'
        t send-keys S
        shows '16.0 MiB  *8,192 .*(inferred) points to planted_request_done'
        t send-keys L
        shows 'path: planted_items'
        quit""")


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
