# SPDX-License-Identifier: GPL-2.0
"""The rows of holders.tsv: what would have to go for memory to be freed."""

from dataclasses import dataclass
from typing import NamedTuple

SHARED = "shared"


class Part(NamedTuple):
    """A holder's share of one site or group."""

    is_group: bool
    id: int
    objects: int
    bytes: int


class Holder(NamedTuple):
    holder: str
    kind: str
    name: str
    pid: str
    cgroup: str
    bytes: int
    reclaimable_bytes: int
    objects: int
    estimated: int
    # Beside `bytes`: pages with no site that it leads to.
    page_bytes: int
    dying_cgroups: int
    unused_namespaces: int
    detached_mounts: int
    parts: str
    path: str

    @property
    def steps(self) -> list[str]:
        return steps(self.path)

    @property
    def shares(self) -> list[Part]:
        """The ids of groups are those of the scan's survey; see `Survey.scanned`."""
        cells = (part.split(":") for part in self.parts.split(";") if part)
        return [Part(name[0] == "g", int(name.lstrip("g")), int(objects), int(size))
                for name, objects, size in cells]


def steps(path: str) -> list[str]:
    """The holder comes first."""
    return path.split(";") if path else []


@dataclass
class Holders:
    facts: dict[str, str]
    # The largest first.
    rows: list[Holder]

    @property
    def complete(self) -> bool:
        return self.facts["holders"] == "complete"

    def number(self, fact: str) -> int:
        return int(self.facts[fact])

    def notes(self) -> list[str]:
        return [] if self.complete else [f"The list of holders is {self.facts['holders']}."]
