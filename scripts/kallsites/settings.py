# SPDX-License-Identifier: GPL-2.0
"""The service's settings file. docs/unattended.md describes it."""

from __future__ import annotations

import configparser
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import Error

DEFAULT = Path("/etc/kallsites.conf")
SECTIONS = ("recording", "module")
SECONDS = {**dict.fromkeys(("", "s", "sec", "second"), 1),
           **dict.fromkeys(("m", "min", "minute"), 60), **dict.fromkeys(("h", "hour"), 3600),
           **dict.fromkeys(("d", "day"), 86400)}
BYTES = {"": 1, **{letter + end: 1 << shift for letter, shift in zip("kmg", (10, 20, 30))
                   for end in ("", "b", "ib")}}
QUOTES = "\"'\u201c\u201d\u2018\u2019"


@dataclass
class Settings:
    directory: Path = Path("/var/lib/kallsites")
    interval: int = 60
    # 0 for no survey.
    survey_interval: int = 3600
    max_size: int = 100 << 20
    # The module checks these itself.
    module: dict[str, str] = field(default_factory=dict)


def quantity(units: dict[str, int], low: int, high: int, expected: str) -> Callable[[str], int]:
    def convert(text: str) -> int:
        match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]{1,2})?)\s*([a-z]*?)((?<=[a-z]{3})s)?",
                             text.lower())
        if match and match[2] in units and low <= (n := float(match[1]) * units[match[2]]) <= high:
            return round(n)
        raise ValueError(expected)

    return convert


def directory(text: str) -> Path:
    if not text.startswith("/"):
        raise ValueError("a path that starts with /")
    return Path(text)


CONVERTERS: dict[str, Callable[[str], Any]] = {
    "directory": directory,
    "interval": quantity(SECONDS, 1, 86400, "a time from 1s to 1d, such as 30s or 5min"),
    "survey_interval": quantity(SECONDS, 0, 365 * 86400, "a time such as 30min or 1d, or 0"),
    "max_size": quantity(BYTES, 4 << 20, 1 << 40, "a size from 4M to 1024G"),
}


class Parser(configparser.RawConfigParser):
    def optionxform(self, optionstr: str) -> str:
        return optionstr.lower().replace("-", "_")


def sections(text: str) -> dict[str, dict[str, str]]:
    if "\0" in text:
        raise Error("it is not plain text; save it as UTF-8")
    # Stripped, or an indented line would continue the value above it.
    lines = [line.strip() for line in text.split("\n")]
    parser = Parser(inline_comment_prefixes=("#", ";"), default_section="")
    try:
        parser.read_file(line.lower() if line.startswith("[") else line for line in lines)
    except configparser.MissingSectionHeaderError as error:
        raise Error(f"line {error.lineno}, {lines[error.lineno - 1][:60]!r}, must come below "
                    "[recording] or [module], or start with #") from None
    except (configparser.DuplicateOptionError, configparser.DuplicateSectionError) as error:
        raise Error(f"line {error.lineno} repeats {error.args[-3]}; keep one") from None
    except configparser.ParsingError as error:
        number = error.errors[0][0]
        raise Error(f"line {number}, {lines[number - 1][:60]!r}, is not NAME = VALUE") from None
    if odd := set(parser.sections()) - set(SECTIONS):
        raise Error(f"[{min(odd)}] is neither [recording] nor [module]")
    return {section: {name: value.strip(QUOTES) for name, value in parser.items(section)}
            for section in parser.sections()}


def parse(text: str) -> Settings:
    found = sections(text)
    settings = Settings(module=found.get("module", {}))
    for name, value in found.get("recording", {}).items():
        if name not in CONVERTERS:
            raise Error(f"[recording] has no setting {name!r}, only {', '.join(CONVERTERS)}")
        try:
            setattr(settings, name, CONVERTERS[name](value))
        except ValueError as expected:
            raise Error(f"{name} is {value!r}, not {expected}") from None
    for name in settings.module:
        if name in CONVERTERS and name != "interval":
            raise Error(f"{name} belongs under [recording], not [module]")
        if name == "control" or not re.fullmatch("[a-z_]+", name):
            raise Error(f"{name!r} is not a setting of the module")
    return settings


def read(path: Path | None) -> Settings:
    """The usual file need not exist."""
    if not path and not DEFAULT.exists():
        return Settings()
    try:
        return parse((path or DEFAULT).read_text("utf-8-sig", "surrogateescape"))
    except Error as error:
        raise Error(f"{path or DEFAULT}: {error}") from None
