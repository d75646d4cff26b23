# SPDX-License-Identifier: GPL-2.0
"""Prometheus text with a bounded number of series, for node_exporter's textfile collector."""

import heapq
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar, cast

from prometheus_client import CollectorRegistry, Gauge, generate_latest
from prometheus_client.core import CounterMetricFamily

from .diff import KEYS
from .holders import Holder, Holders
from .sites import KINDS, Site, Snapshot
from .survey import Group, Survey

T = TypeVar("T")
OTHER = "(other)"
MAX_LABEL = 128
MAX_CAVEATS = 16
MAX_RAM_USES = 32
# Metric: its column and help text.
FIGURES = {
    "live_bytes": ("live_bytes", "Bytes allocated since recording began and not freed"),
    "live_objects": ("live_objects", "Objects allocated since recording began and not freed"),
    "grown_bytes": ("grown_bytes", "Change in live bytes since the baseline"),
    "lost_bytes": ("lost_bytes", "Bytes that the last scan found unreachable"),
    "unreferenced_bytes": ("suspect_bytes",
                           "Bytes of pages, but for page tables, with no reference found"),
}
COUNTERS = {
    "allocations": ("allocs", "Allocations since the load or reset"),
    "allocated_bytes": ("allocated_bytes", "Bytes allocated since the load or reset, freed or not"),
}
SITE_LABELS = ["site", "title", "function", "module", "kind", "cache", "owner", "reclaimable"]


class Counters:
    """Counts that were kept elsewhere. The library's Counter would add when it was made."""

    def __init__(self) -> None:
        self._families: list[CounterMetricFamily] = []

    def collect(self) -> list[CounterMetricFamily]:
        return self._families

    def add(self, name: str, meaning: str, labels: list[str],
            values: dict[tuple[str, ...], int]) -> None:
        family = CounterMetricFamily(f"kallsites_{name}_total", f"{meaning}.", labels=labels)
        for key, value in values.items():
            family.add_metric([text[:MAX_LABEL] for text in key], value)
        self._families.append(family)


def in_turn(rankings: list[list[T]]) -> Iterator[T]:
    return filter(None, itertools.chain(*itertools.zip_longest(*rankings)))


def notable(sites: list[Site], limit: int) -> Iterator[Site]:
    """Lost, growing and large sites in turn, so that large ones cannot crowd out a slow leak."""
    rankings = [
        heapq.nlargest(limit, (s for s in sites if s.lost_bytes), key=lambda s: s.lost_bytes),
        heapq.nlargest(limit, (s for s in sites if s.grown_bytes > 0 and not s.reclaimable),
                       key=lambda s: (s.rising_intervals, s.grown_bytes)),
        heapq.nlargest(limit, (s for s in sites if s.live_bytes), key=lambda s: s.live_bytes)]
    return in_turn(rankings)


