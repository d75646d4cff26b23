# SPDX-License-Identifier: GPL-2.0
"""The leak gate: run a command, and judge what it left in kernel memory."""

import enum
import fcntl
import shlex
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from . import Error, frames, live
from .diff import Change, changes, print_stacks
from .lines import Lines
from .sites import Site, Snapshot
from .text import counted, note, size

LOCK = Path("/run/kallsites.lock")
POLL_SECONDS = 1
SHOWN = 20
# The kernel fills pools and tables of its own in whichever task first needs them, and
# keeps them. What it allocates in these functions is not the calling module's to free.
KERNEL_KEEPS = frozenset({
    # Page tables of the vmalloc area, and its spare bookkeeping.
    "__pte_alloc_kernel", "__pmd_alloc", "__pud_alloc", "alloc_vmap_area",
    # Page tables that split a large mapping.
    "__change_page_attr_set_clr", "__change_page_attr",
    # Per-CPU chunks.
    "pcpu_create_chunk", "pcpu_populate_chunk",
    # The object vectors of slabs.
    "memcg_alloc_slab_cgroups", "alloc_slab_obj_exts",
})
# A slab cache's link in /sys/kernel/slab, and the entry that it names, outlive the cache.
CACHE_MAKERS = frozenset({"kmem_cache_create_usercopy", "__kmem_cache_create_args"})
# Once looked up, a sysfs or procfs entry outlives its removal for as long as its inode is cached.
PINNED_BY_INODES = frozenset({"__kernfs_new_node", "__proc_create"})
DROP_CACHES = Path("/proc/sys/vm/drop_caches")

Changes = dict[tuple[int, str], Change]


class Verdict(enum.IntEnum):
    """Exit codes; 1 and 2 are errors of kallsites and of usage."""

    CLEAN = 0
    LEAK = 3
    COMMAND_FAILED = 4
    INCONCLUSIVE = 5


class CommandFailed(Exception):
    pass


@dataclass
class Options:
    command: list[str]
    module: str
    repeat: int
    settle: float
    settings: dict[str, str]
    ko: Path | None
    fail_on_leak: bool


def kmod(*command: str | Path, advice: str) -> None:
    done = subprocess.run(command, text=True, capture_output=True)
    if done.returncode:
        raise Error(f"{' '.join(done.stderr.split())}; {advice}")


