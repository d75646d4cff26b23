# SPDX-License-Identifier: GPL-2.0
"""What the systemd units run: load the module, and keep a rolling recording."""

from __future__ import annotations

import json
import os
import signal
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from . import Error, kernel, live, session, settings, signals
from .rolling import Rolling
from .text import explained, moment, note, size

BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
# What the module's settings were before the file changed them.
REPLACED = Path("/run/kallsites.replaced")
POLL_SECONDS = 2
# Other messages of the module can come between the 60 lines of its log.
LOG_LINES = 100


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


class OomLog:
    """Follows the kernel log, from its start, for what the module writes when memory runs out."""

    def __init__(self) -> None:
        self._kmsg = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
        self._lines: deque[str] = deque(maxlen=LOG_LINES)
        # The last whole one.
        self.text = ""

    def has_news(self) -> bool:
        news = False
        for line in kernel.unread(self._kmsg):
            if line.startswith("kallsites: out of memory: "):
                self._lines.clear()
            if line.startswith("kallsites: "):
                self._lines.append(f"{line}\n")
            if line.startswith("kallsites: the kernel holds "):
                news = True
                self.text = f"Read at {moment(int(time.time()))}:\n{''.join(self._lines)}"
        return news


def sync_journal() -> None:
    """journald can leave its newest lines in memory for half a minute, even critical ones."""
    for path in Path("/var/log/journal").glob("*/system.journal"):
        with path.open("rb") as file:
            os.fsync(file.fileno())


def available() -> int:
    return live.meminfo().get("MemAvailable", 0)


def wait(due: float, log: OomLog) -> bool:
    """Ends early if memory halves or runs out, or on a signal, and is then False."""
    before = available()
    while (left := due - time.monotonic()) > 0 and 2 * available() >= before:
        if signal.sigtimedwait(signals.STOP, min(left, POLL_SECONDS)):
            return False
        if log.has_news():
            break
    return True


def keep_recording(rolling: Rolling, chosen: settings.Settings, log: OomLog) -> None:
    troubles = Troubles()

    def snapshot() -> None:
        reports = {"oom-log": log.text} if log.text else {}
        if reports:
            troubles.attempt("sync of the journal", sync_journal)
        troubles.attempt("snapshot", lambda: rolling.add(live.capture()._replace(reports=reports)))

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
        snapshot()
        # A machine that is slow to give a snapshot still gets a pause.
        due = max(due, time.monotonic() + min(chosen.interval, POLL_SECONDS) / 2)
        going = wait(due, log)
    snapshot()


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
        keep_recording(rolling, chosen, OomLog())