def add_survey(survey: Survey, limit: int, gauge: Callable[..., Gauge]) -> None:
    for name, value, meaning in (
            ("timestamp_seconds", survey.time, "When the last survey was made"),
            ("complete", survey.complete, "1 unless the last survey failed"),
            ("scanned", survey.scanned, "1 if a conclusive scan judged its groups")):
        gauge(f"survey_{name}", meaning).set(value)
    ram = gauge("ram_bytes", "All of RAM by its use, at the last survey", ["use"])
    for rank, (use, total) in enumerate(survey.ram().items(), 1):
        ram.labels(use[:MAX_LABEL] if rank < MAX_RAM_USES else OTHER).inc(total)

    alike: dict[str, list[Group]] = {}
    for group in survey.groups:
        alike.setdefault(group.label, []).append(group)
    # The lost and the large in turn; unreclaimable ones go first.
    rankings = [heapq.nlargest(limit, (n for n in alike if any(g.lost_bytes for g in alike[n])),
                               key=lambda n: sum(g.lost_bytes for g in alike[n])),
                heapq.nlargest(limit, alike, key=lambda n: (not alike[n][0].reclaimable,
                                                            sum(g.bytes for g in alike[n])))]
    series: dict[tuple[str, ...], list[Group]] = {}
    for label in list(dict.fromkeys(in_turn(rankings)))[:limit]:
        first = alike[label][0]
        symbol = "" if first.likely_function else first.symbols.partition(";")[0]
        series[label, first.title, first.likely_function, symbol, first.module, first.kind,
               first.cache_title, "yes" if first.reclaimable else "no"] = alike.pop(label)
    series[(OTHER, *[""] * 7)] = list(itertools.chain(*alike.values()))
    for column, meaning in (("bytes", "Bytes"), ("objects", "Objects"),
                            ("lost_bytes", "Unreachable bytes")):
        metric = gauge(f"inferred_{column}", f"{meaning} with no site, by inferred group", [
            "group", "title", "likely_function", "symbol", "module", "kind", "cache",
            "reclaimable"])
        for values, members in series.items():
            metric.labels(*(value[:MAX_LABEL] for value in values)).inc(
                sum(getattr(group, column) for group in members))
    metric = gauge("inferred_estimated", "1 if the group's figures are estimates", ["group"])
    for values, members in series.items():
        metric.labels(values[0]).set(any(group.estimated for group in members))


def add_holders(holders: Holders, limit: int, gauge: Callable[..., Gauge]) -> None:
    gauge("holders_complete", "1 if the last scan named every holder").set(holders.complete)
    for name, meaning in (("dying_cgroups", "Cgroups that were removed"),
                          ("unused_namespaces", "Namespaces that no task is in"),
                          ("detached_mounts", "Mounts that were detached")):
        gauge(name, f"{meaning}, and that the last scan found kept").set(holders.number(name))

    # Without its PID, a process keeps its series over a restart.
    alike: dict[tuple[str, str], list[Holder]] = {}
    for row in holders.rows:
        name = row.name if row.kind == "process" else row.holder
        alike.setdefault((name[:MAX_LABEL], row.kind[:MAX_LABEL]), []).append(row)
    largest = heapq.nlargest(limit, alike, key=lambda key: sum(row.bytes for row in alike[key]))
    series = {key: alike.pop(key) for key in largest}
    series.setdefault((OTHER, ""), []).extend(itertools.chain(*alike.values()))
    for column, meaning in (("bytes", "Bytes that it kept alive at the last scan"),
                            ("reclaimable_bytes", "The part of those that is reclaimable"),
                            ("estimated", "1 if the holder's figures are estimates")):
        metric = gauge(f"holder_{column}", meaning, ["holder", "kind"])
        for key, rows in series.items():
            total = sum(getattr(row, column) for row in rows)
            metric.labels(*key).set(bool(total) if column == "estimated" else total)


