# SPDX-License-Identifier: GPL-2.0
"""What the systemd units run: load the module, and keep a rolling recording."""

from __future__ import annotations

import json
import signal
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from . import Error, live, session, settings, signals
from .rolling import Rolling
from .text import explained, note, size

BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
# What the module's settings were before the file changed them.
REPLACED = Path("/run/kallsites.replaced")
POLL_SECONDS = 2


def load(wanted: dict[str, str]) -> None:
    """A module that is loaded already, as from the initramfs, keeps what it has recorded."""
    live.require_root()
    if fresh := not live.loaded():
        session.load(None)
    replaced = json.loads(REPLACED.read_text()) if REPLACED.exists() and not fresh else {}
    for name in replaced.keys() - wanted.keys():
        session.attempt(live.change, name, replaced[name])
    REPLACED.write_text(json.dumps({name: replaced.get(name, live.setting(name))
                                    for name in wanted}))
    for name, value in wanted.items():
        live.change(name, value)
    if fresh and wanted:
        # Or the moment without those settings would count as a gap.
        live.change("control", "reset")


class Troubles:
    """On a sick machine anything may fail, and later work again. Each change is told once."""

    def __init__(self) -> None:
        self._told: dict[str, str] = {}

    def attempt(self, what: str, step: Callable[[], None]) -> None:
        why = ""
        try:
            step()
        except Error as error:
            why = str(error)
        except OSError as error:
            why = explained(error)
        except MemoryError:
            why = "out of memory"
        if why != self._told.get(what, ""):
            note(f"no {what}: {why}" if why else f"a {what} has succeeded again")
        self._told[what] = why


def available() -> int:
    return live.meminfo().get("MemAvailable", 0)


def wait(due: float) -> bool:
    """Ends early if half of the available memory goes, or on a signal, and is then False."""
    before = available()
    while (left := due - time.monotonic()) > 0 and 2 * available() >= before:
        if signal.sigtimedwait(signals.STOP, min(left, POLL_SECONDS)):
            return False
    return True


def keep_recording(rolling: Rolling, chosen: settings.Settings) -> None:
    troubles = Troubles()

    def snapshot() -> None:
        rolling.add(live.capture())

    signals.block()
    due = survey_due = time.monotonic()
    going = True
    while going:
        # A snapshot that comes early is urgent, and waits for no survey.
        if (now := time.monotonic()) >= due:
            if chosen.survey_interval and now >= survey_due:
                troubles.attempt("survey", lambda: live.command("survey"))
                survey_due = now + chosen.survey_interval
            due = now + chosen.interval
        troubles.attempt("snapshot", snapshot)
        # A machine that is slow to give a snapshot still gets a pause.
        due = max(due, time.monotonic() + min(chosen.interval, POLL_SECONDS) / 2)
        going = wait(due)
    troubles.attempt("snapshot", snapshot)


def show(chosen: settings.Settings) -> None:
    print("[recording]")
    for name in settings.CONVERTERS:
        print(f"{name} = {getattr(chosen, name)}")
    print("[module]")
    for name, value in chosen.module.items():
        print(f"{name} = {value}")


def main(path: Path | None, check: bool, load_only: bool) -> None:
    chosen = settings.read(path)
    if check:
        return show(chosen)
    load(chosen.module)
    if load_only:
        return
    live.require()
    boot = BOOT_ID.read_text().strip().replace("-", "")
    with closing(Rolling(chosen.directory, chosen.max_size, boot)) as rolling:
        note(f"recording to {rolling.path}, in at most {size(chosen.max_size)} with earlier boots")
        keep_recording(rolling, chosen)
