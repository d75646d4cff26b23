# SPDX-License-Identifier: GPL-2.0
"""The sizes of the running kernel's variables."""

from __future__ import annotations

import bisect
import functools
import re
from pathlib import Path

KALLSYMS = Path("/proc/kallsyms")


class Variables:
    """Reads /proc/kallsyms once, when it is first needed."""

    @functools.cached_property
    def _text(self) -> str:
        return KALLSYMS.read_text(errors="replace")

    @functools.cached_property
    def _addresses(self) -> list[str]:
        """All have the same number of digits, so they sort as text."""
        return sorted(re.findall(r"(?m)^\w+", self._text))

    def size(self, name: str) -> int | None:
        """At most this many bytes: the distance to the next symbol, for the largest of that name.

        `name` is as a retainer has it. None if there is no such symbol, or addresses are hidden.
        """
        sizes = []
        for match in re.finditer(re.escape(" " + name.replace(" [", "\t[") + "\n"), self._text):
            line = self._text.rfind("\n", 0, match.start()) + 1
            start = self._text[line:match.start()].partition(" ")[0]
            if (end := bisect.bisect(self._addresses, start)) == len(self._addresses):
                return None
            sizes.append(int(self._addresses[end], 16) - int(start, 16))
        return max(sizes, default=None)
