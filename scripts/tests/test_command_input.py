# SPDX-License-Identifier: GPL-2.0
"""Reading sites.tsv and recordings: what is accepted, what is refused, and fuzzing."""

import gzip
import json
import random
import re
import subprocess

import pytest

from command_kit import (KALLSITES, RELEASED, call, kallsites, many_sites, sample, site, tsv,
                         write_recording)
from kallsites import Error, diff, pprof, prometheus, recording, report
from kallsites import tsv as reader
from kallsites.lines import Lines
from kallsites.source import Source

GOOD = tsv(sample())
HEADER = gzip.compress(b"# kallsites recording 1\n")


@pytest.fixture
def opened(tmp_path):
    def read(data):
        (tmp_path / "input").write_bytes(data.encode() if isinstance(data, str) else data)
        return Source(str(tmp_path / "input"))

    return read


def reverse_columns(text):
    return "".join((line if line[0] == "#" else "\t".join(line.split("\t")[::-1])) + "\n"
                   for line in text.splitlines())


SAME = {
    "crlf": GOOD.replace("\n", "\r\n"),
    "crlf twice": GOOD.replace("\n", "\r\r\n"),
    "byte order mark": "\ufeff" + GOOD,
    "blank lines": "\n\n" + GOOD.replace("\n", "\n \n") + "\n",
    "trailing spaces": GOOD.replace("\n", "  \n"),
    "trimmed": GOOD.replace(" \n", "\n"),
    "column order": reverse_columns(GOOD),
    "new column": re.sub(r"(?m)^(?=[^#\n])", "new\t", GOOD),
    "prompts": f"root@web1:~# cat sites.tsv\n{GOOD}root@web1:~# ",
    "bare prompts": f"# cat sites.tsv\n{GOOD}# exit\nlogout\n",
    "coloured prompts": f"\x1b[1m\u279c cat sites.tsv\r\n\x1b[?2004l\r{GOOD}\x1b[1m\u279c ",
    "no final newline": GOOD[:-1],
    "gzip": gzip.compress(GOOD.encode()),
    "gzip in parts": gzip.compress(GOOD[:9].encode()) + gzip.compress(GOOD[9:].encode()),
}


@pytest.mark.parametrize("name", SAME)
def test_a_travelled_file_reads_the_same(opened, name):
    snapshot = opened(SAME[name])[-1]
    assert snapshot == opened(GOOD)[-1]
    assert [s.live_bytes for s in snapshot.sites] == [4 << 20, 1 << 20, 64000, 256128, 96000]


