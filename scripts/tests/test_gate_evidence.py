# SPDX-License-Identifier: GPL-2.0
"""How the gate weighs what the module reports, on made-up snapshots."""

import pytest

from command_kit import COLUMNS, FACTS, call, site, table, tsv
from kallsites import Error, evidence, gate, live, session, suppressions, variables
from kallsites.findings import Findings
from kallsites.gate import Verdict
from kallsites.lines import Lines
from kallsites.tsv import parse
from view_kit import READER, held_sites, sites_tsv

KALLSYMS = """\
ffff1000 b one_pointer
ffff1008 b table
ffff2000 d all_caches
ffff2010 b sense_cache\t[core]
ffff2018 b core_list\t[core]
ffff2028 b nic_buffer\t[nic]
ffff2030 b last
"""
WITH_PAGES = dict(pool="", taken="", orphaned_bytes=0, **COLUMNS)
USED = site("probe@nic", 0, allocs=9)


def theirs(objects=1, **columns):
    return site("helper,core_add@core,probe@nic", objects, allocs=objects, **columns)


def lost(functions, objects=1, **columns):
    return site(functions, objects, lost_objects=objects, lost_bytes=64 * objects, **columns)


@pytest.fixture
def judge(monkeypatch, tmp_path):
    """The verdict on a run of the module "nic". Site ids start at 1."""
    (tmp_path / "kallsyms").write_text(KALLSYMS)
    monkeypatch.setattr(variables, "KALLSYMS", tmp_path / "kallsyms")
    monkeypatch.setattr(live, "command", lambda word: None)

    def run(after, before=(), rules="", **facts):
        snapshots = [parse(table("sites", WITH_PAGES, [*after, USED], FACTS, facts)),
                     parse(tsv(before))]
        monkeypatch.setattr(live, "snapshot", lambda survey: snapshots[-1])
        monkeypatch.setattr(session, "execute", lambda command: snapshots.pop())
        (tmp_path / "rules").write_text(rules)
        options = gate.Options([], "nic", 0, 0, {}, None, True,
                               suppressions.read([tmp_path / "rules"]))
        return gate.Gate(options).judge(Lines(enabled=False), fresh=True)

    return run


CASES = {
    "one variable": (Verdict.CLEAN, [theirs(retainers="one_pointer")]),
    "and what that holds": (Verdict.CLEAN, [site("part,probe@nic", 1, retainers="site 2"),
                                            theirs(retainers="one_pointer")]),
    "a per-CPU page": (Verdict.CLEAN, [theirs(kind="page", cache="", retainers="(per-CPU)")]),
    "a subsystem's cache": (Verdict.CLEAN, [theirs(
        linked_objects=1, retainers="untracked;sense_cache [core];all_caches")]),
    "a subsystem's list": (Verdict.LEAK, [theirs(linked_objects=1, retainers="core_list [core]")]),
    "a table or a struct": (Verdict.INCONCLUSIVE, [theirs(retainers="table")]),
    "the driver's variable": (Verdict.LEAK, [theirs(retainers="nic_buffer [nic]")]),
    "the driver's own": (Verdict.LEAK, [site("open@nic", 1, retainers="one_pointer")]),
    "a page that nothing holds": (Verdict.LEAK, [theirs(kind="page", cache="")]),
    "other code's, lost": (Verdict.LEAK, [lost("alloc_pid,fork")]),
    "other code's, held": (Verdict.CLEAN, [site("alloc_pid,fork", 5, retainers="table")]),
    "a chain": (Verdict.INCONCLUSIVE, [theirs(2, retainers="one_pointer")]),
    "an unknown holder": (Verdict.INCONCLUSIVE, [theirs(retainers="untracked")]),
    "a stale per-CPU pointer": (Verdict.LEAK, [theirs(retainers="(per-CPU)")]),
    "a pool's page that others hold": (Verdict.CLEAN, [
        theirs(5, kind="page", cache="", pool="page_frag", retainers="site 2"),
        site("alloc_skb,sendmsg", 5, retainers="table")]),
    "a pool's page that the driver holds": (Verdict.LEAK, [
        theirs(5, kind="page", cache="", pool="page_frag", retainers="nic_buffer [nic]")]),
    "shmem that a helper took for the driver": (Verdict.LEAK, [
        theirs(kind="page", cache="", taken="shmem", retainers="one_pointer")]),
    "other code's, orphaned": (Verdict.LEAK, [
        site("pin,ioctl", 1, kind="page", cache="", taken="pinned", orphaned_bytes=64)]),
    "thinned dentries": (Verdict.CLEAN, [
        site("d_alloc,lookup", 9000, allocs=9000, reclaimable=1, estimated=1, thinned=8),
        theirs(80, reclaimable=1, estimated=1, thinned=8)]),
    "a thinned driver": (Verdict.INCONCLUSIVE, [site("rx@nic", 0, allocs=80, thinned=8)]),
    "a thinned leak": (Verdict.LEAK, [site("rx@nic", 80, allocs=80, estimated=1, thinned=8)]),
    "missed frees": (Verdict.INCONCLUSIVE, [site("rx@nic", 1, missed_frees=1)]),
    "a stack cut short": (Verdict.INCONCLUSIVE, [site("deep", 1, cut_short="depth")]),
}


