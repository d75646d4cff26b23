# SPDX-License-Identifier: GPL-2.0
"""The one reader of sites.tsv, survey.tsv and holders.tsv."""

from __future__ import annotations

import itertools
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from . import Error, migrate
from .holders import Holder, Holders
from .sites import KINDS, Site, Snapshot
from .survey import Group, Survey
from .text import counted

VERSION = "1"
MAX_BYTES = 512 << 20
MAX_ROWS = 1_000_000
MAX_LINE = 1 << 20
MAX_FRAMES = 256
MAX_NUMBER = (1 << 63) - 1
MAX_TIME = 1 << 36
PLAIN = bytes(range(0x20, 0x7f)) + b"\t\r\n"
HEADER = re.compile(r"# kallsites (sites|survey|holders) (\d{1,9})[ \t\r]*\n")
# What tells a piece of a table from a shell's prompt.
TABLE_TEXT = re.compile(r"\t(?:slab|page|vmalloc|percpu)\t|\+0x[0-9a-f]+/0x"
                        r"|\t(?:process|variable|mount|namespace|cgroup|queue|shared)\t"
                        r"|# kallsites (?:sites|survey|holders) ")
LISTS = {"lost_under": re.compile(r"(\d{1,19}:\d{1,19}:\d{1,19}(;|$))*"),
         "parts": re.compile(r"(g?\d{1,19}:\d{1,19}:\d{1,19}(;|$))*")}
CHOICES = {"kind": KINDS, "context": ("task", "softirq", "hardirq"),
           **dict.fromkeys(("merged", "reclaimable", "estimated", "steady"), ("0", "1"))}


@dataclass(frozen=True)
class Layout:
    name: str
    # A NamedTuple of the columns that are used. Its last field is a stack or a path.
    row: Any
    # The facts that a file must have.
    texts: tuple[str, ...]
    numbers: tuple[str, ...]
    # Column: the cell of a file that lacks it.
    optional: dict[str, str]

    @property
    def stack(self) -> str:
        return str(self.row._fields[-1])


SITES = Layout("sites", Site, ("kernel", "state", "scan"),
               ("time", "recorded_seconds", "baseline_seconds", "intervals", "estimated",
                "dropped", "missed_frees", "own_bytes", "rows"), migrate.ADDED)
SURVEY = Layout("survey", Group, ("kernel", "survey", "scan"), ("time", "estimated", "rows"),
                migrate.ADDED_TO_SURVEY)
HOLDERS = Layout("holders", Holder, ("kernel", "scan", "holders"),
                 ("time", "held_bytes", "live_cgroups", "dying_cgroups", "unused_namespaces",
                  "detached_mounts", "rows"), {"page_bytes": "0"})
# A file has all of these or none.
COVERAGE_FACTS = ("scan_judged_bytes", "scan_unjudged_bytes")


def is_plain(text: str) -> bool:
    """The module escapes every other byte, so none can reach a terminal through us."""
    return text.isascii() and not text.encode().translate(None, PLAIN)


def decode(data: bytes | bytearray) -> str:
    if len(data) > MAX_BYTES:
        raise Error(f"larger than the limit of {MAX_BYTES >> 20} MiB; "
                    "record fewer sites with a filter or a lower depth")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Error("not UTF-8 text; if this is a sites.tsv, save it as UTF-8") from None


