# SPDX-License-Identifier: GPL-2.0
"""Sorts all unreclaimable kernel memory into causes, each of which has one remedy.

Each site and group is cut into pieces by what the scan found. The pieces of one holder are
one cause, whoever allocated them. The others go by their origin: the module, or else the
title, and a lost object goes with the one that it hangs from. What is left of a line of the
survey, once its sites and groups are taken out, is a cause of its own. No byte is in two.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from .frames import UNLOADED
from .holders import SHARED, Holder
from .sites import Entry, Site, Snapshot
from .survey import Group

LOST, ORPHANED, UNREFERENCED = "lost", "orphaned", "unreferenced"
HELD, UNJUDGED = "held", "unjudged"
PAGE_TABLE = re.compile(r"(^|;)_*(pte|pmd|pud|p4d|pgd)_alloc")
# Lost groups of at least this many objects, and about equally many, are taken for one leak.
TWINS = 100
# A holder's older pages are worth tracing from this many bytes up.
MIN_PAGE_BYTES = 8 << 20
# Such a scan has reached all that is held, but cannot vouch that the rest is lost.
UNSETTLED = "inconclusive: pointers kept moving"

Key = tuple[str, ...]


class Piece(NamedTuple):
    entry: Entry
    state: str
    bytes: int
    objects: int


@dataclass
class Cause:
    pieces: list[Piece] = field(default_factory=list)
    # One, or the processes of one name; the largest first.
    holders: list[Holder] = field(default_factory=list)
    # A line of the survey, and the bytes of it that have no site or group.
    line: str = ""
    line_bytes: int = 0
    # Pages with no site that its holders lead to.
    page_bytes: int = 0

    @property
    def is_line(self) -> bool:
        """Whether nothing is known of it but its line."""
        return not self.pieces and not self.holders

    @property
    def bytes(self) -> int:
        return self.line_bytes + self.page_bytes + sum(piece.bytes for piece in self.pieces)

    def bytes_in(self, state: str) -> int:
        return (sum(piece.bytes for piece in self.pieces if piece.state == state)
                + self.page_bytes * (state == HELD))

    @property
    def state(self) -> str:
        """That of most of its judged bytes. A few held ones do not clear the rest."""
        state = max((LOST, ORPHANED, UNREFERENCED, HELD), key=self.bytes_in)
        if state == HELD and not self.holders and self.bytes_in(HELD) < self.bytes_in(UNJUDGED):
            return UNJUDGED
        return state if self.bytes_in(state) else UNJUDGED

    def by_entry(self, figure: str) -> Counter[Entry]:
        """Its "bytes" or "objects" in each site and group."""
        found: Counter[Entry] = Counter()
        for piece in self.pieces:
            found[piece.entry] += getattr(piece, figure)
        return found

    @property
    def entries(self) -> Counter[Entry]:
        return self.by_entry("bytes")

    @property
    def sites(self) -> list[Site]:
        return [entry for entry, _ in self.entries.most_common() if isinstance(entry, Site)]

    @property
    def groups(self) -> list[Group]:
        return [entry for entry, _ in self.entries.most_common() if isinstance(entry, Group)]

    def count(self, column: str) -> int:
        return sum(getattr(holder, column) for holder in self.holders)


def code(entry: Entry) -> str:
    """The title of its stack, be that recorded or likely. Empty if it has none."""
    return entry.title if isinstance(entry, Site) else entry.likely_title or entry.likely_function


def origin(entry: Entry) -> Key:
    if entry.module:
        return "module", entry.module
    if code(entry):
        return "code", code(entry)
    return "looks", entry.cache, entry.function


def line_of(site: Site) -> str:
    """The line of the survey that counts a site's memory."""
    if site.kind != "page":
        return "kmalloc_large" if site.cache == "kmalloc-large" else site.kind
    if site.cache:
        return "kmalloc_large"
    if site.taken:
        return "pinned"
    if site.pool == "page_pool":
        return "page_pool"
    if PAGE_TABLE.search(site.stack):
        return "page_tables"
    return "zsmalloc" if "zs_malloc+" in site.stack else "other"


