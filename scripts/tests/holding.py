# SPDX-License-Identifier: GPL-2.0
"""Reads holders.tsv, and drives guest/holding.py."""

from types import SimpleNamespace

from machine import FILES, total
from planted import SCAN
from surveys import GUEST, Survey

TEXT = {"holder", "kind", "name", "cgroup", "parts", "path"}


def hold(vm, kind, count):
    """Start a process, and return its pid once it holds what it is to."""
    return int(vm.run(f"""ip link set lo up; rm -f /tmp/held
        python3 {GUEST}/holding.py {kind} {count} >/tmp/held 2>/tmp/held.err &
        until test -s /tmp/held; do kill -0 $! || cat /tmp/held.err >&2; kill -0 $!; sleep 0.2; done
        cat /tmp/held""", 900))


class Holders:
    """holders.tsv with the sites and groups that it tells of, read after running `first`."""

    def __init__(self, vm, first=SCAN):
        lines = vm.run(f"{first}\ndd if={FILES}/holders.tsv ibs=64k obs=256k", 900).splitlines()
        assert lines[0] == "# kallsites holders 1"
        self.facts = dict(line[2:].partition(" ")[::2] for line in lines if line[0] == "#")
        names, *rows = (line.split("\t") for line in lines if line[0] != "#")
        self.rows = [SimpleNamespace(**{name: cell if name in TEXT else int(cell)
                                        for name, cell in zip(names, row, strict=True)})
                     for row in rows]
        assert len(rows) == int(self.facts["rows"])
        assert not rows or len(rows[-1][-1]) == int(self.facts["last_stack_length"])
        self.sites, self.survey = vm.sites(), Survey(vm, "")
        self._by_id = {str(site.id): site for site in self.sites} | \
            {f"g{group.id}": group for group in self.survey.groups}

    def named(self, holder):
        row, = (row for row in self.rows if row.holder == holder)
        return row

    def process(self, pid):
        row, = (row for row in self.rows if row.pid == pid)
        return row

    def parts(self, row):
        """Each site or group that it has objects of, and their bytes."""
        return [(self._by_id[id], int(size))
                for id, _, size in (part.split(":") for part in row.parts.split(";") if part)]

    def assert_adds_up(self):
        held = total(self.sites, "held_bytes") + total(self.survey.groups, "held_bytes")
        assert total(self.rows, "bytes") == int(self.facts["held_bytes"]) == held
        assert all(row.bytes == sum(size for _, size in self.parts(row)) for row in self.rows)
