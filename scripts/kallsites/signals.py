# SPDX-License-Identifier: GPL-2.0
"""The signals that ask the command to stop."""

import signal
import sys

# One that was ignored at the start, as SIGHUP is under nohup, stays ignored.
STOP = {number for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if signal.getsignal(number) != signal.SIG_IGN}


def block() -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP)


def unblock() -> None:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP)


def leave(number: int, _: object = None) -> None:
    """As an exception, which lets `run` put things back and `top` restore the terminal."""
    block()  # A second signal must not interrupt that.
    sys.exit(128 + number)


def exit_on_stop() -> None:
    for number in STOP:
        signal.signal(number, leave)
