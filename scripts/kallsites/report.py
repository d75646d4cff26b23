# SPDX-License-Identifier: GPL-2.0
"""One HTML file that needs no network. What is written here reads without JavaScript."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from . import Error, report_data
from .diff import describe
from .lines import Lines
from .mentions import name
from .sites import Entry
from .source import Source
from .text import ESTIMATES, about, counted, duration, size
from .verdict import Finding, Verdict, judge

PAGE = Path(__file__).with_name("page")
# Each package has a copy. A checkout has none, and uses Debian's.
CHART_JS = PAGE / "chart.min.js", Path("/usr/share/javascript/chart.js/chart.min.js")
# Each uses those before it.
SCRIPTS = ("model.js", "curves.js", "search.js", "view.js", "table.js", "flame.js", "report.js")
TABLE_ROWS = 8
# Those in sight, and with those that a click unfolds.
HOLDER_ROWS = 8, 100


class Ranking(NamedTuple):
    largest: list[Entry]
    # Of those that weigh more than nothing.
    members: int
    total: str


def rank(entries: Sequence[Entry], weight: Callable[[Entry], int], sign: str = "") -> Ranking:
    weighty = [entry for entry in entries if weight(entry)]
    positive = [entry for entry in weighty if weight(entry) > 0]
    return Ranking(heapq.nlargest(TABLE_ROWS, positive, key=weight), len(positive),
                   about(any(e.estimated for e in weighty)) + size(sum(map(weight, weighty)), sign))


def chart_js() -> str:
    for path in CHART_JS:
        if path.exists():
            return path.read_text("utf-8")
    raise Error("a checkout has no Chart.js for the chart; install kallsites, "
                "or Debian's libjs-chart.js")


def render(source: Source, lines: Lines, verdict: Verdict | None = None) -> str:
    """`verdict` is that of `source`, if the caller has it."""
    verdict = verdict or judge(source)
    snapshot = source[-1]
    links = report_data.Links(snapshot)
    data = report_data.build(source, snapshot, links, lines)

    def of(field: str, reclaimable: int | None = None) -> Callable[[Entry], int]:
        return lambda e: int(getattr(e, field)) if reclaimable in (None, e.reclaimable) else 0

    sites, groups = snapshot.sites, snapshot.groups
    by_id = {s.id: s for s in sites}, {g.id: g for g in groups}

    def entries_of(finding: Finding) -> list[Entry]:
        return [*map(by_id[0].__getitem__, finding.sites),
                *map(by_id[1].__getitem__, finding.groups)]

    ranks = {"unreclaimable": rank(sites, of("live_bytes", 0)),
             "reclaimable": rank(sites, of("live_bytes", 1)),
             "grown": rank(sites, of("grown_bytes", 0), "+"),
             "lost": rank(sites, of("lost_bytes")),
             "unreferenced": rank(sites, of("suspect_bytes")),
             "orphaned": rank(sites, of("orphaned_bytes")),
             "inferred": rank(groups, of("bytes", 0)),
             "inferred-lost": rank(groups, of("lost_bytes"))}
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(PAGE), autoescape=True,
                                     undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update(size=size, counted=counted, about=about, duration=duration,
                               name=name, commas="{:,}".format, anchor=links.anchor)
    scripts = [(PAGE / script).read_text("utf-8") for script in SCRIPTS]
    return environment.get_template("report.html").render(
        snapshot=snapshot, subtitle=describe(snapshot), snapshots=len(source), data=data,
        verdict=verdict, links=links, ranks=ranks, estimates=ESTIMATES, holder_rows=HOLDER_ROWS,
        entries_of=entries_of,
        style=(PAGE / "report.css").read_text("utf-8"),
        scripts=[chart_js(), *scripts] if any(data["curves"].values()) else scripts)
