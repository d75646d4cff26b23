# SPDX-License-Identifier: GPL-2.0
"""A verdict as text: the answer on the first screen, and the evidence below it."""

import re
import textwrap
from collections.abc import Callable, Iterator

from .diff import describe
from .lines import Lines
from .sites import Entry, Site, Snapshot
from .text import about, counted, size
from .verdict import Finding, Verdict

ROWS, COLUMNS = 24, 80
ON_SCREEN = 3
# For each finding.
STACKS = 3
FRAMES = 16
# A figure with its unit, a number with its noun, and a command.
UNBROKEN = re.compile(r"\d ([KMGT]iB|B|s)\b|\b(PID|fd|site|group) \d|(?<!\w)'[^']{1,40}'")


def wrapped(text: str, first: str = "") -> list[str]:
    """A name is broken only if it is longer than a line."""
    rows = textwrap.wrap(UNBROKEN.sub(lambda found: found[0].replace(" ", "\0"), text), COLUMNS,
                         initial_indent=first, subsequent_indent=" " * len(first),
                         break_on_hyphens=False)
    return [row.replace("\0", " ") for row in rows]


def labelled(number: int, finding: Finding) -> list[str]:
    return [*wrapped(f"{finding.summary}.", f"{number}. "),
            *(row for label, sentence in finding.sentences.items()
              for row in wrapped(sentence, f"   {label + ':':8}"))]


def paragraph(number: int, finding: Finding) -> list[str]:
    return wrapped(" ".join([f"{finding.summary}.", *finding.sentences.values()]), f"{number}. ")


def layouts(verdict: Verdict) -> Iterator[tuple[int, list[str]]]:
    """Ever tighter first screens, each with the number of findings that it has in full."""
    head = [*wrapped(verdict.headline), *wrapped(verdict.memory)]
    forms: list[tuple[Callable[[int, Finding], list[str]], list[str]]] = [
        (labelled, [""]), (paragraph, [""]), (paragraph, [])]
    for count in range(min(len(verdict.findings), ON_SCREEN), -1, -1):
        rest = len(verdict.findings) - count
        for form, gap in forms:
            body = [row for number, finding in enumerate(verdict.findings[:count], 1)
                    for row in gap + form(number, finding)]
            body += [f"{counted(rest, 'more finding')} below."] * bool(rest)
            for told in range(len(verdict.not_covered), 0, -1):
                tail = " ".join(verdict.not_covered[:told]
                                + ["More below."] * (told < len(verdict.not_covered)))
                yield count, [*head, *body, *gap, *wrapped(f"Not covered: {tail}")]


def evidence(finding: Finding, snapshot: Snapshot, lines: Lines) -> Iterator[str]:
    if finding.path:
        yield from wrapped(" > ".join(finding.path), "   Path:   ")
    if finding.holders[1:]:
        more = f", and {len(finding.holders) - 5:,} more" * bool(finding.holders[5:])
        yield from wrapped(", ".join(finding.holders[:5]) + more, "   Each:   ")
    if finding.older_bytes and finding.parts:
        yield ""
        yield f"   {size(finding.older_bytes)} in pages from before the load, which have no stack"
    entries: list[Entry] = [*snapshot.sites, *snapshot.groups]
    known = {(not isinstance(entry, Site), entry.id): entry for entry in entries}
    # A part that is under a hundredth is worth showing only for a stack that was recorded.
    parts = [part for part in finding.parts[:STACKS]
             if 100 * part.bytes >= finding.bytes or not part.is_group]
    shown = [known[part.is_group, part.id] for part in parts]
    printed = set()
    for part, entry, stack in zip(parts, shown, lines.stacks(snapshot, shown)):
        name = f"site {entry.id}" if isinstance(entry, Site) else f"group {entry.id} (inferred)"
        yield ""
        yield (f"   {about(entry.estimated)}{size(part.bytes)} in "
               f"{counted(part.objects, 'object')} of {entry.what}: {name}")
        if entry.stack in printed:
            rows = ["the same stack" if isinstance(entry, Site) else "likely a stack above"]
        else:
            stack = stack[:FRAMES] + ["..."] * bool(stack[FRAMES:])
            rows = stack if isinstance(entry, Site) else entry.details(stack)
        if not entry.stack:
            if part.title != entry.title:
                rows = [f"{part.title}, whose new objects are of this kind"]
            rows = [piece[5:] for row in rows for piece in wrapped(row, " " * 5)]
        printed |= {entry.stack} - {""}
        yield from (f"     {row}" for row in rows)
    if rest := [part for part in finding.parts if part not in parts]:
        yield ""
        yield (f"   {size(sum(part.bytes for part in rest))} is in "
               f"{counted(len(rest), 'smaller part')}; --json lists them.")


def render(verdict: Verdict, snapshot: Snapshot, lines: Lines) -> str:
    """`snapshot` is the last of those that were judged."""
    screens = list(layouts(verdict))
    count, rows = next((screen for screen in screens if len(screen[1]) <= ROWS), screens[-1])
    told = "More below." not in " ".join(rows)
    rows = [*rows, "", *wrapped(f"Of {describe(snapshot)}.")]
    for number, finding in enumerate(verdict.findings, 1):
        below = list(evidence(finding, snapshot, lines))
        if number > count:
            rows += ["", *labelled(number, finding), *below]
        elif below:
            rows += ["", f"Evidence for {number}:", *below]
    if not told:
        rows += ["", "Not covered:",
                 *(row for text in verdict.not_covered for row in wrapped(text, " - "))]
    return "".join(f"{row}\n" for row in rows)
