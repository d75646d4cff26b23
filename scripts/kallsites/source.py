# SPDX-License-Identifier: GPL-2.0
"""Where snapshots come from: the module, its saved tables, a recording, or RECORDING@N."""

from __future__ import annotations

import gzip
import io
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO

from . import Error, live, recording, tsv
from .sites import Snapshot
from .text import counted, note

LIVE = "live"
STDIN = "-"
# What a snapshot carries along for the HTML report.
REPORTS = ("summary", "survey", "growth", "leaks", "retainers")


def read_tsv(start: bytes, rest: IO[bytes] | gzip.GzipFile) -> list[Snapshot]:
    # Without a header in its start, the rest of a file is not worth reading.
    data = bytearray(start)
    if b"# kallsites" in start:
        while len(data) <= tsv.MAX_BYTES and (chunk := rest.read(tsv.MAX_LINE)):
            data += chunk
    text = tsv.decode(data)
    del data
    return [tsv.parse(text)]


def rewound(start: bytes, file: IO[bytes]) -> IO[bytes]:
    """`file` again from `start`, which was read from it. A pipe is held in memory."""
    if file.seekable() and file.tell() == len(start):
        file.seek(0)
        return file
    held = io.BytesIO()
    while start:
        held.write(start)
        if held.tell() > tsv.MAX_BYTES:
            raise Error(f"a pipe is limited to {tsv.MAX_BYTES >> 20} MiB; save it to a file")
        start = file.read(tsv.MAX_LINE)
    held.seek(0)
    return held


class Source:
    """One or more snapshots, oldest first. RECORDING@N ends with the Nth."""

    def __init__(self, name: str, reports: Iterable[str] = (),
                 file: IO[bytes] | None = None) -> None:
        """With `file`, an open recording, `name` is only what to call it."""
        self.name = name
        self._snapshots: list[Snapshot] | recording.Reader
        if file:
            self._snapshots = recording.Reader(file)
            self._count = len(self._snapshots)
            return
        if name == LIVE:
            self._snapshots, self._count = [live.snapshot(reports)], 1
            return
        chosen = None if os.path.exists(name) else re.fullmatch(r"(.+)@(\d{1,9})", name)
        with self._blamed():
            self._snapshots = self._open(chosen[1] if chosen else name)
            self._count = int(chosen[2]) if chosen else len(self._snapshots)
            if not 1 <= self._count <= len(self._snapshots):
                raise Error(f"choose a snapshot from 1 to {len(self._snapshots)}")

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except Error as error:
            raise Error(f"{'standard input' if self.name == STDIN else self.name}: "
                        f"{error}") from None

    @staticmethod
    def _open(path: str) -> list[Snapshot] | recording.Reader:
        try:
            file: IO[bytes] = open(0, "rb", closefd=False) if path == STDIN else open(path, "rb")
        except (FileNotFoundError, IsADirectoryError) as error:
            raise Error(f"{error.strerror}; name a recording, a saved sites.tsv "
                        f"or '{LIVE}'") from None
        start = file.read(tsv.MAX_LINE)
        if not start.startswith(recording.MAGIC):
            with file:
                return read_tsv(start, file)
        file = rewound(start, file)
        if not recording.is_recording(start):
            try:
                with file, gzip.GzipFile(fileobj=file) as unpacked:
                    return read_tsv(unpacked.read(tsv.MAX_LINE), unpacked)
            except (EOFError, zlib.error, gzip.BadGzipFile):
                raise Error("the gzip data is cut off or damaged; copy the file again") from None
        reader = recording.Reader(file)
        if reader.flaw:
            note(f"{path}: {reader.flaw}; reading the "
                 f"{counted(len(reader), 'whole snapshot')} before that")
        return reader

    def __len__(self) -> int:
        return self._count

    def snapshot(self, index: int, survey: bool = True) -> Snapshot:
        """Without `survey`, a recording's survey and holders are not read."""
        index = range(self._count)[index]
        if isinstance(self._snapshots, list):
            return self._snapshots[index]
        with self._blamed():
            return self._snapshots.snapshot(index, survey)

    def __getitem__(self, index: int) -> Snapshot:
        return self.snapshot(index)
