# SPDX-License-Identifier: GPL-2.0
"""One HTML file that needs no network."""

import heapq
from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import jinja2

from . import Error, frames
from .diff import describe
from .lines import Lines
from .sites import Entry, Site, Snapshot
from .source import Source
from .survey import INFERRED, Group
from .text import ESTIMATES, about, counted, size

PAGE = Path(__file__).with_name("page")
# Each package has a copy. A checkout has none, and uses Debian's.
CHART_JS = PAGE / "chart.min.js", Path("/usr/share/javascript/chart.js/chart.min.js")
TABLE_ROWS = 25
CHART_SITES = 8
# The chart reads about this many rows in all, within the fewest and the most snapshots.
CHART_ROWS = 2_000_000
CHART_POINTS = 20, 200
FLAME_SITES = 5000
SMALLER = "(smaller ones)"
# Name: what a site weighs in that flame graph.
FLAMES: dict[str, Callable[[Site], int]] = {
    "Unreclaimable": lambda s: 0 if s.reclaimable else s.live_bytes,
    "Reclaimable": lambda s: s.live_bytes if s.reclaimable else 0,
    "Grown": lambda s: 0 if s.reclaimable else s.grown_bytes,
    "Lost": lambda s: s.lost_bytes,
}
SITE_TABLES: dict[str, Callable[[Site], int]] = {
    **FLAMES, "Retained": lambda s: 0 if s.reclaimable else s.held_bytes}
# The first is a flame graph too.
GROUP_TABLES: dict[str, Callable[[Group], int]] = {
    "Inferred": lambda g: 0 if g.reclaimable else g.bytes,
    "Inferred-reclaimable": lambda g: g.bytes if g.reclaimable else 0,
    "Inferred-lost": lambda g: g.lost_bytes,
}
E = TypeVar("E", bound=Entry)


def largest(sites: Sequence[E], weight: Callable[[E], int], count: int) -> list[E]:
    return heapq.nlargest(count, (s for s in sites if weight(s) > 0), key=weight)


def ranked(entries: Sequence[E], tables: dict[str, Callable[[E], int]]) -> dict[str, list[E]]:
    return {name: largest(entries, weight, TABLE_ROWS) for name, weight in tables.items()}


def title(site: Entry) -> str:
    """The allocator's caller, which is often a helper, and a caller of it that says more.

    That is the first in a module, or else the first whose name shares no word with it.
    """
    if not site.stack:
        return site.function
    functions = list(map(frames.function, site.stack.split(";")))
    words = set(functions[0].split("_")) - {""}
    callers = [*(f for f in functions if f.endswith("]")),
               *(f for f in functions if words.isdisjoint(f.split("_")))]
    return ("likely " * isinstance(site, Group)
            + " \N{LEFTWARDS ARROW} ".join(dict.fromkeys((functions[0], *callers[:1]))))


