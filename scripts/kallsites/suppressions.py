# SPDX-License-Identifier: GPL-2.0
"""Known leaks that the gate is to pass. docs/gate.md has the format."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from . import Error, frames
from .sites import Site

MAX_BYTES = 1 << 20
# A function, which may be a frame pasted from a report, or a module.
WORD = re.compile(r"([\w*?]+)(?:\.[\w.]+)?(?:\+0x[0-9a-f]+/0x[0-9a-f]+)?|\[([\w*?-]+)\]", re.A)


class Rule(NamedTuple):
    place: str
    functions: tuple[str, ...]
    modules: tuple[str, ...]

    def matches(self, site: Site) -> bool:
        stack = list(map(frames.parse, site.frames))
        return (all(any(fnmatchcase(frame.symbol.partition(".")[0], pattern) for frame in stack)
                    for pattern in self.functions)
                and all(any(frame.module and fnmatchcase(frame.module, pattern) for frame in stack)
                        for pattern in self.modules))


def rule(place: str, words: list[str]) -> Rule:
    functions, modules = [], []
    for word in words:
        if not (match := WORD.fullmatch(word)):
            raise Error(f"{place}: {word[:40]!r} is not a function or a [module]")
        if match[1]:
            functions.append(match[1])
        else:
            modules.append(match[2].replace("-", "_"))
    if not "".join(functions + modules).strip("*?"):
        raise Error(f"{place}: this would suppress every leak; name a function or a [module]")
    return Rule(place, tuple(functions), tuple(modules))


def read(paths: Iterable[Path]) -> list[Rule]:
    rules = []
    for path in paths:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise Error(f"{path}: a suppression file is limited to {MAX_BYTES >> 20} MiB")
        for number, line in enumerate(text.split("\n"), 1):
            if words := line.partition("#")[0].replace(frames.UNLOADED, "").split():
                rules.append(rule(f"{path}:{number}", words))
    return rules
