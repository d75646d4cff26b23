# SPDX-License-Identifier: GPL-2.0
"""The whole investigation in one command: survey, watch, scan, and give the verdict."""

from __future__ import annotations

import dataclasses
import io
import json
import math
import os
import sys
import time
from pathlib import Path
from typing import NamedTuple

from . import Error, live, output, screen, session, trend, tsv, verdict
from .lines import Lines
from .recording import Writer
from .source import LIVE, REPORTS, Source
from .text import duration, note

JSON_VERSION = 1
PAGE_SUFFIXES = (".html", ".htm")
# Snapshots after the first. The last of them comes after the scan.
STEPS = 2 * trend.STEPS
# A scan that is inconclusive for a passing reason is tried this many times in all.
SCANS = 3
PASSING = ("pointers kept moving", "during the scan")


class Options(NamedTuple):
    source: str
    watch: float
    keep: bool
    ko: Path | None
    output: str | None
    json: bool


class Progress:
    """One line that a terminal rewrites and then clears. A log gets a line for each step."""

    def __init__(self) -> None:
        self._step = ""

    def show(self, step: str, detail: str = "") -> None:
        if sys.stderr.isatty():
            print(f"\rkallsites: {step}{detail}\x1b[K", end="", file=sys.stderr, flush=True)
        elif step != self._step:
            note(step)
        self._step = step

    def clear(self) -> None:
        if self._step and sys.stderr.isatty():
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def try_to(word: str) -> None:
    """The verdict can do without a survey or a scan, and says if it has to."""
    try:
        live.command(word)
    except live.NoRoom:
        pass


def scan(progress: Progress) -> None:
    for attempt in range(SCANS):
        progress.show("the last scan did not settle; looking again" if attempt else
                      "looking for leaks and holders; with much RAM this takes minutes")
        try_to("scan")
        if not tsv.head(live.read("sites.tsv", live.REPORT_BYTES)).facts["scan"].endswith(PASSING):
            return


def watch(writer: Writer, seconds: float, progress: Progress) -> None:
    start = time.monotonic()
    for step in range(1, STEPS + 1):
        while (left := start + seconds * step / STEPS - time.monotonic()) > 0:
            progress.show(f"watching it for {duration(math.ceil(seconds))}",
                          f"; {duration(math.ceil(start + seconds - time.monotonic()))} to go")
            time.sleep(min(left, 1))
        if step < STEPS:
            writer.add(live.capture())


def investigate(options: Options) -> io.FileIO:
    """Returns a recording, which is in memory: the disk may be as full as RAM."""
    file = io.FileIO(os.memfd_create("kallsites.rec"), "r+")
    writer, progress = Writer(file), Progress()
    with session.recording(options.ko, {}, False, options.keep, "its last survey and scan"):
        try:
            if options.watch:
                progress.show("taking stock of memory")
                try_to("survey")
                writer.add(live.capture())
                watch(writer, options.watch, progress)
            scan(progress)
            writer.add(live.capture(REPORTS))
        finally:
            progress.clear()
    file.seek(0)
    return file


def as_json(found: verdict.Verdict) -> str:
    return json.dumps({"version": JSON_VERSION, **dataclasses.asdict(found)}, indent=2) + "\n"


def check(options: Options) -> None:
    """Refuses what it can before the wait."""
    if not options.output:
        return
    output.check(options.output, options.source)
    suffix = Path(options.output).suffix.lower()
    if options.json and suffix in (*PAGE_SUFFIXES, ".rec"):
        raise Error(f"--json does not write a {suffix} file; name a .json file, or leave one out")
    if suffix == ".rec" and options.source != LIVE:
        raise Error("only a live run makes a recording; name a .html, .json or .txt file")
    if suffix in PAGE_SUFFIXES:
        from . import report  # noqa: F401 (it needs a library that may be missing)
    if not (folder := Path(options.output).parent).is_dir():
        raise Error(f"cannot write {options.output}: there is no directory {folder}")


def main(options: Options, lines: Lines) -> None:
    check(options)
    file = investigate(options) if options.source == LIVE else None
    source = Source("this run", file=file) if file else Source(options.source)
    found = verdict.judge(source)
    text = as_json(found) if options.json else screen.render(found, source[-1], lines)
    if options.output in (None, "-") or not options.json:
        print(text, end="", flush=True)
    if not options.output or options.output == "-":
        return
    suffix = Path(options.output).suffix.lower()
    if suffix in PAGE_SUFFIXES:
        from . import report
        data = report.render(source, lines, found).encode()
    elif file and suffix == ".rec":
        file.seek(0)
        data = file.readall()
    else:
        data = (as_json(found) if suffix == ".json" else text).encode()
    output.write(options.output, data)
    note(f"wrote {options.output}")
