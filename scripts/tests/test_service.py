# SPDX-License-Identifier: GPL-2.0
"""The service's settings and its rolling recording. test_systemd.py runs it in a guest."""

import errno
import os
import re
from contextlib import closing
from types import SimpleNamespace

import pytest

from command_kit import FACTS, group, kallsites, many_sites, sample, site, survey_tsv, tsv
from kallsites import Error, rolling, service, settings
from kallsites.recording import Capture
from kallsites.rolling import Rolling
from kallsites.source import Source
from kallsites.trend import Trend
from vm.kernels import ROOT

KIB = 1 << 10
SHIPPED = ROOT / "scripts/packaging/kallsites.conf"
PLAIN = "[recording]\ninterval = 90\nmax_size = 1536M\n[module]\nsample = 512K\n"


def read(tmp_path, content):
    (path := tmp_path / "conf").write_bytes(content if type(content) is bytes else content.encode())
    return settings.read(path)


def test_the_shipped_settings_show_the_defaults():
    uncommented = re.sub(r"(?m)^#(?=\w)", "", SHIPPED.read_text())
    assert settings.read(SHIPPED) == settings.Settings()
    assert settings.parse(uncommented) == settings.Settings(module={"sample": "0", "depth": "32"})
    assert "max_size = 104857600" in kallsites("service", "--check", "--settings", SHIPPED)


@pytest.mark.parametrize("content", [
    PLAIN, "\ufeff" + PLAIN.replace("\n", "\r\n").rstrip(), b"# caf\xe9\n" + PLAIN.encode(),
    "[Recording]  \n  Interval: 1.5 mins # often\n\tMAX-SIZE=\"1.5 GiB\"\n\n[module]\n"
    "    sample\u00a0= '512K' ; cheap\n"])
def test_settings_as_people_save_them(tmp_path, content):
    assert read(tmp_path, content) == settings.Settings(interval=90, max_size=1536 << 20,
                                                        module={"sample": "512K"})


@pytest.mark.parametrize("content, cause", [
    ("interval = 5", "line 1, 'interval = 5', must come below [recording]"),
    ("[recording]\nintervall = 5", "no setting 'intervall'"),
    ("[recording]\ninterval 5", "line 2, 'interval 5', is not NAME = VALUE"),
    ("[recording]\ninterval = 5\ninterval = 6", "line 3 repeats interval"),
    ("[module]\n[module]", "line 2 repeats module"),
    ("[recording]\ninterval = 500ms", "interval is '500ms', not a time"),
    ("[recording]\nmax_size = 100", "max_size is '100', not a size"),
    ("[recording]\nmax_size = 1,5G", "max_size is '1,5G'"),
    ("[recording]\nmax_size = 5.000M", "max_size is '5.000M'"),
    ("[recording]\ndirectory = ~/night", "starts with /"),
    ("[module]\nmax_size = 1G", "belongs under [recording]"),
    ("[module]\ncontrol = stop", "not a setting of the module"),
    ("[DEFAULT]\ninterval = 5", "[default] is neither"),
    (PLAIN.encode("utf-16"), "save it as UTF-8")])
def test_bad_settings_are_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(Error, match=f"conf: .*{re.escape(cause)}"):
        read(tmp_path, content)


