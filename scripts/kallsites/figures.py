# SPDX-License-Identifier: GPL-2.0
"""Which figures are known, so that no view shows a 0 for one that is not."""

from __future__ import annotations

from .sites import Entry, Site, Snapshot

OF_A_SCAN = ("lost_bytes", "lost_objects")


def known(snapshot: Snapshot, entry: Entry, field: str) -> int | None:
    """None for the rate of unsteady growth, leaks without a scan, and a group's history."""
    if field in OF_A_SCAN:
        if not (snapshot.scanned if isinstance(entry, Site)
                else snapshot.survey and snapshot.survey.judged(entry)):
            return None
    elif field == "bytes_per_hour" and not getattr(entry, "steady", 0):
        return None
    return getattr(entry, field, None)


def main_holder(entry: Entry) -> str:
    """Empty unless one has most of it. A site that is nearly all lost can have a `holder` too."""
    return entry.holder if 2 * entry.holder_bytes > entry.live_bytes else ""
