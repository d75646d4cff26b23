# SPDX-License-Identifier: GPL-2.0
"""The instructions that each tool adds to an operation of each workload."""

import json
from statistics import geometric_mean, median

from vm.kernels import Kernel

from . import markdown, workloads
from .rig import RESULTS, Rig, progress
from .tools import NONE, TOOLS, Tool
from .workloads import Workload

PASSES = 5
PEER_SHORTENING = 2
# Kept like a tool's figures: the allocations of one operation.
ALLOCATIONS = "allocations"
# Title, numerator and denominator.
RATIOS = [("memleak / kallsites", "memleak", "kallsites"), ("sampled / floor", "sampled", "floor"),
          ("kallsites / allocation", "kallsites", ALLOCATIONS)]


class Figures:
    """Instructions by tool and workload: all of them for "none", else the added ones."""

    def __init__(self, kernel: Kernel) -> None:
        self.path = RESULTS / f"overhead-{kernel.release}.json"
        self.costs: dict[str, dict[str, float]] = \
            json.loads(self.path.read_text()) if self.path.exists() else {}
        self.new: set[tuple[str, str]] = set()

    def record(self, tool: str, passes: list[dict[str, float]]) -> None:
        for name in passes[0]:
            total = median(totals[name] for totals in passes)
            base = 0 if tool in (NONE.name, ALLOCATIONS) else self.costs[NONE.name][name]
            self.costs.setdefault(tool, {})[name] = round(total - base, 1)
            self.new.add((tool, name))
        self.path.write_text(json.dumps(self.costs, indent=1) + "\n")

    def cost(self, tool: str, name: str) -> float | None:
        return self.costs.get(tool, {}).get(name)

    def ratio(self, above: str, below: str, name: str) -> float | None:
        """None if a figure is missing, or so small that noise made it negative."""
        top, bottom = self.cost(above, name) or 0, self.cost(below, name) or 0
        return top / bottom if top > 0 and bottom > 0 else None

    def mark(self, tools: list[str], names: list[str]) -> str:
        return "" if all((t, n) in self.new for t in tools for n in names) else "†"


def measure(rig: Rig, tool: Tool, chosen: list[Workload]) -> dict[str, float]:
    """A warm-up, an empty round to price the clock, then the round that counts."""
    counts = [max(w.count // PEER_SHORTENING, 1) if tool.peer else w.count for w in chosen]
    work = "\n".join(w.command(max(n // 4, 1), 0, n) for w, n in zip(chosen, counts))
    lines = rig.run(tool.around(work)).splitlines()
    totals = {}
    for workload, count, line in zip(chosen, counts, lines, strict=True):
        _, empty, full = map(int, line.split())
        totals[workload.name] = (full - empty) / count
    return totals


def count_allocations(rig: Rig, chosen: list[Workload]) -> dict[str, float]:
    def walks(workload: Workload, count: int) -> int:
        before = rig.stats()["walks"]
        rig.run(workload.command(count))
        return rig.stats()["walks"] - before

    rig.run(TOOLS["kallsites"].attach)
    counts = {w.name: (walks(w, w.count) - walks(w, 0)) / w.count for w in chosen}
    rig.run(TOOLS["kallsites"].detach)
    return counts


def show(kernel: Kernel, figures: Figures, chosen: list[Workload]) -> None:
    def cost_cell(tool: str, name: str) -> str:
        cost = figures.cost(tool, name)
        return "" if cost is None else f"{cost:,.0f}{figures.mark([tool], [name])}"

    def ratio_cells(names: list[str]) -> list[str]:
        cells = []
        for _, above, below in RATIOS:
            ratios = [r for name in names if (r := figures.ratio(above, below, name))]
            cells.append(f"{geometric_mean(ratios):.1f}{figures.mark([above, below], names)}"
                         if len(ratios) == len(names) else "")
        return cells

    tools = [tool for tool in TOOLS.values() if tool.name in figures.costs]
    rows = [[w.name + (" (not tuned on)" if w.group == "fresh" else ""),
             *(cost_cell(tool.name, w.name) for tool in tools), *ratio_cells([w.name])]
            for w in chosen]
    groups = {w.group: [v.name for v in chosen if v.group == w.group] for w in chosen}
    if len(groups) > 1:
        groups["all"] = [w.name for w in chosen]
    rows += [[f"geometric mean, {group}", *[""] * len(tools), *ratio_cells(names)]
             for group, names in groups.items()]
    earlier = " † is from an earlier run." if any("†" in c for row in rows for c in row) else ""
    markdown.table(f"Guest instructions per operation on {kernel.release}: the whole cost with "
                   f"no tool, then what each tool adds.{earlier}",
                   ["Workload", *(t.title for t in tools), *(r[0] for r in RATIOS)], rows)


def run(kernel: Kernel, tools: list[Tool], chosen: list[Workload]) -> None:
    figures = Figures(kernel)
    tools = list(dict.fromkeys([NONE, *tools]))
    light = [tool for tool in tools if not tool.peer]
    for cmdline in dict.fromkeys(tool.cmdline for tool in tools):
        with Rig(kernel, cmdline=cmdline) as rig:
            workloads.install(rig, chosen)
            if not cmdline:
                # The allocators' state moves a cost by about 1%, which is as much as the
                # floor adds. Taking turns lets every tool meet a spread of states.
                progress(f"{kernel.name}: {', '.join(tool.title for tool in light)}")
                turns = [[measure(rig, tool, chosen) for tool in light] for _ in range(PASSES)]
                for tool, *passes in zip(light, *turns):
                    figures.record(tool.name, passes)
                if TOOLS["kallsites"] in light:
                    figures.record(ALLOCATIONS, [count_allocations(rig, chosen)])
            for tool in tools:
                if tool.peer and tool.cmdline == cmdline:
                    progress(f"{kernel.name}: {tool.title}")
                    figures.record(tool.name, [measure(rig, tool, chosen)])
    show(kernel, figures, chosen)
