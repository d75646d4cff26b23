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

from . import Error, live, top_rows
from .diff import describe
from .lines import Lines
from .sites import Entry, Site, Snapshot
from .source import LIVE, STDIN, Source
from .survey import Group
from .text import ESTIMATES, about, counted, size
from .top_rows import BY, Row, Rows, Total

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
# Below this width, only the first two columns and a third, the sorted one, show.
WIDE = 110
KEYS = ("q quit  Enter follow  Esc back  b total by  l o g h a x sort  / search  ? keys",
        "  B baseline  S survey  L scan")
HELP = """\
Up Down j k PgUp PgDn Home End   select a row
Enter, Right   follow: to a total's or holder's sites, or to a site's path
Esc, Left      go back
b              total by function, module, cache or holder
l o g h a x    sort by live, objects, grown, per hour, allocs, lost
r, i           show or hide what is reclaimable; inferred groups
/              search by function, frame, cache, holder or number
[ ]            scroll the lines below the list
B, S, L        live only: new baseline; survey; scan for leaks and paths""".split("\n")
ENTER, BACK = (10, curses.KEY_ENTER, curses.KEY_RIGHT), (27, curses.KEY_LEFT)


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
        self.by = BY[0]
        self.reclaimable = self.typing = self.helping = False
        self.inferred = True
        self.search = self.heading = self.message = self.busy = ""
        # The keys of the rows that Enter was pressed on.
        self.trail: list[str] = []
        self.lists = Rows(snapshot)
        self.rows: Sequence[Row] = []
        self.cursor = self.first = self.stack_first = 0
        self.arrange()

    @property
    def selected(self) -> Row | None:
        return next(iter(self.rows[self.cursor:self.cursor + 1]), None)

    def ranked(self, rows: Sequence[Row]) -> list[Row]:
        return sorted(rows, key=lambda row: self.lists.figure(row, self.sort.field) or 0,
                      reverse=True)

    def arrange(self, select: str | None = None) -> None:
        """The cursor goes to the row whose key is `select`, or else to the top."""
        sites, groups = self.snapshot.sites, self.snapshot.groups
        found = top_rows.matching([*sites, *groups * self.inferred], self.search)
        shown = [entry for entry in found if self.reclaimable or not entry.reclaimable]
        self.hidden = len(found) - len(shown)
        rows, self.heading = self.ranked(self.lists.by(self.by, shown, self.search)), ""
        for depth, wanted in enumerate(self.trail):
            row = next((row for row in rows if top_rows.key(row) == wanted), "")
            heading, inside = self.lists.inside(row)
            if not inside:
                del self.trail[depth:]  # A new snapshot has it no more.
                break
            rows = self.ranked(inside) if isinstance(row, Total) else list(inside)
            self.heading = heading
        self.rows, self.stack_first = rows, self.stack_first * (select is not None)
        self.cursor = 0 if select is None else next(
            (i for i, row in enumerate(rows) if top_rows.key(row) == select), 0)
        count = sum(isinstance(entry, Group) for entry in shown)
        self.totals = [self.sum_up(sites, len(shown) - count, "site"),
                       self.sum_up(groups, count, "group")]

    def sum_up(self, entries: Sequence[Entry], shown: int, noun: str) -> str:
        return (f"{total([e for e in entries if not e.reclaimable])} unreclaimable, "
                f"{total([e for e in entries if e.reclaimable])} reclaimable"
                f"{'' if self.reclaimable else ' (hidden)'}, {counted(shown, noun)}")

    def cell(self, row: Row, column: Column) -> str:
        if (figure := self.lists.figure(row, column.field)) is None:
            return "" if isinstance(row, str) else "-"
        return about(top_rows.is_estimate(row)) + column.show(figure)

    def notes(self) -> list[str]:
        coverage = [f"Lost: {self.snapshot.coverage()}."] * (self.snapshot.facts["scan"] != "none")
        groups = f"With no site: {self.totals[1]}; i {'hides' if self.inferred else 'shows'} them."
        holders = self.snapshot.holders
        return [*self.snapshot.caveats().values(), *coverage,
                *[groups] * bool(self.snapshot.groups), *self.snapshot.survey_notes(),
                *(holders.notes() if holders and self.by == "holder" else ()),
                *filter(None, [self.busy])]

    def look(self, command: str) -> None:
        live.command(command)
        self.refresh()
        self.busy = ""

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
            self.lists = Rows(self.snapshot)
            # At the top, the cursor stays there.
            self.arrange(top_rows.key(self.rows[self.cursor]) if self.cursor else "")

    def stack(self, site: Entry) -> list[str]:
        """Bare frames at first; their lines replace them when they are found."""
        def resolve() -> None:
            if getattr(self.selected, "stack", None) == site.stack:
                self.stacks[site.stack], = self.lines.stacks(self.snapshot, [site])
            else:
                del self.stacks[site.stack]

        if (rows := self.stacks.get(site.stack)) is None:
            rows = self.stacks[site.stack] = site.shown_frames
            self.resolver.jobs.put(resolve)
        return rows

    def nothing(self) -> str:
        if self.by == "holder" and not self.lists.mentions.holders:
            return "No holders are known: " + (
                "the scan named none." if self.snapshot.scanned else f"{self.snapshot.coverage()}.")
        return (f"No {'holder' if self.by == 'holder' else 'site'} matches."
                + f" r shows {self.hidden:,} reclaimable." * bool(self.hidden))

    def details(self, width: int = WIDE) -> list[str]:
        if (row := self.selected) is None:
            return [self.nothing()]
        heading, *above = self.lists.describe(row)
        lines = [part for line in above for part in textwrap.wrap(
            line, max(width - 2, 20), subsequent_indent="  ", break_on_hyphens=False)]
        if isinstance(row, (Site, Group)):
            stack = self.stack(row) if row.stack else []
            lines += row.details(stack) if isinstance(row, Group) else stack
        self.stack_first = max(min(self.stack_first, len(lines) - 1), 0)
        return [heading, *(f"  {line}" for line in lines[self.stack_first:])]

    def draw(self, screen: Window) -> int:
        """Returns how many sites fit."""
        height, width = screen.getmaxyx()
        notes = [row for note in self.notes() for row in textwrap.wrap(note, width)] or [""]
        table = 3 + len(notes)
        page = max((height - table - 1) // 2, 1)
        self.first = min(max(self.first, self.cursor - page + 1), self.cursor)
        columns = COLUMNS if width >= WIDE else [
            *COLUMNS[:2], COLUMNS[2] if self.sort in COLUMNS[:2] else self.sort]

        def put(y: int, text: str, style: int = curses.A_NORMAL) -> None:
            if 0 <= y < height:
                screen.insstr(y, 0, text.ljust(width)[:width], style)

        screen.erase()
        put(0, f"kallsites: {describe(self.snapshot)}", curses.A_BOLD)
        put(1, self.totals[0] + f" with '{self.search}'" * bool(self.search)
            + f"; {ESTIMATES}" * self.snapshot.has_estimates)
        for y, row in enumerate(notes, 2):
            put(y, row, curses.A_BOLD)
        visible = self.rows[self.first:self.first + page]
        cells = [[*("*" * (c == self.sort) + c.title for c in columns), "SITE"],
                 *([*(self.cell(r, c) for c in columns), top_rows.number(r)] for r in visible)]
        widths = [max(map(len, column)) for column in zip(*cells)]
        heading = (f"{self.heading} (Esc goes back)" if self.heading else
                   "FUNCTION, MEMORY" if self.by == "site" else self.by.upper())
        for i, label in enumerate((heading, *map(top_rows.label, visible))):
            put(table - 1 + i, "  ".join((*map(str.rjust, cells[i], widths), label)),
                curses.A_REVERSE if not i else
                (curses.A_REVERSE | curses.A_BOLD) * (self.first + i - 1 == self.cursor))
        for y, row in enumerate(self.details(width), table + page):
            put(y, row, curses.A_UNDERLINE if y == table + page else curses.A_NORMAL)
        if self.helping:
            screen.erase()
            for y, row in enumerate(HELP):
                put(y, row)
        put(height - 1, f"search: {self.search}" if self.typing else self.message
            or KEYS[0] + KEYS[1] * bool(self.interval), curses.A_REVERSE)
        return page

    def edit_search(self, key: int) -> None:
        if key in (curses.KEY_BACKSPACE, 8, 127):
            self.search = self.search[:-1]
        elif key in (10, 27):
            self.typing = False
            self.search *= key == 10
        elif 32 <= key < 127:
            self.search += chr(key)
        self.trail = []
        self.arrange()

    def follow(self, row: Row) -> None:
        if self.lists.inside(row)[1]:
            self.trail.append(top_rows.key(row))
            self.arrange()
        else:
            self.message = self.lists.dead_end(row)

    def press(self, key: int, page: int) -> None:
        moves = {curses.KEY_UP: -1, ord("k"): -1, curses.KEY_DOWN: 1, ord("j"): 1,
                 curses.KEY_PPAGE: -page, curses.KEY_NPAGE: page,
                 curses.KEY_HOME: -len(self.rows), curses.KEY_END: len(self.rows)}
        sorts = {ord(column.key): column for column in COLUMNS}
        self.message = ""
        if self.helping or key == ord("?"):
            self.helping = not self.helping
        elif key in ENTER and self.rows:
            self.follow(self.rows[self.cursor])
        elif key in BACK and self.trail:
            self.arrange(self.trail.pop())
        elif key == ord("b"):
            self.by, self.trail = BY[(BY.index(self.by) + 1) % len(BY)], []
            self.arrange()
        elif key in moves:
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
        elif key in (ord("S"), ord("L")) and self.interval and not self.busy:
            command, self.busy = ("survey", "Surveying...") if key == ord("S") else (
                "scan", "Scanning...")
            self.reader.jobs.put(lambda: self.look(command))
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
    os.environ.setdefault("ESCDELAY", "100")
    curses.wrapper(view.run)
