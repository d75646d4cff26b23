# SPDX-License-Identifier: GPL-2.0
"""Run KUnit code under user-mode Linux, with the kernel's own kunit.py.

kunit.py builds only what is in the kernel's tree, so the tables and their tests
are grafted into a hard-linked copy of it. As a command, this takes the
arguments of `kunit.py exec`.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import kernels
from .cache import CACHE, cached, locked, run
from .kernels import ROOT

SUITES = "kallsites-*"
BUILD = CACHE / "uml/build"
# User-mode Linux pays for each vmalloc page with a signal and a host mapping, which
# would swamp a benchmark. With blocks of up to 512 MiB, kvmalloc() needs none.
LARGE_BLOCKS = "--make_options=KCFLAGS=-DCONFIG_ARCH_FORCE_MAX_ORDER=17"


def kunit_py(tree: Path) -> list[str]:
    return [sys.executable, "-B", str(tree / "tools/testing/kunit/kunit.py")]


def copy_source(path: Path) -> None:
    run("cp", "-alfT", kernels.source(), path / "tree")
    # A Kbuild file takes precedence, so no file of the original is written to.
    (path / "tree/lib/kunit/Kbuild").write_text(
        "include $(src)/Makefile\nobj-y += kallsites/kunit/\n")


@contextmanager
def grafted() -> Iterator[list[str]]:
    """Build the kernel, and hold it while the caller boots it. Yields `kunit.py exec`."""
    path = cached("uml", copy_source)
    graft = path / "tree/lib/kunit/kallsites"
    tool = kunit_py(path / "tree")
    options = [f"--build_dir={BUILD}", f"--kunitconfig={graft}/kunit"]
    with locked("uml"):
        if graft.exists():
            shutil.rmtree(graft)
        for part in ("tables", "module/kernel", "module/stack", "kunit"):
            shutil.copytree(ROOT / part, graft / part, copy_function=shutil.copy)
        run(*tool, "build", LARGE_BLOCKS, *options)
        yield [*tool, "exec", *options]


if __name__ == "__main__":
    with grafted() as execute:
        sys.exit(subprocess.call([*execute, *(sys.argv[1:] or [SUITES])]))
