# SPDX-License-Identifier: GPL-2.0
"""Every site, group and holder, as the JSON that the page's scripts read.

A table is stored by column. A column of texts holds numbers into one list of texts, and a
stack holds numbers into the frames, because most of both repeat.
"""

from __future__ import annotations

import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from . import curves, figures, frames
from .holders import Holder
from .lines import Lines, rows
from .mentions import Mentions, Target, name
from .sites import Entry, Snapshot
from .source import Source

# Debug info is slow to read, so only the frames of so many sites and groups get their lines.
WITH_LINES = 10_000
ENTRY_NUMBERS = ("id", "reclaimable", "estimated", "live_bytes", "live_objects", "held_bytes",
                 "holder_bytes")
ENTRY_TEXTS = ("title", "what", "module", "holder", "path")
SITE_NUMBERS = ("grown_bytes", "grown_objects", "rising_intervals", "peak_bytes", "allocs",
                "allocated_bytes", "suspect_bytes", "orphaned_bytes")
SITE_TEXTS = ("retainers", "lost_under", "pool", "taken", "fingerprint")
GROUP_TEXTS = ("pointers", "likely_site", "label")
HOLDER_NUMBERS = ("bytes", "reclaimable_bytes", "objects", "estimated", "dying_cgroups",
                  "unused_namespaces", "detached_mounts", "page_bytes")
HOLDER_TEXTS = ("holder", "kind", "cgroup", "path")


class Links(Mentions):
    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot)
        self._places = {holder: place for place, holder in enumerate(self.holders, 1)}

    def anchor(self, target: Target | None) -> str:
        """Of its view in the page; empty for none."""
        if isinstance(target, Holder):
            return f"holder-{self._places[target]}"
        return name(target).replace(" ", "-") if target else ""


def mentioned(snapshot: Snapshot, links: Links) -> Iterable[str]:
    for site in snapshot.sites:
        if site.path or site.holder or site.retainers or site.lost_under:
            yield from (site.holder, *site.steps, *site.holders)
            yield from (f"site {root}" for root in site.roots)
    for group in snapshot.groups:
        yield from (group.holder, *group.steps, f"site {group.likely_site}")
    for holder in links.holders:
        yield from (*holder.steps, *links.parts(holder))


def described_frames(snapshot: Snapshot, lines: Lines, texts: Iterable[str]) -> list[Any]:
    """For each: its rows in a stack, and [name, place] of its flame boxes, outermost first."""
    entries: list[Entry] = [*snapshot.sites, *snapshot.groups]
    largest = heapq.nlargest(WITH_LINES, (e for e in entries if e.live_bytes or e.lost_bytes),
                             key=lambda entry: (bool(entry.lost_bytes), entry.live_bytes))
    resolved = lines.resolve(snapshot, dict.fromkeys(
        itertools.chain.from_iterable(entry.shown_frames for entry in largest)))

    def described(text: str) -> Any:
        found = resolved.get(text, [])
        names = [frames.function(text), *(frames.labelled(line.function, frames.parse(text).module)
                                          for line in found[-2::-1])]
        places = [f"{line.file}:{line.number}" for line in reversed(found)] or [""]
        return rows(text, found), list(zip(names, places))

    return list(map(described, texts))


def build(source: Source, snapshot: Snapshot, links: Links, lines: Lines) -> dict[str, Any]:
    texts: dict[str, int] = defaultdict(itertools.count().__next__)
    numbered: dict[str, int] = defaultdict(itertools.count().__next__)

    def table(items: Sequence[Target], numbers: Iterable[str], words: Iterable[str],
              **more: list[Any]) -> dict[str, Any]:
        return {"values": {field: [getattr(item, field) for item in items]
                           for field in numbers} | more,
                "texts": {field: [texts[getattr(item, field)] for item in items]
                          for field in words}}

    def entries(items: Sequence[Entry], numbers: Iterable[str], words: Iterable[str]) -> Any:
        return table(items, (*ENTRY_NUMBERS, *numbers), (*ENTRY_TEXTS, *words),
                     mostly_held=[int(bool(figures.main_holder(e))) for e in items],
                     stack=[list(map(numbered.__getitem__, e.shown_frames)) for e in items],
                     **{field: [figures.known(snapshot, e, field) for e in items]
                        for field in (*figures.OF_A_SCAN, "bytes_per_hour")})

    tables = {
        "site": entries(snapshot.sites, SITE_NUMBERS, SITE_TEXTS),
        "group": entries(snapshot.groups, (), GROUP_TEXTS),
        "holder": table(links.holders, HOLDER_NUMBERS, HOLDER_TEXTS, parts=[
            [(text, part.objects, part.bytes) for text, part in links.parts(h).items()]
            for h in links.holders])}
    return {
        "tables": tables, "texts": list(texts),
        "frames": described_frames(snapshot, lines, numbered),
        "mentions": [(text, links.label(text), anchor)
                     for text in dict.fromkeys(mentioned(snapshot, links))
                     if (anchor := links.anchor(links.find(text)))],
        "curves": {"site": curves.of_sites(source, snapshot),
                   **curves.of_surveys(source, snapshot)},
        "hasSites": snapshot.has_sites, "hasSurvey": bool(snapshot.survey),
        "scanned": snapshot.scanned, "coverage": snapshot.coverage(),
        "intervals": snapshot.number("intervals")}
