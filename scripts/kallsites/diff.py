# SPDX-License-Identifier: GPL-2.0
"""What changed between two snapshots, which may be of different boots or builds."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from . import Error, matching
from .lines import Lines
from .sites import Entry, Site, Snapshot
from .source import Source
from .survey import INFERRED, UNKNOWN, Group
from .text import ESTIMATES, about, counted, moment, size

# What to total by. Groups are matched one by one, so for them a stack is the group itself.
KEYS: dict[str, Callable[[Entry], str]] = {
    "stack": lambda entry: entry.identity if isinstance(entry, Site) else repr(entry),
    "function": lambda entry: entry.function,
    "title": lambda entry: entry.title,
    "module": lambda entry: entry.module or (
        "(unknown)" if isinstance(entry, Group) and entry.function == UNKNOWN else "(kernel)"),
    "cache": lambda entry: entry.cache_title or f"({entry.kind})",
}
# The changes that show by default: stacks, unreclaimable and reclaimable, or else rows of a table.
STACKS, ROWS = (3, 1), 10


@dataclass
class Change:
    """Of the sites, or the groups, with one key. `entry` stands for them."""

    entry: Entry
    bytes: int = 0
    objects: int = 0
    live_bytes: int = 0
    estimated: int = 0

    def count(self, entry: Entry, sign: int) -> None:
        self.bytes += sign * entry.live_bytes
        self.objects += sign * entry.live_objects
        self.live_bytes += entry.live_bytes * (sign > 0)
        self.estimated |= entry.estimated


class Changes(dict[tuple[int, str], Change]):
    def __init__(self, by: str) -> None:
        self.by = by

    def of(self, entry: Entry) -> Change:
        key = entry.reclaimable, KEYS[self.by](entry)
        return self.get(key) or self.setdefault(key, Change(entry))


def site_changes(before: Iterable[Site], after: Sequence[Site], by: str) -> Changes:
    found = Changes(by)
    if by == "title":
        # A title moves when a sibling appears, and that is no change in memory.
        titles = {site.identity: site.title for site in after}
        before = (site._replace(title=titles.get(site.identity, site.title)) for site in before)
    for sign, sites in ((1, after), (-1, before)):
        for site in sites:
            found.of(site).count(site, sign)
    return found


def group_changes(before: list[Group], after: list[Group], by: str) -> Changes:
    found = Changes(by)
    for match in matching.matches(before, after):
        change = found.of(match.example())
        for sign, groups in ((1, match.after), (-1, match.before)):
            for group in groups:
                change.count(group, sign)
    return found


def total(changed: Sequence[Change]) -> str:
    return about(any(c.estimated for c in changed)) + size(sum(c.bytes for c in changed), "+")


def print_stacks(shown: Sequence[Change], before: Snapshot, after: Snapshot, lines: Lines) -> None:
    # A stack that is gone is of the earlier build, and so are its lines.
    current = {site.stack for site in after.sites} | {group.stack for group in after.groups}
    lines.resolve(after, (f for c in shown if c.entry.stack in current
                          for f in c.entry.shown_frames))
    caches: Counter[str] = Counter()
    for sign, snapshot in ((1, after), (-1, before)):
        for group in snapshot.groups:
            caches[group.cache] += sign * group.bytes
    for change, stack in zip(shown, lines.stacks(before, [c.entry for c in shown])):
        entry = change.entry
        print(f"\n{total([change])} in {counted(change.objects, 'object', '+')} of "
              f"{entry.what}, now {about(change.estimated)}{size(change.live_bytes)}"
              + (f" {INFERRED}" if isinstance(entry, Group) else ""))
        if isinstance(entry, Group):
            stack = entry.details(stack)
            # A survey can sort the same objects differently, but not into another cache.
            if entry.cache and 2 * caches[entry.cache] * change.bytes < change.bytes ** 2:
                stack.insert(0, f"perhaps only regrouped: all groups of {entry.what} changed by "
                             + size(caches[entry.cache], "+"))
        print("".join(f"    {row}\n" for row in stack), end="")


def print_table(shown: Sequence[Change], by: str) -> None:
    print(f"{'change':>12} {'objects':>10} {'now':>11}  {by}")
    for c in shown:
        print(f"{total([c]):>12} {c.objects:>+10,} {about(c.estimated) + size(c.live_bytes):>11}  "
              + KEYS[by](c.entry) + f" {INFERRED}" * isinstance(c.entry, Group))


def describe(snapshot: Snapshot) -> str:
    return ", ".join(filter(None, (snapshot.host, snapshot.facts["kernel"],
                                   moment(snapshot.number("time")))))


def why_no_groups(before: Snapshot, after: Snapshot) -> str:
    """Empty if the groups can be compared."""
    if lacking := [label for label, snapshot in (("before", before), ("after", after))
                   if not (snapshot.survey and snapshot.survey.complete)]:
        return f"there is no survey {' or '.join(lacking)}"
    return "before and after have the same survey" * (before.survey == after.survey)


def main(names: list[str], by: str, given_limit: int, lines: Lines) -> None:
    """Without a limit, it shows what fits a screen or two."""
    sources = [Source(name) for name in names]
    if len(sources) == len(sources[0]) == 1:
        raise Error(f"{names[0]} holds one snapshot; name a second file, or 'live'")
    before, after = sources[0][0 if len(sources) == 1 else -1], sources[-1][-1]
    has_sites, no_groups = before.has_sites and after.has_sites, why_no_groups(before, after)
    if no_groups and not has_sites:
        raise Error(f"nothing to compare: one is a survey alone, and {no_groups}")
    for label, snapshot in (("before", before), ("after", after)):
        print(f"{label + ':':8}{describe(snapshot)}"
              + f", recorded for {snapshot.number('recorded_seconds'):,} s" * snapshot.has_sites)
        for caveat in (*snapshot.caveats().values(), *snapshot.survey_notes()):
            print(f"        note: {caveat}")

    # The end of each title, what its changes are called, and the changes.
    parts = []
    if has_sites:
        parts.append(("", by, site_changes(before.sites, after.sites, by)))
    if not no_groups:
        parts.append((f" with no site {INFERRED}", "group" if by == "stack" else by,
                      group_changes(before.groups, after.groups, by)))
    if any(c.estimated for *_, found in parts for c in found.values()):
        print(ESTIMATES)
    for ending, noun, found in parts:
        for reclaimable, title in enumerate(("Unreclaimable", "Reclaimable")):
            changed = sorted((c for c in found.values() if c.entry.reclaimable == reclaimable
                              and (c.bytes or c.objects)), key=lambda c: -abs(c.bytes))
            print(f"\n{title}{ending}: {total(changed)} in {sum(c.objects for c in changed):+,} "
                  f"objects; {counted(len(changed), noun)} changed")
            limit = given_limit or (STACKS[reclaimable] if by == "stack" else ROWS)
            if by == "stack":
                print_stacks(changed[:limit], before, after, lines)
            elif changed:
                print_table(changed[:limit], by)
            if rest := changed[limit:]:
                print(f"\n{total(rest)} in {len(rest):,} more; --limit shows them")
    if no_groups and (before.survey or after.survey):
        print(f"\nGroups are not compared: {no_groups}.")
