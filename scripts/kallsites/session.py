# SPDX-License-Identifier: GPL-2.0
"""Dealings with the system: the module for the length of a run, and the gate's command."""

from __future__ import annotations

import fcntl
import os
import shlex
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from . import Error, check, kernel, kmod, live, signals
from .text import explained, note

LOCK = Path("/run/kallsites.lock")
# A driver's frame must be on the stack however deep the allocation is.
WHOLE_STACKS = {"depth": "64", "depth_rules": "", "groups": ""}
UNLOAD_SECONDS = 3


class CommandFailed(Exception):
    pass


def load(ko: Path | None) -> None:
    with kernel.logging() as log:
        failed, said = kmod.run("insmod", ko) if ko else kmod.run("modprobe", "kallsites")
    if failed:
        ours = [line for line in log if line.startswith("kallsites: ") and "taint" not in line]
        raise Error("cannot load the module: "
                    f"{check.why_not_loaded(ko, '; '.join([said, *ours[:2]]))}")


def unload() -> None:
    """An open report keeps the module loaded, and most are open only for a moment."""
    deadline = time.monotonic() + UNLOAD_SECONDS
    while live.loaded():
        failed, said = kmod.run("rmmod", "kallsites")
        if failed and time.monotonic() > deadline:
            raise Error(f"{said}; run 'rmmod kallsites' once its reports are closed")
        time.sleep(0.2 * bool(failed))


def attempt(step: Callable[..., None], *arguments: str) -> None:
    """A step of the clean-up, whose failure must not replace the verdict."""
    try:
        step(*arguments)
    except Error as error:
        note(str(error))
    except OSError as error:
        note(explained(error))


@contextmanager
def recording(ko: Path | None, settings: dict[str, str], whole_stacks: bool, keep: bool = False,
              replaces: str = "its baseline and its last scan") -> Iterator[bool]:
    """Gets the module recording, and puts it back. Yields True if it was not loaded.

    With `keep`, it stays loaded and recording, unless the run is cut short.
    A signal waits while either is under way, so that neither is left half done.
    """
    live.require_root()
    signals.block()
    with LOCK.open("w") as lock, ExitStack() as undo:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Error("another 'kallsites run' or 'explain' is in progress; "
                        "wait for it to end") from None
        if fresh := not live.loaded():
            load(ko)
            undo.callback(attempt, unload)
        live.require()
        for name, value in ((WHOLE_STACKS if fresh or whole_stacks else {}) | settings).items():
            if (old := live.setting(name)) != value:
                live.change(name, value)
                if not fresh:
                    undo.callback(attempt, live.change, name, old)
        if not fresh:
            note(f"the module is already loaded; this run replaces {replaces}")
            if "stopped" in live.setting("control").split():
                live.command("start")
                undo.callback(attempt, live.command, "stop")
        try:
            signals.unblock()
            yield fresh
            if keep:
                undo.pop_all()
        finally:
            signals.block()


def wait(pid: int) -> int:
    """Passes signals on, and lets the first take effect here once the process has ended."""
    caught = 0
    while not (ended := os.waitpid(pid, os.WNOHANG))[0]:
        received = signal.sigwaitinfo({signal.SIGCHLD, *signals.STOP})
        if received.si_signo != signal.SIGCHLD:
            caught = caught or received.si_signo
            # Ctrl-C has no sender, and the terminal gives it to the whole process group.
            if received.si_pid or received.si_signo != signal.SIGINT \
                    or os.getpgid(pid) != os.getpgrp():
                os.kill(pid, received.si_signo)
    if caught:
        signals.leave(caught)
    return os.waitstatus_to_exitcode(ended[1])


def execute(command: list[str]) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD, *signals.STOP})
    try:
        # Python ignores these two, which its child must not inherit.
        pid = os.posix_spawnp(command[0], command, os.environ, setsigmask=mask,
                              setsigdef=(signal.SIGPIPE, signal.SIGXFSZ))
    except (OSError, ValueError) as error:
        why = error.strerror if isinstance(error, OSError) else "it has no name"
        raise CommandFailed(f"cannot run {shlex.quote(command[0])}: {why}") from None
    status = wait(pid)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    if status:
        how = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
        raise CommandFailed(f"{shlex.join(command)} {how}")
