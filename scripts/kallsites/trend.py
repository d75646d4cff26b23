# SPDX-License-Identifier: GPL-2.0
"""Whether some sites, taken together, are growing, and how fast.

A span of the recording is cut into three steps. As in the module, growth is steady if each
step has a quarter of its share of it. The spans are the whole recording and ever shorter
ends of it, so that a leak which began late still has a rate.

After a load, every busy site seems to grow, as objects that were not recorded give way to
ones that are. Two surveys show that: the memory with no site falls by as much.
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from .frames import UNLOADED
from .sites import Site, Snapshot
from .source import Source

STEPS = 3
# Each span has this many times fewer snapshots than the one before it.
SHRINK = 4
# Fewer objects than this can rise in every step by chance.
MIN_OBJECTS = 6
# The lines of a survey in which the pages of sites lie.
PAGE_LINES = ("other", "kmalloc_large", "page_tables", "page_pool", "pinned", "orphaned",
              "zsmalloc")

Key = tuple[str, ...]
# The part of each site that counts.
Shares = dict[Site, float]


class Growth(NamedTuple):
    bytes: int
    # 0 if nothing was watched.
    seconds: int
    steady: bool

    @property
    def per_hour(self) -> int:
        return self.bytes * 3600 // self.seconds if self.steady else 0


def key(site: Site) -> Key:
    """A site's id changes when a module unloads, and this does not."""
    return site.stack.replace(UNLOADED, ""), site.kind, site.cache, site.context, site.owner


def place(kind: str, cache: str) -> Key:
    return (kind, cache) if kind == "slab" else (kind,)


class Point:
    """The unreclaimable sites of one snapshot."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.time = snapshot.number("recorded_seconds")
        self.bytes: Counter[Key] = Counter()
        self.objects: Counter[Key] = Counter()
        for site in snapshot.sites:
            if site.live_bytes and not site.reclaimable:
                self.bytes[key(site)] += site.live_bytes
                self.objects[key(site)] += site.live_objects


def first_of_the_last_load(source: Source, last: Snapshot) -> int:
    """Sites start from nothing at each load or reset, so earlier snapshots do not compare."""
    def same_load(index: int) -> bool:
        snapshot = source.snapshot(index, survey=False)
        ago = last.number("time") - snapshot.number("time")
        counted = last.number("recorded_seconds") - snapshot.number("recorded_seconds")
        # The wall clock can be set, and the module's stands still in a suspend.
        return counted >= 0 and ago - counted <= max(snapshot.number("recorded_seconds") // 2, 2)

    low, high = 0, len(source) - 1
    if not high or same_load(0):
        return 0
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if same_load(middle) else (middle, high)
    return high


def at_its_survey(source: Source, start: int, last: Snapshot) -> Snapshot:
    """The first snapshot since the survey of the last one, which can be an hour or a day old."""
    low, high = start, len(source) - 1
    while last.survey and low < high:
        middle = (low + high) // 2
        earlier = source.snapshot(middle, survey=False).number("time") < last.survey.time
        low, high = (middle + 1, high) if earlier else (low, middle)
    return last if high == len(source) - 1 else source.snapshot(high, survey=False)


def page_bytes(snapshot: Snapshot) -> int:
    return sum(s.live_bytes for s in snapshot.sites if s.kind == "page" and not s.reclaimable)


def replaced_shares(first: Snapshot, surveyed: Snapshot,
                    last: Snapshot) -> dict[Key, float] | None:
    """By place, the share of the sites' growth that only took the place of older memory."""
    if not (first.survey and last.survey and first.survey.complete and last.survey.complete
            and first.survey != last.survey):
        return None
    grown: Counter[Key] = Counter()
    freed: Counter[Key] = Counter()
    for sign, snapshot, survey in ((-1, first, first.survey), (1, last, last.survey)):
        for site in snapshot.sites:
            grown[place(site.kind, site.cache)] += sign * site.live_bytes * (not site.reclaimable)
        for group in survey.groups:
            # The error of a sample can be larger than all the growth.
            if not int(first.survey.facts["estimated"]) + int(last.survey.facts["estimated"]):
                freed[place(group.kind, group.cache)] -= sign * group.bytes
        freed["page",] -= sign * sum(survey.ram().get(line, 0) for line in PAGE_LINES)
    freed["page",] += page_bytes(surveyed) - page_bytes(first)
    return {at: min(max(freed[at] / count, 0), 1) for at, count in grown.items() if count > 0}


class Trend:
    def __init__(self, source: Source, last: Snapshot) -> None:
        end = len(source) - 1
        start = first_of_the_last_load(source, last)
        first = source[start] if start < end else last
        replaced = replaced_shares(first, at_its_survey(source, start, last), last)
        self._replaced = replaced or {}
        # Whether growth can be told from the replacement of older memory.
        self.checked = replaced is not None
        points = {start: Point(first), end: Point(last)}
        self._spans: list[list[Point]] = []
        length = end - start
        while length:
            indexes = sorted({end - length * step // STEPS for step in range(STEPS + 1)})
            for index in set(indexes) - points.keys():
                points[index] = Point(source.snapshot(index, survey=False))
            if points[end].time > points[indexes[0]].time:
                self._spans.append([points[index] for index in indexes])
            length = 0 if length < 3 * STEPS else max(length // SHRINK, STEPS)
        self._has_steps = bool(self._spans) and len(self._spans[0]) > STEPS
        self._watched = points[end].time - points[start].time
        # The module has watched since its baseline, which can be long before the recording.
        since = last.number("baseline_seconds") if last.number("intervals") >= STEPS else 0
        self._module_knows_more = not self._has_steps or since > SHRINK * self._watched
        # The longest time over which growth is known.
        self.seconds = since if self._module_knows_more else self._watched

    def _by_the_module(self, sites: Shares) -> Growth:
        grown = round(sum(site.grown_bytes * share for site, share in sites.items()))
        steady = [site for site in sites if site.steady]
        return Growth(grown, self.seconds, self.seconds > 0 and grown > 0
                      and 2 * sum(site.grown_bytes * sites[site] for site in steady) > grown
                      and sum(site.grown_objects for site in steady) >= MIN_OBJECTS)

    @staticmethod
    def _over(span: list[Point], keys: dict[Key, float]) -> Growth:
        totals = [round(sum(point.bytes[k] * share for k, share in keys.items())) for point in span]
        grown, seconds = totals[-1] - totals[0], span[-1].time - span[0].time
        objects = sum(span[-1].objects[k] - span[0].objects[k] for k in keys)
        return Growth(grown, seconds, grown > 0 and objects >= MIN_OBJECTS and all(
            after > before and 4 * (after - before) * seconds >= grown * (b.time - a.time)
            for before, after, a, b in zip(totals, totals[1:], span, span[1:])))

    def of(self, sites: Shares, lost: bool) -> Growth:
        """What is `lost` has replaced nothing."""
        found = [self._by_the_module(sites)] if self._module_knows_more else []
        if self._has_steps:
            replaced = sum(site.live_bytes * self._replaced.get(place(site.kind, site.cache), 0)
                           for site in sites)
            if not lost and 2 * replaced > sum(site.live_bytes for site in sites):
                found.append(Growth(0, self._watched, False))
            else:
                keys = {key(site): share for site, share in sites.items()}
                found += [self._over(span, keys) for span in self._spans]
        growth = found[0]
        for later in found[1:]:
            if later.per_hour > 2 * growth.per_hour:
                growth = later
        return growth
