# SPDX-License-Identifier: GPL-2.0
"""The recording format: a gzip member for the header, and one for each snapshot.

A snapshot is a line of JSON. Stacks are most of a sites.tsv and seldom change,
so each is stored once and rows refer to it by number. A survey is stored with the
first snapshot that has it, and stands until another takes its place. So do a scan's
holders. See docs/command.md.
"""

import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import IO, Any, NamedTuple

from . import Error, tsv
from .sites import Snapshot
from .tsv import MAX_BYTES

VERSION = "1"
MAGIC = b"\x1f\x8b"
TITLE = "# kallsites recording"
MAX_SNAPSHOTS = 100_000
# Parsed, a JSON value takes many times the room of its text. A snapshot has one a new stack.
MAX_VALUES = tsv.MAX_ROWS + 100_000
MAX_STACKS = 10_000_000
CHUNK = 1 << 16
SITES_KEY = b', "sites": "'
TIME = re.compile(r"^# time \d+$", re.M)
# The tables that stand until a later snapshot replaces them.
LASTING = ("survey", "holders")


class Capture(NamedTuple):
    """A snapshot whose tables are still text."""

    tsv: str
    host: str
    build_ids: dict[str, str]
    reports: dict[str, str]
    # Empty if there is none.
    survey: str = ""
    holders: str = ""
    meminfo: dict[str, int] = {}


def with_stacks(text: str, layout: tsv.Layout, convert: Callable[[str], object]) -> str:
    """The module's table, with each cell of its stack column converted."""
    if not text:
        return text
    lines = text.split("\n")
    table = next(i for i, line in enumerate(lines) if not line.startswith("#"))
    column = lines[table].split("\t").index(layout.stack)
    for i in range(table + 1, len(lines) - 1):
        cells = lines[i].split("\t")
        cells[column] = str(convert(cells[column]))
        lines[i] = "\t".join(cells)
    return "\n".join(lines)


class Writer:
    def __init__(self, file: io.FileIO, earlier: "Reader | None" = None) -> None:
        """With `earlier`, which has read `file`, it goes on after the last whole snapshot."""
        self._file = file
        self._numbers: dict[str, int] = {}
        self._stack_bytes = 0
        self._survey = self._holders = ""
        self.snapshots = 0
        if not earlier:
            self._append(f"{TITLE} {VERSION}\n")
            return
        self._numbers = {stack: number for number, stack in enumerate(earlier.stacks())}
        self._stack_bytes = sum(map(len, self._numbers))
        last = earlier.capture(-1)
        self._survey, self._holders = last.survey, TIME.sub("", last.holders, 1)
        self.snapshots = len(earlier)
        file.truncate(file.seek(earlier.end))

    def _append(self, line: str) -> None:
        member = gzip.compress(line.encode(), compresslevel=3, mtime=0)
        while member:
            member = member[self._file.write(member):]
        if self._file.seekable():
            os.fsync(self._file.fileno())

    def _numbered(self, text: str, layout: tsv.Layout) -> str:
        numbers = self._numbers
        return with_stacks(text, layout, lambda stack: numbers.setdefault(stack, len(numbers)))

    def add(self, capture: Capture) -> None:
        """Takes the module's own text. On return the snapshot is on disk."""
        known = len(self._numbers)
        tables = {"sites": self._numbered(capture.tsv, tsv.SITES)}
        if capture.survey != self._survey:
            tables["survey"] = self._numbered(capture.survey, tsv.SURVEY)
            self._survey = capture.survey
        if (holders := TIME.sub("", capture.holders, 1)) != self._holders:
            tables["holders"], self._holders = capture.holders, holders
        stacks = list(self._numbers)[known:]
        self._stack_bytes += sum(map(len, stacks))
        line = json.dumps({"host": capture.host, "build_ids": capture.build_ids,
                           "meminfo": capture.meminfo, "reports": capture.reports,
                           "stacks": stacks, **tables}) + "\n"
        require_within_limits(self.snapshots + 1, len(self._numbers),
                              max(self._stack_bytes, len(line)))
        self._append(line)
        self.snapshots += 1


def require_within_limits(snapshots: int, stacks: int, size: int) -> None:
    if stacks > MAX_STACKS:
        raise Error(f"a recording holds at most {MAX_STACKS:,} stacks")
    if snapshots > MAX_SNAPSHOTS:
        raise Error(f"a recording holds at most {MAX_SNAPSHOTS:,} snapshots")
    if size > MAX_BYTES:
        raise Error(f"a snapshot, and a recording's stacks, are limited to {MAX_BYTES >> 20} MiB")


class Broken(Exception):
    """The file is cut off or damaged from here on."""


def members(file: IO[bytes], offset: int) -> Iterator[tuple[int, bytearray]]:
    """Offsets and contents. Unlike gzip.open(), this yields nothing before its checksum."""
    while file.seek(0, os.SEEK_END) > offset:
        file.seek(offset)
        inflater = zlib.decompressobj(wbits=31)
        data = bytearray()
        while not inflater.eof:
            if not (chunk := file.read(CHUNK)):
                raise Broken("cut off")
            try:
                data += inflater.decompress(chunk)
            except zlib.error:
                raise Broken("damaged") from None
            require_within_limits(0, 0, len(data))
        start, offset = offset, file.tell() - len(inflater.unused_data)
        file.seek(offset)
        yield start, data