REFUSED = {
    "the file is empty": "",
    "not a recording or a sites.tsv": "slabinfo - version: 2.1\n",
    "version 2 is not": GOOD.replace("sites 1", "sites 2"),
    "save it as UTF-8": GOOD.encode("utf-16"),
    "cut off: it has 4 rows, but says 5": GOOD[:GOOD.rindex("\n", 0, -1) + 1],
    "cut off: line 25 has no newline": GOOD[:-4],
    "line 26 follows the last": GOOD + GOOD.splitlines(True)[-1],
    "not separated by tabs": GOOD.replace("\t", "    "),
    "line 21 has 1 column, not 35": GOOD.replace("\n1\tslab", "\n1\n\tslab"),
    "line 23: live_bytes is '64,000'": GOOD.replace("\t64000\t", "\t64,000\t", 1),
    "at most 63 bits": tsv([site("f", 1 << 63)]),
    "not 0 or 1": tsv([site("f", 1, reclaimable=2)]),
    "kind is 'heap'": tsv([site("f", 1, kind="heap")]),
    "not task or softirq": tsv([site("f", 1, context="Task")]),
    "holds U+001B": GOOD.replace("kstrdup", "\x1b[2J"),
    "one column 'stack'": GOOD.replace("\tstack\n", "\ttrace\n"),
    "'# dropped' is missing": GOOD.replace("# dropped 0\n", ""),
    "limit of 256 frames": tsv([site("f," * 256 + "f", 1)]),
    "limit of 1 MiB": tsv([site("f" * (1 << 20), 1)]),
    "from 0 to 1,000,000": tsv([], rows=1000001),
    "limit of 3,000,000 lines": GOOD + "\n" * 3000000,
    "gzip data is cut off": gzip.compress(GOOD.encode())[:-3],
    "line 25 is not whole": GOOD[:-4] + "\nroot@web1:~# ",
    "it has 4 rows": GOOD[:GOOD.rindex("\n", 0, -1) + 1] + "root@web1:~# ",
    "line 27 follows the last": f"{GOOD}$ cat other.tsv\n{GOOD}",
    "has no newline": (RELEASED / "sites.tsv").read_text()[:-1],
    "not a list of ID:OBJECTS:BYTES": tsv([site("f", 1, lost_under="3:1")]),
    "1,100,000 JSON values": HEADER + gzip.compress(b"[" + b"[]," * 600000),
    "recording version 2": gzip.compress(b"# kallsites recording 2\n"),
    "before its first whole snapshot": HEADER,
    "not in the recording format": HEADER + gzip.compress(b"[" * 100000),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_file_is_refused_with_the_cause(opened, cause):
    with pytest.raises(Error, match=re.escape(cause)):
        opened(REFUSED[cause])[-1]


def test_size_limits(opened, tmp_path, monkeypatch):
    write_recording(tmp_path / "three", [sample()] * 3)
    monkeypatch.setattr(recording, "MAX_SNAPSHOTS", 2)
    with pytest.raises(Error, match="at most 2 snapshots"):
        Source(str(tmp_path / "three"))
    with pytest.raises(Error, match="at most 2 snapshots"):
        write_recording(tmp_path / "three", [sample()] * 3)
    assert len(Source(str(tmp_path / "three"))) == 2

    monkeypatch.setattr(reader, "MAX_BYTES", 1 << 20)
    monkeypatch.setattr(recording, "MAX_BYTES", 1 << 20)
    with pytest.raises(Error, match="limited to 1 MiB"):
        opened(HEADER + gzip.compress(bytes(8 << 20)))
    with pytest.raises(Error, match="limit of 1 MiB"):
        opened(GOOD + " " * (1 << 20))


def test_an_endless_foreign_file_is_refused():
    with pytest.raises(Error, match="not a recording or a sites.tsv"):
        Source("/dev/zero")


def test_no_prefix_of_a_tsv_that_lacks_data_is_accepted():
    for length in range(len(GOOD) - 1):
        with pytest.raises(Error):
            reader.parse(GOOD[:length])


def test_a_recording_holds_what_was_written(tmp_path):
    snapshots = [many_sites(50), [], many_sites(80), many_sites(10, seed=2)]
    write_recording(tmp_path / "rec", snapshots, reports={"leaks": "none\n"})
    source = Source(str(tmp_path / "rec"))
    assert [source[n].sites for n in range(4)] == [reader.parse(tsv(s)).sites for s in snapshots]
    assert (source[0].host, source[0].reports) == ("alpha", {"leaks": "none\n"})
    assert Source(f"{tmp_path}/rec@3")[-1] == source[2]
    stored = gzip.decompress((tmp_path / "rec").read_bytes()).splitlines()[1:]
    assert [len(json.loads(line)["stacks"]) for line in stored] == [50, 0, 30, 10]


def test_a_recording_cut_at_any_byte_opens_to_its_last_whole_snapshot(opened, tmp_path, capsys):
    ends = write_recording(tmp_path / "rec", [sample(1), sample(2), sample(3)])
    data = (tmp_path / "rec").read_bytes()
    for length in range(len(data) + 1):
        if whole := sum(end <= length for end in ends):
            source = opened(data[:length])
            assert len(source) == whole and source[-1].sites[2].live_objects == 1000 * whole
            assert ("cut off" in capsys.readouterr().err) == (length not in ends)
        else:
            with pytest.raises(Error):
                opened(data[:length])
    assert len(opened(data + bytes(4096))) == 3 and "damaged" in capsys.readouterr().err


def test_fuzz_damage_never_changes_a_snapshot(opened, tmp_path):
    write_recording(tmp_path / "rec", [sample(1), sample(2), sample(3)])
    truth, rng, counts = Source(str(tmp_path / "rec")), random.Random(1), set()
    for _ in range(300):
        data = bytearray((tmp_path / "rec").read_bytes())
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        try:
            source = opened(data)
        except Error:
            continue
        counts.add(len(source))
        assert source[-1] == truth[len(source) - 1]
    assert {1, 2} <= counts


TOKENS = ["", "\t", "\n", "\r", ";", "#", " ", "-1", "0", "9" * 18, "9" * 19, "9" * 5000, "+0x",
          "[", "]", '"', "\\", "\0", "\u00e9", "null", "{}", "[]", "1e999", "\\ud800", "\\n", "."]


def mutated(text, rng):
    pieces = re.findall(r"\w+|.", text, re.S)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(pieces))
        pieces[at:at + rng.choice((0, 1, 1, 1, 9))] = [rng.choice(rng.choice((TOKENS, pieces)))]
    return "".join(pieces)


