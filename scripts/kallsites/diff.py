# SPDX-License-Identifier: GPL-2.0
"""What changed between two snapshots, which may be of different boots or builds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone

from . import Error
from .lines import Lines
from .sites import Site, Snapshot
from .source import Source
from .text import ESTIMATES, about, counted, size

GROUPS: dict[str, Callable[[Site], str]] = {
    "stack": lambda site: site.identity,
    "function": lambda site: site.function,
    "module": lambda site: site.module or "(kernel)",
    "cache": lambda site: site.cache_title or f"({site.kind})",
}


@dataclass
class Change:
    """Of the sites of one group. `site` is the member that stands for them."""

    site: Site
    bytes: int = 0
    objects: int = 0
    allocs: int = 0
    lost_objects: int = 0
    live_bytes: int = 0
    estimated: int = 0


def changes(before: Iterable[Site], after: Iterable[Site],
            group: Callable[[Site], str]) -> dict[tuple[int, str], Change]:
    found: dict[tuple[int, str], Change] = {}
    for sign, sites in ((1, after), (-1, before)):
        for site in sites:
            key = site.reclaimable, group(site)
            change = found.get(key) or found.setdefault(key, Change(site))
            change.bytes += sign * site.live_bytes
            change.objects += sign * site.live_objects
            change.allocs += sign * site.allocs
            change.lost_objects += sign * site.lost_objects
            change.live_bytes += site.live_bytes * (sign > 0)
            change.estimated |= site.estimated
    return found


def total(changed: Sequence[Change]) -> str:
    return about(any(c.estimated for c in changed)) + size(sum(c.bytes for c in changed), "+")


def print_stacks(shown: Sequence[Change], snapshot: Snapshot, lines: Lines) -> None:
    for change, stack in zip(shown, lines.stacks(snapshot, [c.site for c in shown])):
        print(f"\n{total([change])} in {counted(change.objects, 'object', '+')} of "
              f"{change.site.what}, now {about(change.estimated)}{size(change.live_bytes)}")
        print("".join(f"    {row}\n" for row in stack), end="")


def describe(snapshot: Snapshot) -> str:
    when = datetime.fromtimestamp(snapshot.number("time"), timezone.utc)
    return ", ".join(filter(None, (snapshot.host, snapshot.facts["kernel"],
                                   f"{when:%Y-%m-%d %H:%M:%S} UTC")))


def main(names: list[str], by: str, limit: int, lines: Lines) -> None:
    sources = [Source(name) for name in names]
    if len(sources) == len(sources[0]) == 1:
        raise Error(f"{names[0]} holds one snapshot; name a second file, or 'live'")
    before, after = sources[0][0 if len(sources) == 1 else -1], sources[-1][-1]
    for label, snapshot in (("before", before), ("after", after)):
        print(f"{label + ':':8}{describe(snapshot)}, "
              f"recorded for {snapshot.number('recorded_seconds'):,} s")
        for caveat in snapshot.caveats().values():
            print(f"        note: {caveat}")

    found = changes(before.sites, after.sites, GROUPS[by]).values()
    if any(c.estimated for c in found):
        print(ESTIMATES)
    current = {site.stack for site in after.sites}
    for reclaimable, title in enumerate(("Unreclaimable", "Reclaimable")):
        changed = sorted((c for c in found if c.site.reclaimable == reclaimable
                          and (c.bytes or c.objects)), key=lambda c: -abs(c.bytes))
        print(f"\n{title}: {total(changed)} in "
              f"{sum(c.objects for c in changed):+,} objects; {counted(len(changed), by)} changed")
        shown = changed[:limit]
        if by == "stack":
            # A stack that is gone is of the earlier build, and so are its lines.
            lines.resolve(after, (f for c in shown if c.site.stack in current
                                  for f in c.site.frames))
            print_stacks(shown, before, lines)
        elif shown:
            print(f"{'change':>12} {'objects':>10} {'now':>11}  {by}")
            for c in shown:
                print(f"{total([c]):>12} {c.objects:>+10,} "
                      f"{about(c.estimated) + size(c.live_bytes):>11}  {GROUPS[by](c.site)}")
        if rest := changed[limit:]:
            print(f"\n{total(rest)} in {len(rest):,} more; --limit shows them")
