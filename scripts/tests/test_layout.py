# SPDX-License-Identifier: GPL-2.0
"""The folders of the module use each other one way only, and know the kernel's structs."""

import graphlib
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from vm import kernels
from vm.kernels import ROOT

# From the bottom. A part may include those on earlier lines, and none on its own.
LAYERS = [{"tables"}, {"module/kallsites.h"}, {"module/kernel"}, {"module/stack"},
          {"module/record"}, {"module/survey"}, {"module/hooks", "module/scan"},
          {"module/control"}, {"debugfs"}, {"module/main.c"}]
LAYER = {part: number for number, parts in enumerate(LAYERS) for part in parts}
SOURCES = [path.relative_to(ROOT) for top in ("tables", "module", "debugfs")
           for path in (ROOT / top).rglob("*.[ch]") if not path.name.endswith(".mod.c")]
MEMBER = re.compile(r"(\w+)(?:\[\d*\])?(?: __attr.*)?; +/\* +(\d+) ")


def part_of(path):
    return "/".join(path.parts[:2 if path.parts[0] == "module" else 1])


def includes(path):
    for name in re.findall(r'^#include "(.*)"', (ROOT / path).read_text(), re.M):
        assert ".." not in name, path
        yield next(found for folder in (path.parent, Path(), Path("module"))
                   if (found := folder / name) in SOURCES)


def test_parts_include_only_those_below_them():
    upward = [(str(path), str(header)) for path in SOURCES for header in includes(path)
              if part_of(header) != part_of(path)
              and LAYER[part_of(header)] >= LAYER[part_of(path)]]
    assert upward == []


def test_reports_see_the_profile_only_through_a_snapshot():
    graph = {path: set(includes(path)) for path in SOURCES}
    reached = defaultdict(set)
    # This also fails if headers include each other in a circle.
    for path in graphlib.TopologicalSorter(graph).static_order():
        reached[path] = graph[path].union(*(reached[header] for header in graph[path]))
    profile = Path("module/record/profile.h")
    assert profile in reached[Path("module/control/snapshot.c")]
    assert [path for path in SOURCES if part_of(path) == "debugfs"
            and profile in reached[path]] == []


def test_no_folder_has_more_than_two_dozen_files():
    counts = Counter(path.parent for path in SOURCES if path.parts[0] == "module")
    assert max(counts.values()) <= 24, counts


@pytest.mark.matrix("5.10", "6.12-rt", "6.12-arm64", "7.x")
def test_the_offsets_in_slubs_structs_are_those_of_the_btf(vm):
    vm.load()
    guessed = {name.removeprefix("offset_of_"): offset for name, offset in vm.stats().items()
               if name.startswith("offset_of_")}
    vm.run("dd if=/sys/kernel/btf/vmlinux of=/share/btf bs=256k")

    def layout(struct):
        # Given several, pahole stops at one that the kernel lacks.
        return kernels.run("pahole", "-F", "btf", "-C", struct, vm.share / "btf")

    def members(struct):
        return {field: int(offset) for field, offset in MEMBER.findall(layout(struct))}

    true = {f"{struct}.{field}": offset for struct in {name.split(".")[0] for name in guessed}
            for field, offset in members(struct).items()}
    if vm.kernel.version < (5, 17):
        true |= {f"slab.{field}": offset for field, offset in members("page").items()}
    if inner := re.search(r"struct freelist_counters ; +/\* +(\d+)", layout("slab")):
        true |= {f"slab.{field}": int(inner[1]) + offset
                 for field, offset in members("freelist_counters").items()}
    # Sheaves came with 6.18, and took the place of the CPUs' own slabs in 7.0.
    absent = "sheaf" if vm.kernel.version < (7, 0) else "cpu"
    wanted = {name: offset for name, offset in guessed.items()
              if name in true or absent not in name}
    assert len(wanted) >= 13 and wanted == {name: true.get(name) for name in wanted}