def with_likely_sites(snapshot: Snapshot) -> list[Group]:
    """The groups. Objects that are blank, or plain data, fit several sites or none.

    Such a group gets the one site of its cache that leaks, if it is lost too, or else the one
    title that all its candidates have.
    """
    by_cache = defaultdict(list)
    for site in snapshot.sites:
        if site.live_bytes and site.kind == "slab":
            by_cache[site.cache].append(site)

    def guessed(group: Group) -> Group:
        is_lost = 2 * group.lost_bytes > group.judged_bytes
        if group.likely_site or not (is_lost or group.candidates):
            return group
        candidates = group.candidates.replace(UNLOADED, "").split(";")
        sites = [site for site in by_cache[group.cache]
                 if (not group.candidates or site.function in candidates)
                 and (not is_lost or 2 * site.lost_bytes > site.held_bytes)
                 and group.module in ("", site.module)]
        if len({site.title for site in sites}) != 1:
            return group
        site = max(sites, key=lambda site: site.live_bytes)
        return group._replace(likely_site=str(site.id), likely_title=site.title, module=site.module,
                              likely_stack=site.stack)

    return list(map(guessed, snapshot.groups))


def uncounted_shares(snapshot: Snapshot, groups: list[Group]) -> dict[int, float]:
    """By id, the share of a group that no site counts. An estimate counts unrecorded objects."""
    unrecorded: Counter[Key] = Counter()
    for site in snapshot.sites:
        if site.estimated:
            recorded = site.live_bytes // site.thinned if site.thinned else 0
            unrecorded[site.kind, site.cache, site.title] += site.live_bytes - recorded
    shares = {}
    for group in sorted(groups, key=lambda g: not code(g)) if unrecorded else ():
        left = group.bytes
        for at in unrecorded:
            if at[:2] == (group.kind, group.cache) and (not group.stack or code(group) == at[2]):
                taken = min(left, unrecorded[at])
                unrecorded[at] -= taken
                left -= taken
        shares[group.id] = left / max(group.bytes, 1)
    return shares


class Sorter:
    def __init__(self, snapshot: Snapshot) -> None:
        self._sites = {site.id: site for site in snapshot.sites}
        self.causes: dict[Key, Cause] = defaultdict(Cause)
        # By whether it is a group, and id: each holder's key and bytes.
        self._held: dict[tuple[bool, int], Counter[Key]] = defaultdict(Counter)
        # For sites and for groups. A later survey has numbered the groups anew.
        self._scans = (snapshot.facts["scan"],
                       snapshot.survey.facts["scan"] if snapshot.survey else "none")
        for holder in snapshot.holders.rows if snapshot.holders else ():
            if holder.kind != SHARED:
                name = holder.name if holder.kind == "process" else holder.holder
                at = "holder", holder.kind, name
                self.causes[at].holders.append(holder)
                for part in holder.shares:
                    if self._scans[part.is_group] != "none":
                        self._held[part.is_group, part.id][at] += part.bytes

    def _root(self, entry: Entry) -> Entry:
        """The site from whose lost objects most of this one's hang."""
        site = entry if isinstance(entry, Site) else \
            self._sites.get(int(entry.likely_site)) if entry.likely_site.isdigit() else None
        if site and site.roots and 2 * sum(site.roots.values()) > site.lost_objects:
            return self._sites.get(max(site.roots, key=site.roots.__getitem__), entry)
        return entry

    def _user(self, entry: Entry) -> Entry:
        """For a pool's pages, the site whose objects keep them. It may not have made them."""
        if not isinstance(entry, Site) or not entry.pool:
            return entry
        users = [self._sites.get(int(found[1])) for name in entry.holders
                 if (found := re.fullmatch(r"site (\d{1,19})", name))]
        return max((site for site in users if site and not site.pool),
                   key=lambda site: site.live_objects, default=entry)

    def _judged(self, entry: Entry) -> Iterator[tuple[Key, str, int]]:
        """For each thing that the scan said of some of its bytes: their cause, state and number."""
        yield (LOST, *origin(self._root(entry))), LOST, entry.lost_bytes
        if isinstance(entry, Site):
            yield (LOST, *origin(entry)), ORPHANED, entry.orphaned_bytes
            yield (LOST, *origin(entry)), UNREFERENCED, \
                entry.unreferenced_bytes - entry.page_table_bytes
        if (self._scans[isinstance(entry, Group)] == UNSETTLED and entry.kind == "slab"
                and 2 * entry.held_bytes < entry.live_bytes):
            yield (LOST, *origin(entry)), UNREFERENCED, entry.live_bytes - entry.held_bytes
        held = self._held.get((isinstance(entry, Group), entry.id), Counter())
        for at, count in held.items():
            yield at, HELD, count
        yield origin(self._user(entry)), HELD, entry.held_bytes - sum(held.values())

    def add(self, entry: Entry, share: float) -> None:
        parts, left = [], entry.live_bytes
        for at, state, count in self._judged(entry):
            # The site may have shrunk since the scan.
            if (count := min(count, left)) > 0:
                parts.append((at, state, count))
                left -= count
        main = max(parts, key=lambda part: part[2])[0] if parts else origin(entry)
        gone = sum(count for at, _, count in parts if at[0] == LOST)
        is_leak = 2 * gone > entry.live_bytes - left
        # A few stale pointers into a leak are no second cause. What was not judged, or came
        # after the scan, goes with most of the rest, but a few lost objects do not make a leak.
        follows = main[0] != LOST and (2 * left < entry.live_bytes
                                       or self._scans[isinstance(entry, Group)] == "complete")
        rest = main if is_leak or follows else origin(entry)
        for at, state, count in (*parts, (rest, UNJUDGED, left)):
            if counted := int(count * share):
                objects = round(entry.live_objects * counted / entry.live_bytes)
                self.causes[main if is_leak else at].pieces.append(
                    Piece(entry, state, counted, objects))

    def join_twins(self) -> None:
        """A survey does not say which lost group hangs from which, but their numbers do."""
        def objects(cause: Cause) -> int:
            return max(piece.objects for piece in cause.pieces)

        leaks = sorted((at for at, cause in self.causes.items()
                        if at[0] == LOST and objects(cause) >= TWINS),
                       key=lambda at: (at[1] != "module", at[1] != "code", -self.causes[at].bytes))
        for rank, at in enumerate(leaks):
            count = objects(self.causes[at])
            twins = (other for other in leaks[:rank] if other in self.causes
                     and abs(objects(self.causes[other]) - count) <= count / 20)
            if at[1] == "looks" and (twin := next(twins, None)):
                self.causes[twin].pieces += self.causes.pop(at).pieces


