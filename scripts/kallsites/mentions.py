# SPDX-License-Identifier: GPL-2.0
"""What a step of a path, a retainer or a holder's name refers to, so that views can follow it."""

from __future__ import annotations

import re
from typing import Union

from .holders import Holder, Part
from .sites import Entry, Site, Snapshot
from .survey import Group

Target = Union[Site, Group, Holder]
# A retainer is "site 7", and a step is "FUNCTION (site 7)".
NUMBERED = re.compile(r"((?:site|group) \d+)|.* \(((?:site|group) \d+)\)")


def name(target: Target) -> str:
    if isinstance(target, Holder):
        return target.holder
    return f"{'site' if isinstance(target, Site) else 'group'} {target.id}"


class Mentions:
    def __init__(self, snapshot: Snapshot) -> None:
        # A survey after the scan has numbered its groups anew.
        groups = snapshot.groups if snapshot.survey and snapshot.survey.scanned else []
        self._entries: dict[str, Entry] = {name(site): site for site in snapshot.sites}
        self._entries.update((name(group), group) for group in groups)
        self.holders = snapshot.holders.rows if snapshot.holders else []
        self._holders = {holder.holder: holder for holder in reversed(self.holders)}

    def find(self, text: str) -> Target | None:
        """None for what has no row, such as "fd 3"."""
        numbered = NUMBERED.fullmatch(text)
        if text in self._holders or not numbered:
            return self._holders.get(text)
        return self._entries.get(numbered[1] or numbered[2])

    def label(self, text: str) -> str:
        """With the title that the site or group has in every view."""
        target = self.find(text)
        if not target or isinstance(target, Holder):
            return text
        inferred = ", inferred" * isinstance(target, Group)
        return f"{target.title} ({name(target)}, {target.what}{inferred})"

    @staticmethod
    def parts(holder: Holder) -> dict[str, Part]:
        """Its shares, the largest first, by a mention of each."""
        return {f"{'group' if part.is_group else 'site'} {part.id}": part
                for part in sorted(holder.shares, key=lambda part: -part.bytes)}