def timeline(source: Source, last: Snapshot) -> dict[str, Any]:
    """Unreclaimable bytes of the sites that moved most, at evenly chosen snapshots."""
    affordable = max(CHART_ROWS // (len(last.sites) + 1), CHART_POINTS[0])
    count = min(len(source), affordable, CHART_POINTS[1])
    if count < 2:
        return {}
    numbers: dict[str, int] = {}
    examples: list[Site] = []
    # An identity takes a look at every frame, so work it out once for all snapshots.
    seen: dict[tuple[str, ...], int] = {}
    times, points = [], []
    estimated = set()
    for step in range(count):
        index = step * (len(source) - 1) // (count - 1)
        snapshot = last if step == count - 1 else source.snapshot(index, survey=False)
        point = array("d", bytes(8 * len(examples)))
        for site in snapshot.sites:
            if site.live_bytes and not site.reclaimable:
                key = site.stack, site.kind, site.cache, site.context, site.owner
                if (number := seen.get(key)) is None:
                    number = seen[key] = numbers.setdefault(site.identity, len(numbers))
                    if number == len(examples):
                        examples.append(site)
                        point.append(0)
                point[number] += site.live_bytes
                if site.estimated:
                    estimated.add(number)
        times.append(snapshot.number("time"))
        points.append(point)
    for point in points:
        point.extend([0] * (len(examples) - len(point)))

    def movement(number: int) -> tuple[float, float]:
        values = [point[number] for point in points]
        return max(values) - min(values), values[-1]

    chosen = heapq.nlargest(CHART_SITES, range(len(examples)), key=movement)
    series = [{"name": f"{title(examples[n])}, {examples[n].what}",
               "mark": about(n in estimated),
               "bytes": [point[n] for point in points]} for n in chosen]
    rest = [sum(point) - sum(point[n] for n in chosen) for point in points]
    return {"times": times, "series": series, "rest": rest,
            "restMark": about(not estimated.issubset(chosen))}


def flames(snapshot: Snapshot, lines: Lines) -> dict[str, Any]:
    """Each site as its bytes, 1 for an estimate, and frame numbers, outermost first."""
    numbers: dict[str, int] = defaultdict(lambda: len(numbers))

    def graph(entries: Sequence[E], weight: Callable[[E], int], *root: str) -> list[list[int]]:
        shown = largest(entries, weight, FLAME_SITES)
        stacks = [(weight(e), e.estimated, e.shown_frames) for e in shown]
        if rest := sum(max(weight(e), 0) for e in entries) - sum(map(weight, shown)):
            stacks.append((rest, snapshot.has_estimates, [SMALLER]))
        return [[count, int(estimated), *map(numbers.__getitem__, (*root, *reversed(stack)))]
                for count, estimated, stack in stacks]

    graphs = {name: graph(snapshot.sites, weight) for name, weight in FLAMES.items()
              if snapshot.has_sites and (name != "Lost" or snapshot.scanned)}
    if snapshot.survey:
        graphs["Inferred"] = graph(snapshot.groups, GROUP_TABLES["Inferred"], INFERRED)
    # For each frame, [name, place] of its function and of those inlined into it.
    boxes = []
    for text, found in lines.resolve(snapshot, numbers).items():
        names = [frames.function(text), *(frames.labelled(line.function, frames.parse(text).module)
                                          for line in found[-2::-1])]
        places = [f"{line.file}:{line.number}" for line in reversed(found)] or [""]
        boxes.append(list(zip(names, places)))
    return {"graphs": list(graphs.items()), "frames": boxes}


def chart_js() -> str:
    for path in CHART_JS:
        if path.exists():
            return path.read_text("utf-8")
    raise Error("a checkout has no Chart.js for the chart; install kallsites, "
                "or Debian's libjs-chart.js")


def render(source: Source, lines: Lines) -> str:
    snapshot = source[-1]
    data = {"timeline": timeline(source, snapshot), **flames(snapshot, lines)}
    sites, groups = ranked(snapshot.sites, SITE_TABLES), ranked(snapshot.groups, GROUP_TABLES)
    tables: dict[str, Sequence[Entry]] = {**sites, **groups}
    listed = list(dict.fromkeys(entry for table in tables.values() for entry in table))
    by_id: dict[str, Entry] = {f"site {site.id}": site for site in snapshot.sites}
    # A survey after the scan has numbered its groups anew.
    if snapshot.survey and snapshot.survey.scanned:
        by_id |= {f"group {group.id}": group for group in snapshot.groups}

    def named(name: str) -> str:
        mark = ", inferred" * name.startswith("group ")
        return f"{title(by_id[name])} ({name}{mark})" if name in by_id else name + mark

    def total(entries: Sequence[E], weight: Callable[[E], int], sign: str = "") -> str:
        return (about(any(e.estimated and weight(e) for e in entries))
                + size(sum(map(weight, entries)), sign))

    totals = {name: total(snapshot.sites, weight, "+" * (name == "Grown"))
              for name, weight in FLAMES.items()}
    totals |= {name: total(snapshot.groups, weight) for name, weight in GROUP_TABLES.items()}
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(PAGE), autoescape=True,
                                     undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters.update(size=size, counted=counted, site_title=title, named=named,
                               about=about)
    return environment.get_template("report.html").render(
        snapshot=snapshot, subtitle=describe(snapshot), snapshots=len(source), data=data,
        totals=totals, estimates=ESTIMATES,
        leaking_sites=sum(site.lost_bytes > 0 for site in snapshot.sites), tables=tables,
        stacks=dict(zip(listed, lines.stacks(snapshot, listed))),
        style=(PAGE / "report.css").read_text(),
        scripts=[*([chart_js()] if data["timeline"] else []),
                 (PAGE / "report.js").read_text("utf-8")])
