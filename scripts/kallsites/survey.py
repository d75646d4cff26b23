# SPDX-License-Identifier: GPL-2.0
"""A survey and its groups: look-alike objects that have no site. Their origin is inferred."""

import hashlib
from dataclasses import dataclass
from typing import NamedTuple

from .frames import UNLOADED
from .holders import steps
from .text import moment

INFERRED = "(inferred)"
UNKNOWN = "unknown"


class Group(NamedTuple):
    """The columns of survey.tsv that the command uses. Its properties match those of a Site."""

    id: int
    kind: str
    cache: str
    cache_title: str
    reclaimable: int
    bytes: int
    objects: int
    estimated: int
    fingerprint: str
    symbols: str
    module: str
    likely_site: str
    likely_function: str
    candidates: str
    judged_bytes: int
    lost_objects: int
    lost_bytes: int
    held_bytes: int
    holder: str
    holder_bytes: int
    path: str
    likely_title: str
    likely_stack: str

    @property
    def live_bytes(self) -> int:
        return self.bytes

    @property
    def live_objects(self) -> int:
        return self.objects

    @property
    def stack(self) -> str:
        return self.likely_stack

    @property
    def what(self) -> str:
        return self.cache_title or self.kind

    @property
    def pointers(self) -> str:
        """A vmalloc area's `symbols` is its caller, and nothing that it points to."""
        listed = self.kind == "slab" and self.symbols.replace(";", ", ")
        return f"points to {listed}" if listed else ""

    @property
    def function(self) -> str:
        """The best that is known of who allocated it."""
        if self.likely_function:
            return f"likely {self.likely_function}"
        if self.candidates:
            return f"likely {self.candidates.replace(';', ' or ')}"
        return self.pointers or UNKNOWN

    @property
    def title(self) -> str:
        """As `function`, but past the wrappers of the likely stack."""
        return f"likely {self.likely_title}" if self.likely_title else self.function

    @property
    def steps(self) -> list[str]:
        return steps(self.path)

    @property
    def shown_frames(self) -> list[str]:
        """The likely stack, or else the one line that stands for it."""
        return self.likely_stack.split(";") if self.likely_stack else [self.function]

    def details(self, stack: list[str]) -> list[str]:
        """Rows for people. `stack` is `shown_frames`, perhaps with their lines."""
        rows = list(filter(None, dict.fromkeys((self.function, self.pointers))))
        if not self.likely_stack:
            return rows
        return [*rows[1:], f"likely the stack of site {self.likely_site}:",
                *(f"  {row}" for row in stack)]

    @property
    def by_function(self) -> tuple[str, ...]:
        function = self.likely_function.removesuffix(UNLOADED)
        return self.kind, self.cache, str(self.reclaimable), "function", function

    @property
    def by_looks(self) -> tuple[str, ...]:
        return self.kind, self.cache, str(self.reclaimable), "looks", self.fingerprint

    @property
    def label(self) -> str:
        """Equal for the same likely function or looks in another survey, as `id` is not."""
        key = self.by_function if self.likely_function else self.by_looks
        return hashlib.blake2s("\t".join(key).encode(), digest_size=6).hexdigest()


@dataclass
class Survey:
    facts: dict[str, str]
    groups: list[Group]

    @property
    def time(self) -> int:
        return int(self.facts["time"])

    @property
    def complete(self) -> bool:
        return self.facts["survey"] == "complete"

    @property
    def scanned(self) -> bool:
        """Without this, 0 lost bytes mean nothing."""
        return self.facts["scan"] == "complete"

    def judged(self, group: Group) -> bool:
        return self.scanned and bool(group.judged_bytes)

    def ram(self) -> dict[str, int]:
        """Bytes by use, the largest first. The uses do not overlap, and cover all of RAM."""
        found = {name.removeprefix("ram_"): int(value) for name, value in self.facts.items()
                 if name.startswith("ram_") and name != "ram_total" and int(value)}
        return dict(sorted(found.items(), key=lambda item: -item[1]))

    def notes(self) -> list[str]:
        if not self.complete:
            return [f"The survey {self.facts['survey']}."]
        return [f"Groups are inferred from look-alike objects, as of {moment(self.time)}.",
                *(text for name, text in self.facts.items() if name.startswith("caveat_"))]
