# SPDX-License-Identifier: GPL-2.0
"""Numbers and names for people."""

import os
import re
import sys
from datetime import datetime, timezone

ESTIMATES = "~ marks an estimate"


def size(count: int, sign: str = "") -> str:
    """With sign="+", growth shows its sign."""
    if abs(count) < 1024:
        return f"{count:{sign}d} B" if count else "0 B"
    value = count / 1024
    for unit in ("KiB", "MiB", "GiB", "TiB"):
        if abs(value) < 1024 or unit == "TiB":
            break
        value /= 1024
    return f"{value:{sign}.1f} {unit}"


def about(estimated: int) -> str:
    """The mark in front of a figure that is an estimate."""
    return "~" if estimated else ""


def counted(count: int, noun: str, sign: str = "") -> str:
    return f"{count:{sign},} {noun}{'' if abs(count) == 1 else 's'}"


def duration(seconds: int) -> str:
    """In the largest unit of which there are at least two."""
    for unit, length in (("year", 365 * 86400), ("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return counted(round(seconds / length), unit)
    return f"{seconds} s"


def moment(seconds: int) -> str:
    return f"{datetime.fromtimestamp(seconds, timezone.utc):%Y-%m-%d %H:%M:%S} UTC"


def escaped(name: str) -> str:
    """A name from outside the module, with unprintable bytes in octal as the module has them."""
    return re.sub(rb"[^ -~]", lambda m: b"\\%03o" % m[0][0], os.fsencode(name)).decode()


def explained(error: OSError) -> str:
    return f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror)


def note(message: str) -> None:
    """One line on standard error."""
    line = "".join(c if c.isprintable() else escaped(c) for c in message)
    print(f"kallsites: {line}", file=sys.stderr, flush=True)
