# SPDX-License-Identifier: GPL-2.0
"""Sorts what a run left into leaks, caches and suppressed leaks, and prints them."""

from collections.abc import Iterable

from . import evidence, frames
from .evidence import Delta
from .lines import Lines
from .mentions import Mentions
from .sites import Snapshot
from .suppressions import Rule
from .text import about, counted, note, size

SHOWN = 20
REST = "load kallsites before the run, and its sites.tsv keeps them all"
REPEAT = "--repeat 3 shows whether they grow"


def objects_of(delta: Delta) -> int:
    return max(delta.lost, delta.rise("live_objects") * (delta.stayed or bool(delta.orphaned)),
               delta.rise("unreferenced_objects") * bool(delta.unreferenced))


def bytes_of(delta: Delta) -> int:
    return max(delta.rise("lost_bytes"), delta.rise("live_bytes") * delta.stayed, delta.orphaned,
               delta.unreferenced)


def amount(deltas: list[Delta]) -> str:
    mark = about(any(delta.estimated for delta in deltas))
    return (f"{mark}{counted(sum(map(objects_of, deltas)), 'object')} at "
            f"{counted(len(deltas), 'site')}, {mark}{size(sum(map(bytes_of, deltas)), '+')}")


def by_id(deltas: Iterable[Delta]) -> dict[int, Delta]:
    return {site.id: delta for delta in deltas for site in delta.after}


class Findings:
    def __init__(self, before: Snapshot, after: Snapshot, left: list[Delta], module: str,
                 rounds: int, rules: list[Rule]) -> None:
        self.after, self.module, self.rounds = after, module, rounds
        holders = evidence.Holders(module, after.sites)
        self.caches = holders.one_time_caches(left)
        suspects = sorted((d for d in left if d not in self.caches), key=bytes_of, reverse=True)
        self.unused = [rule for rule in rules if not any(rule.matches(d.site) for d in suspects)]
        named = by_id(d for d in suspects if any(rule.matches(d.site) for rule in rules)).keys()
        self.leaks: list[Delta] = []
        self.suppressed: list[Delta] = []
        # Those that the books may have made up, each with the reason.
        self.unsure: list[tuple[Delta, str]] = []
        for delta in suspects:
            if delta.site.id in named or delta.lost and delta.roots and delta.roots <= named:
                self.suppressed.append(delta)
            elif reason := self.doubt(before, delta):
                self.unsure.append((delta, reason))
            else:
                self.leaks.append(delta)
        # What other code holds, when nothing shows whether it is a cache or a leak.
        self.undecided: list[Delta] = []
        if not rounds and not any(holders.show_a_leak(d, after.scanned) for d in self.leaks):
            self.undecided, self.leaks = self.leaks, []

    @staticmethod
    def doubt(before: Snapshot, delta: Delta) -> str:
        if delta.is_noise("lost_objects" if delta.lost else "live_objects"):
            return "its figures are estimates; raise max_memory with --set"
        if not (delta.lost or delta.orphaned or delta.stayed):
            return f"a device may know the pages to which no reference was found; {REPEAT}"
        if not delta.lost and delta.rise("missed_frees") > 0:
            return "some of its frees went unseen"
        if before.facts["scan"].startswith("inconclusive") and delta.lost \
                and delta.now("lost_objects") <= delta.was("live_objects"):
            return f"before the run, {before.coverage()}"
        return ""

    @property
    def doubts(self) -> list[str]:
        found = [f"{d.site.title} may leak, but {reason}" for d, reason in self.unsure[:3]]
        if self.undecided:
            found.append(f"other code still holds {amount(self.undecided)}, which may be its "
                         f"caches; {REPEAT}")
        return list(dict.fromkeys(found))

    def may_be_caches(self) -> bool:
        """Not what is lost, nor what a module that has gone allocated itself."""
        return not self.rounds and not any(
            d.lost or d.orphaned or frames.parse(d.site.frames[0]).unloaded
            and not evidence.inner_functions(d.site, self.module) for d in self.leaks)

    def excused(self) -> list[str]:
        return [f"{amount(deltas)}, {how}" for deltas, how in (
            (self.caches, "kept as one-time caches"), (self.suppressed, "suppressed")) if deltas]

    def summary(self) -> str:
        return "; ".join([amount(self.leaks), *self.excused()])

    def families(self) -> list[list[Delta]]:
        """Each leak, followed by those whose lost objects all hang from lost objects of its."""
        heads = by_id(d for d in self.leaks if not (d.lost and d.roots))
        found = {delta.site.id: [delta] for delta in heads.values()}
        for delta in self.leaks:
            if delta.site.id not in heads:
                roots = [heads[root] for root in sorted(delta.roots) if root in heads]
                found.setdefault(max(roots, key=bytes_of, default=delta).site.id, []).append(delta)
        return sorted(found.values(), key=lambda family: -sum(map(bytes_of, family)))

    def show(self, lines: Lines) -> None:
        sites = {f"site {site.id}": site for site in self.after.sites}
        mentions = Mentions(self.after)

        def state(delta: Delta) -> str:
            if delta.lost:
                return f"{about(delta.estimated)}{delta.lost:,} unreachable"
            if delta.orphaned:
                return f"{about(delta.estimated)}{size(delta.orphaned)} orphaned"
            if delta.unreferenced and not delta.holders:
                return "no reference found"
            names = [f"{name} ({sites[name].title})" if name in sites else name
                     for name in delta.holders]
            if not names:
                return "still allocated"
            return f"held by {', '.join(names)}" + ", linked" * bool(delta.now("linked_objects"))

        def section(title: str, families: list[list[Delta]]) -> None:
            shown = [(delta, bool(rank)) for family in families
                     for rank, delta in enumerate(family)]
            if not shown:
                return
            print(title)
            stacks = lines.stacks(self.after, [delta.site for delta, _ in shown[:SHOWN]])
            for (delta, hangs), stack in zip(shown, stacks):
                indent, mark = "    " * hangs, about(delta.estimated)
                print(f"\n{indent}{'and under it ' * hangs}{mark}{size(bytes_of(delta), '+')} in "
                      f"{mark}{counted(objects_of(delta), 'object', '+')} of {delta.site.what} "
                      f"at site {delta.site.id}, {state(delta)}")
                print("".join(f"{indent}    {row}\n" for row in stack), end="")
                # The module may be gone by the time this is read, so each step is named.
                steps = max(delta.after, key=lambda site: site.holder_bytes).steps
                for rank, step in enumerate(() if delta.lost else steps):
                    print(f"{indent}  {'    >' if rank else 'path:'} {mentions.label(step)}")
            print(f"\nand {counted(len(shown) - SHOWN, 'more site')}; {REST}\n"
                  if shown[SHOWN:] else "")

        section(f"Left behind by {self.module or 'the command'}"
                + (f" over {self.rounds} rounds:" if self.rounds else ":"), self.families())
        section("Undecided:", [[d] for d in self.undecided] + [[d] for d, _ in self.unsure])
        section("One-time caches of other code, which are not leaks:", [[d] for d in self.caches])
        for rule in self.unused:
            note(f"{rule.place}: this suppression matched nothing")
