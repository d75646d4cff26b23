# SPDX-License-Identifier: GPL-2.0
"""The demonstration points at the leak, and `make shell` gives a prompt."""

import os
import select
import subprocess
import termios

import pytest

from vm import demo
from vm.kernels import ROOT


@pytest.mark.slow
def test_demo(capsys):
    demo.main()
    out = capsys.readouterr().out
    screen = " ".join(" ".join(out.partition(f"{demo.EXPLAIN}\n")[2].splitlines()[:24]).split())
    assert screen.startswith("Kernel memory is a problem") and "RAM runs out" in screen
    assert "Likely allocated by leaky_new_message [kallsites_leaky]" in screen


@pytest.mark.slow
def test_shell():
    ours, theirs = os.openpty()
    mode = termios.tcgetattr(theirs)
    shell = subprocess.Popen(["make", "-C", ROOT, "shell"], stdin=theirs, stdout=theirs)

    def read_until(text):
        seen = b""
        while text not in seen:
            assert select.select([ours], [], [], 600)[0], seen
            seen += os.read(ours, 4096)

    read_until(b"# ")
    os.write(ours, b"head -n 1 /sys/kernel/debug/kallsites/sites.tsv\n")
    read_until(b"kallsites sites 1")
    os.write(ours, b"exit\n")
    assert shell.wait(60) == 0 and termios.tcgetattr(theirs) == mode