def leftovers(snapshot: Snapshot, causes: list[Cause]) -> Iterator[Cause]:
    """For each line of the survey, the part that is in none of `causes`."""
    lines = Counter(snapshot.survey.ram() if snapshot.survey else {})
    lines["pinned"] += lines.pop("orphaned", 0)
    lines["vmalloc"] += lines.pop("stacks", 0)
    for cause in causes:
        for entry, _, count, _ in cause.pieces:
            lines[line_of(entry) if isinstance(entry, Site) else entry.kind] -= count
    # Kernels differ in which of these bear a mark. The rest are among the other pages.
    for name in ("page_pool", "page_tables", "kmalloc_large", "pinned", "zsmalloc"):
        lines["other"] += min(lines[name], 0)
    for name in ("other", "pinned", "page_pool", "page_tables", "kmalloc_large", "percpu", "slab",
                 "hugetlb", "shmem", "balloon", "zsmalloc"):
        if lines[name] > 0:
            yield Cause(line=name, line_bytes=lines[name])


def hand_over_pages(causes: list[Cause]) -> None:
    """Moves older pages from their lines, or their vmalloc groups, to those who lead to them.

    The scan says only how many a holder has, so they come from the closest fit.
    """
    sources = [cause for cause in causes if not cause.holders and (
        cause.line in ("other", "page_tables", "kmalloc_large", "page_pool") or cause.pieces
        and all(isinstance(p.entry, Group) and p.entry.kind == "vmalloc" for p in cause.pieces))]
    for cause in sorted(causes, key=lambda cause: -cause.count("page_bytes")):
        wanted = cause.count("page_bytes")
        while wanted >= MIN_PAGE_BYTES and any(source.bytes for source in sources):
            enough = [source for source in sources if 5 * source.bytes >= 4 * wanted]
            source = (min if enough else max)(enough or sources, key=lambda source: source.bytes)
            if source.is_line:
                taken = min(wanted, source.line_bytes)
                source.line_bytes -= taken
                cause.page_bytes += taken
            else:
                piece = source.pieces.pop(0)
                taken = min(wanted, piece.bytes)
                objects = piece.objects * taken // piece.bytes
                cause.pieces.append(Piece(piece.entry, HELD, taken, objects))
                if taken < piece.bytes:
                    source.pieces.append(piece._replace(bytes=piece.bytes - taken,
                                                        objects=piece.objects - objects))
            wanted -= taken


def find(snapshot: Snapshot) -> list[Cause]:
    groups = with_likely_sites(snapshot)
    sorter, shares = Sorter(snapshot), uncounted_shares(snapshot, groups)
    for site in snapshot.sites:
        if site.live_bytes > 0 and not site.reclaimable:
            sorter.add(site, 1)
    for group in groups:
        if group.bytes > 0 and not group.reclaimable:
            sorter.add(group, shares.get(group.id, 1))
    sorter.join_twins()
    causes = list(sorter.causes.values())
    causes += list(leftovers(snapshot, causes))
    hand_over_pages(causes)
    return [cause for cause in causes if cause.bytes]
