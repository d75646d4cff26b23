# SPDX-License-Identifier: GPL-2.0
"""The verdict on made-up recordings: cases that are hard to stage, and its input and output."""

import io
import json
import re

import pytest

import command_kit as kit
from command_kit import HOSTILE, RELEASED, call, group, kallsites, site
from kallsites.recording import Capture, Writer
from kallsites.source import Source
from kallsites.verdict import judge

MIB, GIB = 1 << 20, 1 << 30
HOLDER = dict(holder="", kind="process", name="", pid="", cgroup="/", bytes=0, reclaimable_bytes=0,
              objects=0, estimated=0, page_bytes=0, dying_cgroups=0, unused_namespaces=0,
              detached_mounts=0, parts="", path="")
HOLDER_FACTS = dict(kernel="6.12.0", time=0, scan="complete", holders="complete", held_bytes=0,
                    live_cgroups=1, dying_cgroups=0, unused_namespaces=0, detached_mounts=0)


def process(name, pid, parts, **columns):
    total = sum(int(part.split(":")[2]) for part in parts.split(";"))
    return dict(holder=f"process {name}/{pid}", name=name, pid=pid, parts=parts, bytes=total,
                path=f"process {name}/{pid};sk_alloc") | columns


def capture(at, sites=(), groups=(), holders=(), loaded=0, ram=None, meminfo=None, **facts):
    """A machine of 4 GiB, `at` seconds into the recording. Its RAM follows its objects."""
    time = kit.FACTS["time"] + at
    lines = dict(slab=sum(g["bytes"] for g in groups), other=0, user=100 * MIB)
    for row in sites:
        lines["other" if row.get("kind") == "page" else "slab"] += row["live_bytes"]
    lines |= ram or {}
    lines["free"] = 4 * GIB - sum(lines.values())
    columns = {"pool": "", **kit.COLUMNS}
    facts = dict(time=time, recorded_seconds=at - loaded, baseline_seconds=at - loaded,
                 intervals=(at - loaded) // 10) | facts
    return Capture(
        kit.table("sites", columns, list(sites), kit.FACTS, facts), "alpha", {}, {},
        kit.survey_tsv(list(groups), time=time, ram_total=4 * GIB,
                       **{f"ram_{name}": count for name, count in lines.items()}),
        kit.table("holders", {"id": 0, **HOLDER}, list(holders), HOLDER_FACTS, {}), meminfo or {})


@pytest.fixture
def recorded(tmp_path):
    def write(*captures):
        with io.FileIO(tmp_path / "rec", "w") as file:
            writer = Writer(file)
            for taken in captures:
                writer.add(taken)
        return str(tmp_path / "rec")

    return write


@pytest.fixture
def judged(recorded):
    return lambda *captures: judge(Source(recorded(*captures)))


def lost(functions, objects, each, **columns):
    return site(functions, objects, each, lost_objects=objects, lost_bytes=objects * each,
                **columns)


def test_ram_runs_out_at_the_rate_that_was_seen(judged):
    verdict = judged(*(capture(t, [lost("drip@nic", 1024 * t, 1024, module="nic")])
                       for t in range(0, 31, 5)))
    found, = verdict.findings
    assert (found.bytes, found.bytes_per_hour) == (30 * MIB, 3600 * MIB)
    assert found.seconds_left == 4096 - 100 - 30
    assert verdict.status == "problem" and "RAM runs out in about 66 minutes" in verdict.headline


def test_a_burst_has_no_rate(judged):
    found, = judged(*(capture(t, [lost("drip@nic", 10240 * (t > 12), 1024)])
                      for t in range(0, 31, 5))).findings
    assert found.seconds_left is None and "10.0 MiB in 30 s, but not steadily" in found.growth


@pytest.mark.parametrize("replaces, findings", [(True, 0), (False, 1)])
@pytest.mark.parametrize("kind", ["slab", "page"])
def test_new_objects_that_replace_old_ones_are_no_growth(judged, kind, replaces, findings):
    def at(t):
        old = 8000 - 200 * t * replaces
        cache = "kmalloc-2k" * (kind == "slab")
        ring = site("refill@nic", 200 * t, 2048, kind=kind, cache=cache, module="nic",
                    allocs=200 * t)
        if kind == "slab":
            return capture(t, [ring], [group("a", old)])
        return capture(t, [ring], ram=dict(other=(old + 200 * t) * 2048))

    assert len(judged(*map(at, range(0, 31, 5))).findings) == findings


def test_a_leak_that_began_late_in_a_long_recording_has_its_own_rate(judged):
    found, = judged(*(capture(600 * n, [site("queue@nic", 25600 * max(n - 90, 0), 4096)])
                      for n in range(101))).findings
    assert found.bytes_per_hour == 600 * MIB and found.status == "problem"


def test_snapshots_from_before_a_reload_are_not_compared(judged):
    earlier = [capture(t, [lost("drip@nic", 90000, 1024)]) for t in range(100, 200, 10)]
    later = [capture(1000 + t, [lost("drip@nic", 1024 * t, 1024)], loaded=1000)
             for t in range(0, 31, 5)]
    verdict = judged(*earlier, *later)
    assert verdict.watched_seconds == 30 and verdict.findings[0].bytes_per_hour == 3600 * MIB


def test_a_module_that_was_loaded_long_ago_knows_growth_that_a_watch_misses(judged):
    slow = site("queue@nic", 100_000, 4096, grown_bytes=100_000 * 4096, grown_objects=100_000,
                steady=1)
    found, = judged(*(capture(360_000 + t, [slow]) for t in range(0, 31, 5))).findings
    assert found.bytes_per_hour == pytest.approx(4_096_000, rel=0.001)


def test_an_estimate_and_the_group_of_its_unrecorded_objects_count_once(judged):
    thinned = site("queue@nic", 400_000, 2048, cache="kmalloc-2k", module="nic", estimated=1,
                   thinned=4)
    found, = judged(capture(9, [thinned], [group("a", 300_000, "queue@nic", module="nic")],
                            ram=dict(slab=400_000 * 2048))).findings
    assert found.bytes == 400_000 * 2048 and found.summary.startswith("~781")


def test_lost_objects_go_with_the_one_that_they_hang_from(judged):
    found, = judged(capture(9, [
        lost("open_session", 5000, 256), lost("sk_alloc,inet_create", 5000, 1024,
                                              lost_under="1:5000:5120000")])).findings
    assert found.sites == [2, 1] and found.bytes == 5000 * 1280


def test_processes_of_one_name_are_one_cause_and_a_pool_is_not_blamed(judged):
    sites = [site("page_frag_refill,bystander@wifi", 3000, 32768, kind="page", cache="",
                  module="wifi", pool="page_frag", retainers="site 2"),
             site("__alloc_skb,udp_receive", 3000, 256, retainers="MANY")]
    found, = judged(capture(9, sites, holders=[
        process("worker", pid, f"1:1000:{1000 * 32768};2:1000:256000")
        for pid in (7, 8, 9)])).findings
    assert found.summary.endswith("is kept by 3 processes named worker")
    assert found.code == "Allocated by udp_receive." and "wifi" not in repr(found.sentences)
    assert found.bytes == 3000 * (32768 + 256) and len(found.holders) == 3


def test_holders_that_share_a_site_share_its_growth(judged):
    holders = [process(name, 7, f"1:{count}:{count * MIB}")
               for name, count in (("web", 120), ("mail", 100), ("news", 80))]
    verdict = judged(*(capture(t, [site("receive", 10 * t, MIB, retainers="MANY")], holders=holders)
                       for t in range(0, 31, 5)))
    assert [f.grown_bytes for f in verdict.findings] == [120 * MIB, 100 * MIB, 80 * MIB]


def test_what_leaked_during_a_long_scan_is_no_second_cause(judged):
    found, = judged(capture(9, [site("drip@nic", 90000, 1024, module="nic", lost_objects=20000,
                                     lost_bytes=20000 * 1024)])).findings
    assert (found.state, found.bytes, found.lost_bytes) == ("lost", 90000 * 1024, 20000 * 1024)
    assert "(19.5 MiB was checked)" in found.holding


def test_a_pool_with_no_holder_goes_with_the_site_that_keeps_its_pages(judged):
    found, = judged(capture(9, [
        site("page_frag_refill,bystander@wifi", 9000, 32768, kind="page", cache="", module="wifi",
             pool="page_frag", retainers="site 2;(per-CPU)"),
        site("__alloc_skb,keep@nic", 9000, 256, module="nic",
             retainers="untracked;nic_backlog [nic]")])).findings
    assert found.summary.endswith("is likely kept by the module nic") and found.sites == [1, 2]
    assert "nic_backlog [nic]" in found.holding and "wifi" not in repr(found.sentences)


@pytest.mark.parametrize("line", ["other", "vmalloc"])
def test_older_pages_go_to_their_holder_and_count_once(judged, line):
    areas = [group("v", 500, each=MIB, kind="vmalloc", cache="", likely_function="bpf_map_alloc",
                   judged_bytes=0)] * (line == "vmalloc")
    found, = judged(capture(9, [site("pipe_write", 10, retainers="MANY")], areas,
                            [process("logger", 7, "1:10:640", page_bytes=500 * MIB)],
                            ram={"slab": 640, "other": 20 * MIB, line: 520 * MIB})).findings
    assert (found.bytes, found.holders) == (500 * MIB + 640, ["process logger/7"])


def test_a_stale_survey_gives_way_to_meminfo(judged):
    meminfo = dict(MemTotal=4 * GIB, MemFree=50 * MIB, MemAvailable=20 * MIB, AnonPages=46 * MIB)
    first = capture(10)
    verdict = judged(first, capture(4000, meminfo=meminfo)._replace(survey=first.survey))
    assert verdict.ram.kernel == 4000 * MIB - 4096 and verdict.status == "problem"
    assert "as it was 66 minutes before the end" in " ".join(verdict.not_covered)


def test_a_scan_that_did_not_settle_gives_a_suspect_and_blames_no_bystander(judged):
    unsettled = "inconclusive: pointers kept moving"
    taken = capture(9, groups=[group("a", 100_000, "drip@nic", module="nic", held_bytes=4096)],
                    holders=[process("bystander", 7, "g1:2:4096")], scan=unsettled)
    found, = judged(taken._replace(survey=taken.survey.replace("scan complete",
                                                               f"scan {unsettled}"))).findings
    assert found.summary == "195.3 MiB may have been leaked, likely by the module nic"
    assert (found.holders, found.lost_bytes, found.confidence) == ([], 0, "low")


def test_without_a_scan_nothing_is_called_fine(judged):
    verdict = judged(capture(9, scan="inconclusive: it ran out of memory",
                             caveat_of_a_later_release="The moon was full."))
    assert "Leaks were not ruled out" in verdict.headline
    assert "it ran out of memory" in verdict.not_covered[0]
    assert "The moon was full." in verdict.not_covered


@pytest.mark.parametrize("length, on_screen", [(8, 3), (200, 1)])
def test_the_answer_fits_the_first_screen_and_the_rest_follows(recorded, length, on_screen):
    names = [letter * length for letter in "abcde"]
    rows = kallsites("explain", recorded(capture(9, [
        lost(f"{name}@{name}", 90000 - 10000 * n, 1024, module=name)
        for n, name in enumerate(names)]))).splitlines()
    screen = "\n".join(rows[:24])
    assert len(re.findall(r"(?m)^\d\. ", screen)) == on_screen
    assert f"{5 - on_screen} more findings below." in screen and "\nNot covered: " in screen
    assert re.findall(r"(?m)^(\d)\. ", "\n".join(rows)) == list("12345")
    assert all(f"     {name}+0x10/0x80 [{name}]" in rows for name in names)


def test_the_text_and_the_json_say_the_same_of_a_hostile_name(recorded, tmp_path):
    name = HOSTILE + "{name}"
    path = recorded(capture(9, [site("pipe_write", 100_000, 1024, retainers="MANY")],
                            holders=[process(name, 7, "1:100000:102400000")]))
    text = "".join(kallsites("explain", path, "-o", tmp_path / "v.json").split())
    verdict = json.loads(kallsites("explain", path, "--json"))
    assert verdict == json.loads((tmp_path / "v.json").read_text())
    found, = verdict["findings"]
    assert found["holders"] == [f"process {name}/7"] and found["sites"] == [1]
    for key in ("summary", "growth", "code", "holding", "certainty", "advice"):
        assert "".join(found[key].split()) in text
    assert f"Restart {name} " in found["advice"]
    kallsites("explain", path, "-o", tmp_path / "v.html")
    assert (page := (tmp_path / "v.html").read_text()).lower().startswith("<!doctype html")
    assert "<img src=x" not in page


def test_saved_tables_are_explained_in_any_order_and_refused_when_cut(tmp_path):
    taken = capture(9, [site("pipe_write", 100_000, 1024, retainers="MANY")],
                    holders=[process("logger", 7, "1:100000:102400000")])
    tables = taken.tsv, taken.survey, taken.holders
    for order in (tables, tables[::-1]):
        assert "of pipes is kept by the process logger" in call("explain", "-",
                                                                input="".join(order)).stdout
    for text, cause in ((taken.tsv + taken.holders[:-5], "in its holders.tsv: cut off"),
                        (taken.holders, "says too little alone"),
                        (taken.tsv + taken.holders.replace("1:100000:", "1:x:"), "parts is")):
        done = call("explain", "-", input=text)
        assert done.returncode == 1 and cause in done.stderr and done.stderr.count("\n") == 1


@pytest.mark.parametrize("name", ["kallsites.rec", "sites.tsv"])
def test_a_file_of_the_first_release_is_not_called_healthy(name):
    verdict = json.loads(kallsites("explain", RELEASED / name, "--json"))
    assert verdict["status"] == "unknown" and "no survey" in " ".join(verdict["not_covered"])
    titles = {s.function: s.title for s in Source(str(RELEASED / name))[-1].sites}
    assert all(titles.values()) and not {"sk_prot_alloc", "kmemdup"} & set(titles.values())


@pytest.mark.parametrize("arguments, status, cause", [
    ("--watch soon", 2, "'soon' is not a time"), ("--watch 25h", 2, "up to 24h"),
    ("--watch=-1", 2, "is not a time"), ("rec --watch 0", 1, "--watch is for the live machine"),
    ("rec --keep", 1, "--keep is for the live machine"), ("rec -o rec", 1, "is the input"),
    ("rec -o copy.rec", 1, "only a live run"), ("rec --json -o a.html", 1, "--json does not write"),
    ("-o absent/a.html", 1, "there is no directory absent"), ("absent", 1, "No such file")])
def test_bad_arguments_get_one_line(recorded, tmp_path, arguments, status, cause):
    recorded(capture(9))
    done = call("explain", *arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1)
    assert cause in done.stderr


def test_a_few_old_losses_blame_no_one(judged):
    old = group("a", 300, lost_objects=300, lost_bytes=300 * 2048)
    verdict = judged(capture(9, groups=[old]))
    assert (verdict.status, verdict.findings) == ("healthy", [])
    assert "Leaks too small to matter, 600.0 KiB in all, are left out." in verdict.not_covered
