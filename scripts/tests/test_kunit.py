# SPDX-License-Identifier: GPL-2.0
"""The tables' KUnit suites. Every case in the sources must run and pass."""

import json
import re
import subprocess

import pytest

from vm import kernels, uml
from vm.kernels import ROOT


def cases_in_sources():
    for path in (ROOT / "kunit/suites").glob("*_test.c"):
        text = path.read_text()
        suite, = re.findall(r'struct kunit_suite \w+ = {\s*\.name = "(.*)"', text)
        for case in re.findall(r"KUNIT_CASE\w*\((\w+)", text):
            yield f"{suite}.{case}"


def check(kunit_py, tmp_path, log=None):
    """Run a kunit.py command, and judge what the kernel's own parser makes of the results."""
    results = tmp_path / "results.json"
    subprocess.run([*kunit_py, f"--json={results}"], input=log, text=True)
    statuses = {f"{suite['name']}.{case['name']}": case["status"]
                for suite in json.loads(results.read_text())["sub_groups"]
                for case in suite["test_cases"]}
    assert statuses and statuses == dict.fromkeys(cases_in_sources(), "PASS")


@pytest.mark.kernels("debug")
@pytest.mark.matrix("kcsan", "frame-pointer", "arm64")
def test_suites_in_a_module(vm, tmp_path):
    vm.run("dmesg -c")
    vm.run(vm.insmod("suites"), timeout=900)
    check([*uml.kunit_py(kernels.source()), "parse"], tmp_path, vm.run("dmesg"))


@pytest.mark.slow
def test_suites_in_user_mode_linux(tmp_path):
    with uml.grafted() as execute:
        check([*execute, uml.SUITES], tmp_path)
