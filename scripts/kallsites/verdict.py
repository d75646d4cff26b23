# SPDX-License-Identifier: GPL-2.0
"""From a recording to the answer: is kernel memory a problem, and whose is it?

The text, the JSON and the HTML page all show a Verdict as it is, so every figure, sentence
and caveat is worked out here. docs/explain.md gives the thresholds.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from . import causes, ram as rams
from .causes import LOST, ORPHANED, UNREFERENCED, Cause
from .ram import Ram
from .sites import Site, Snapshot
from .source import Source
from .text import counted, duration, size
from .trend import Growth, Trend
from .wording import NOT_KERNEL, Words

PROBLEM, NOTICE, HEALTHY, UNKNOWN = "problem", "notice", "healthy", "unknown"
KIB, MIB, DAY = 1 << 10, 1 << 20, 86400
# What a cause must reach to be a finding: bytes, and a share of RAM.
LARGE = {"holder": (16 * MIB, 0.01), "variable": (16 * MIB, 0.02), "code": (32 * MIB, 0.05),
         "pinned": (32 * MIB, 0.02), "line": (64 * MIB, 0.08), "not kernel": (64 * MIB, 0.2),
         "unreferenced": (4 * MIB, 0.001), "lost": (MIB, 0.0001)}
# What was lost under our eyes counts sooner than what weeks of uptime have left.
NEWLY_LOST_BYTES, NEWLY_LOST_OBJECTS = 256 * KIB, 32
# Or it must keep so many of these alive, which can be small.
MANY = {"dying_cgroups": 100, "unused_namespaces": 10, "detached_mounts": 100}
# Or it must have grown steadily by this much, at a rate that fills RAM within the horizon.
# For half a minute, ordinary work grows as steadily as any leak.
GROWN = {"long watch": (MIB, 0.0), "never freed": (256 * KIB, 0.0), "other": (8 * MIB, 0.0002)}
LONG_WATCH, GROWTH_HORIZON = 600, 90 * DAY
# A finding is a problem at this share of RAM, or a tenth of that if it is lost; or if RAM
# runs out so soon, and there is more to go by than a short watch of something small.
PROBLEM_SHARE, PROBLEM_HORIZON = 0.1, 7 * DAY
# Kernel memory is not called normal above this share of RAM and these bytes.
NORMAL = 0.25, 128 * MIB
# Stands in for the size of a machine of which only the sites are known.
ASSUMED_RAM = 4 << 30
MAX_FINDINGS = 10


@dataclass(frozen=True)
class Part:
    """A finding's share of one site or group of the last snapshot."""

    is_group: bool
    id: int
    title: str
    bytes: int
    objects: int


@dataclass(frozen=True)
class Finding:
    """One cause. The six sentences come first, and then the figures behind them."""

    summary: str
    growth: str
    code: str
    holding: str
    certainty: str
    advice: str

    # PROBLEM or NOTICE.
    status: str
    # "lost", "orphaned", "unreferenced", "held" or "unjudged", of most of its judged bytes.
    state: str
    # "high", "medium" or "low".
    confidence: str
    bytes: int
    lost_bytes: int
    estimated: bool
    # Whether `title` and `module` are guesses.
    inferred: bool
    grown_bytes: int
    watched_seconds: int
    # None unless the growth is steady.
    bytes_per_hour: int | None
    seconds_left: int | None
    title: str
    module: str
    # As in holders.tsv, the largest first. Processes of one name are one cause.
    holders: list[str]
    path: list[str]
    # Ids in the last snapshot, the largest part first.
    sites: list[int]
    groups: list[int]
    parts: list[Part]
    # The rest of its bytes: older pages, which have no site or group.
    older_bytes: int
    # The line of the survey, if some of its bytes are in no site or group.
    ram_line: str

    @property
    def sentences(self) -> dict[str, str]:
        """Those below the summary, by a label for each."""
        return {"Growth": self.growth, "Code": self.code, "Holder": self.holding,
                "Trust": self.certainty, "Next": self.advice}


@dataclass(frozen=True)
class Verdict:
    # PROBLEM, NOTICE, HEALTHY or UNKNOWN.
    status: str
    headline: str
    # Where RAM is, in a sentence or two.
    memory: str
    # The worst first.
    findings: list[Finding]
    # What the verdict does not cover, the most important first.
    not_covered: list[str]
    ram: Ram | None
    host: str
    kernel: str
    time: int
    watched_seconds: int


