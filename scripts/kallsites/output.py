# SPDX-License-Identifier: GPL-2.0
"""Writes a result so that no reader sees half of it and no input is lost."""

from __future__ import annotations

import os
import re
import shutil
import sys
from pathlib import Path

from . import Error

MAX_LINKS = 40


def check(output: str, source: str, binary: bool = False) -> None:
    """Refuses before the work is done."""
    inputs = ["/dev/stdin"] if source == "-" else [source, source.rpartition("@")[0]]
    if output == "-":
        if binary and sys.stdout.isatty():
            raise Error("this format is binary; name a file with -o")
    elif os.path.isfile(output) and any(os.path.exists(name) and os.path.samefile(name, output)
                                        for name in inputs):
        raise Error(f"{output} is the input; choose another name with -o")


def descriptor(path: Path) -> int | None:
    """The descriptor of ours that a path such as /dev/stdout stands for."""
    for _ in range(MAX_LINKS):
        if not path.is_symlink():
            break
        directory = path.parent.resolve()
        if re.fullmatch(rf"/proc/{os.getpid()}(/task/\d+)?/fd", str(directory)):
            return int(path.name)
        path = directory / path.readlink()
    return None


def replace(path: Path, data: bytes) -> None:
    """In one step, unless only the old file itself can have the old file's owner."""
    partial = path.with_name(f".kallsites.{os.getpid()}")
    old = path.stat() if os.path.lexists(path) else None
    with open(partial, "xb", opener=lambda name, flags:
              os.open(name, flags, 0o600 if old else 0o666)) as file:
        try:
            if old:
                try:
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
                except PermissionError:
                    path.write_bytes(data)
                    return
                shutil.copystat(path, f"/proc/self/fd/{file.fileno()}")
                os.utime(file.fileno())
            file.write(data)
            file.flush()
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write(output: str, data: bytes) -> None:
    if output == "-":
        sys.stdout.buffer.write(data)
        return
    path = Path(output)
    try:
        if (number := descriptor(path)) is not None:
            with open(number, "wb", closefd=False) as file:
                file.write(data)
        elif path.exists() and not path.is_file():
            path.write_bytes(data)
        else:
            replace(Path(os.path.realpath(path)), data)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Error(f"cannot write {output}: {error.strerror}; choose another place with -o") \
            from None
