# SPDX-License-Identifier: GPL-2.0
"""A directory of bounded size, with one recording for each boot.

A recording that is full is thinned out, not cut, so that it still shows a slow leak. The
thinner copy replaces it in one step. A quarter of the room is for the recording of this boot,
a quarter for that copy, and half for earlier boots.

Whenever the machine dies, every snapshot that was added is in a file that opens.
"""

from __future__ import annotations

import fcntl
import io
import itertools
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from . import Error
from .recording import Capture, Reader, Writer

NAME = re.compile(r"(\d{4,9})-([0-9a-f]{32})\.rec")
CURRENT, PREVIOUS, PARTIAL = "current.rec", "previous.rec", ".partial"
# More would only be slow to open.
MAX_SNAPSHOTS = 500


class Full(Exception):
    pass


class Bounded(io.FileIO):
    """Refuses a write as a whole if it would pass the limit."""

    def __init__(self, path: Path, mode: str, limit: int) -> None:
        super().__init__(path, mode, opener=lambda name, flags: os.open(name, flags, 0o600))
        self._limit = limit

    def write(self, data: Any) -> int:
        if self.tell() + len(data) > self._limit:
            raise Full
        return super().write(data)


def chosen(times: list[int], count: int) -> list[int]:
    """Which `count` snapshots stay: the latest third, the first, and others evenly in time.

    The times start again at each load or reset of the module.
    """
    elapsed = [0, *itertools.accumulate(max(b - a, 0) for a, b in zip(times, times[1:]))]
    kept = list(range(len(times)))
    while len(kept) > max(count, 2):
        del kept[min(range(1, len(kept) - max(count // 3, 1)),
                     key=lambda at: elapsed[kept[at + 1]] - elapsed[kept[at - 1]])]
    return kept[:count]


class Rolling:
    def __init__(self, directory: Path, max_size: int, boot: str) -> None:
        directory.mkdir(0o700, parents=True, exist_ok=True)
        self._directory = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(self._directory, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._directory)
            raise Error(f"another 'kallsites service' records in {directory}") from None
        self._max_size = max_size
        self._file: Bounded | None = None
        self._writer: Writer | None = None

        # By number, as the clock may be wrong early in a boot.
        found = sorted((int(match[1]), match[2], directory / match[0])
                       for match in map(NAME.fullmatch, os.listdir(directory)) if match)
        self._earlier = [path for _, other, path in found if other != boot]
        self.path = next((path for _, other, path in found if other == boot),
                         directory / f"{found[-1][0] + 1 if found else 1:04}-{boot}.rec")
        self._partial = directory / PARTIAL
        self._partial.unlink(missing_ok=True)
        self._make_room()
        if self._earlier:
            self._link(PREVIOUS, self._earlier[-1])
        self._link(CURRENT, self.path)
        os.fsync(self._directory)

    def _make_room(self) -> None:
        """The boot before this one stays whatever its size, as it may be the one that died."""
        while len(self._earlier) > 1 and \
                sum(path.stat().st_size for path in self._earlier) > self._max_size // 2:
            self._earlier.pop(0).unlink()

    def _link(self, name: str, target: Path) -> None:
        self._partial.symlink_to(target.name)
        self._partial.replace(self._partial.with_name(name))

    def _drop_writer(self) -> None:
        if self._file:
            self._file.close()
        self._file = self._writer = None

    def close(self) -> None:
        self._drop_writer()
        os.close(self._directory)

    def _start(self, captures: Iterable[Capture]) -> None:
        """Puts a new file in the recording's place."""
        self._drop_writer()
        try:
            self._file = Bounded(self._partial, "x", self._max_size // 4)
            self._writer = Writer(self._file)
            for capture in captures:
                self._writer.add(capture)
            self._partial.replace(self.path)
        finally:
            self._partial.unlink(missing_ok=True)
        os.fsync(self._directory)

    def _append(self, capture: Capture) -> None:
        if not self._writer:
            self._file = Bounded(self.path, "r+", self._max_size // 4)
            self._writer = Writer(self._file, Reader(self._file))
        if self._writer.snapshots >= MAX_SNAPSHOTS:
            raise Full
        self._writer.add(capture)

    def _thin_out(self, capture: Capture) -> None:
        """Halves the snapshots until `capture` fits in after them."""
        with self.path.open("rb") as file:
            old = Reader(file)
            times = [old.head(index).number("recorded_seconds") for index in range(len(old))]
            count = len(old)
            while True:
                count //= 2
                try:
                    return self._start(itertools.chain(map(old.capture, chosen(times, count)),
                                                       [capture]))
                except Full:
                    if not count:
                        raise

    def _add(self, capture: Capture) -> None:
        if not self.path.exists():
            return self._start([capture])
        try:
            self._append(capture)
        except Full:
            self._thin_out(capture)

    def add(self, capture: Capture) -> None:
        """On return it is on disk. After a failure, the next call goes on from what is there."""
        try:
            self._add(capture)
        except BaseException as error:
            self._drop_writer()
            if isinstance(error, Full):
                raise Error("one snapshot takes over a quarter of max_size; raise that") from None
            raise
