# SPDX-License-Identifier: GPL-2.0
"""Snapshots over time, into one file."""

from __future__ import annotations

import io
import itertools
import signal
import sys
import time
from pathlib import Path

from . import Error, live, signals, tsv
from .recording import Writer
from .source import REPORTS
from .text import counted, explained, note, size


def take_snapshots(writer: Writer, path: Path, interval: float, count: int | None,
                   scan: bool, survey: bool) -> None:
    # Blocked, these can only end the wait between two snapshots.
    signals.block()
    due, stopped = time.monotonic(), False
    told: dict[str, str] = {}
    for number in itertools.count(1):
        last = stopped or number == count
        if survey and not (last and scan):
            live.command("survey")
        if last and scan:
            # Should the scan fail or be interrupted, this moment is on disk.
            writer.add(live.capture())
            signals.unblock()
            note("scanning for leaks")
            live.command("scan")
        writer.add(capture := live.capture(REPORTS if last else ()))
        for name, sentence in tsv.head(capture.tsv).caveats().items():
            if name not in told:
                note(told.setdefault(name, sentence))
        print(f"{path}: {counted(writer.snapshots, 'snapshot')}, {size(path.stat().st_size)}"
              + ("" if last else f"; {count - number} to go" if count else "; Ctrl-C ends it"),
              end="\x1b[K" + "\r\n"[last] if sys.stderr.isatty() else "\n", file=sys.stderr)
        if last:
            return
        due = max(due + interval, time.monotonic())
        stopped = signal.sigtimedwait(signals.STOP, max(due - time.monotonic(), 0)) is not None


def main(path: Path, interval: float, count: int | None, scan: bool, survey: bool) -> None:
    live.require()
    try:
        file = io.FileIO(path, "x")
    except FileExistsError:
        raise Error(f"{path} exists; remove it or choose another name") from None
    writer = None
    try:
        with file:
            take_snapshots(writer := Writer(file), path, interval, count, scan, survey)
    except (OSError, Error) as error:
        kept = counted(writer.snapshots if writer else 0, "whole snapshot")
        why = explained(error) if isinstance(error, OSError) else error
        raise Error(f"{why}; {path} keeps {kept}") from None
