# SPDX-License-Identifier: GPL-2.0
"""File and line, with inlined callers, from debug info that matches the build."""

import functools
import itertools
import os
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from . import Error, frames
from .frames import Frame
from .sites import Site, Snapshot
from .text import escaped, note

DEBUG = Path("/usr/lib/debug")
SYMBOL = re.compile(r"^([0-9a-f]+) .{7} (\S*text\S*)\t([0-9a-f]+) (?:\.hidden )?(\S+)$", re.M)
PLACE = re.compile(r"(.*?):(\d+)(?::\d+)?")


class Line(NamedTuple):
    function: str
    file: str
    number: int


class Symbol(NamedTuple):
    section: str
    address: int
    size: int
    # The distance to the next symbol, which the kernel prints as the size; 0 for the last.
    room: int


def tool(*command: str | Path, lines: Iterable[str] = ()) -> str:
    if not shutil.which(command[0]):
        raise Error(f"{command[0]} is needed to read debug info; install binutils and "
                    "elfutils, or give --no-lines")
    return subprocess.run(command, input="".join(f"{line}\n" for line in lines), text=True,
                          errors="surrogateescape", capture_output=True,
                          env={**os.environ, "LC_ALL": "C", "DEBUGINFOD_URLS": ""}).stdout


class DebugFile:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        headers = tool("readelf", "-SnW", self.path)
        self.has_lines = ".debug_line" in headers
        self.build_id = "".join(re.findall(r"Build ID: ([0-9a-f]+)", headers)[:1])

    @functools.cached_property
    def _symbols(self) -> dict[str, list[Symbol]]:
        table = [(section, int(address, 16), int(size, 16), name) for address, section, size, name
                 in SYMBOL.findall(tool("objdump", "-t", self.path))
                 if not name.startswith((".", "$"))]
        starts = sorted({entry[:2] for entry in table})
        rooms = {a: b[1] - a[1] for a, b in itertools.pairwise(starts) if a[0] == b[0]}
        found = defaultdict(list)
        for section, address, size, name in table:
            found[name].append(Symbol(section, address, size, rooms.get((section, address), 0)))
        return found

    def symbol(self, frame: Frame) -> Symbol | None:
        """The one function of this name and size. Static functions can share both."""
        fits = [s for s in self._symbols.get(frame.symbol, ())
                if s.room == frame.size or not s.room and s.size <= frame.size]
        return fits[0] if len(fits) == 1 else None

    def differs(self, frame: Frame) -> bool:
        return len(self._symbols.get(frame.symbol, ())) < 2 and not self.symbol(frame)

    def resolve(self, wanted: Iterable[Frame]) -> dict[Frame, list[Line]]:
        by_section = defaultdict(list)
        for frame in wanted:
            if symbol := self.symbol(frame):
                # A frame is a return address, so the call is just before it.
                by_section[symbol.section].append(
                    (frame, symbol.address + max(frame.offset - 1, 0)))
        found = {}
        for section, asked in by_section.items():
            relative = ["-j", section] if asked[0][0].module else []
            # The addr2line of binutils 2.40 names the wrong file for some code from headers.
            output = tool("eu-addr2line", "-afie", self.path, *relative,
                          lines=(hex(address) for _, address in asked))
            for (frame, _), answer in zip(asked, re.split(r"(?m)^0x[0-9a-f]+\n", output)[1:]):
                rows = answer.splitlines()
                places = [PLACE.fullmatch(row) for row in rows[1::2]]
                found[frame] = [Line(escaped(function.partition(" inlined at ")[0]),
                                     source_path(place[1]), int(place[2]))
                                for function, place in zip(rows[::2], places)
                                if place and place[1] != "??"]
        return found


def source_path(path: str) -> str:
    """Without the build directory that precedes a path in the kernel's tree."""
    return escaped(re.sub(r"^(.*/)?(debian/build/|linux-headers-)[^/]+/", "",
                          os.path.normpath(path)))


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
            if path.is_file() and (file := self._open(path)).has_lines and (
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
                found.update(file.resolve(wanted))
        return {text: self._known.setdefault(text, found.get(frame, []))
                for text, frame in asked.items()}

    def stacks(self, snapshot: Snapshot, sites: Sequence[Site]) -> list[list[str]]:
        """Stacks for people: a row for each inlined function and for each frame."""
        stacks = [site.shown_frames for site in sites]
        found = self.resolve(snapshot, itertools.chain(*stacks))

        def rows(text: str) -> list[str]:
            names = [f"{line.function} (inlined)" for line in found[text][:-1]] + [text]
            return [f"{name}  {line.file}:{line.number}"
                    for name, line in zip(names, found[text])] or [text]

        return [[row for text in stack for row in rows(text)] for stack in stacks]
