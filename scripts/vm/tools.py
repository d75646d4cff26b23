# SPDX-License-Identifier: GPL-2.0
"""Programs from Debian that are unpacked into the cache, and not installed."""

from pathlib import Path

from . import debian
from .cache import cached


def busybox(arch: str) -> Path:
    def fill(path: Path) -> None:
        with debian.archive(arch=arch) as archive:
            archive.unpack(["busybox-static"], path)

    return cached(f"busybox-{arch}", fill) / "bin/busybox"


def qemu(machine: str) -> list[str]:
    """The start of a command line, for the QEMU of Debian's backports.

    QEMU can go on running a breakpoint that the guest has removed while patching its
    code. 8.1 closed the wider of two races that lead there, and Debian 12 has 7.2.
    """
    def fill(path: Path) -> None:
        with debian.archive(["bookworm-backports"]) as archive:
            archive.unpack(["qemu-system-x86", "qemu-system-arm", "qemu-system-data"], path)

    path = cached("qemu", fill)
    return [f"{path}/usr/bin/qemu-system-{machine}", "-L", f"{path}/usr/share/qemu"]
