# SPDX-License-Identifier: GPL-2.0
"""Reads survey.tsv, and drives guest/growth.py."""

from pathlib import Path
from types import SimpleNamespace

from machine import FILES

SURVEY = f"echo survey >{FILES}/control"
NUMBERS = {"id", "merged", "reclaimable", "bytes", "objects", "estimated", "judged_bytes",
           "held_bytes", "lost_objects", "lost_bytes", "holder_bytes"}
GUEST = Path(__file__).with_name("guest")
GROWTH_DRIVERS = "modprobe -a dummy nf_tables ip_set_hash_ip"
# The weights in module/survey/match.c were chosen with the first list alone.
TUNED = ["attributes", "symlinks", "routes", "firewall_rules", "ip_sets", "udp_queue", "keys",
         "messages", "watches", "mounts", "epoll_items", "timers"]
HELD_OUT = ["routes6", "policy_rules", "neighbours", "firewall_elements", "unix_queue",
            "posix_messages", "pipes"]


class Survey:
    """survey.tsv, read after running `first`."""

    def __init__(self, vm, first=SURVEY):
        lines = vm.run(f"{first}\ndd if={FILES}/survey.tsv ibs=64k obs=256k", 900).splitlines()
        assert lines[0] == "# kallsites survey 1"
        self.facts = dict(line[2:].partition(" ")[::2] for line in lines if line[0] == "#")
        names, *rows = (line.split("\t") for line in lines if line[0] != "#")
        self.groups = [SimpleNamespace(**{name: int(cell) if name in NUMBERS else cell
                                          for name, cell in zip(names, row, strict=True)})
                       for row in rows]
        assert len(self.groups) == int(self.facts["rows"])
        self.ram = {name.removeprefix("ram_"): int(value) for name, value in self.facts.items()
                    if name.startswith("ram_")}
        self.total = self.ram.pop("total")

    def pointing_to(self, symbol, kind="slab"):
        return [g for g in self.groups
                if g.kind == kind and f"{symbol} [kallsites_planted]" in g.symbols.split(";")]

    def lost(self):
        return [g for g in self.groups if g.lost_objects]


class Grower:
    """Shell commands for one growth.py. All share a CPU, and so their slabs."""

    def __init__(self, name):
        self._base = f"/tmp/{name}"

    def start(self):
        return f"""mkfifo {self._base}.in {self._base}.out
            taskset 1 python3 {GUEST}/growth.py 0<>{self._base}.in 1<>{self._base}.out &
            echo $! >{self._base}.pid\n"""

    def ask(self, count, kinds):
        return f"echo {count} {' '.join(kinds)} >{self._base}.in\n"

    def wait(self):
        return (f"until read -t 5 _ <>{self._base}.out; do "
                f"test -e /proc/$(cat {self._base}.pid)/exe; done\n")

    def grow(self, count, kinds):
        return self.ask(count, kinds) + self.wait()

    def stop(self):
        return f"kill $(cat {self._base}.pid); rm {self._base}.*\n"
