# SPDX-License-Identifier: GPL-2.0
"""Frames as the module prints them."""

import functools
import re
from typing import NamedTuple

UNLOADED = " (unloaded)"
FORM = re.compile(r"([^+]+)\+0x([0-9a-f]{1,8})/0x([0-9a-f]{1,8})(?: \[(.+)\])?")


class Frame(NamedTuple):
    symbol: str
    offset: int = 0
    size: int = 0
    module: str = ""
    unloaded: bool = False


@functools.cache
def parse(text: str) -> Frame:
    """Text of another form, such as "(generated)", is all symbol."""
    match = FORM.fullmatch(text.removesuffix(UNLOADED))
    if not match:
        return Frame(text)
    symbol, offset, size, module = match.groups("")
    return Frame(symbol, int(offset, 16), int(size, 16), module, text.endswith(UNLOADED))


def labelled(function: str, module: str) -> str:
    return f"{function} [{module}]" if module else function


@functools.cache
def function(text: str) -> str:
    """What a rebuild leaves of a frame: no offset, and no suffix such as ".isra.0"."""
    frame = parse(text)
    if not frame.size and " " in text:
        return text  # Words that stand in for a frame.
    return labelled(frame.symbol.partition(".")[0] or frame.symbol, frame.module)