def is_recording(start: bytes) -> bool:
    """By the first bytes of a gzip file. One too damaged to tell is left to the Reader."""
    inflater = zlib.decompressobj(wbits=31)
    try:
        text = inflater.decompress(start, len(TITLE))
    except zlib.error:
        return True
    return TITLE.encode().startswith(text) and not inflater.eof


def has_few_values(data: bytearray) -> bool:
    if len(data) <= MAX_VALUES or sum(map(data.count, b",[{")) <= MAX_VALUES:
        return True
    # Many of those may be inside strings.
    pieces = bytes(data).replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 2 * MAX_VALUES)
    outside = b"".join(pieces[::2])
    return sum(map(outside.count, b",[{")) <= MAX_VALUES


def checked_record(data: bytearray) -> dict[str, Any]:
    if not has_few_values(data):
        raise Error(f"a snapshot is limited to {MAX_VALUES:,} JSON values; get the original file")
    try:
        record = json.loads(data)
        names = [record["host"], *record["stacks"], *record["build_ids"],
                 *record["build_ids"].values(), *record["reports"]]
        whole = (isinstance(record["stacks"], list) and isinstance(record["sites"], str)
                 and all(isinstance(record.get(name, ""), str) for name in LASTING)
                 and all(type(value) is int and 0 <= value <= tsv.MAX_NUMBER
                         for value in record.get("meminfo", {}).values())
                 and all(name.isascii() and name.isprintable() for name in names)
                 and all(map(tsv.is_plain, record["reports"].values())))
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        whole = False
    if not whole:
        raise Error("a snapshot is not in the recording format; get the original file")
    return dict(record)


def without_sites(data: bytearray) -> bytearray:
    """The text of `sites` is most of a snapshot, and an index has no use for it."""
    start = data.find(SITES_KEY) + len(SITES_KEY)
    end = data.find(b'"', start)
    plain = len(SITES_KEY) <= start < end and data[end - 1] != ord("\\")
    return data[:start] + data[end:] if plain else data


class Reader:
    """Indexes a recording. Snapshots are parsed on demand, so memory holds one at a time."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        # For each snapshot: where it is, and where those are that store its LASTING tables.
        self._offsets: list[tuple[int, dict[str, int]]] = []
        self._stacks: dict[str, str] = {}
        self._parser = tsv.Parser(self._stacks.__getitem__)
        # "cut off" or "damaged", if the file goes on after the last whole snapshot.
        self.flaw = ""
        # Where that snapshot ends.
        self.end = 0
        try:
            self._index()
        except Broken as broken:
            self.flaw = str(broken)
        if not self._offsets:
            raise Error(f"{self.flaw or 'cut off'} before its first whole snapshot; record again")

    def _index(self) -> None:
        found = members(self._file, 0)
        header = re.fullmatch(rb"# kallsites recording (\d{1,9})\n", next(found)[1])
        if not header:
            raise Error("its first line is not that of a recording; get the original file")
        if header[1].decode() != VERSION:
            raise Error(f"recording version {header[1].decode()} is not the version {VERSION} "
                        "that this command reads; use the command that recorded it")
        stack_bytes = 0
        lasting: dict[str, int] = {}
        for offset, data in found:
            record = checked_record(without_sites(data))
            for stack in record["stacks"]:
                self._stacks[str(len(self._stacks))] = stack
                stack_bytes += len(stack)
            if stored := {name: offset for name in LASTING if name in record}:
                lasting = lasting | stored
            self._offsets.append((offset, lasting))
            self.end = self._file.tell()
            require_within_limits(len(self), len(self._stacks), stack_bytes)

    def __len__(self) -> int:
        return len(self._offsets)

    def _record(self, offset: int) -> dict[str, Any]:
        return checked_record(next(members(self._file, offset))[1])

    def stacks(self) -> list[str]:
        return list(self._stacks.values())

    def head(self, index: int) -> Snapshot:
        """The facts alone."""
        return tsv.head(self._record(self._offsets[index][0])["sites"])

    def capture(self, index: int) -> Capture:
        """What was added, of a recording that a Writer made."""
        offset, lasting = self._offsets[index]
        record = self._record(offset)
        survey, holders = (self._record(lasting[name])[name] if name in lasting else ""
                           for name in LASTING)
        return Capture(with_stacks(record["sites"], tsv.SITES, self._stacks.__getitem__),
                       record["host"], record["build_ids"], record["reports"],
                       with_stacks(survey, tsv.SURVEY, self._stacks.__getitem__), holders,
                       record.get("meminfo", {}))

    def snapshot(self, index: int, survey: bool) -> Snapshot:
        offset, lasting = self._offsets[index]
        record = self._record(offset)
        try:
            found = self._parser.sites(record["sites"])
            for name, at in lasting.items() if survey else ():
                stored = record if at == offset else self._record(at)
                setattr(found, name, getattr(self._parser, name)(stored[name]))
        except KeyError:
            raise Error("a row names a stack that is not stored; get the original file") from None
        return replace(found, host=record["host"], build_ids=record["build_ids"],
                       reports=record["reports"], meminfo=record.get("meminfo", {}))
