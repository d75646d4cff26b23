# SPDX-License-Identifier: GPL-2.0
"""A terminal view of the sites and groups, with the selected one's stack."""

from __future__ import annotations

import curses
import os
import queue
import textwrap
import threading
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from . import Error, live
from .diff import describe
from .lines import Lines
from .sites import Entry, Site, Snapshot
from .source import LIVE, STDIN, Source
from .survey import INFERRED, Group
from .text import ESTIMATES, about, counted, size

if TYPE_CHECKING:
    from _curses import _CursesWindow as Window


class Column(NamedTuple):
    key: str
    title: str
    field: str
    show: Callable[[int], str]


COLUMNS = [Column("l", "LIVE", "live_bytes", size),
           Column("o", "OBJECTS", "live_objects", "{:,}".format),
           Column("g", "GROWN", "grown_bytes", lambda n: size(n, "+")),
           Column("h", "PER HOUR", "bytes_per_hour", lambda n: size(n, "+")),
           Column("a", "ALLOCS", "allocs", "{:,}".format),
           Column("x", "LOST", "lost_bytes", size)]
# Below this width, only the first three columns and the sorted one show.
WIDE = 110
KEYS = ("q quit  l o g h a x sort  r reclaim.  / search  [ ] stack", "  B baseline  S survey")


def total(sites: Sequence[Entry]) -> str:
    return about(any(s.estimated for s in sites)) + size(sum(s.live_bytes for s in sites))


class Worker:
    """Reads snapshots and debug info, which can take seconds, off the thread that takes keys."""

    def __init__(self) -> None:
        self.jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self.failure: Exception | None = None
        threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        try:
            while True:
                self.jobs.get()()
        except Exception as error:
            self.failure = error