class Cursor:
    """Yields the lines after the header that are not blank. Text above it is passed over."""

    def __init__(self, text: str, layout: Layout) -> None:
        header = HEADER.search(text, 0, MAX_LINE)
        if not header or header[1] != layout.name:
            raise Error(f"not a recording or a {layout.name}.tsv, which starts with the line "
                        f"'# kallsites {layout.name} {VERSION}'" if text.strip()
                        else "the file is empty")
        if header[2] != VERSION:
            raise Error(f"{layout.name}.tsv version {header[2]} is not the version {VERSION} that "
                        "this command reads; use the command that came with the module")
        if text.count("\n") > 3 * MAX_ROWS:
            raise Error(f"more than the limit of {3 * MAX_ROWS:,} lines")
        self.text = text
        # Where the next line starts, and the number of the one before it.
        self.at = header.end()
        self.number = text.count("\n", 0, self.at)

    def __iter__(self) -> Iterator[str]:
        while self.at < len(self.text):
            start, self.number = self.at, self.number + 1
            self.at = self.text.find("\n", start) + 1 or len(self.text) + 1
            if self.at - start > MAX_LINE + 1:
                raise Error(f"line {self.number} is longer than the limit of {MAX_LINE >> 20} MiB")
            line = self.text[start:self.at - 1].rstrip("\r ")
            if not is_plain(line):
                odd = next(c for c in line if not is_plain(c))
                raise Error(f"line {self.number} holds U+{ord(odd):04X}, which the module never "
                            "writes; get the original file")
            if line and not line.isspace():
                yield line

    def more_of_the_table(self) -> re.Match[str] | None:
        return TABLE_TEXT.search(self.text, self.at)

    def check_end(self, facts: dict[str, str], rows: list[Any], ends_in_stack: bool) -> None:
        """After the last row. Without a newline there, or above a prompt, it may be cut off."""
        if extra := self.more_of_the_table():
            number = self.text.count("\n", 0, extra.start()) + 1
            raise Error(f"line {number} follows the last of its "
                        f"{counted(len(rows), 'row')}; remove what was added")
        length = facts.get("last_stack_length")
        whole = length == str(len(rows[-1][-1]) if rows else 0)
        if self.at > len(self.text):
            if not whole or not ends_in_stack:
                raise Error(f"cut off: line {self.number} has no newline; copy the file again")
        elif length and not whole and self.text[self.at:].strip():
            raise Error(f"cut off: line {self.number} is not whole; copy the file again")


def checked_facts(lines: list[str], layout: Layout) -> dict[str, str]:
    facts = dict(line[1:].strip().partition(" ")[::2] for line in lines)
    numbers = (*layout.numbers, *COVERAGE_FACTS * any(name in facts for name in COVERAGE_FACTS),
               *(name for name in facts if name.startswith("ram_")))
    for name in (*layout.texts, *numbers):
        if name not in facts:
            raise Error(f"the line '# {name}' is missing; copy the file again")
    for name in numbers:
        limit = {"time": MAX_TIME, "recorded_seconds": MAX_TIME >> 4,
                 "rows": MAX_ROWS}.get(name, MAX_NUMBER)
        if not re.fullmatch(r"\d{1,19}", facts[name]) or int(facts[name]) > limit:
            raise Error(f"'# {name}' is {facts[name][:40]!r}, not a number from 0 to {limit:,}")
    return facts


def checked_names(line: str, layout: Layout) -> list[str]:
    names = line.split("\t")
    if len(names) == 1:
        raise Error("the columns are not separated by tabs; send the file as an attachment")
    for name in layout.row._fields:
        if names.count(name) != 1 and (name in names or name not in layout.optional):
            raise Error(f"there must be one column {name!r}, not {names.count(name)}")
    return names


def converter(name: str, layout: Layout) -> Callable[[str], int | str]:
    """For the cells of one column; it raises ValueError with what the cell should be."""
    def choice(cell: str) -> int | str:
        if cell not in CHOICES[name]:
            raise ValueError(" or ".join(CHOICES[name]))
        return int(cell) if cell.isdigit() else cell

    def number(cell: str) -> int:
        if len(cell) > 20 or not cell.removeprefix("-").isdigit() or abs(int(cell)) > MAX_NUMBER:
            raise ValueError("a whole number of at most 63 bits")
        return int(cell)

    def listed(cell: str) -> str:
        if not LISTS[name].fullmatch(cell):
            raise ValueError("a list of ID:OBJECTS:BYTES")
        return cell

    if name in LISTS:
        return listed
    # A later module may know more kinds of holder.
    if name in CHOICES and (name, layout.name) != ("kind", "holders"):
        return choice
    if layout.row.__annotations__[name] is int:
        return number
    return str


class Column(dict[str, Any]):
    """Cell: value. Most cells repeat, and this checks and stores each of them once."""

    def __init__(self, name: str, convert: Callable[[str], int | str]) -> None:
        self.name = name
        self._convert = convert

    def __missing__(self, cell: str) -> int | str:
        try:
            value = self[cell] = self._convert(cell)
        except ValueError as expected:
            raise Error(f"{self.name} is {cell[:40]!r}, not {expected}") from None
        return value


def checked_stack(stack: str) -> str:
    if stack.count(";") >= MAX_FRAMES:
        raise ValueError(f"within the limit of {MAX_FRAMES} frames")
    return stack


