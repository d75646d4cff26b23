# SPDX-License-Identifier: GPL-2.0
"""Build the module and the test modules for a kernel, outside the sources."""

import sys
from pathlib import Path

from . import kernels
from .cache import run
from .kernels import ROOT, Kernel

SOURCES = ["Kbuild", "module", "tables", "debugfs", "kunit"]


def mirror(into: Path) -> None:
    """Kbuild writes beside the sources, so give it a tree of links."""
    into.mkdir(parents=True, exist_ok=True)
    run("find", into, "-xtype", "l", "-delete")
    run("cp", "-rsf", *(ROOT / s for s in SOURCES), into)


def make(kernel: Kernel, into: Path, *flags: str) -> str:
    mirror(into)
    return run("make", "-C", kernel.headers, f"M={into}",
               *kernels.make_flags(kernel.arch), *kernel.flags, "KALLSITES_TESTS=1",
               *flags, "modules")


def modules(kernel: Kernel) -> Path:
    """The directory that holds kallsites.ko, with test modules in kunit/."""
    into = ROOT / "build" / kernel.name
    make(kernel, into, "KCFLAGS=-Werror")
    return into


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(modules(kernels.get(name)) / "kallsites.ko")