class Judge:
    def __init__(self, source: Source) -> None:
        self.last = source[-1]
        self.ram = rams.measure(self.last)
        self.total = self.ram.total if self.ram else ASSUMED_RAM
        self.trend = Trend(source, self.last)
        # The bytes that grew steadily, or are lost, in causes too small to be findings.
        self.small_growth = self.small_leaks = 0

    def growth(self, cause: Cause) -> Growth:
        """Causes that share a site share its growth, but for those with a mere trace of it."""
        entries = cause.entries
        shares = {site: entries[site] / site.live_bytes for site in cause.sites
                  if 10 * entries[site] >= site.live_bytes}
        return self.trend.of(shares, cause.state in (LOST, ORPHANED))

    def seconds_left(self, growth: Growth) -> int | None:
        if not (self.ram and growth.per_hour):
            return None
        return self.ram.available * 3600 // growth.per_hour

    def reaches(self, count: int, threshold: tuple[int, float]) -> bool:
        least, share = threshold
        return count >= max(least, share * self.total)

    def is_large(self, cause: Cause) -> bool:
        if cause.holders:
            kind = "variable" if cause.holders[0].kind == "variable" else "holder"
        elif cause.pieces:
            kind = "unreferenced" if cause.state == UNREFERENCED else "code"
        elif cause.line in NOT_KERNEL:
            # These are what someone asked for, and worth a word only when memory is short.
            if not (self.ram and self.ram.short):
                return False
            kind = "not kernel"
        else:
            kind = "pinned" if cause.line == "pinned" else "line"
        return self.reaches(cause.bytes, LARGE[kind])

    def stands_out(self, cause: Cause) -> bool:
        gone = [piece for piece in cause.pieces if piece.state in (LOST, ORPHANED)]
        new = [piece for piece in gone if isinstance(piece.entry, Site)]
        if (self.is_large(cause) or self.reaches(sum(p.bytes for p in gone), LARGE["lost"])
                or sum(piece.bytes for piece in new) >= NEWLY_LOST_BYTES
                or sum(piece.objects for piece in new) >= NEWLY_LOST_OBJECTS):
            return True
        self.small_leaks += cause.bytes_in(LOST)
        # Any machine that runs services has some dying cgroups.
        if any(cause.count(column) >= least for column, least in MANY.items()
               if column != "dying_cgroups" or 2000 * cause.bytes >= self.total):
            return True
        return self.grows(cause)

    def grows(self, cause: Cause) -> bool:
        if cause.bytes < GROWN["never freed"][0]:
            return False
        growth, sites = self.growth(cause), cause.sites
        available = self.ram.available if self.ram else self.total
        if growth.per_hour * GROWTH_HORIZON <= available * 3600:
            return False
        # What a program keeps comes and goes with its work. What a driver only adds to does not.
        by_a_driver = cause.holders[0].kind == "variable" if cause.holders else sites[0].module
        if by_a_driver and 10 * sum(s.live_objects for s in sites) >= 9 * sum(
                s.allocs for s in sites):
            kind = "never freed"
        else:
            kind = "long watch" if growth.seconds >= LONG_WATCH else "other"
        if self.reaches(growth.bytes, GROWN[kind]):
            return True
        self.small_growth += growth.bytes
        return False

    def join_older_pages(self, found: list[Cause]) -> None:
        """Old pages have no stack. If one cause leaks such pages now, they are likely its."""
        for old in [cause for cause in found if cause.is_line and cause.line != "slab"]:
            heirs = [cause for cause in found if cause.sites
                     and causes.line_of(cause.sites[0]) == old.line
                     and (cause.state in (LOST, ORPHANED) or self.growth(cause).steady)]
            if len(heirs) == 1:
                heirs[0].line, heirs[0].line_bytes = old.line, old.line_bytes
                found.remove(old)

    def finding(self, cause: Cause) -> Finding:
        growth, words = self.growth(cause), Words(cause, self.last.build_ids)
        left = self.seconds_left(growth)
        lost = cause.bytes_in(LOST)
        will_go_on = (cause.state in (LOST, ORPHANED) or growth.seconds >= LONG_WATCH
                      or self.is_large(cause))
        serious = (max(cause.bytes, 10 * (lost + cause.bytes_in(ORPHANED)))
                   >= PROBLEM_SHARE * self.total
                   or will_go_on and left is not None and left < PROBLEM_HORIZON)
        confidence, certainty = words.confidence()
        objects = cause.by_entry("objects")
        parts = [Part(not isinstance(entry, Site), entry.id, entry.title, count, objects[entry])
                 for entry, count in cause.entries.most_common()]
        watched = cause.pieces or cause.line not in NOT_KERNEL
        return Finding(
            words.summary(), words.growth(growth if watched else Growth(0, 0, False), left),
            words.code(), words.holding(), certainty, words.advice(growth.steady, serious),
            status=PROBLEM if serious else NOTICE, state=cause.state, confidence=confidence,
            bytes=cause.bytes, lost_bytes=lost, estimated=words.estimated, inferred=words.inferred,
            grown_bytes=growth.bytes, watched_seconds=growth.seconds,
            bytes_per_hour=growth.per_hour or None, seconds_left=left, title=words.title,
            module=words.module, holders=[holder.holder for holder in cause.holders],
            path=cause.holders[0].steps if cause.holders else [],
            sites=[site.id for site in cause.sites], groups=[group.id for group in cause.groups],
            parts=parts, older_bytes=cause.line_bytes + cause.page_bytes, ram_line=cause.line)

    def findings(self) -> list[Finding]:
        found = list(filter(self.stands_out, causes.find(self.last)))
        self.join_older_pages(found)
        # By what each will be in an hour.
        return sorted(map(self.finding, found), key=lambda f: (
            f.status != PROBLEM, -f.bytes - (f.bytes_per_hour or 0)))

    def headline(self, findings: list[Finding]) -> tuple[str, str]:
        ram = self.ram
        if findings and findings[0].status == PROBLEM:
            first = findings[0]
            left, number = min(((f.seconds_left, number) for number, f in enumerate(findings, 1)
                                if f.seconds_left is not None), default=(0, 0))
            rate = "this rate" if number == 1 else f"the rate of finding {number},"
            end = f" At {rate} RAM runs out in about {duration(left)}." * bool(number)
            lead = ("Memory is short, but not through the kernel" if first.ram_line in NOT_KERNEL
                    else "Kernel memory is a problem")
            return PROBLEM, f"{lead}: {first.summary}.{end}"
        if not ram:
            return UNKNOWN, ("This file does not say how much memory the kernel uses in all. "
                             + ("Of what it covers, some stands out." if findings
                                else "Of what it covers, nothing stands out."))
        if ram.kernel > max(NORMAL[0] * ram.total, NORMAL[1]):
            return PROBLEM if ram.short else NOTICE, (
                "The kernel uses more memory than is usual, but no single cause explains it.")
        if ram.short:
            blame = (" Programs use most of it; 'ps aux --sort=-rss' lists them."
                     * (2 * ram.programs > ram.total))
            return NOTICE, f"Memory is short, but the kernel is not the cause.{blame}"
        if findings:
            things = f"{len(findings)} things are" if findings[1:] else "one thing is"
            return NOTICE, f"Kernel memory is not a problem now, but {things} worth a look."
        cache = (" RAM only looks full: the kernel keeps files cached, and gives that back on "
                 "demand.") * (ram.cache > max(ram.free, ram.total // 4))
        if not self.last.scanned:
            return HEALTHY, f"Kernel memory is of a normal size. Leaks were not ruled out.{cache}"
        return HEALTHY, f"Kernel memory is fine, and there is nothing to do.{cache}"

    def memory(self) -> str:
        if not (ram := self.ram):
            tracked = sum(site.live_bytes for site in self.last.sites if not site.reclaimable)
            return f"It follows {size(tracked)} that the kernel cannot take back."
        parts = {"programs": ram.programs, "cache": ram.cache,
                 "tmpfs and shared memory": ram.shmem, "huge pages": ram.hugetlb,
                 "the hypervisor": ram.balloon, "compressed swap": ram.compressed}
        listed = [f"{name} {size(count)}" for name, count in parts.items()
                  if name in ("programs", "cache") or 50 * count > ram.total]
        return (f"The kernel keeps {size(ram.kernel)} of {size(ram.total)} "
                f"({ram.kernel / ram.total:.0%}); {', '.join(listed)}. "
                f"{size(ram.available)} is still available.")

    def not_covered(self, hidden: int) -> Iterator[str]:
        last, survey = self.last, self.last.survey
        if not last.scanned:
            yield f"No leak is confirmed or ruled out: {last.coverage()}."
        elif "scan_unjudged_bytes" in last.facts:
            yield (f"{size(last.number('scan_unjudged_bytes'))} of kernel memory could not be "
                   "checked for leaks.")
        else:
            yield "The scan judged only what was allocated after the load."
        if not (survey and survey.complete):
            yield "Memory from before kallsites was loaded is unexplained: there is no survey."
        elif last.scanned and not survey.scanned:
            yield "Older memory was surveyed after the scan, so its leaks and holders are unknown."
        if survey and (age := last.number("time") - survey.time) > 600:
            yield f"Older memory is given as it was {duration(age)} before the end."
        if not self.trend.seconds:
            yield "Growth was not watched."
        elif self.trend.seconds < 3600:
            yield (f"Growth was watched for only {duration(self.trend.seconds)}"
                   + (f"; a rise of {size(self.small_growth)} was taken for ordinary work, "
                      "which '--watch 10m' would check") * (self.small_growth >= MIB) + ".")
            if not self.trend.checked:
                yield "Without two surveys, new objects that replace old ones look like growth."
        if last.scanned:
            yield from last.holders.notes() if last.holders else ["The scan named no holders."]
        yield from (text for name, text in last.caveats().items() if name != "scan")
        if self.small_leaks:
            yield f"Leaks too small to matter, {size(self.small_leaks)} in all, are left out."
        if hidden:
            yield f"{counted(hidden, 'smaller finding')} left out."


def judge(source: Source) -> Verdict:
    """Of the last snapshot, with the growth that the earlier ones show."""
    judged = Judge(source)
    last: Snapshot = judged.last
    findings = judged.findings()
    status, headline = judged.headline(findings)
    return Verdict(status, headline, judged.memory(), findings[:MAX_FINDINGS],
                   list(judged.not_covered(len(findings[MAX_FINDINGS:]))), judged.ram, last.host,
                   last.facts["kernel"], last.number("time"), judged.trend.seconds)
