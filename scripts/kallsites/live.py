# SPDX-License-Identifier: GPL-2.0
"""The loaded module: its files, commands and settings."""

import errno
import os
import re
import struct
from collections.abc import Iterable
from pathlib import Path

from . import Error, tsv
from .recording import Capture
from .sites import Snapshot
from .text import escaped

SYS = Path("/sys")
MODULE = SYS / "module/kallsites"
DEBUGFS = SYS / "kernel/debug"
NT_GNU_BUILD_ID = 3
REPORT_BYTES = 256 << 10
MEMINFO = re.compile(r"^(Mem\w+|Buffers|Cached|AnonPages|Shmem|Unevictable|SReclaimable|SUnreclaim"
                     r"|KernelStack|PageTables|Percpu|VmallocUsed|Hugetlb|SwapTotal|SwapFree|Zswap)"
                     r": +(\d+) kB$", re.M)
MOUNT = f"run 'mount -t debugfs none {DEBUGFS}'"


class NoRoom(Error):
    """The module is at its memory limit."""


def loaded() -> bool:
    return MODULE.exists()


def require_root() -> None:
    if os.geteuid():
        raise Error("only root can use the module; run this with sudo")


def require() -> None:
    if not loaded():
        raise Error("the module is not loaded; run 'modprobe kallsites' as root, "
                    "and 'kallsites check' if that fails")
    require_root()
    if not (DEBUGFS / "kallsites").exists():
        raise Error(f"debugfs is not mounted; {MOUNT}")


def read(name: str, limit: int = -1) -> str:
    require()
    try:
        with open(DEBUGFS / "kallsites" / name, "rb") as file:
            return tsv.decode(file.read(limit))
    except OSError as error:
        if error.errno != errno.ENOMEM:
            raise
        raise NoRoom(f"no room to take a snapshot for {name}; "
                     f"raise {MODULE}/parameters/max_memory") from None


def excerpt(name: str, limit: int) -> str:
    """The whole paragraphs in a report's first `limit` bytes. Reports put the largest first."""
    text = read(name, limit + 1)
    if len(text) <= limit:
        return text
    whole = text.rpartition("\n\n")[0] or text.rpartition("\n")[0]
    return f"{whole}\n\n(The rest of {name} is left out.)\n"


def caveats() -> dict[str, str]:
    return tsv.head(read("sites.tsv", REPORT_BYTES)).caveats()


def parameter(name: str) -> Path:
    found = {path.name: path for path in (MODULE / "parameters").iterdir()}
    if name not in found:
        raise Error(f"the module has no setting {name!r}; see {MODULE}/parameters")
    return found[name]


def setting(name: str) -> str:
    return parameter(name).read_text().strip()


def change(name: str, value: str) -> None:
    try:
        parameter(name).write_text(f"{value}\n")
    except OSError as error:
        if error.errno == errno.ENOMEM:
            raise NoRoom(f"no room for {name}={value}; raise max_memory") from None
        raise Error(f"the module refused {name}={value} ({error.strerror}); "
                    "dmesg may say why") from None


def command(word: str) -> None:
    """Through the parameter, which works under lockdown too."""
    require()
    change("control", word)


def build_id(notes: bytes) -> str:
    """From a run of ELF notes; empty if there is none."""
    at = 0
    while at + 12 <= len(notes):
        name_size, size, kind = struct.unpack_from("=III", notes, at)
        start = at + 12 + (name_size + 3 & ~3)
        if kind == NT_GNU_BUILD_ID and notes[at + 12:start] == b"GNU\0":
            return notes[start:start + size].hex()
        at = start + (size + 3 & ~3)
    return ""


def build_ids() -> dict[str, str]:
    paths = {escaped(path.parts[-3]): path
             for path in SYS.glob("module/*/notes/.note.gnu.build-id")}
    found = {}
    for name, path in {"": SYS / "kernel/notes", **paths}.items():
        try:
            found[name] = build_id(path.read_bytes())
        except OSError:
            continue  # The module has just unloaded.
    return found


def last(table: str) -> str:
    """The last "survey" or "holders"; empty if there is none. Release 1.0.0 has neither file."""
    text = read(f"{table}.tsv") if (DEBUGFS / f"kallsites/{table}.tsv").exists() else ""
    return "" if f"\n# {table} none\n" in text else text


def meminfo() -> dict[str, int]:
    try:
        text = Path("/proc/meminfo").read_text()
    except FileNotFoundError:
        return {}
    return {name: int(kib) << 10 for name, kib in MEMINFO.findall(text)}


def capture(reports: Iterable[str] = (), survey: bool = True) -> Capture:
    text, surveyed = read("sites.tsv"), last("survey") if survey else ""
    empty = ["leaks", "retainers"] * bool(reports and "\n# scan none\n" in text)
    empty += ["survey"] * (not surveyed)
    return Capture(text, escaped(os.uname().nodename), build_ids(),
                   {name: excerpt(name, REPORT_BYTES) for name in reports if name not in empty},
                   surveyed, last("holders") if survey else "", meminfo())


def snapshot(reports: Iterable[str] = (), survey: bool = True) -> Snapshot:
    taken, parser = capture(reports, survey), tsv.Parser()
    parsed = parser.sites(taken.tsv)
    return Snapshot(parsed.facts, parsed.sites, taken.host, taken.build_ids, taken.reports,
                    parser.survey(taken.survey), parser.holders(taken.holders), taken.meminfo)
