# SPDX-License-Identifier: GPL-2.0
"""Linters on all code, and type checkers on the source."""

import re
import sys

import pytest

from vm import build, kernels
from vm.kernels import ROOT


def files(*patterns):
    return [p.relative_to(ROOT)
            for top in ("module", "tables", "debugfs", "kunit", "scripts", ".ci")
            for pattern in patterns for p in sorted((ROOT / top).rglob(pattern))
            if p.is_file() and not p.name.endswith(".mod.c")]


def test_checkpatch():
    report = kernels.run(kernels.source() / "scripts/checkpatch.pl", "--no-tree",
                         "--terse", "--show-types", "-f", *files("*.[ch]"), cwd=ROOT)
    assert report == ""


@pytest.mark.kernels("6.12")
def test_sparse_and_extra_warnings(kernel):
    report = build.make(kernel, ROOT / "build/lint", "W=1", "C=2", "KCFLAGS=-Werror")
    ours = re.findall(r"^.*build/lint/.*(?:warning|error):.*", report, re.M)
    assert "CHECK" in report and ours == []


def test_shellcheck():
    scripts = [p for p in files("*")
               if re.match(rb"#!\S*(/| )(ba)?sh\b", (ROOT / p).read_bytes())]
    assert kernels.run("shellcheck", *scripts, cwd=ROOT) == ""


def test_flake8():
    assert kernels.run(sys.executable, "-m", "flake8", "scripts", cwd=ROOT) == ""


@pytest.mark.parametrize("python", ["3.9", "3.11"])
def test_mypy(python):
    """The command must run on RHEL 9's Python. The rest runs on Debian 12's."""
    source = [p for p in files("*.py") if "tests" not in p.parts
              and ("kallsites" in p.parts) == (python == "3.9")]
    assert "Success" in kernels.run(sys.executable, "-m", "mypy", "--python-version", python,
                                    *source, cwd=ROOT)
