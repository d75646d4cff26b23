# SPDX-License-Identifier: GPL-2.0
"""The directory that keeps what the tests fetch and build."""

import fcntl
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

CACHE = Path(os.environ.get("KALLSITES_CACHE",
                            Path.home() / ".cache/kallsites")).resolve()
PROGRESS_SECONDS = 20


def run(*command: str | Path, cwd: Path | None = None) -> str:
    """Run a command quietly; show its output only if it fails."""
    done = subprocess.run(command, cwd=cwd, text=True, errors="replace",
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n"
                           f"{done.stdout[-8000:]}")
    return done.stdout


@contextmanager
def showing_progress(path: Path) -> Iterator[None]:
    """Says now and then how far the filling of `path` is, so that it does not look like a hang."""
    def report() -> None:
        while not done.wait(PROGRESS_SECONDS):
            compiled = sum(name.endswith(".o") for *_, names in os.walk(path) for name in names)
            print(f"  {path.name}: {time.monotonic() - began:.0f} s"
                  + f", {compiled} files compiled" * bool(compiled), file=sys.stderr, flush=True)

    print(f"preparing {path}", file=sys.stderr, flush=True)
    began, done = time.monotonic(), threading.Event()
    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        done.set()


@contextmanager
def locked(name: str) -> Iterator[None]:
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f".{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name: str, fill: Callable[[Path], None], key: str = "") -> Path:
    """The cache directory `name`, filled unless it is complete for `key`."""
    path = CACHE / name
    stamp = path / ".complete"
    with locked(name):
        if not stamp.exists() or stamp.read_text() != key:
            path.mkdir(exist_ok=True)
            with showing_progress(path):
                fill(path)
            stamp.write_text(key)
    return path
