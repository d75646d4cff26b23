# SPDX-License-Identifier: GPL-2.0
"""File and line, with inlined callers, from debug info that matches the build."""

from __future__ import annotations

import functools
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from . import Error, frames
from .dwarf import ElfFile, Line, NotElf
from .frames import Frame
from .sites import Entry, Snapshot
from .text import escaped, note

DEBUG = Path("/usr/lib/debug")


class Function(NamedTuple):
    address: int
    size: int
    # The distance to the next symbol, which the kernel prints as the size; 0 for the last.
    room: int


class DebugFile:
    def __init__(self, path: Path) -> None:
        self._elf = ElfFile(path)
        self.has_lines = self._elf.has_lines()
        self.build_id = self._elf.build_id()

    @functools.cached_property
    def _functions(self) -> dict[str, list[Function]]:
        symbols = [s for s in self._elf.symbols() if not s.name.startswith((".", "$"))]
        code = {s.section for s in symbols if s.is_function}
        symbols = [s for s in symbols if s.section in code]
        starts = sorted({(s.section, s.address) for s in symbols})
        rooms = {a: b[1] - a[1] for a, b in zip(starts, starts[1:]) if a[0] == b[0]}
        found = defaultdict(list)
        for s in symbols:
            found[s.name].append(Function(s.address, s.size, rooms.get((s.section, s.address), 0)))
        return found

    def function(self, frame: Frame) -> Function | None:
        """The one function of this name and size. Static functions can share both."""
        fits = [f for f in self._functions.get(frame.symbol, ())
                if f.room == frame.size or not f.room and f.size <= frame.size]
        return fits[0] if len(fits) == 1 else None

    def differs(self, frame: Frame) -> bool:
        return len(self._functions.get(frame.symbol, ())) < 2 and not self.function(frame)

    def lines(self, frame: Frame) -> list[Line]:
        if not (function := self.function(frame)):
            return []
        # A frame is a return address, so the call is just before it.
        return [Line(escaped(line.function or frame.symbol), source_path(line.file), line.number)
                for line in self._elf.lines(function.address + max(frame.offset - 1, 0))]


def source_path(path: str) -> str:
    """Without the build directory that precedes a path in the kernel's tree."""
    return escaped(re.sub(r"^(.*/)?(debian/build/|linux-headers-)[^/]+/", "",
                          os.path.normpath(path)))


def rows(text: str, found: list[Line]) -> list[str]:
    """A frame for people: a row for each function that is inlined there, and its own."""
    names = [f"{line.function} (inlined)" for line in found[:-1]] + [text]
    return [f"{name}  {line.file}:{line.number}" for name, line in zip(names, found)] or [text]


class Lines:
    """Finds debug files by build ID.

    The ID of an unloaded module, or of anything in a bare sites.tsv, is not
    known. Then only the files that the user gave are tried, and each function
    asked for must have the size that the kernel reported.
    """

    def __init__(self, given: Sequence[Path] = (), enabled: bool = True) -> None:
        self._enabled = enabled
        self._given: dict[str, list[Path]] = defaultdict(list)
        self._open = functools.cache(DebugFile)
        self._known: dict[str, list[Line]] = {}
        for path in given:
            if not path.exists():
                raise Error(f"{path}: no such file; give --debug-info a vmlinux, a .ko "
                            "or a directory of them")
            for file in [path] if path.is_file() else \
                    [*path.rglob("vmlinux*"), *path.rglob("*.ko"), *path.rglob("*.ko.debug")]:
                self._given[self._owner(file)].append(file)

    @staticmethod
    def _owner(file: Path) -> str:
        stem, is_module, _ = file.name.partition(".ko")
        return stem.replace("-", "_") if is_module else ""

    @staticmethod
    def _installed(module: str, release: str, build_id: str) -> Iterable[Path]:
        if not re.fullmatch(r"[0-9a-f]+ \w[\w.+~-]* \w*", f"{build_id} {release} {module}"):
            return
        yield DEBUG / f".build-id/{build_id[:2]}/{build_id[2:]}.debug"
        trees = [DEBUG / "lib/modules" / release, Path("/lib/modules", release)]
        if module:
            for tree, suffix in itertools.product(trees, (".ko", ".ko.debug")):
                yield from tree.rglob(module.replace("_", "[-_]") + suffix)
        else:
            yield from (DEBUG / f"boot/vmlinux-{release}", trees[0] / "vmlinux",
                        trees[1] / "build/vmlinux")

    def _file(self, snapshot: Snapshot, wanted: list[Frame]) -> DebugFile | None:
        module = wanted[0].module
        build_id = "" if wanted[0].unloaded else snapshot.build_ids.get(module, "")
        given = self._given[module]
        for path in itertools.chain(given, self._installed(module, snapshot.facts["kernel"],
                                                           build_id)):
            try:
                file = self._open(path) if path.is_file() else None
            except NotElf as error:
                note(f"{path}: {error}")
                continue
            if file and file.has_lines and (
                    file.build_id == build_id if build_id else not any(map(file.differs, wanted))):
                return file
        if given:
            note(f"{given[0]} has no debug info for this build of {module or 'the kernel'}; "
                 "leaving out its lines")
            given.clear()
        return None

    def resolve(self, snapshot: Snapshot, texts: Iterable[str]) -> dict[str, list[Line]]:
        """Each frame's lines, innermost first; none without matching debug info."""
        asked = {text: frames.parse(text) for text in texts}
        by_code = defaultdict(list)
        for text, frame in asked.items():
            if self._enabled and frame.size and text not in self._known:
                by_code[frame.module, frame.unloaded].append(frame)
        found = {}
        for wanted in by_code.values():
            if file := self._file(snapshot, wanted):
                found.update({frame: file.lines(frame) for frame in wanted})
        return {text: self._known.setdefault(text, found.get(frame, []))
                for text, frame in asked.items()}

    def stacks(self, snapshot: Snapshot, sites: Sequence[Entry]) -> list[list[str]]:
        """Stacks for people: a row for each inlined function and for each frame."""
        stacks = [site.shown_frames for site in sites]
        found = self.resolve(snapshot, itertools.chain(*stacks))
        return [[row for text in stack for row in rows(text, found[text])] for stack in stacks]
