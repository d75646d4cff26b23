# SPDX-License-Identifier: GPL-2.0
"""Where RAM is, in the few parts that someone who runs a machine can act on."""

from __future__ import annotations

from dataclasses import dataclass

from .sites import Snapshot

# The lines of a survey that the kernel cannot take back when it runs short.
KERNEL = ("slab", "kmalloc_large", "vmalloc", "percpu", "page_tables", "stacks", "page_pool",
          "pinned", "orphaned", "other")
# A survey that is older than its snapshot by more seconds gives way to /proc/meminfo.
FRESH = 5
# Memory is short when less than this share is available.
SHORT = 0.1


@dataclass(frozen=True)
class Ram:
    """In bytes. The parts from `kernel` to `own` do not overlap."""

    total: int
    kernel: int
    programs: int
    # Files' pages and reclaimable slab, which the kernel gives back on demand.
    cache: int
    free: int
    shmem: int
    hugetlb: int
    balloon: int
    compressed: int
    own: int
    # What can still be had without swapping.
    available: int

    @property
    def short(self) -> bool:
        return self.available < SHORT * self.total


def from_survey(snapshot: Snapshot, lines: dict[str, int], total: int) -> Ram:
    def line(*names: str) -> int:
        return sum(lines.get(name, 0) for name in names)

    own = min(snapshot.number("own_bytes"), line(*KERNEL))
    cache = line("page_cache", "slab_reclaimable")
    return Ram(total, line(*KERNEL) - own, line("user"), cache, line("free"), line("shmem"),
               line("hugetlb"), line("balloon"), line("zsmalloc"), own,
               snapshot.meminfo.get("MemAvailable", line("free") + cache))


def from_meminfo(snapshot: Snapshot, lines: dict[str, int]) -> Ram:
    """The kernel's part is what the others leave. An earlier survey's `lines` fill the gaps."""
    def line(*names: str) -> int:
        return sum(snapshot.meminfo.get(name, 0) for name in names)

    others = (line("AnonPages"), max(line("Buffers", "Cached", "SReclaimable") - line("Shmem"), 0),
              line("MemFree"), line("Shmem"), line("Hugetlb"), lines.get("balloon", 0),
              lines.get("zsmalloc", line("Zswap")), snapshot.number("own_bytes"))
    return Ram(line("MemTotal"), max(line("MemTotal") - sum(others), 0), *others,
               line("MemAvailable"))


def measure(snapshot: Snapshot) -> Ram | None:
    """None for a sites.tsv alone, which does not say."""
    survey = snapshot.survey
    total = int(survey.facts.get("ram_total", 0)) if survey and survey.complete else 0
    lines = survey.ram() if survey and total else {}
    # A scan surveys first, so its survey is as old as the scan took.
    fresh = survey and (snapshot.number("time") - survey.time <= FRESH)
    if snapshot.meminfo.get("MemTotal") and not (total and fresh):
        return from_meminfo(snapshot, lines)
    return from_survey(snapshot, lines, total) if total else None
