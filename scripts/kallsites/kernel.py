# SPDX-License-Identifier: GPL-2.0
"""What the running kernel tells of itself, whether or not the module is loaded."""

from __future__ import annotations

import gzip
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

LOCKDOWN = "/sys/kernel/security/lockdown"
SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
CAP_SYS_MODULE = 16


def value(path: str | Path) -> str:
    """Empty if the file is missing or cannot be read."""
    try:
        return Path(path).read_text(errors="replace").strip()
    except OSError:
        return ""


def modules() -> Path:
    return Path("/lib/modules", os.uname().release)


def headers() -> Path:
    return modules() / "build"


def config() -> dict[str, str]:
    """The options that are set, without "CONFIG_". Empty if no copy of them is found."""
    own = Path("/proc/config.gz")
    copies = Path(f"/boot/config-{os.uname().release}"), modules() / "config", headers() / ".config"
    text = (gzip.decompress(own.read_bytes()).decode(errors="replace") if own.exists()
            else next(filter(None, map(value, copies)), ""))
    return {name: setting.strip('"') for name, setting in
            re.findall(r"(?m)^CONFIG_(\w+)=(.*)", text)}


def boot_parameter(name: str) -> str:
    """The last value that it was given. What follows "--" is for init."""
    words = value("/proc/cmdline").partition(" -- ")[0].replace('"', "").split()
    given = {key.replace("-", "_"): text for key, _, text in (w.partition("=") for w in words)}
    return given.get(name, "")


def has_file_system(kind: str) -> bool:
    return kind in value("/proc/filesystems").split()


def mounts(kind: str) -> list[str]:
    rows = (line.split() for line in value("/proc/self/mounts").splitlines())
    return [row[1] for row in rows if row[2] == kind]


def lockdown() -> str:
    """The mode. Empty if only securityfs could tell, and it is not mounted."""
    if chosen := re.search(r"\[(\w+)\]", value(LOCKDOWN)):
        return chosen[1]
    if "/sys/kernel/security" in mounts("securityfs") or not has_file_system("securityfs"):
        return "none"
    asked = boot_parameter("lockdown")
    return asked if asked in ("integrity", "confidentiality") else ""


def secure_boot() -> bool:
    """The variable is four bytes of attributes, and then its value."""
    return value(SECURE_BOOT).endswith("\x01")


def has_key(name: str) -> bool:
    """Whether it holds a certificate with this common name. Only root sees them."""
    return f" {name}: " in "".join(re.findall(r" asymmetri .*", value("/proc/keys")))


def may_load_modules() -> bool:
    effective = re.search(r"(?m)^CapEff:\s*(\w+)", value("/proc/self/status"))
    return bool(effective and int(effective[1], 16) >> CAP_SYS_MODULE & 1)


def unread(log: int) -> Iterator[str]:
    """The messages that a descriptor of /dev/kmsg has not given yet. It must not block."""
    # A read gives one record: "FIELDS;TEXT", and perhaps more lines. The last one fails.
    with suppress(OSError):
        while record := os.read(log, 8192):
            yield record.partition(b";")[2].split(b"\n")[0].decode(errors="replace")


@contextmanager
def logging() -> Iterator[list[str]]:
    """The list gets what the kernel logs during the block, as far as we may read it."""
    messages: list[str] = []
    try:
        log = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        yield messages
        return
    try:
        os.lseek(log, 0, os.SEEK_END)
        yield messages
        messages += unread(log)
    finally:
        os.close(log)