def export(snapshot: Snapshot, limit: int) -> bytes:
    registry, counters = CollectorRegistry(), Counters()
    # Older releases of the library have no base class for a collector.
    registry.register(cast(Any, counters))

    def gauge(name: str, meaning: str, labels: Iterable[str] = ()) -> Gauge:
        return Gauge(f"kallsites_{name}", f"{meaning}.", labels, registry=registry)

    def figures(prefix: str, scope: str, labels: list[str],
                groups: dict[tuple[str, ...], list[Site]]) -> None:
        for name, (column, meaning) in FIGURES.items():
            metric = gauge(prefix + name, f"{meaning}, {scope}", labels)
            for values, members in groups.items():
                metric.labels(*(value[:MAX_LABEL] for value in values)).inc(
                    sum(getattr(site, column) for site in members))
        # The members of "(other)" change, so its counts could fall.
        for name, (column, meaning) in COUNTERS.items():
            counters.add(prefix + name, f"{meaning}, {scope}", labels,
                         {values: sum(getattr(site, column) for site in members)
                          for values, members in groups.items() if values[0] != OTHER})

    gauge("info", "The kernel that is profiled", ["kernel"]).labels(
        snapshot.facts["kernel"][:MAX_LABEL]).set(1)
    for name, value, meaning in (
            ("snapshot_timestamp_seconds", snapshot.number("time"), "When the snapshot was taken"),
            ("recorded_seconds", snapshot.number("recorded_seconds"), "Time since load or reset"),
            ("recording", snapshot.facts["state"] == "recording", "1 unless stopped"),
            ("estimated", snapshot.number("estimated"), "1 if figures are estimates"),
            ("filtered", bool(snapshot.filters()) or snapshot.facts.get("gaps") == "1",
             "1 if a filter or a gap in the recording leaves allocations out"),
            ("dropped_allocations", snapshot.number("dropped"), "Allocations not recorded"),
            ("missed_frees", snapshot.number("missed_frees"), "Frees that went unseen"),
            ("scan_complete", snapshot.scanned, "1 after a conclusive scan"),
            ("own_bytes", snapshot.number("own_bytes"), "Memory held by kallsites itself"),
            ("sites", len(snapshot.sites), "Sites known to the module")):
        gauge(name, meaning).set(value)
    for name, fact, meaning in (("dropped_allocations", "dropped", "Allocations not recorded"),
                                ("missed_frees", "missed_frees", "Frees that went unseen")):
        counters.add(name, f"{meaning} since the load or reset", [], {(): snapshot.number(fact)})
    for name, meaning in (("scan_judged_bytes", "Kernel memory that the last scan judged"),
                          ("scan_unjudged_bytes", "Kernel memory that it did not judge")):
        if name in snapshot.facts:
            gauge(name, meaning).set(snapshot.number(name))
    caveats = gauge("caveat", "1 for each way in which figures are not exact or whole", ["name"])
    for name in list(snapshot.caveats())[:MAX_CAVEATS]:
        caveats.labels(name[:MAX_LABEL]).set(1)

    figures("", "by kind", ["kind", "reclaimable"], {
        (kind, word): [s for s in snapshot.sites if s.kind == kind and s.reclaimable == flag]
        for kind in KINDS for flag, word in enumerate(("no", "yes"))})

    for by in ("module", "cache"):
        totals: Counter[str] = Counter()
        for site in snapshot.sites:
            totals[KEYS[by](site)] += site.live_bytes
        metric = gauge(f"{by}_live_bytes", f"{FIGURES['live_bytes'][1]}, by {by}", [by])
        for rank, (name, total) in enumerate(totals.most_common()):
            metric.labels(name[:MAX_LABEL] if rank < limit else OTHER).inc(total)

    chosen = list({site.identity: site for site in notable(snapshot.sites, limit)}.values())[:limit]
    labels = {site.identity: (site.fingerprint, site.title, site.function, site.module, site.kind,
                              site.cache_title, site.owner, "yes" if site.reclaimable else "no")
              for site in chosen}
    other = (OTHER, *[""] * (len(SITE_LABELS) - 1))
    groups: dict[tuple[str, ...], list[Site]] = {other: []}
    functions = {site.function for site in chosen}
    for site in snapshot.sites:
        key = labels.get(site.identity, other) if site.function in functions else other
        groups.setdefault(key, []).append(site)
    figures("site_", "by site", SITE_LABELS, groups)
    # Series of their own, because a label that came and went would break the site's series.
    for name, meaning in (("estimated", "1 if the site's figures are estimates"),
                          ("cut_short", "1 if the site's stack ends early")):
        metric = gauge(f"site_{name}", meaning, ["site"])
        for key, members in groups.items():
            metric.labels(key[0]).set(any(getattr(site, name) for site in members))
    if snapshot.survey:
        add_survey(snapshot.survey, limit, gauge)
    if snapshot.holders:
        add_holders(snapshot.holders, limit, gauge)
    return generate_latest(registry)