@pytest.mark.parametrize("case", CASES)
def test_verdict(judge, case):
    verdict, reason = judge(CASES[case][1])
    assert verdict == CASES[case][0] and "reset" not in reason, reason


def test_drops_keep_a_run_from_being_clean_but_not_from_leaking(judge):
    assert judge([], dropped=5)[0] == Verdict.INCONCLUSIVE
    assert judge([lost("rx@nic")], dropped=5)[0] == Verdict.LEAK


def test_a_new_estimate_of_old_objects_is_no_leak(judge):
    assert judge([site("rx@nic", 1008, estimated=1, thinned=8)],
                 before=[site("rx@nic", 1000)])[0] == Verdict.INCONCLUSIVE


FAMILY = [lost("buffer,open@nic", 9, lost_under="3:9:576"), lost("other@nic", 5), lost("open@nic")]


def test_lost_objects_are_listed_under_their_root(judge, capsys):
    assert judge(FAMILY) == (Verdict.LEAK, "15 objects at 3 sites, +960 B")
    assert [line.split(" in ")[0] for line in capsys.readouterr().out.splitlines()
            if "unreachable" in line] == ["+64 B", "    and under it +576 B", "+320 B"]


def test_a_suppressed_root_covers_what_hangs_from_it(judge):
    family = [lost("buffer,fill", 9, lost_under="3:9:576"), *FAMILY[1:]]
    assert judge(family, rules="\ufeff# known\r\nopen+0x10/0x80 [nic] (unloaded)\r\n") == (
        Verdict.LEAK, "5 objects at 1 site, +320 B; 10 objects at 2 sites, +640 B, suppressed")
    assert judge(family, rules="open [other]")[1] == "15 objects at 3 sites, +960 B"
    assert judge(family, rules="[nic]")[0] == Verdict.CLEAN


@pytest.mark.parametrize("rules, cause", [("\nleak:open", "rules:2: 'leak:open' is not a function"),
                                          ("*", "would suppress every leak")])
def test_a_bad_suppression_is_refused(judge, rules, cause):
    with pytest.raises(Error, match=cause):
        judge([], rules=rules)


def test_a_missing_suppression_file_is_refused_before_anything_runs(tmp_path):
    done = call("run", "--suppress", tmp_path / "none", "--ko", tmp_path / "none.ko", "true")
    assert (done.returncode, done.stderr) == (
        1, f"kallsites: {tmp_path}/none: No such file or directory\n")


def test_the_gate_names_each_step_of_a_path(capsys):
    before, after = parse(sites_tsv([])), parse(sites_tsv(held_sites()))
    left = list(evidence.compare(before, after, lambda site: site.id == 1).values())
    Findings(before, after, left, "", 3, []).show(Lines(enabled=False))
    assert (f"    do_syscall_64+0x10/0x80\n  path: {READER}\n      > fd 3\n"
            "      > inet_create (site 3, UDP)\n      > kmalloc-2k (group 3)\n"
            "      > udp_sendmsg (site 1, kmalloc-2k)\n") in capsys.readouterr().out
