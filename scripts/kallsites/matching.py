# SPDX-License-Identifier: GPL-2.0
"""Which groups of two surveys are the same memory.

The likely function tells best, but a survey knows it only if a look-alike was
allocated after the load. A group whose function is not in both surveys goes by
its looks, and joins a function if all groups with those looks agree on one.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from . import frames
from .survey import Group

Key = tuple[str, ...]


class Match(NamedTuple):
    before: list[Group]
    after: list[Group]

    def example(self) -> Group:
        """Of those of which most is known, the one whose stack changed most."""
        def stack(group: Group) -> Key:
            return tuple(map(frames.function, group.shown_frames))

        change: Counter[Key] = Counter()
        for sign, groups in ((-1, self.before), (1, self.after)):
            for group in groups:
                change[stack(group)] += sign * group.bytes
        return max(self.after + self.before,
                   key=lambda g: (bool(g.likely_function), abs(change[stack(g)])))


def matches(before: list[Group], after: list[Group]) -> Iterator[Match]:
    earlier, later = ({g.by_function for g in groups if g.likely_function}
                      for groups in (before, after))
    shared = earlier & later
    functions: dict[Key, set[Key]] = defaultdict(set)
    for group in before + after:
        if group.by_function in shared:
            functions[group.by_looks].add(group.by_function)

    def key(group: Group) -> Key:
        if group.by_function in shared:
            return group.by_function
        known = functions[group.by_looks]
        return min(known) if len(known) == 1 else group.by_looks

    found: dict[Key, Match] = defaultdict(lambda: Match([], []))
    for side, groups in enumerate((before, after)):
        for group in groups:
            found[key(group)][side].append(group)
    return iter(found.values())
