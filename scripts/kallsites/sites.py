# SPDX-License-Identifier: GPL-2.0
"""A snapshot and its sites. The module works out every figure and caveat; these only hold them."""

import hashlib
from dataclasses import dataclass, field
from typing import NamedTuple, Optional, Union

from . import frames
from .holders import Holders, steps
from .survey import Group, Survey
from .text import size

KINDS = ("slab", "page", "vmalloc", "percpu")


class Site(NamedTuple):
    """The columns of sites.tsv that the command uses."""

    id: int
    kind: str
    cache: str
    cache_title: str
    merged: int
    reclaimable: int
    module: str
    context: str
    owner: str
    live_bytes: int
    live_objects: int
    allocs: int
    allocated_bytes: int
    peak_bytes: int
    grown_bytes: int
    grown_objects: int
    bytes_per_hour: int
    rising_intervals: int
    steady: int
    estimated: int
    thinned: int
    missed_frees: int
    cut_short: str
    held_bytes: int
    linked_objects: int
    lost_objects: int
    lost_bytes: int
    lost_under: str
    retainers: str
    holder: str
    holder_bytes: int
    path: str
    pool: str
    taken: str
    unreferenced_objects: int
    unreferenced_bytes: int
    page_table_bytes: int
    orphaned_bytes: int
    title: str
    stack: str

    @property
    def frames(self) -> list[str]:
        return self.stack.split(";")

    @property
    def shown_frames(self) -> list[str]:
        """With a mark in place of the callers that are missing."""
        return self.frames + [f"(cut short: {self.cut_short})"] * bool(self.cut_short)

    @property
    def function(self) -> str:
        """The allocator's caller."""
        return frames.function(self.stack.partition(";")[0])

    @property
    def what(self) -> str:
        """The kind of memory, in a few words."""
        words = [self.cache_title or self.kind, f"({self.taken})" * bool(self.taken),
                 f"({self.pool} pool)" * bool(self.pool),
                 f"in {self.context}" * (self.context != "task"),
                 f"for {self.owner}" * bool(self.owner)]
        return " ".join(filter(None, words))

    @property
    def holders(self) -> list[str]:
        return self.retainers.split(";") if self.retainers else []

    @property
    def suspect_bytes(self) -> int:
        """Pages with no reference found. Page tables never have one, and are left out."""
        return self.unreferenced_bytes - self.page_table_bytes

    @property
    def steps(self) -> list[str]:
        return steps(self.path)

    @property
    def roots(self) -> dict[int, int]:
        """Site id: how many of this site's lost objects hang from a lost object of that site."""
        parts = (part.split(":") for part in self.lost_under.split(";") if part)
        return {int(root): int(objects) for root, objects, _ in parts}

    @property
    def identity(self) -> str:
        """Equal for the same code on another boot, host or build, as `id` is not."""
        return "\t".join((self.kind, self.cache, str(self.reclaimable), self.context,
                          self.owner, *map(frames.function, self.frames)))

    @property
    def fingerprint(self) -> str:
        return hashlib.blake2s(self.identity.encode(), digest_size=6).hexdigest()


# What a view lists.
Entry = Union[Site, Group]


@dataclass
class Snapshot:
    facts: dict[str, str]
    sites: list[Site]
    host: str = ""
    # By module name; the kernel's is under "".
    build_ids: dict[str, str] = field(default_factory=dict)
    # The module's reports for people, by file name.
    reports: dict[str, str] = field(default_factory=dict)

    # The module's last survey, which can be older than the sites.
    survey: Optional[Survey] = None
    # Those of the last scan.
    holders: Optional[Holders] = None
    # Some lines of /proc/meminfo, in bytes. A saved table has none.
    meminfo: dict[str, int] = field(default_factory=dict)

    @property
    def groups(self) -> list[Group]:
        return self.survey.groups if self.survey else []

    @property
    def has_sites(self) -> bool:
        """False if it was read from a survey.tsv alone."""
        return "caveat_survey_only" not in self.facts

    @property
    def has_estimates(self) -> bool:
        return bool(self.number("estimated") or self.survey and int(self.survey.facts["estimated"]))

    def survey_notes(self) -> list[str]:
        """What a reader of the groups must know."""
        overlap = "Sites that are estimates count some objects of groups too; do not add them up."
        notes = [note for note in (self.survey.notes() if self.survey else [])
                 if note != self.facts.get("caveat_selftest")]
        return notes + [overlap] * bool(self.groups and self.number("estimated"))

    def number(self, fact: str) -> int:
        return int(self.facts[fact])

    def filters(self) -> dict[str, str]:
        """The settings in force that leave allocations out."""
        found = {name.removeprefix("setting_"): value for name, value in self.facts.items()
                 if name.startswith("setting_filter_") and value not in ("", "0")}
        tracked = self.facts.get("setting_track", "all")
        if "all" not in (kinds := tracked.split(",")) and not set(KINDS).issubset(kinds):
            found["track"] = tracked
        return found

    def caveats(self) -> dict[str, str]:
        """By name, a sentence for each way in which the figures are not exact or not whole."""
        return {name.removeprefix("caveat_"): sentence for name, sentence in self.facts.items()
                if name.startswith("caveat_")}

    @property
    def scanned(self) -> bool:
        """Without this, 0 lost bytes mean nothing."""
        return self.facts["scan"] == "complete"

    def coverage(self) -> str:
        """What the lost figures cover."""
        if self.facts["scan"] == "none":
            return "no scan was run"
        if not self.scanned:
            return f"the scan was {self.facts['scan']}"
        if "scan_judged_bytes" not in self.facts:
            return "the scan judged only tracked objects, and did not record how many bytes"
        return (f"the scan judged {size(self.number('scan_judged_bytes'))} of kernel memory, "
                f"and did not judge {size(self.number('scan_unjudged_bytes'))}")
