# SPDX-License-Identifier: GPL-2.0
"""The leak gate: run a command, and judge what it left in kernel memory."""

from __future__ import annotations

import enum
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import evidence, live, session
from .evidence import Delta, Key
from .findings import REPEAT, Findings
from .lines import Lines
from .sites import Site, Snapshot
from .suppressions import Rule
from .text import counted, explained, note

POLL_SECONDS = 1
# Once looked up, a sysfs or procfs entry outlives its removal for as long as its inode is cached.
PINNED_BY_INODES = frozenset({"__kernfs_new_node", "__proc_create"})
DROP_CACHES = Path("/proc/sys/vm/drop_caches")
# The module's caveats that the gate weighs by their figures. It repeats any other in its verdict.
WEIGHED = frozenset({"dropped", "missed_frees", "sampled", "thinned", "stopped", "filtered",
                     "untracked", "gaps", "scan"})

Deltas = dict[Key, Delta]


class Verdict(enum.IntEnum):
    """Exit codes; 1 and 2 are errors of kallsites and of usage."""

    CLEAN = 0
    LEAK = 3
    COMMAND_FAILED = 4
    INCONCLUSIVE = 5


@dataclass
class Options:
    command: list[str]
    module: str
    repeat: int
    settle: float
    settings: dict[str, str]
    ko: Path | None
    fail_on_leak: bool
    suppressions: list[Rule]


