# SPDX-License-Identifier: GPL-2.0
"""Fills in the facts and columns that earlier modules did not write."""

import functools
import re
from collections.abc import Collection, Iterator

from . import frames
from .sites import Site, Snapshot
from .survey import Survey
from .text import counted

# Column: the cell of a file that lacks it.
ADDED = {"cache_title": "", "steady": "0", "thinned": "0", "missed_frees": "0", "cut_short": "",
         "held_bytes": "0", "linked_objects": "0", "lost_under": "", "holder": "",
         "holder_bytes": "0", "path": "", "pool": "", "taken": "", "unreferenced_objects": "0",
         "unreferenced_bytes": "0", "page_table_bytes": "0",
         "orphaned_bytes": "0", "title": "", "allocated_bytes": "0"}
ADDED_TO_SURVEY = {"held_bytes": "0", "holder": "", "holder_bytes": "0", "path": "",
                   "likely_title": ""}
WRAPPER = re.compile(r"(alloc|dup|asprintf)(?![a-z])")


@functools.lru_cache(maxsize=1 << 17)
def title(stack: str) -> str:
    """By names alone, where the module also compares a site with its siblings."""
    functions = stack.split(";")
    for text, caller in zip(functions, functions[1:]):
        frame = frames.parse(text)
        leaves_module = frame.module not in ("", frames.parse(caller).module)
        if leaves_module or not WRAPPER.search(frame.symbol):
            return frames.function(text)
    return frames.function(functions[-1])


def caveats(snapshot: Snapshot) -> Iterator[tuple[str, str]]:
    if dropped := snapshot.number("dropped"):
        yield "dropped", f"Incomplete: {counted(dropped, 'allocation')} could not be recorded."
    if missed := snapshot.number("missed_frees"):
        yield "missed_frees", f"Inexact: {counted(missed, 'free')} went unseen."
    if snapshot.number("estimated"):
        yield "sampled", "These figures are estimates from sampling."
    if filters := ", ".join(map("=".join, snapshot.filters().items())):
        yield "filtered", f"Only allocations that match {filters} are recorded."
    if snapshot.facts["state"] == "stopped":
        yield "stopped", "Recording is stopped."
    elif snapshot.facts.get("gaps") == "1" and not filters:
        yield "gaps", "Recording was stopped or filtered for a time."


def upgrade(snapshot: Snapshot, missing: Collection[str]) -> None:
    """`missing` are the columns of ADDED that the file lacks."""
    if "title" in missing:
        snapshot.sites[:] = (site._replace(title=title(site.stack)) for site in snapshot.sites)
    if "cache_title" not in missing:
        return
    if not snapshot.caveats():
        snapshot.facts |= {f"caveat_{name}": sentence for name, sentence in caveats(snapshot)}
    slots = {s.cache: f"-{s.live_bytes // s.live_objects}" for s in snapshot.sites
             if s.merged and s.live_objects > 0 and not s.estimated}

    def upgraded(site: Site) -> Site:
        return site._replace(
            cache_title="merged" + slots.get(site.cache, "") if site.merged else site.cache,
            held_bytes=max(site.live_bytes - site.lost_bytes, 0) if site.retainers else 0)

    snapshot.sites[:] = map(upgraded, snapshot.sites)


def upgrade_survey(survey: Survey, missing: Collection[str]) -> None:
    if "likely_title" in missing:
        survey.groups[:] = (g._replace(likely_title=title(g.stack)) for g in survey.groups)
