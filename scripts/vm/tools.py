# SPDX-License-Identifier: GPL-2.0
"""Programs from Debian that are unpacked into the cache, and not installed."""

import tempfile
from pathlib import Path

from . import kernels


def fetch(packages: list[str], into: Path, *options: str) -> None:
    """Unpack with package lists of our own, so that `options` can ask for others."""
    with tempfile.TemporaryDirectory(dir=kernels.CACHE) as lists:
        apt = [f"-oDir::State::Lists={lists}", f"-oDir::Cache={lists}",
               "-oDir::State::status=/dev/null", *options]
        kernels.run("apt-get", *apt, "update")
        kernels.unpack(packages, into, *apt)


def busybox(arch: str) -> Path:
    def fill(path: Path) -> None:
        debian_arch = "arm64" if arch == "arm64" else "amd64"
        fetch(["busybox-static"], path, f"-oAPT::Architecture={debian_arch}",
              f"-oAPT::Architectures={debian_arch}")

    return kernels.cached(f"busybox-{arch}", fill) / "bin/busybox"


def qemu(machine: str) -> list[str]:
    """The start of a command line, for the QEMU of Debian's backports.

    QEMU can go on running a breakpoint that the guest has removed while patching its
    code. 8.1 closed the wider of two races that lead there, and Debian 12 has 7.2.
    """
    def fill(path: Path) -> None:
        mirror = kernels.run("apt-get", "indextargets", "--format", "$(REPO_URI)",
                             "Label: Debian", "Codename: bookworm").split()[0]
        (path / "sources.list").write_text(f"deb {mirror} bookworm-backports main\n")
        fetch(["qemu-system-x86", "qemu-system-arm", "qemu-system-data"], path,
              f"-oDir::Etc::SourceList={path}/sources.list", "-oDir::Etc::SourceParts=-")

    path = kernels.cached("qemu", fill)
    return [f"{path}/usr/bin/qemu-system-{machine}", "-L", f"{path}/usr/share/qemu"]