class Gate:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.module = options.module.replace("-", "_")

    def is_ours(self, site: Site) -> bool:
        return not self.module or f" [{self.module}]" in site.stack

    def is_judged(self, site: Site) -> bool:
        return self.is_ours(site) and not evidence.kernel_keeps(site, self.module)

    def grown(self, before: Snapshot, after: Snapshot) -> Deltas:
        found = evidence.compare(before, after, lambda s: s.live_objects and self.is_ours(s))
        return {key: delta for key, delta in found.items()
                if delta.grew and self.is_judged(delta.site)}

    def lost(self, before: Snapshot, after: Snapshot) -> Deltas:
        """Of any code: a reference that the module never dropped leaves another's object lost."""
        found = evidence.compare(before, after, lambda s: s.lost_objects or s.orphaned_bytes)
        return {key: delta for key, delta in found.items() if delta.lost or delta.orphaned}

    def unreferenced(self, before: Snapshot, after: Snapshot) -> Deltas:
        """Under --module, its own pages are judged by whether they stay, and no others are."""
        found = evidence.compare(before, after, lambda site: site.unreferenced_bytes
                                 and not (self.module or site.taken))
        return {key: delta for key, delta in found.items() if delta.unreferenced and delta.grew}

    def settle(self, suspects: Callable[[Snapshot], Deltas],
               scan: bool = False) -> tuple[Snapshot, Deltas]:
        """Gives RCU and deferred work time to free the suspects; returns those that stay."""
        deadline = time.monotonic() + self.options.settle
        dropped = False
        while True:
            late = time.monotonic() >= deadline
            if scan:
                live.command("scan")
            snapshot = live.snapshot(survey=False)
            left = suspects(snapshot)
            # By half time, what is not pinned has gone, and the rest has time to follow.
            if not dropped and deadline - time.monotonic() < self.options.settle / 2 and any(
                    delta.site.function in PINNED_BY_INODES for delta in left.values()):
                note("dropping cached inodes, which may be all that holds some suspects")
                DROP_CACHES.write_text("2")
                dropped, deadline = True, time.monotonic() + self.options.settle / 2
            elif late or not left:
                return snapshot, left
            time.sleep(POLL_SECONDS)

    def rounds(self, start: Snapshot) -> Deltas:
        """The sites that grew in every round."""
        previous, steady = start, None

        def still_growing(now: Snapshot) -> Deltas:
            return {key: delta for key, delta in self.grown(previous, now).items()
                    if steady is None or key in steady}

        for number in range(1, self.options.repeat + 1):
            note(f"round {number} of {self.options.repeat}")
            session.execute(self.options.command)
            previous, steady = self.settle(still_growing)
        return steady or {}

    def measure(self, fresh: bool) -> tuple[Snapshot, Snapshot, list[Delta]]:
        """The snapshots before and after, and the sites whose objects were lost or stayed."""
        if self.options.repeat:
            cold = live.snapshot(survey=False)
            note("warming up")
            session.execute(self.options.command)
            self.settle(lambda now: self.grown(cold, now))
        if self.options.repeat or not fresh:
            live.command("scan")  # What is lost already is not this run's.
        live.command("baseline")
        before = live.snapshot(survey=False)

        kept: Deltas = {}
        if self.options.repeat:
            kept = self.rounds(before)
        else:
            session.execute(self.options.command)
            if self.module:
                _, kept = self.settle(lambda now: self.grown(before, now))

        # The suspects have had their time, so one scan is enough to describe them.
        after, _ = self.settle(lambda now: {} if kept else self.lost(before, now), scan=True)
        left = self.lost(before, after)
        if not self.options.repeat:
            left = self.unreferenced(before, after) | left
        for key, delta in (self.grown(before, after) if kept else {}).items():
            if key in kept:
                left.setdefault(key, delta).stayed = True
        return before, after, list(left.values())

    def doubts(self, before: Snapshot, after: Snapshot) -> list[str]:
        """What could have hidden a leak."""
        hiding = {name: f"{name}={value} hides allocations; undo that, or confirm it with --set"
                  for name, value in after.filters().items()}
        if "selftest" in after.caveats():
            hiding["track"] = ("the module's self-test switched off a kind of memory; "
                               "confirm those that are left with --set track=KINDS")
        found = [doubt for name, doubt in hiding.items() if name not in self.options.settings]
        if after.facts.get("setting_sample", "0") != "0":
            found.append("allocations are sampled; run with --set sample=0")
        elif thinned := [d for d in evidence.compare(
                before, after, lambda s: (s.estimated or s.thinned) and self.is_judged(s)).values()
                if d.estimated and (d.rise("allocs") or d.rise("thinned"))]:
            found.append(f"only some objects of {counted(len(thinned), 'site')} were recorded, "
                         f"such as {thinned[0].site.title}; raise max_memory with --set")
        if (dropped := after.number("dropped") - before.number("dropped")) > 0:
            found.append(f"{counted(dropped, 'allocation')} could not be recorded; "
                         "raise max_memory with --set")
        if after.facts["state"] != "recording":
            found.append("recording was stopped during the run")
        elif before.facts.get("breaks") != after.facts.get("breaks"):
            found.append("recording was stopped, filtered or reset for a part of the run")
        if not after.scanned:
            found.append(after.coverage())
        if self.module:
            found += self.doubts_of_stacks(before, after)
        return found

    def doubts_of_stacks(self, before: Snapshot, after: Snapshot) -> list[str]:
        found = []
        cut = evidence.compare(before, after, lambda s: s.cut_short and not self.is_ours(s)
                               and not evidence.kernel_keeps(s, ""))
        if sites := [delta.site for delta in cut.values() if delta.grew]:
            found.append(f"{counted(len(sites), 'site')} grew whose stack may have been cut short "
                         f"of {self.module}, such as {sites[0].function} ({sites[0].cut_short})")
        if not self.allocations(before, after):
            found.append(f"no allocation was seen from {self.module}; check its name, "
                         "and that the command uses it")
        return found

    def allocations(self, before: Snapshot, after: Snapshot) -> int:
        return sum(max(delta.rise("allocs"), 0)
                   for delta in evidence.compare(before, after, self.is_ours).values())

    def clean(self, before: Snapshot, after: Snapshot, found: Findings) -> str:
        else_ = " else" * bool(found.caches or found.suppressed)
        if self.options.repeat:
            return f"nothing{else_} grew in every round, and nothing{else_} became unreachable"
        if self.module:
            return (f"{self.module} left nothing{else_} of its "
                    f"{counted(self.allocations(before, after), 'allocation')}")
        return f"nothing{else_} became unreachable"

    def judge(self, lines: Lines, fresh: bool) -> tuple[Verdict, str]:
        before, after, left = self.measure(fresh)
        found = Findings(before, after, left, self.module, self.options.repeat,
                         self.options.suppressions)
        try:
            if not self.module:
                print(live.excerpt("growth", 4096), live.excerpt("leaks", 16384), sep="\n")
            found.show(lines)
            sys.stdout.flush()
        except OSError as error:
            note(explained(error))
        except live.NoRoom as error:
            note(str(error))

        doubts = found.doubts + self.doubts(before, after)
        caveats = [sentence.rstrip(".") for name, sentence in
                   (before.caveats() | after.caveats()).items() if name not in WEIGHED]
        if found.leaks:
            if doubts:
                note(f"there may be more: {'; '.join(doubts)}")
            if found.may_be_caches():
                note(f"these are all reachable, and may be kept from a first use; {REPEAT}")
            return Verdict.LEAK, "; ".join([found.summary(), *caveats])
        if doubts:
            return Verdict.INCONCLUSIVE, "; ".join(doubts + caveats)
        return Verdict.CLEAN, "; ".join(
            [*found.excused(), self.clean(before, after, found), after.coverage(), *caveats])


def main(options: Options, lines: Lines) -> int:
    with session.recording(options.ko, options.settings, bool(options.module)) as fresh:
        try:
            verdict, reason = Gate(options).judge(lines, fresh)
        except session.CommandFailed as failure:
            verdict, reason = Verdict.COMMAND_FAILED, str(failure)
        except live.NoRoom as failure:
            verdict, reason = Verdict.INCONCLUSIVE, str(failure)
    note(f"{verdict.name.lower().replace('_', ' ')}: {reason}")
    return verdict if options.fail_on_leak or verdict == Verdict.COMMAND_FAILED else 0
