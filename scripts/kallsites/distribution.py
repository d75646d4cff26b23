# SPDX-License-Identifier: GPL-2.0
"""How to tell the user of this distribution to install something."""

from __future__ import annotations

import os
import re
from pathlib import Path

OS_RELEASE = Path("/etc/os-release")
# Debian's name: that of Fedora and its kin, where it differs.
RPM_NAMES = {"libdw1": "elfutils-libs", "python3-prometheus-client": "python3-prometheus_client"}
# Import name: Debian's package, and what the command needs it for.
LIBRARIES = {"jinja2": ("python3-jinja2", "report"),
             "google.protobuf": ("python3-protobuf", "export -f pprof"),
             "prometheus_client": ("python3-prometheus-client", "export -f prometheus")}


def family() -> set[str]:
    """The IDs of this distribution and of those that it is like."""
    text = OS_RELEASE.read_text(errors="replace") if OS_RELEASE.exists() else ""
    return set(re.findall(r"\w+", " ".join(re.findall(r"(?m)^ID(?:_LIKE)?=(.*)", text))))


def uses_dnf() -> bool:
    return not family().isdisjoint(("fedora", "rhel"))


def install(*packages: str) -> str:
    """Advice on packages, which are given by Debian's names."""
    if uses_dnf():
        return f"run 'dnf install {' '.join(RPM_NAMES.get(name, name) for name in packages)}'"
    if "debian" in family():
        return f"run 'apt install {' '.join(packages)}'"
    return f"install what Debian calls {' and '.join(packages)}"


def headers_package() -> str:
    release = os.uname().release
    if uses_dnf():
        return f"kernel-devel-{release}"
    return f"{'proxmox' if release.endswith('-pve') else 'linux'}-headers-{release}"


def signing_certificate() -> str:
    """Where DKMS keeps it, unless /etc/dkms/framework.conf says otherwise."""
    if "ubuntu" in family():
        return "/var/lib/shim-signed/mok/MOK.der"
    return "/var/lib/dkms/mok.pub"
