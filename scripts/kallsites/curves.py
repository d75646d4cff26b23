# SPDX-License-Identifier: GPL-2.0
"""The bytes of each site, group and holder over a recording, at evenly chosen snapshots."""

from __future__ import annotations

import heapq
from collections.abc import Hashable, Iterable
from typing import Any

from . import trend
from .sites import Site, Snapshot
from .source import Source

# The curves of sites read about this many rows in all, within the fewest and the most snapshots.
ROWS = 2_000_000
POINTS = 20, 200
# Those of groups and holders need a snapshot's survey too.
SURVEY_POINTS = 20
CHARTED = 8


class Curves:
    """Rows with one key share a curve. A curve is [point, bytes, ...], for each change."""

    def __init__(self, keys: Iterable[Hashable]) -> None:
        self._numbers: dict[Hashable, int] = {}
        # For each row, the number of its curve.
        self.of = [self._numbers.setdefault(key, len(self._numbers)) for key in keys]
        self.times: list[int] = []
        self.changes: list[list[int]] = [[] for _ in self._numbers]
        self.estimated: set[int] = set()
        self._latest = [0] * len(self._numbers)

    def add(self, time: int, rows: Iterable[tuple[Hashable, int, int]]) -> None:
        """Each row is a key, bytes, and whether they are an estimate."""
        point = [0] * len(self._latest)
        for key, count, estimated in rows:
            if (number := self._numbers.get(key)) is not None:
                point[number] += count
                if estimated:
                    self.estimated.add(number)
        for changes, before, now in zip(self.changes, self._latest, point):
            if now != before:
                changes += len(self.times), now
        self._latest = point
        self.times.append(time)

    def movement(self, number: int) -> tuple[int, int]:
        """The range of a curve, and then its end."""
        changes = self.changes[number]
        values = changes[1::2] + [0] * (changes[:1] != [0])
        return max(values) - min(values), self._latest[number]

    def data(self) -> dict[str, Any] | None:
        if len(self.times) < 2:
            return None
        return {"times": self.times, "of": self.of, "changes": self.changes,
                "estimated": sorted(self.estimated)}


def evenly(length: int, count: int) -> list[int]:
    count = min(length, count)
    return [step * (length - 1) // (count - 1) for step in range(count)] if count > 1 else []


def site_key(site: Site) -> Hashable:
    return trend.key(site), site.reclaimable


def of_sites(source: Source, last: Snapshot) -> dict[str, Any] | None:
    """With the unreclaimable total, and the rows of the unreclaimable sites that moved most."""
    affordable = min(max(ROWS // (len(last.sites) + 1), POINTS[0]), POINTS[1])
    if not (indexes := evenly(len(source), affordable)):
        return None
    curves, totals, estimated = Curves(map(site_key, last.sites)), [], False
    for index in indexes:
        snapshot = last if index == indexes[-1] else source.snapshot(index, survey=False)
        live = [site for site in snapshot.sites if site.live_bytes]
        curves.add(snapshot.number("time"),
                   ((site_key(site), site.live_bytes, site.estimated) for site in live))
        totals.append(sum(site.live_bytes for site in live if not site.reclaimable))
        estimated |= bool(snapshot.number("estimated"))
    rows: dict[int, int] = {}
    for row, (site, number) in enumerate(zip(last.sites, curves.of)):
        if curves.changes[number] and not site.reclaimable:
            rows.setdefault(number, row)
    charted = [rows[number] for number in heapq.nlargest(CHARTED, rows, key=curves.movement)]
    return {**(curves.data() or {}), "charted": charted, "totals": totals,
            "totalsEstimated": estimated}


def of_surveys(source: Source, last: Snapshot) -> dict[str, Any]:
    """Groups and holders have a point for each survey or scan that is met."""
    groups = Curves(group.label for group in last.groups)
    holders = Curves(row.holder for row in (last.holders.rows if last.holders else ()))
    indexes = evenly(len(source), SURVEY_POINTS) if last.survey or last.holders else []
    for index in indexes:
        snapshot = last if index == indexes[-1] else source[index]
        survey, held = snapshot.survey, snapshot.holders
        if survey and survey.complete and survey.time not in groups.times:
            groups.add(survey.time, ((g.label, g.bytes, g.estimated) for g in survey.groups))
        if held and held.rows and held.number("time") not in holders.times:
            holders.add(held.number("time"), ((h.holder, h.bytes, h.estimated) for h in held.rows))
    return {"group": groups.data(), "holder": holders.data()}
