# SPDX-License-Identifier: GPL-2.0
"""Standard streams that fail in an orderly way when they are closed or full."""

import io
import os
import sys
from typing import Any


class Stream(io.FileIO):
    """Discards all that follows a failed write, so that the flush at exit cannot fail too."""

    failed = False

    def write(self, data: Any) -> int:
        try:
            return len(data) if self.failed else os.write(self.fileno(), data)
        except OSError as error:
            self.failed = True
            if self.fileno() == 2:
                return len(data)  # There is nowhere to report it.
            raise OSError(error.errno, error.strerror, "standard output") from None


def setup() -> None:
    # Fill each closed descriptor with one that cannot be written, before a file takes its number.
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        pass
    os.close(descriptor)
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(io.BufferedWriter(Stream(number, "w", closefd=False)),
                         errors="backslashreplace", line_buffering=number == 2 or os.isatty(number))
        for number in (1, 2))
