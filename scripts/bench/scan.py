# SPDX-License-Identifier: GPL-2.0
"""What a scan costs as objects grow in number, and how it compares with kmemleak's."""

import re

from vm import kernels
from vm.kernels import Kernel

from . import markdown
from .rig import FILES, Rig, progress

SCAN = f"echo scan >{FILES}/control"
KMEMLEAK = "/sys/kernel/debug/kmemleak"
EACH = 100
# The planted module's requests, and the functions that allocate what each one loses.
LEAKS = {"plain": ["plain"], "cycle": ["cycle", "cycle"], "front": ["front", "behind"],
         "area": ["area", "behind_area"], "percpu": ["percpu"], "orphan": ["orphan"]}


def plant(name: str, count: int) -> str:
    return f"echo {name} {count} >/sys/module/kallsites_planted/parameters/run\n"


def start(rig: Rig) -> None:
    """Plant the leaks. The module is then loaded again, for what it is to hold."""
    insmod = f"insmod {rig.built}/kunit/kallsites_planted.ko\n"
    rig.run("insmod /tmp/kallsites.ko\n" + insmod +
            "".join(plant(name, EACH) for name in LEAKS) + "rmmod kallsites_planted\n" + insmod)


def lost(rig: Rig) -> int:
    """Objects that the last scan found lost, of those planted."""
    leaks = rig.run(f"echo 0 >/sys/module/kallsites/parameters/listed; cat {FILES}/leaks")
    found = re.findall(r"in (\d+) lost object.*\n.*\n    planted_", leaks)
    return sum(map(int, found))


def growth(kernel: Kernel) -> None:
    rows: list[list[str | float]] = []
    with Rig(kernel) as rig:
        start(rig)
        held = 0
        for total in (0, 100_000, 300_000, 1_000_000):
            progress(f"{kernel.name}: scan of {total:,} objects")
            rig.run(plant("list", total - held) + "sleep 5")
            held = total
            cost = rig.instructions(SCAN)
            stats = rig.stats()
            rows.append([f"{total:,}", cost / 1e6, stats["scan_passes"], lost(rig)])
    markdown.table(f"One `scan` on {kernel.release} with 2 GiB of RAM and "
                   f"{EACH * sum(map(len, LEAKS.values()))} planted leaks.",
                   ["Objects in a list", "Million instructions", "Passes", "Leaks found"], rows)


def against_kmemleak() -> None:
    """kmemleak reports an object at the second scan that finds it unchanged."""
    rows: list[list[str | float]] = []
    with Rig(kernels.get("debug"), cmdline="kmemleak=on") as rig:
        start(rig)
        for held in (0, 100_000):
            progress(f"debug: kmemleak and kallsites with {held:,} objects")
            rig.run(plant("list", held) + "sleep 6")
            first, second = (rig.instructions(f"echo scan >{KMEMLEAK}") for _ in range(2))
            reports = rig.run(f"cat {KMEMLEAK}").split("unreferenced object")
            # It cannot name the frames of an unloaded module, but it names their caller.
            theirs = sum("param_attr_store" in report for report in reports)
            ours = rig.instructions(SCAN)
            rows.append([f"{held:,}", theirs, lost(rig), (first + second) / 1e6,
                         ours / 1e6, f"{ours / (first + second):.2f}"])
        rig.run("rmmod kallsites")
    markdown.table(f"The debug kernel with {EACH * sum(map(len, LEAKS.values()))} planted leaks. "
                   "Costs are millions of instructions.",
                   ["Objects in a list", "kmemleak finds", "kallsites finds",
                    "kmemleak, two scans", "kallsites, one `scan`", "Ratio"], rows)