@pytest.mark.parametrize("rounds", [300, pytest.param(20000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("form", ["tsv", "recording"])
def test_fuzz_input_is_refused_or_usable(opened, tmp_path, form, rounds):
    write_recording(tmp_path / "rec", [sample()], reports={"growth": "text"})
    record = gzip.decompress((tmp_path / "rec").read_bytes()).decode().split("\n", 1)[1]
    rng, accepted = random.Random(rounds), 0
    for _ in range(rounds):
        try:
            source = opened(mutated(GOOD, rng) if form == "tsv" else
                            HEADER + gzip.compress(mutated(record, rng).encode()))
            snapshot = source[-1]
        except Error as error:
            assert len(str(error)) < 400
            continue
        accepted += 1
        diff.describe(snapshot)
        pprof.export(snapshot, Lines())
        prometheus.export(snapshot, 3)
        if accepted % 20 == 0:
            report.render(source, Lines())
    assert rounds / 20 < accepted < rounds * 0.9


@pytest.mark.parametrize("arguments, status, advice", [
    ("report missing", 1, "name a recording"),
    ("report .", 1, "name a recording"),
    ("report rec@3", 1, "from 1 to 2"),
    ("report rec -o rec", 1, "is the input"),
    ("report rec -o nowhere/x", 1, "choose another place"),
    ("report rec --scan", 1, "needs the live module"),
    ("report rec --debug-info missing", 1, "give --debug-info a vmlinux"),
    ("diff rec@1", 1, "name a second file"),
    ("top rec", 1, "needs a terminal"),
    ("export rec", 2, "kallsites export --help"),
    ("record --interval nan", 2, "not from 0.1"),
])
def test_errors_are_one_line(tmp_path, arguments, status, advice):
    size = write_recording(tmp_path / "rec", [sample(), sample()])[-1]
    done = call(*arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1)
    assert advice in done.stderr
    assert [(p.name, p.stat().st_size) for p in tmp_path.iterdir()] == [("rec", size)]


def test_diff_matches_sites_across_boots_and_builds(tmp_path):
    (tmp_path / "a").write_text(tsv(sample(1) + [site("gone", 2)]))
    (tmp_path / "b").write_text(tsv(sample(3, offset=0x24)[::-1], kernel="6.12.1",
                                    caveat_dropped="7 allocations could not be recorded.")
                                .replace("sk_alloc", "sk_alloc.isra.0"))
    out = kallsites("diff", tmp_path / "a", tmp_path / "b")
    assert "Unreclaimable: +125.1 KiB in +2,000 objects; 3 stacks changed" in out
    assert re.findall(r"(?m)^(\S+ \S+) in .*\n +(\w+)", out) == [
        ("+125.0 KiB", "kstrdup"), ("+256 B", "sk_alloc"), ("-128 B", "gone")]
    assert "Reclaimable: 0 B" in out and "7 allocations could not be recorded" in out
    by_module = kallsites("diff", tmp_path / "a", tmp_path / "b", "--by", "module")
    assert re.search(r"\+125.0 KiB +\+2,000 +1.2 MiB  nic", by_module)


def test_diff_of_one_recording_compares_its_ends(tmp_path):
    write_recording(tmp_path / "rec", [sample(1), sample(2), sample(5)])
    assert "+4,004 objects" in kallsites("diff", tmp_path / "rec")
    assert "+3,003 objects" in kallsites("diff", f"{tmp_path}/rec@2", tmp_path / "rec")


@pytest.mark.parametrize("form", ["plain", "gzip", "recording"])
@pytest.mark.parametrize("piped", [True, False])
def test_standard_input_reads_the_same(tmp_path, form, piped):
    write_recording(tmp_path / "recording", [sample()])
    (tmp_path / "plain").write_text(GOOD)
    (tmp_path / "gzip").write_bytes(gzip.compress(GOOD.encode()))
    script = f'cat {form} | "$@"' if piped else f'"$@" <{form}'
    out = subprocess.check_output(["sh", "-c", script, "sh", KALLSITES, "export", "-f",
                                   "prometheus", "-"], cwd=tmp_path, text=True)
    assert out == kallsites("export", "-f", "prometheus", tmp_path / "plain")


def test_a_released_tsv_opens_whole():
    snapshot = Source(str(RELEASED / "sites.tsv"))[-1]
    assert len(snapshot.sites) == 21 and sum(s.live_bytes for s in snapshot.sites) == 3040
    assert (snapshot.sites[0].lost_bytes, snapshot.sites[0].held_bytes) == (2048, 0)
    assert [s.what for s in snapshot.sites[:5]] == [
        "kmalloc-2k", "inode_cache", "dentry", "merged-88", "merged-80"]
    assert not {"PING", "signal_cache"} & {s.what for s in snapshot.sites}
    assert list(snapshot.caveats()) == ["filtered", "stopped"]


def test_a_released_recording_opens_whole():
    source = Source(str(RELEASED / "kallsites.rec"))
    assert [sum(s.live_bytes for s in source[n].sites) for n in range(len(source))] == [
        0, 13248, 13248]
    assert "gate_backlog [kallsites_gate]" in source[-1].reports["retainers"]
    assert "filter_module=kallsites_gate" in report.render(source, Lines())


@pytest.mark.parametrize("fact, value, caveat", [
    ("setting_track", "slab,page,vmalloc,percpu,user", None),
    ("setting_track", "slab", "match track=slab"),
    ("setting_filter_pid", 7, "match filter_pid=7"),
    ("missed_frees", 1, "1 free went unseen"),
    ("dropped", 7, "7 allocations could not be recorded"),
    ("estimated", 1, "estimates from sampling"),
    ("gaps", 1, "for a time")])
def test_what_limits_a_released_snapshot_is_said(fact, value, caveat):
    text = (RELEASED / "sites.tsv").read_text()
    for name, new in {"state": "recording", "gaps": 0, "setting_filter_function": "",
                      fact: value}.items():
        text = re.sub(f"(?m)^# {name} .*", f"# {name} {new}", text)
    said = list(reader.parse(text).caveats().values())
    assert len(said) == 1 and caveat in said[0] if caveat else said == []


def test_diff_is_short_unless_asked(tmp_path):
    write_recording(tmp_path / "rec", [[], many_sites(70)])
    short, long = (kallsites("diff", tmp_path / "rec", *more) for more in ((), ("--limit", 10)))
    assert (short.count(", now "), long.count(", now ")) == (4, 20)
    assert "in 57 more; --limit shows them" in short


def test_a_quote_in_the_sites_of_a_recording_does_not_end_them(tmp_path):
    rows = [site("f", 1, owner=owner) for owner in ('a"b', 'c\\", "stacks": ["')]
    write_recording(tmp_path / "rec", [rows[:1], rows[1:], [site("g", 1)]])
    source = Source(str(tmp_path / "rec"))
    assert [source[n].sites[0].owner for n in range(3)] == [*(row["owner"] for row in rows), ""]
