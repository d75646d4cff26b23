# SPDX-License-Identifier: GPL-2.0
"""The sentences of a finding. Each is short, and needs no knowledge of the kernel."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from .causes import HELD, LOST, ORPHANED, UNJUDGED, UNREFERENCED, Cause, code
from .sites import Entry, Site
from .text import about, counted, duration, size
from .things import PAGE_TAKERS, thing, thing_on
from .trend import Growth

COUNTS = {"dying_cgroups": "removed cgroup", "unused_namespaces": "unused namespace",
          "detached_mounts": "detached mount"}
# The most steps of a path that the first screen has.
WAY = 3


class Line(NamedTuple):
    """What can be said of memory of which only the kind is known."""

    what: str
    holding: str
    advice: str


UNRECORDED = "Unknown code allocated it, before kallsites was loaded."
WATCH = "Run 'kallsites explain --watch 10m': if it still grows, that names the code."
LINES = {
    "other": Line("pages that a driver took", "Old pages do not show who holds them.", WATCH),
    "kmalloc_large": Line("large kernel buffers", "Old buffers do not show who holds them.",
                          WATCH),
    "percpu": Line("per-CPU data", "Likely held by cgroups, BPF maps or network devices.",
                   "Count them: /proc/cgroups, 'bpftool map', 'ip link'."),
    "pinned": Line("programs' pages that a driver has not let go",
                   "Likely held by a GPU, RDMA or VFIO driver, or io_uring.",
                   "Stop the programs that use such devices. If it stays, reboot."),
    "page_pool": Line("network cards' receive buffers", "Held by the cards or by sockets.",
                      "Look for unread data with 'ss -m', and at ring sizes with 'ethtool -g'."),
    "page_tables": Line("page tables", "Held by processes that map much memory.",
                        "Find them with 'grep VmPTE /proc/*/status', and restart them."),
    "slab": Line("gaps between small kernel objects", "A few live objects keep each page in use.",
                 "New objects reuse the gaps. Only a reboot is sure to close them."),
    "hugetlb": Line("reserved huge pages", "They are set aside, be they used or not.",
                    "If HugePages_Free in /proc/meminfo is high, lower vm.nr_hugepages."),
    "shmem": Line("tmpfs files and shared memory", "They stay until someone deletes them.",
                  "Find them with 'df -t tmpfs' and 'ipcs -m', and delete what you can."),
    "balloon": Line("memory that the hypervisor took back", "The host holds it, through a balloon.",
                    "Ask whoever runs the host to give this machine its memory."),
    "zsmalloc": Line("compressed swap", "It holds programs' pages that went to zram or zswap.",
                     "Find them with 'grep VmSwap /proc/*/status'."),
}
# Those that are no allocations of the kernel's, and so have no code to name.
NOT_KERNEL = ("hugetlb", "shmem", "balloon", "zsmalloc")
REMEDIES = {
    "mount": "Delete the files in {name} that you do not need, or unmount it.",
    "namespace": "Remove what you do not need in it, or stop its container; see 'lsns'.",
    "queue": "Have its reader catch up, or remove the queue; see 'ipcs -q' and /dev/mqueue.",
    "cgroup": "Stop what runs in {name}, and remove that cgroup.",
}


def roughly(count: int) -> str:
    """To two digits, which is all that a rate from a short watch is good for."""
    number, unit = size(count).split()
    return f"{float(f'{float(number):.2g}'):g} {unit}"


def most(weights: Counter[str], total: int) -> str:
    """The name that has over half of `total`, if any."""
    return next((name for name, count in weights.most_common(1) if 2 * count > total), "")


class Words:
    def __init__(self, cause: Cause, modules: Collection[str]) -> None:
        """`modules` are those that were loaded, if that is known."""
        self._cause, self._modules, self._state = cause, modules, cause.state
        entries = cause.entries
        self._known = sum(entries.values())
        # Whoever made a pool grow is not to blame.
        self._makers = Counter({entry: count for entry, count in entries.items()
                                if not (isinstance(entry, Site) and entry.pool)})
        things: Counter[str] = Counter()
        modules_: Counter[str] = Counter()
        self._titles: Counter[str] = Counter()
        for entry, count in entries.items():
            things[thing(entry)] += count
        for entry, count in self._makers.items():
            modules_[entry.module] += count
            self._titles[code(entry)] += count
        del self._titles[""]
        # Beside a pool's pages, the older ones are likely the pool's too.
        is_pooled = len(self._makers) < len(entries)
        self._made = sum(self._makers.values()) + (0 if is_pooled else cause.page_bytes)
        del things[""]
        self._thing = (cause.holders and thing_on(cause.holders[0].path)
                       or most(things, self._known + cause.page_bytes))
        self.module = most(modules_, self._made)
        self.title = next((title for title, count in self._titles.most_common(1)
                           if 5 * count > self._made), "")
        recorded = sum(count for entry, count in self._makers.items() if isinstance(entry, Site))
        # Whether the code or module that is named is a guess for most of the bytes.
        self.inferred = 2 * recorded < self._made + cause.line_bytes
        self.estimated = any(entry.estimated for entry in entries)

    @property
    def holder(self) -> str:
        holders = self._cause.holders
        if not holders:
            return ""
        first = holders[0]
        if first.kind == "process":
            return (f"{len(holders):,} processes named {first.name}" if holders[1:]
                    else f"the process {first.name} (PID {first.pid})")
        return f"the {'kernel variable ' * (first.kind == 'variable')}{first.holder}"

    @property
    def _variable(self) -> str:
        """The one that holds it or, where the scan found no holder, that points to it."""
        if holders := self._cause.holders:
            return holders[0].holder if holders[0].kind == "variable" else ""
        sites = [entry for entry, _ in self._makers.most_common(2) if isinstance(entry, Site)]
        named = {name for site in sites if self._state == HELD for name in site.holders
                 if not re.match(r"site |group |stack of |untracked$|MANY$|\(", name)}
        return named.pop() if len(named) == 1 else ""

    @property
    def _holding_module(self) -> str:
        found = re.search(r" \[(.+)\]", self._variable)
        return found[1] if found else ""

    def summary(self) -> str:
        cause = self._cause
        amount = about(self.estimated) + size(cause.bytes)
        if cause.is_line:
            return f"{amount} is in {LINES[cause.line].what}"
        counts = [counted(cause.count(column), noun) for column, noun in COUNTS.items()
                  if cause.count(column) > 1]
        what = f" in {' and '.join(counts)}" if counts else f" of {self._thing}" * bool(self._thing)
        if cause.holders:
            keeper = f"the module {self._holding_module}" if self._holding_module else self.holder
            return f"{amount}{what} is kept by {keeper}"
        if self._holding_module:
            return f"{amount}{what} is likely kept by the module {self._holding_module}"
        who = f"the module {self.module}" if self.module else self.title
        by = f"{', likely' * self.inferred} by {who}" * bool(who)
        verb = {LOST: "was leaked", ORPHANED: "was never given back",
                UNREFERENCED: "may have been leaked"}.get(self._state, "was allocated")
        return f"{amount}{what} {verb}{by or ' by unknown code'}"

    @staticmethod
    def growth(growth: Growth, left: int | None) -> str:
        if not growth.seconds:
            return "It was not watched for growth."
        if growth.steady:
            end = "" if left is None else f"; RAM runs out in about {duration(left)}"
            return f"Growing by {roughly(growth.per_hour)} an hour{end}."
        span = duration(growth.seconds)
        if growth.bytes >= 64 << 10:
            return f"It grew by {size(growth.bytes)} in {span}, but not steadily."
        return f"It did not grow in the {span} watched."

    def _largest(self) -> Entry:
        return (self._makers or self._cause.entries).most_common(1)[0][0]

    def code(self) -> str:
        cause = self._cause
        if cause.is_line:
            if cause.line in NOT_KERNEL or cause.line == "slab":
                return "No one piece of kernel code is to blame."
            takers = [f"{name} ({use})" for name, use in PAGE_TAKERS.items()
                      if name in self._modules and cause.line == "other"]
            return (f"Unknown code allocated it; a guess is {' or '.join(takers[:2])}." if takers
                    else UNRECORDED)
        if not cause.pieces:
            return UNRECORDED
        if not self._makers:
            return "A shared pool allocated it; the code that made the pool grow is not to blame."
        if self.title:
            more = sum(20 * count > self._known for count in self._titles.values()) - 1
            return (f"{'Likely allocated' if self.inferred else 'Allocated'} by {self.title}"
                    + f" and {counted(more, 'other function')}" * (more > 0) + ".")
        largest = self._largest()
        if 2 * sum(self._titles.values()) > self._made:
            return f"Allocated by {len(self._titles):,} functions, none of which stands out."
        if 2 * self._makers[largest] < self._made or cause.holders and self._thing:
            return UNRECORDED
        if not isinstance(largest, Site) and largest.symbols:
            symbol = largest.symbols.partition(";")[0]
            return f"Unknown code allocated it, but it points to {symbol}."
        if not isinstance(largest, Site) and largest.candidates:
            return f"Perhaps allocated by {' or '.join(largest.candidates.split(';')[:2])}."
        each = size(largest.live_bytes // max(largest.live_objects, 1))
        # The name of a cache that anyone may use says only the size.
        kind = "" if re.match("kmalloc-|merged", largest.what) else f" ({largest.what})"
        return f"Unknown code allocated it, as objects of {each}{kind}."

    def _way(self) -> str:
        """The holder, and those of the steps from it that are not mere objects."""
        first = self._cause.holders[0]
        steps = list(itertools.takewhile(
            lambda step: not re.search(r"\((site|group) \d+\)$|^(untracked|pages)$", step),
            first.steps[1:WAY + 1]))
        inside = first.kind == "process" and first.cgroup not in ("", "/")
        unit = f" in {first.cgroup.rpartition('/')[2]}" * inside
        if first.kind == "process" and steps:
            return f"PID {first.pid}{unit} holds it through {' > '.join(steps)}"
        return f"held by {self.holder}{unit}" + f", through {' > '.join(steps)}" * bool(steps)

    def holding(self) -> str:
        cause, state = self._cause, self._state
        if cause.is_line:
            return LINES[cause.line].holding
        part = cause.bytes_in(state)
        judged = self._known + cause.page_bytes - cause.bytes_in(UNJUDGED)
        it = "it" if 10 * part >= 9 * judged else f"{size(part)} of it"
        if state == LOST:
            end = (f" ({size(judged)} was checked)" if 5 * judged < 4 * cause.bytes
                   else ", so nothing can free it" * (it == "it"))
            return f"Lost: nothing points to {it} any more{end}."
        if state == ORPHANED:
            return f"A driver still holds {it}, though its file or process is gone."
        if state == UNREFERENCED:
            why = ("a device may still use it" if self._largest().kind == "page"
                   else "the scan could not confirm that")
            return f"Perhaps lost: no reference to {it} was found, but {why}."
        if state == UNJUDGED:
            return "Not known whether it is lost or who holds it: no scan judged it."
        if cause.holders:
            return f"Not lost: {self._way()}."
        return (f"Not lost: the kernel variable {self._variable} points to it." if self._variable
                else "Not lost, but no single holder was found.")

    def confidence(self) -> tuple[str, str]:
        """A level, and the sentence."""
        cause, state = self._cause, self._state
        amount = "estimated" if self.estimated else "measured"
        if cause.is_line:
            return "low", "The amount is measured; the rest is a guess."
        if cause.line_bytes:
            return "medium", f"Sure of {size(self._known)}; the rest is older pages, and a guess."
        if state == LOST and self.inferred:
            return "medium", (f"Sure of the leak; the {'code' if self.title else 'owner'} is "
                              + ("inferred from what it looks like." if self.title or self.module
                                 else "unknown."))
        if state in (LOST, ORPHANED):
            return "high", f"Sure: the code was seen allocating it, and the amount is {amount}."
        if state == HELD and cause.holders:
            return "medium", (f"The amount is {amount}, the holder inferred. "
                              "It may be in honest use.")
        if state == UNREFERENCED:
            return "low", f"The amount is {amount}; that it is a leak is not certain."
        return "low", f"The amount is {amount}. It may be in honest use."

    def advice(self, growing: bool, serious: bool) -> str:
        cause = self._cause
        if cause.is_line:
            return LINES[cause.line].advice
        module = self._holding_module or self.module
        makers = f"the makers of {module}" if module else "your kernel's vendor"
        if self._state in (LOST, ORPHANED):
            if not serious:
                return f"No hurry: the next reboot gets it back. Send this report to {makers}."
            if not module and not self.title:
                return ("Reboot to get it back. Before that, run this with --keep and again "
                        "in a day: one more leak names the code.")
            if growing and module in self._modules:
                return (f"To stop it, 'rmmod {module}' if you can. Reboot to get it back, "
                        "and send this report to its makers.")
            return f"Reboot to get it back. Send this report to {makers}."
        first = cause.holders[0] if cause.holders else None
        if first and first.kind == "process":
            if first.pid == "1":
                return "PID 1 cannot be restarted; see what it has open in /proc/1/fd."
            return f"Restart {first.name} to get it back. If it recurs, tell its makers."
        if first and first.kind in REMEDIES:
            return REMEDIES[first.kind].format(name=first.holder.partition(" ")[2])
        if module and (module in self._modules or not self._modules):
            return f"If you can spare it, try 'rmmod {module}'. Send this report to its makers."
        if not module and not self.title:
            return WATCH
        return f"If it keeps growing, send this report to {makers}."
