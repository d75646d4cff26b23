# SPDX-License-Identifier: GPL-2.0
"""The kernels that the module builds for. A test holds this to module/kernel/compat.h."""

from __future__ import annotations

import re
from collections.abc import Collection

OLDEST, NEWEST = (5, 10), (7, 3)
MACHINES = "x86_64", "aarch64"
# Any one option of each entry will do.
NEEDED = [("SLUB",), ("TRACEPOINTS",), ("DYNAMIC_FTRACE",),
          ("DYNAMIC_FTRACE_WITH_ARGS", "DYNAMIC_FTRACE_WITH_REGS"),
          ("KPROBES",), ("KRETPROBES",), ("DEBUG_FS",)]
FORBIDDEN = ["SLUB_TINY"]


def version(release: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", release)[:2]))


def dotted(numbers: tuple[int, ...]) -> str:
    return ".".join(map(str, numbers))


def unmet(options: Collection[str]) -> list[str]:
    """What is wrong with a kernel that has these options set."""
    return [*(f"lacks {' or '.join(f'CONFIG_{name}' for name in choices)}" for choices in NEEDED
              if not any(name in options for name in choices)),
            *(f"has CONFIG_{name}" for name in FORBIDDEN if name in options)]
