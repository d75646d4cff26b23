# SPDX-License-Identifier: GPL-2.0
"""kmod's programs, and what they say of a kallsites.ko."""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path

from . import Error, distribution


def run(program: str, *arguments: str | Path) -> tuple[int, str]:
    """The exit status, and all output on one line."""
    # Debian leaves these folders out of a user's PATH, and cron out of root's.
    found = shutil.which(program, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"]))
    if not found:
        raise Error(f"{program} is missing; {distribution.install('kmod')}")
    done = subprocess.run([found, *arguments], text=True, errors="replace",
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return done.returncode, " ".join(done.stdout.split())


def field(ko: Path | None, name: str) -> str:
    """Of this file, or else of the installed module. Empty if there is no such field or module."""
    failed, said = run("modinfo", "-F", name, ko.absolute() if ko else "kallsites")
    return "" if failed else said
