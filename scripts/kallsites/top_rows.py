# SPDX-License-Identifier: GPL-2.0
"""The lists that top shows: sites and groups, their totals, and the steps of a path."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Union

from . import figures
from .diff import KEYS
from .holders import Holder
from .mentions import Mentions, name
from .sites import Entry, Site, Snapshot
from .survey import INFERRED, Group
from .text import about, counted, size

TOTALS: dict[str, Callable[[Entry], str]] = {
    "function": lambda entry: entry.title, "module": KEYS["module"], "cache": KEYS["cache"]}
BY = ("site", *TOTALS, "holder")
# What a pasted frame has beside its names: a log's time, a doubt, offsets, a source line.
NOISE = re.compile(r"^\s*\[\s*[\d.]+\]|\?|\+\s*0x[0-9a-f]*(/0x[0-9a-f]*)?|\(inlined\)"
                   r"|\S+\.[chs]:\d+")


class Total(NamedTuple):
    """Of sites or of groups, never of both."""

    name: str
    entries: list[Entry]


# Text is a step that has no row, such as "fd 3".
Row = Union[Site, Group, Holder, Total, str]


def key(row: Row) -> str:
    """It finds the same row in a later snapshot."""
    if isinstance(row, Total):
        return row.name + f" {INFERRED}" * isinstance(row.entries[0], Group)
    return row if isinstance(row, str) else name(row)


def is_estimate(row: Row) -> bool:
    if isinstance(row, Total):
        return any(entry.estimated for entry in row.entries)
    return not isinstance(row, str) and bool(row.estimated)


def number(row: Row) -> str:
    return f"{'g' * isinstance(row, Group)}{row.id}" if isinstance(row, (Site, Group)) else ""


def label(row: Row) -> str:
    if isinstance(row, Total):
        noun = "group" if isinstance(row.entries[0], Group) else "site"
        return f"{key(row)}, {counted(len(row.entries), noun)}"
    if isinstance(row, (Site, Group)):
        return f"{INFERRED} " * isinstance(row, Group) + f"{row.title}, {row.what}"
    return key(row)


def matching(entries: Sequence[Entry], search: str) -> list[Entry]:
    """A number is that of a site or group. Else each word must occur, in any letter case."""
    if wanted := re.fullmatch(r"\s*(site|group|g|)\s*(\d{1,19})\s*", search.lower()):
        return [e for e in entries if e.id == int(wanted[2]) and name(e).startswith(wanted[1])]
    found = list(entries)
    for word in NOISE.sub(" ", search.lower()).split():
        found = [e for e in found if word in e.stack.lower()
                 or word in f"{label(e)} {e.holder} {getattr(e, 'symbols', '')}".lower()]
    return found


class Rows:
    """Of one snapshot."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.mentions = Mentions(snapshot)

    def figure(self, row: Row, field: str) -> int | None:
        if isinstance(row, Total):
            known = [n for e in row.entries if (n := self.figure(e, field)) is not None]
            return sum(known) if known else None
        if isinstance(row, Holder):
            return {"live_bytes": row.bytes, "live_objects": row.objects}.get(field)
        return None if isinstance(row, str) else figures.known(self.snapshot, row, field)

    def by(self, by: str, entries: list[Entry], search: str) -> Sequence[Row]:
        """`entries` are those that match `search`."""
        if by == "holder":
            names, words = set(map(name, entries)), search.lower().split()
            return [holder for holder in self.mentions.holders
                    if all(word in holder.holder.lower() for word in words)
                    or not names.isdisjoint(self.mentions.parts(holder))]
        if by not in TOTALS:
            return entries
        totals: dict[tuple[type, str], list[Entry]] = {}
        for entry in entries:
            totals.setdefault((type(entry), TOTALS[by](entry)), []).append(entry)
        return [Total(title, members) for (_, title), members in totals.items()]

    def _found(self, mentions: Iterable[str]) -> list[Row]:
        return [self.mentions.find(text) or text for text in mentions]

    def inside(self, row: Row) -> tuple[str, Sequence[Row]]:
        """Where Enter leads: a heading and its rows."""
        if isinstance(row, Total):
            return key(row), row.entries
        if isinstance(row, Holder):
            return f"held by {row.holder}", self._found(self.mentions.parts(row))
        if isinstance(row, str):
            return "", []
        if row.steps:
            steps = self._found(row.steps)
            return f"path to {name(row)}", steps + [row] * (steps[-1] is not row)
        if isinstance(row, Site) and row.retainers:
            return f"retainers of {name(row)}", self._found(row.holders)
        roots = row.roots if isinstance(row, Site) else {}
        return f"lost roots of {name(row)}", self._found(f"site {root}" for root in roots)

    def dead_end(self, row: Row) -> str:
        """Why `inside` has no rows."""
        if isinstance(row, (Site, Group)) and self.figure(row, "lost_bytes"):
            return f"No holder: the scan found {name(row)} lost."
        if self.snapshot.facts["scan"] == "none":
            return "No path is known, as no scan was run."
        return f"No path is known for {key(row)}."

    def describe(self, row: Row) -> list[str]:
        """A heading, and the lines above the stack, if it has one."""
        if isinstance(row, str):
            return [row]
        if isinstance(row, Total):
            largest = sorted(row.entries, key=lambda entry: -entry.live_bytes)[:100]
            return [label(row), *(f"{about(e.estimated) + size(e.live_bytes):>11}  "
                                  f"{name(e)}: {label(e)}" for e in largest)]
        mark = about(row.estimated)
        part = "" if isinstance(row, Holder) or figures.main_holder(row) else (
            f" to {mark}{size(row.holder_bytes)} of it")
        path = [f"path{part}: {' > '.join(map(self.mentions.label, row.steps))}"] * bool(row.steps)
        if isinstance(row, Holder):
            return [row.holder + f", in cgroup {row.cgroup}" * bool(row.cgroup)
                    + f", and likely {size(row.page_bytes)} of pages" * bool(row.page_bytes), *path,
                    *(f"{mark + size(share.bytes):>11}  {self.mentions.label(text)}"
                      for text, share in self.mentions.parts(row).items())]
        if isinstance(row, Group):
            return [f"{name(row)} {INFERRED}: {row.what}", *path]
        held = figures.main_holder(row) if row.holder else ", ".join(row.holders)
        return [f"{name(row)}: {row.what}, peak {mark}{size(row.peak_bytes)}, rose in "
                f"{row.rising_intervals} of {self.snapshot.number('intervals')} intervals"
                + f", held by {held}" * bool(held), *path]