class Table:
    """Parses any number of files of one layout."""

    def __init__(self, layout: Layout, stack_of: Callable[[str], str]) -> None:
        self._layout = layout
        self._columns = [Column(name, converter(name, layout)) for name in layout.row._fields[:-1]]
        self._columns.append(Column(layout.stack, lambda cell: checked_stack(stack_of(cell))))

    def parse(self, text: str) -> tuple[dict[str, str], list[Any], dict[str, str]]:
        """The facts, the rows, and the optional columns that the file lacks."""
        layout = self._layout
        lines = Cursor(text, layout)
        comments = []
        for line in lines:
            if line[0] != "#":
                break
            comments.append(line)
        else:
            raise Error("cut off before the column names; copy the file again")
        facts, names = checked_facts(comments, layout), checked_names(line, layout)
        missing = {name: cell for name, cell in layout.optional.items() if name not in names}
        pick = operator.itemgetter(*map([*names, *missing].index, layout.row._fields))
        promised = int(facts["rows"])

        found, make = [], layout.row._make
        for line in itertools.islice(lines, promised):
            if len(cells := line.split("\t")) != len(names):
                if len(cells) < len(names) and not lines.more_of_the_table():
                    break
                raise Error(f"line {lines.number} has {counted(len(cells), 'column')}, not "
                            f"{len(names)}; if mail wrapped it, send the file as an attachment")
            cells += missing.values()
            try:
                found.append(make(map(operator.getitem, self._columns, pick(cells))))
            except Error as error:
                raise Error(f"line {lines.number}: {error}") from None
        if len(found) < promised:
            raise Error(f"cut off: it has {counted(len(found), 'row')}, but says {promised:,}; "
                        "copy the file again")
        lines.check_end(facts, found, names[-1] == layout.stack)
        # Counters take new values in each snapshot of a long recording.
        for column in self._columns[:-1]:
            if len(column) > 2 * promised:
                column.clear()
        return facts, found, missing


class Parser:
    """A recording's `stack_of` turns numbers into stacks."""

    def __init__(self, stack_of: Callable[[str], str] = str) -> None:
        self._sites, self._survey = Table(SITES, stack_of), Table(SURVEY, stack_of)

    def sites(self, text: str) -> Snapshot:
        facts, rows, missing = self._sites.parse(text)
        migrate.upgrade(snapshot := Snapshot(facts, rows), missing)
        return snapshot

    def survey(self, text: str) -> Survey | None:
        """None for no text, and for the file of a module that has made no survey."""
        if not text:
            return None
        facts, rows, missing = self._survey.parse(text)
        migrate.upgrade_survey(survey := Survey(facts, rows), missing)
        return None if facts["survey"] == "none" else survey

    @staticmethod
    def holders(text: str) -> Holders | None:
        """None for no text, and for the file of a module whose last scan named none."""
        if not text:
            return None
        facts, rows, _ = Table(HOLDERS, str).parse(text)
        return None if facts["holders"] == "none" else Holders(facts, rows)


def head(text: str) -> Snapshot:
    """The facts alone, from the start of a sites.tsv."""
    comments = itertools.takewhile(lambda line: line[0] == "#", Cursor(text, SITES))
    return Snapshot(checked_facts(list(comments), SITES), [])


def without_sites(survey: Survey | None) -> Snapshot:
    if not survey:
        raise Error("it holds no survey; write 'survey' to the module's control file, "
                    "and save survey.tsv again")
    facts = dict.fromkeys(SITES.numbers, "0") | dict(
        kernel=survey.facts["kernel"], time=survey.facts["time"], state="unknown", scan="none",
        caveat_survey_only="This is a survey alone, so there are no sites.")
    return Snapshot(facts, [], survey=survey)


def parse(text: str) -> Snapshot:
    """A sites.tsv, a survey.tsv or both, and perhaps a holders.tsv, in any order."""
    header = HEADER.search(text, 0, MAX_LINE)
    first = header[1] if header else "sites"
    starts = {name: at + 1 for name in ("sites", "survey", "holders")
              if name != first and (at := text.find(f"\n# kallsites {name} ")) >= 0} | {first: 0}
    cuts = sorted([*starts.values(), len(text)])
    parser = Parser()

    def parsed(name: str) -> Any:
        if name not in starts:
            return None
        try:
            return getattr(parser, name)(text[starts[name]:cuts[cuts.index(starts[name]) + 1]])
        except Error as error:
            raise (error if name == first else Error(f"in its {name}.tsv: {error}")) from None

    if list(starts) == ["holders"]:
        raise Error("a holders.tsv says too little alone; join it to the sites.tsv and survey.tsv "
                    "of the same scan with cat")
    snapshot: Snapshot = parsed("sites") or without_sites(parsed("survey"))
    snapshot.survey = snapshot.survey or parsed("survey")
    snapshot.holders = parsed("holders")
    return snapshot
