# SPDX-License-Identifier: GPL-2.0
"""What a survey costs for each page in use, and for each object that is older than the load."""

from vm.kernels import Kernel

from . import markdown
from .rig import FILES, Rig, progress
from .scan import SCAN, plant

SURVEY = f"echo survey >{FILES}/control"
PAGES = 200_000


def cost(rig: Rig, command: str = SURVEY, max_memory: str = "512M", sampled: bool = False) -> int:
    """Of one command, just after a load."""
    rig.run(f"insmod /tmp/kallsites.ko max_memory={max_memory}; sleep 2")
    instructions = rig.instructions(command)
    facts = rig.run(f"head {FILES}/survey.tsv; rmmod kallsites")
    if f"# estimated {sampled:d}" not in facts:
        raise RuntimeError(f"the survey was not as expected:\n{facts}")
    return instructions


def growth(kernel: Kernel) -> None:
    rows: list[list[str | float]] = []

    def add(title: str, instructions: int, base: int, count: int) -> None:
        rows.append([title, instructions / 1e6, (instructions - base) / count if count else "-"])
        progress(f"{kernel.name}: {rows[-1]}")

    with Rig(kernel) as rig:
        insmod = f"insmod {rig.built}/kunit/kallsites_planted.ko\n"
        rig.run(insmod)
        idle, idle_scan = cost(rig), cost(rig, SCAN)
        add("Nothing added", idle, 0, 0)
        rig.run(f"dd if=/dev/zero of=/tmp/pages bs=4k count={PAGES}")
        add(f"{PAGES:,} pages of tmpfs", cost(rig), idle, PAGES)
        rig.run("rm /tmp/pages\n" + plant("request", 200_000))
        add("200,000 objects of 2 KiB", cost(rig), idle, 200_000)
        rig.run(f"rmmod kallsites_planted\n{insmod}{plant('ticket', 1_000_000)}")
        add("1,000,000 objects of 64 bytes", cost(rig), idle, 1_000_000)
        add("The same, with `scan`", cost(rig, SCAN), idle_scan, 1_000_000)
        rig.run(plant("ticket", 9_000_000))
        add("10,000,000 objects of 64 bytes", cost(rig), idle, 10_000_000)
        add("The same, sampled with `max_memory=16M`", cost(rig, SURVEY, "16M", True), 0, 0)
        rig.run(plant("ticket", 10_000_000))
        add("20,000,000 objects of 64 bytes, sampled", cost(rig, sampled=True), 0, 0)
    markdown.table(f"One `survey` on {kernel.release} with 2 GiB of RAM.",
                   ["In memory", "Million instructions", "For each page or object"], rows)