class View:
    def __init__(self, snapshot: Snapshot, lines: Lines, interval: float | None) -> None:
        self.latest = self.snapshot = snapshot
        self.lines = lines
        self.interval = interval
        self.due = time.monotonic() + (interval or float("inf"))
        self.reader, self.resolver = Worker(), Worker()
        self.stacks: dict[str, list[str]] = {}
        self.sort = COLUMNS[0]
        self.reclaimable = self.typing = self.surveying = False
        self.inferred = True
        self.search = ""
        self.rows: list[Entry] = []
        self.cursor = self.first = self.stack_first = 0
        self.arrange()

    def arrange(self, follow: bool = False) -> None:
        """With `follow`, the cursor stays on its site, unless it is at the top."""
        def key(entry: Entry) -> tuple[type, int]:
            return type(entry), entry.id

        selected = key(self.rows[self.cursor]) if follow and self.cursor else None
        sites, groups = self.snapshot.sites, self.snapshot.groups
        found: list[Entry] = [s for s in sites if self.search in s.stack or self.search in s.what]
        found += [g for g in groups * self.inferred if any(
            self.search in text for text in (g.stack, g.what, g.function, g.symbols, INFERRED))]
        self.rows = sorted((e for e in found if self.reclaimable or not e.reclaimable),
                           key=self.rank, reverse=True)
        self.cursor = next((i for i, e in enumerate(self.rows) if key(e) == selected), 0)
        shown = sum(isinstance(row, Group) for row in self.rows)
        self.totals = [self.sum_up(sites, len(self.rows) - shown, "site"),
                       self.sum_up(groups, shown, "group")]

    def sum_up(self, entries: Sequence[Entry], shown: int, noun: str) -> str:
        return (f"{total([e for e in entries if not e.reclaimable])} unreclaimable, "
                f"{total([e for e in entries if e.reclaimable])} reclaimable"
                f"{'' if self.reclaimable else ' (hidden)'}, {counted(shown, noun)}")

    def figure(self, entry: Entry, column: Column) -> int | None:
        """None for growth that is not steady, leaks without a scan, and a group's history."""
        if isinstance(entry, Site):
            known = {"bytes_per_hour": entry.steady, "lost_bytes": self.snapshot.scanned}
        else:
            survey = self.snapshot.survey
            known = {"lost_bytes": bool(survey and survey.judged(entry))}
        return getattr(entry, column.field, None) if known.get(column.field, True) else None

    def rank(self, entry: Entry) -> int:
        return self.figure(entry, self.sort) or 0

    def cell(self, entry: Entry, column: Column) -> str:
        figure = self.figure(entry, column)
        return "-" if figure is None else about(entry.estimated) + column.show(figure)

    def notes(self) -> list[str]:
        coverage = [f"Lost: {self.snapshot.coverage()}."] * (self.snapshot.facts["scan"] != "none")
        groups = f"With no site: {self.totals[1]}; i {'hides' if self.inferred else 'shows'} them."
        return [*self.snapshot.caveats().values(), *coverage,
                *[groups] * bool(self.snapshot.groups), *self.snapshot.survey_notes(),
                *["Surveying..."] * self.surveying]

    def survey(self) -> None:
        live.command("survey")
        self.refresh()
        self.surveying = False

    def refresh(self) -> None:
        self.latest = live.snapshot()
        self.due = time.monotonic() + (self.interval or 0)

    def update(self) -> None:
        if failure := self.reader.failure or self.resolver.failure:
            raise failure
        if time.monotonic() >= self.due:
            self.due = float("inf")
            self.reader.jobs.put(self.refresh)
        if self.latest is not self.snapshot:
            self.snapshot = self.latest
            self.arrange(follow=True)

    def stack(self, site: Entry) -> list[str]:
        """Bare frames at first; their lines replace them when they are found."""
        def resolve() -> None:
            if site.stack in (row.stack for row in self.rows[self.cursor:self.cursor + 1]):
                self.stacks[site.stack], = self.lines.stacks(self.snapshot, [site])
            else:
                del self.stacks[site.stack]

        if (rows := self.stacks.get(site.stack)) is None:
            rows = self.stacks[site.stack] = site.shown_frames
            self.resolver.jobs.put(resolve)
        return rows

    def details(self) -> list[str]:
        if not self.rows:
            return ["No site matches."]
        site = self.rows[self.cursor]
        stack = self.stack(site) if site.stack else []
        if isinstance(site, Group):
            stack = site.details(stack)
        self.stack_first = max(min(self.stack_first, len(stack) - 1), 0)
        rows = [f"  {row}" for row in stack[self.stack_first:]]
        if isinstance(site, Group):
            return [f"group {site.id} {INFERRED}: {site.what}", *rows]
        held = f", held by {', '.join(site.holders)}" if site.retainers else ""
        return [f"site {site.id}: {site.what}, peak {about(site.estimated)}"
                f"{size(site.peak_bytes)}, rose in "
                f"{site.rising_intervals} of {self.snapshot.number('intervals')} intervals{held}",
                *rows]

    def draw(self, screen: Window) -> int:
        """Returns how many sites fit."""
        height, width = screen.getmaxyx()
        notes = [row for note in self.notes() for row in textwrap.wrap(note, width)] or [""]
        table = 3 + len(notes)
        page = max((height - table - 1) // 2, 1)
        self.first = min(max(self.first, self.cursor - page + 1), self.cursor)
        columns = [c for i, c in enumerate(COLUMNS) if width >= WIDE or i < 3 or c == self.sort]

        def put(y: int, text: str, style: int = curses.A_NORMAL) -> None:
            if 0 <= y < height:
                screen.insstr(y, 0, text.ljust(width)[:width], style)

        screen.erase()
        put(0, f"kallsites: {describe(self.snapshot)}", curses.A_BOLD)
        put(1, self.totals[0] + f" with '{self.search}'" * bool(self.search)
            + f"; {ESTIMATES}" * self.snapshot.has_estimates)
        for y, row in enumerate(notes, 2):
            put(y, row, curses.A_BOLD)
        put(table - 1, "".join(f"{'*' * (c == self.sort) + c.title:>11} " for c in columns)
            + " FUNCTION, MEMORY", curses.A_REVERSE)
        for i, site in enumerate(self.rows[self.first:self.first + page], self.first):
            put(table + i - self.first,
                "".join(f"{self.cell(site, c):>11} " for c in columns)
                + f" {INFERRED}" * isinstance(site, Group) + f" {site.function}, {site.what}",
                curses.A_REVERSE | curses.A_BOLD if i == self.cursor else curses.A_NORMAL)
        for y, row in enumerate(self.details(), table + page):
            put(y, row, curses.A_UNDERLINE if y == table + page else curses.A_NORMAL)
        put(height - 1, f"search: {self.search}" if self.typing else
            KEYS[0] + KEYS[1] * bool(self.interval), curses.A_REVERSE)
        return page

    def edit_search(self, key: int) -> None:
        if key in (curses.KEY_BACKSPACE, 8, 127):
            self.search = self.search[:-1]
        elif key in (10, 27):
            self.typing = False
            self.search *= key == 10
        elif 32 <= key < 127:
            self.search += chr(key)
        self.arrange()

    def press(self, key: int, page: int) -> None:
        moves = {curses.KEY_UP: -1, ord("k"): -1, curses.KEY_DOWN: 1, ord("j"): 1,
                 curses.KEY_PPAGE: -page, curses.KEY_NPAGE: page,
                 curses.KEY_HOME: -len(self.rows), curses.KEY_END: len(self.rows)}
        sorts = {ord(column.key): column for column in COLUMNS}
        if key in moves:
            self.cursor = max(min(self.cursor + moves[key], len(self.rows) - 1), 0)
            self.stack_first = 0
        elif key in sorts:
            self.sort = sorts[key]
            self.arrange()
        elif key == ord("r"):
            self.reclaimable = not self.reclaimable
            self.arrange()
        elif key == ord("i"):
            self.inferred = not self.inferred
            self.arrange()
        elif key == ord("S") and self.interval and not self.surveying:
            self.surveying = True
            self.reader.jobs.put(self.survey)
        elif key == ord("/"):
            self.typing = True
        elif key in (ord("["), ord("]")):
            self.stack_first += 4 if key == ord("]") else -4
        elif key == ord("B") and self.interval:
            self.reader.jobs.put(lambda: live.command("baseline"))
            self.reader.jobs.put(self.refresh)

    def run(self, screen: Window) -> None:
        screen.timeout(200)
        screen.leaveok(True)
        while True:
            self.update()
            page = self.draw(screen)
            if (key := screen.getch()) == -1:
                continue
            if self.typing:
                self.edit_search(key)
            elif key == ord("q"):
                return
            else:
                self.press(key, page)


def main(name: str, interval: float, lines: Lines) -> None:
    view = View(Source(name)[-1], lines, interval if name == LIVE else None)
    if name == STDIN and os.isatty(1):
        with open("/dev/tty") as keys:
            os.dup2(keys.fileno(), 0)
    if not (os.isatty(0) and os.isatty(1)):
        raise Error(f"top needs a terminal; in a script, read {live.DEBUGFS}/kallsites/sites")
    try:
        curses.setupterm()
    except curses.error:
        raise Error("this terminal's type is unknown; set TERM, for example to xterm") from None
    curses.wrapper(view.run)
