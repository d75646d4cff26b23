# SPDX-License-Identifier: GPL-2.0
"""KCSAN watches every test on its kernel. A race counts if our code made an access."""

import re

SWITCH = "/sys/kernel/debug/kcsan"
REPORT = re.compile(r"^BUG: KCSAN: .*?^Reported by Kernel Concurrency", re.M | re.S)
# Itself, or through a library function.
OURS = re.compile(r"bytes by .*\n(.*\n)?.*\[kallsites(_suites)?\]")


def watch(vm):
    if vm.kernel.has("KCSAN"):
        vm.run(f"echo on >{SWITCH}")


def check(vm):
    """End the watch."""
    if not vm.kernel.has("KCSAN") or not vm.alive:
        return
    counters = vm.run(f"echo off >{SWITCH}; cat {SWITCH}")
    assert re.search("setup_watchpoints: [1-9]", counters), counters
    log = re.sub(r"(?m)^\[[ \d.]+\] ", "", vm.console())
    reports = REPORT.findall(log)
    assert len(reports) == log.count("BUG: KCSAN"), log[-8000:]
    ours = [report for report in reports if OURS.search(report)]
    assert not ours, "\n".join(ours)