def capture(minute, more=()):
    """Each has a stack that no other has, and each tenth a new survey."""
    sites = [*sample(minute + 1), *many_sites(1, seed=minute), *more]
    return Capture(tsv(sites, time=FACTS["time"] + 60 * minute, recorded_seconds=60 * minute),
                   "alpha", {}, {}, survey_tsv([group("a1", 1 + minute // 10, "kstrdup,vfs_open")]),
                   meminfo={"MemTotal": minute})


def minutes_in(path):
    """Checks each snapshot against what was added."""
    found = []
    for snapshot in map((source := Source(str(path))).snapshot, range(len(source))):
        found.append(minute := snapshot.number("recorded_seconds") // 60)
        assert snapshot.sites[2].live_objects == 1000 * (minute + 1)
        assert snapshot.sites[5].stack == many_sites(1, seed=minute)[0]["stack"]
        assert snapshot.groups[0].objects == 1 + minute // 10
        assert snapshot.groups[0].likely_stack.startswith("kstrdup")
        assert snapshot.meminfo == {"MemTotal": minute}
    return found


def night(directory, boot, minutes, max_size=256 * KIB):
    with closing(Rolling(directory, max_size, f"{boot:032x}")) as recording:
        for minute in minutes:
            recording.add(capture(minute))
    return recording.path


@pytest.fixture(autouse=True)
def syncs(monkeypatch):
    """Functions to call at each fsync, in place of it."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: [hook(descriptor) for hook in hooks])
    return (hooks := [])


def test_a_long_recording_keeps_its_start_its_end_and_an_even_spread(tmp_path):
    minutes = minutes_in(night(tmp_path, 1, range(400)))
    assert minutes[0] == 0 and minutes[-5:] == list(range(395, 400)) and len(minutes) < 60
    assert max(b - a for a, b in zip(minutes, minutes[1:])) < 400 / 5


def test_the_directory_is_within_its_size_and_opens_at_every_step(tmp_path, syncs):
    def look(_):
        files = [path for path in tmp_path.iterdir() if not path.is_symlink()]
        assert sum(path.stat().st_size for path in files) <= 64 * KIB
        assert all(not path.stat().st_mode & 0o077 for path in files)
        assert all(len(Source(str(path))) for path in files if path.suffix == ".rec")

    syncs.append(look)
    # The boots' ids fall, so that names do not give their order away.
    paths = [night(tmp_path, 9 - boot, range(20), 64 * KIB) for boot in range(6)]
    assert sorted(tmp_path.glob("0*")) in (paths[-3:], paths[-4:])
    assert [(tmp_path / name).resolve() for name in ("previous.rec", "current.rec")] == paths[-2:]


def test_a_thinner_copy_is_synced_before_it_replaces_the_recording(tmp_path, syncs):
    path, synced = night(tmp_path, 1, [0]), set()

    def look(descriptor):
        status = os.fstat(descriptor)
        synced.add((status.st_ino, status.st_size))
        assert (path.stat().st_ino, path.stat().st_size) in synced

    synced.add((path.stat().st_ino, path.stat().st_size))
    syncs.append(look)
    assert len(minutes_in(night(tmp_path, 1, range(1, 120)))) < 120


def test_the_boot_that_died_outlasts_a_boot_loop_and_a_smaller_limit(tmp_path):
    died = night(tmp_path, 1, range(40)).read_bytes()
    night(tmp_path, 2, [0], 32 * KIB)
    for boot in range(3, 30):
        night(tmp_path, boot, [0])
    assert next(tmp_path.glob("0001-*")).read_bytes() == died


def test_a_restart_goes_on_after_the_last_whole_snapshot(tmp_path, capsys):
    path = night(tmp_path, 1, range(12))
    os.truncate(path, path.stat().st_size - 100)
    (tmp_path / ".partial").write_text("left by a kill")
    assert night(tmp_path, 1, [20, 21]) == path
    assert minutes_in(path) == [*range(11), 20, 21] and not capsys.readouterr().err
    assert {file.name for file in tmp_path.iterdir()} == {path.name, "current.rec"}


def test_a_full_disk_and_a_huge_snapshot_cost_only_those_snapshots(tmp_path, monkeypatch):
    def write_a_little(file, data):
        os.write(file.fileno(), data[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    with closing(Rolling(tmp_path, 256 * KIB, "0" * 32)) as recording:
        for minute in range(0, 30, 10):
            with monkeypatch.context() as patch, pytest.raises(OSError):
                patch.setattr(rolling.Bounded, "write", write_a_little)
                recording.add(capture(minute))
            recording.add(capture(minute + 1))
        with pytest.raises(Error, match="max_size"):
            recording.add(capture(22, many_sites(2000)))
        recording.add(capture(23))
        with pytest.raises(Error, match="another"):
            Rolling(tmp_path, 256 * KIB, "0" * 32)
    assert minutes_in(recording.path) == [1, 11, 21, 23]


def test_a_leak_of_pages_that_began_after_the_last_survey_is_explained_as_growing(tmp_path):
    with closing(Rolling(tmp_path, 1 << 20, "0" * 32)) as recording:
        for minute in range(120):
            pages = 100 + 2000 * max(minute - 60, 0)
            surveyed = FACTS["time"] + 3600 * (minute // 60)
            recording.add(Capture(
                tsv([site("drip@nic,worker_thread", pages, 4096, kind="page", cache="")],
                    time=FACTS["time"] + 60 * minute, recorded_seconds=5 + 60 * minute,
                    scan="none"),
                "alpha", {}, {}, survey_tsv([], time=surveyed, scan="none", ram_other=20 << 20),
                meminfo=dict(MemTotal=1 << 30, MemFree=(left := (900 << 20) - 4096 * pages),
                             MemAvailable=left)))
    source = Source(str(recording.path))
    growth = Trend(source, source[-1]).of(dict.fromkeys(source[-1].sites, 1), lost=False)
    assert growth.per_hour == pytest.approx(60 * 2000 * 4096)


def test_the_recorder_surveys_now_and_then_and_hurries_when_memory_goes(monkeypatch, capsys):
    now, events = 0, []

    def sleep(_, seconds):
        nonlocal now
        now += seconds
        return now >= 250

    def add(_):
        events.append(now)
        if now in (60, 120):
            raise MemoryError

    monkeypatch.setattr(service.time, "monotonic", lambda: now)
    monkeypatch.setattr(service.signal, "sigtimedwait", sleep)
    monkeypatch.setattr(service.signals, "block", lambda: None)
    monkeypatch.setattr(service, "available", lambda: 1000 if now < 200 else 400)
    monkeypatch.setattr(service.live, "capture", lambda: capture(0))
    monkeypatch.setattr(service.live, "command", events.append)
    service.keep_recording(SimpleNamespace(add=add), settings.Settings(survey_interval=180),
                           SimpleNamespace(has_news=lambda: now == 210, text=""))
    assert events == ["survey", 0, 60, 120, "survey", 180, 200, 210, 240, 250]
    assert capsys.readouterr().err == ("kallsites: no snapshot: out of memory\n"
                                       "kallsites: a snapshot has succeeded again\n")
