# SPDX-License-Identifier: GPL-2.0
"""Drives kallsites_planted.ko; kunit/drivers/planted/planted.h describes its requests."""

from machine import FILES, parse_sites, total

RUN = "/sys/module/kallsites_planted/parameters/run"
SCAN = f"echo scan >{FILES}/control"


def plant(**counts):
    """The shell commands that call each planted_NAME() so many times."""
    return "".join(f"echo {name} {count} >{RUN}\n" for name, count in counts.items())


def start(vm, then="", **settings):
    """The test module comes first, so that some of its memory is older than kallsites."""
    vm.run(f"{vm.insmod('planted')}\n{vm.insmod(**{'min_age': 1, **settings})}\n{then}")


def start_late(vm, **counts):
    """Plant objects, and only then load kallsites."""
    vm.run(f"{vm.insmod('planted')}\n{plant(**counts)}{vm.insmod(min_age=1)}", 900)


class Findings:
    """sites.tsv, read after running `first`."""

    def __init__(self, vm, first=SCAN):
        text = vm.run(f"{first}\ncat {FILES}/sites.tsv >/tmp/sites.tsv; cat /tmp/sites.tsv", 900)
        self.verdict = text.partition("\n# scan ")[2].partition("\n")[0]
        self.sites = parse_sites(text)

    def of(self, name):
        return [s for s in self.sites if s.functions[0] == f"planted_{name}" and s.live_objects]

    def lost(self, name):
        return total(self.of(name), "lost_objects")

    def retainers(self, name):
        return {each for site in self.of(name) for each in site.retainers.split(";") if each}

    def as_retainer(self, name):
        site, = self.of(name)
        return f"site {site.id}"

    def lost_sites(self, but=()):
        names = [f"planted_{name}" for name in but]
        return [s for s in self.sites if s.lost_objects and s.functions[0] not in names]
