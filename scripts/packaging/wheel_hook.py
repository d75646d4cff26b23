# SPDX-License-Identifier: GPL-2.0
"""Puts Chart.js into the wheel."""

import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ChartJs(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        found = subprocess.run([Path(self.root, "scripts/packaging/chart-js")], text=True,
                               stdout=subprocess.PIPE)
        if found.returncode:
            raise SystemExit(found.returncode)  # It has said why.
        build_data["force_include"][found.stdout.rstrip("\n")] = "kallsites/page/chart.min.js"