def prepare(options: Options, undo: ExitStack) -> bool:
    """Gets the module recording, with `undo` to put it back. True if it was not loaded."""
    live.require_root()
    try:
        fcntl.flock(undo.enter_context(LOCK.open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Error("another 'kallsites run' is in progress; wait for it to end") from None
    if fresh := not live.loaded():
        # A driver's frame must be on the stack however deep the allocation is.
        if options.ko:
            kmod("insmod", options.ko, "depth=64", advice="dmesg may say why")
        else:
            kmod("modprobe", "kallsites", "depth=64",
                 advice="run 'make install', or give --ko the path of kallsites.ko")
        undo.callback(kmod, "rmmod", "kallsites", advice="run 'rmmod kallsites' later")
    live.require()
    for name, value in options.settings.items():
        old = live.setting(name)
        live.change(name, value)
        if not fresh:
            undo.callback(live.change, name, old)
    if not fresh:
        note("the module is already loaded; this run replaces its baseline and its last scan")
        if live.snapshot().facts["state"] == "stopped":
            live.command("start")
            undo.callback(live.command, "stop")
    return fresh


def execute(command: list[str]) -> None:
    try:
        status = subprocess.call(command)
    except OSError as error:
        raise CommandFailed(f"cannot run {command[0]}: {error.strerror}") from None
    if status:
        how = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
        raise CommandFailed(f"{shlex.join(command)} {how}")


class Gate:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.module = options.module.replace("-", "_")

    def compare(self, before: Snapshot, after: Snapshot) -> Changes:
        """The sites to judge. Not by id, because an unload moves a module's sites."""
        mark = f" [{self.module}]" if self.module else ""
        old, new = ([s for s in taken.sites if mark in s.stack] for taken in (before, after))
        return changes(old, new, lambda s: "\t".join((s.kind, s.cache, s.context,
                                                      s.stack.replace(frames.UNLOADED, ""))))

    def kernel_keeps(self, site: Site) -> bool:
        """Whether the module only set off this allocation. Its own calls never count."""
        inner = []
        for text in site.frames:
            if self.module and frames.parse(text).module == self.module:
                break
            inner.append(frames.function(text))
        return bool(inner and site.reclaimable or KERNEL_KEEPS.intersection(inner)
                    or "__kernfs_new_node" in inner and CACHE_MAKERS.intersection(inner))

    def grown(self, before: Snapshot, after: Snapshot) -> Changes:
        return {key: change for key, change in self.compare(before, after).items()
                if (change.objects > 0 or change.bytes > 0) and not self.kernel_keeps(change.site)}

    def lost(self, before: Snapshot, after: Snapshot) -> Changes:
        return {key: change for key, change in self.compare(before, after).items()
                if change.lost_objects > 0}

    def settle(self, suspects: Callable[[Snapshot], Changes],
               scan: bool = False) -> tuple[Snapshot, Changes]:
        """Gives RCU and deferred work time to free the suspects; returns those that stay."""
        deadline = time.monotonic() + self.options.settle
        dropped = False
        while True:
            late = time.monotonic() >= deadline
            if scan:
                live.command("scan")
            snapshot = live.snapshot()
            left = suspects(snapshot)
            # By half time, what is not pinned has gone, and the rest has time to follow.
            if not dropped and deadline - time.monotonic() < self.options.settle / 2 and any(
                    change.site.function in PINNED_BY_INODES for change in left.values()):
                note("dropping cached inodes, which may be all that holds some suspects")
                DROP_CACHES.write_text("2")
                dropped, deadline = True, time.monotonic() + self.options.settle / 2
            elif late or not left:
                return snapshot, left
            time.sleep(POLL_SECONDS)

    def rounds(self, start: Snapshot) -> Changes:
        """The sites that grew in every round."""
        previous, steady = start, None

        def still_growing(now: Snapshot) -> Changes:
            return {key: change for key, change in self.grown(previous, now).items()
                    if steady is None or key in steady}

        for number in range(1, self.options.repeat + 1):
            note(f"round {number} of {self.options.repeat}")
            execute(self.options.command)
            previous, steady = self.settle(still_growing)
        return steady or {}

    def measure(self, fresh: bool) -> tuple[Snapshot, Snapshot, Changes]:
        """The snapshots before and after, and the leaks."""
        if self.options.repeat:
            cold = live.snapshot()
            note("warming up")
            execute(self.options.command)
            self.settle(lambda now: self.grown(cold, now))
        if self.options.repeat or not fresh:
            live.command("scan")  # What is lost already is not this run's.
        live.command("baseline")
        before = live.snapshot()

        kept: Changes = {}
        if self.options.repeat:
            kept = self.rounds(before)
        else:
            execute(self.options.command)
            if self.module:
                _, kept = self.settle(lambda now: self.grown(before, now))

        # The suspects have had their time, so one scan is enough to describe them.
        after, lost = self.settle(lambda now: {} if kept else self.lost(before, now), scan=True)
        stayed = {key: change for key, change in self.grown(before, after).items() if key in kept}
        return before, after, stayed | self.lost(before, after)

    def doubts(self, before: Snapshot, after: Snapshot) -> list[str]:
        found = [f"{name}={value} hides allocations; undo that, or confirm it with --set"
                 for name, value in after.filters().items() if name not in self.options.settings]
        if after.number("estimated") or after.facts.get("setting_sample", "0") != "0":
            found.append("allocations are sampled; write 0 to sample and reset the module")
        if (dropped := after.number("dropped") - before.number("dropped")) > 0:
            found.append(f"{counted(dropped, 'allocation')} could not be recorded; "
                         "raise max_memory with --set")
        if after.facts["state"] != "recording":
            found.append("recording was stopped during the run")
        elif before.facts.get("breaks") != after.facts.get("breaks"):
            found.append("recording was stopped, filtered or reset for a part of the run")
        if after.facts["scan"] != "complete":
            found.append(f"the scan was {after.facts['scan']}")
        if self.module and not any(c.allocs > 0 for c in self.compare(before, after).values()):
            found.append(f"no allocation was seen from {self.module}; check its name, "
                         "and that the command uses it")
        return found


def holders(change: Change) -> str:
    if change.lost_objects > 0:
        return f"{change.lost_objects:,} unreachable"
    held_by = change.site.retainers.replace(";", ", ")
    return f"held by {held_by}" if held_by else "still allocated"


def judge(options: Options, lines: Lines, fresh: bool) -> tuple[Verdict, str]:
    gate = Gate(options)
    before, after, found = gate.measure(fresh)
    leaks = sorted(found.values(), key=lambda change: -change.bytes)
    if not gate.module:
        print(live.excerpt("growth", 4096), live.excerpt("leaks", 16384), sep="\n")
    if leaks:
        print(f"Left behind by {gate.module or 'the command'}"
              + (f" over {options.repeat} rounds:" if options.repeat else ":"))
        print_stacks(leaks[:SHOWN], after, lines, holders)
        print(f"\nand {counted(len(leaks) - SHOWN, 'more site')}\n" if leaks[SHOWN:] else "")

    if doubts := gate.doubts(before, after):
        return Verdict.INCONCLUSIVE, "; ".join(doubts)
    if leaks:
        objects = sum(max(change.objects, change.lost_objects) for change in leaks)
        return Verdict.LEAK, (f"{counted(objects, 'object')} at {counted(len(leaks), 'site')}, "
                              f"{size(sum(change.bytes for change in leaks), '+')}")
    if options.repeat:
        return Verdict.CLEAN, "nothing grew in every round, and nothing became unreachable"
    if gate.module:
        seen = sum(change.allocs for change in gate.compare(before, after).values())
        return Verdict.CLEAN, f"{gate.module} left nothing of its {counted(seen, 'allocation')}"
    return Verdict.CLEAN, "nothing became unreachable"


def main(options: Options, lines: Lines) -> int:
    with ExitStack() as undo:
        try:
            verdict, reason = judge(options, lines, prepare(options, undo))
        except CommandFailed as failure:
            verdict, reason = Verdict.COMMAND_FAILED, str(failure)
        except live.NoRoom as failure:
            verdict, reason = Verdict.INCONCLUSIVE, str(failure)
        print(end="", flush=True)
        note(f"{verdict.name.lower().replace('_', ' ')}: {reason}")
    return verdict if options.fail_on_leak or verdict == Verdict.COMMAND_FAILED else 0
