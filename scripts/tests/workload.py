# SPDX-License-Identifier: GPL-2.0
"""Drives kallsites_known.ko; kunit/drivers/known/known.h describes its requests.

Requests are queued, and go to the guest as one script when a result is needed.
"""

import re
import shlex
import time
from dataclasses import dataclass

import pytest

from machine import FILES, SETTINGS, parse_sites
from vm import kernels

PARAMETERS = "/sys/module/kallsites_known/parameters"
PAGE = 4096
# Above the largest kmalloc, so kvmalloc() turns to vmalloc().
HUGE = 6 << 20
STRESSORS = ("open", "pipe", "sock", "udp", "fork", "mmap", "dentry", "epoll", "timer",
             "sem", "signal")

everywhere = pytest.mark.matrix(*kernels.NAMES)
# With `everywhere`, these two choose the kernels of the quick run.
quickly_on_one = pytest.mark.kernels("6.12")
quickly_on_all = pytest.mark.kernels("5.10", "6.1", "6.12", "debug")


def on_one_kernel(test):
    """For behaviour that does not depend on the kernel's version."""
    return quickly_on_one(pytest.mark.matrix("6.1", "debug")(test))


@dataclass
class Block:
    """A range of the module's table, and the operation that frees it."""
    first: int
    count: int
    size: int
    free: str | None

    def part(self, first, count):
        return Block(self.first + first, count, self.size, self.free)


class Known:
    def __init__(self, vm):
        self.vm = vm
        self._script = []
        self._blocks = []
        self._used = 1  # Slot 0 is for operations that hold nothing.

    def load(self, slots=1 << 16, **settings):
        """Load the test module, and then kallsites with `settings`."""
        self.shell(self.vm.insmod("known", slots=slots))
        self.shell(self.vm.insmod(**settings))

    def shell(self, command):
        self._script.append(command)

    def set(self, **settings):
        for name, value in settings.items():
            self.shell(f"echo {shlex.quote(str(value))} >{SETTINGS}/{name}")

    def control(self, command):
        self.shell(f"echo {command} >{FILES}/control")

    def run(self, command="", timeout=300):
        script, self._script = [*self._script, command], []
        return self.vm.run("\n".join(script), timeout)

    def request(self, op, block=None, size=None, flags="-", context="task", route="-"):
        """The shell command for one operation."""
        block = block or Block(0, 1, 0, None)
        size = block.size if size is None else size
        return (f"echo '{op} {block.first} {block.count} {size} {flags} {context} "
                f"{route or '-'}' >{PARAMETERS}/run")

    def do(self, op, block=None, **how):
        self.shell(self.request(op, block, **how))

    def reserve(self, count, size, free="kvfree"):
        self._blocks.append(Block(self._used, count, size, free))
        self._used += count
        return self._blocks[-1]

    def get(self, op, count, size, free="kvfree", **how):
        block = self.reserve(count, size, free)
        self.do(op, block, **how)
        return block

    def free(self, *blocks):
        for block in blocks or self._blocks:
            if block.free:
                self.do(block.free, block)

    def offers(self, op):
        """Whether this kernel has the interface behind `op`."""
        return bool(self.run(f"! {self.request(op, Block(0, 0, 0, None))} || echo yes"))

    def parameter(self, name):
        return int(self.run(f"cat {PARAMETERS}/{name}"))

    def sites(self, pattern="known_"):
        """The sites whose row matches `pattern`. Nothing may have been lost."""
        # Each write to the host is slow, and so is a search in the guest.
        lines = self.run(f"dd if={FILES}/sites.tsv ibs=64k obs=256k").splitlines(True)
        text = "".join(filter(re.compile(f"^#|live_bytes|{pattern}").search, lines))
        assert "\n# dropped 0\n" in text and "\n# missed_frees 0\n" in text, \
            [line for line in text.splitlines() if line.startswith("#")]
        return parse_sites(text)

    def settled(self, done, pattern="known_"):
        """The sites, once deferred frees have made `done(sites)` true."""
        for _ in range(100):
            sites = self.sites(pattern)
            if done(sites):
                return sites
            time.sleep(0.3)
        raise AssertionError(f"never settled: {[s for s in sites if s.live_objects]}")

    def slot_sizes(self):
        """Bytes per object of each cache, by /proc/slabinfo."""
        rows = map(str.split, self.run("cat /proc/slabinfo").splitlines()[2:])
        return {row[0]: int(row[3]) for row in rows if row[3].isdigit()}

    def possible_cpus(self):
        return int(self.run("cat /sys/devices/system/cpu/possible").split("-")[-1]) + 1

    @property
    def contexts(self):
        """Where the kernel allows allocation."""
        hard = [] if self.vm.kernel.has("PREEMPT_RT") else ["hardirq"]
        return ["task", "softirq", *hard]

    def close(self):
        self._script = [f"test -d {PARAMETERS} || exit 0"]
        self.do("stop_ticks")
        self.free()
        self.run()


@pytest.fixture(name="known")
def known_fixture(vm):
    known = Known(vm)
    yield known
    if vm.alive:
        known.close()


def route_of(site):
    """The letters of the route that a site's stack took."""
    return "".join(f[-1] for f in reversed(site.functions) if f.startswith("known_hop_"))


def made_by(sites, op, **columns):
    """The sites whose stack starts in operation `op`, and that match `columns`."""
    return [s for s in sites if s.functions[0] == f"known_{op}"
            and all(getattr(s, name) == value for name, value in columns.items())]


def only(sites):
    assert len(sites) == 1, sites
    return sites[0]


def stress(seconds, kernel=None):
    """The shell command for mixed work. A guest of another architecture has only busybox."""
    if kernel and kernel.arch == "arm64":
        loops = ["ls -lR /sys/devices /proc/self/", "ping -A -c 100 127.0.0.1",
                 "seq 50000 | gzip | zcat | sort -r", "cp -a /sys/class/net /tmp/n; rm -r /tmp/n",
                 "seq 30 | xargs -n1 sh -c 'echo x >/tmp/f$0; rm /tmp/f$0'"]
        return "\n".join(f"timeout {seconds} sh -c {shlex.quote(f'while :; do {loop}; done')} "
                         ">/dev/null 2>&1 &" for loop in loops) + "\nwait"
    return (f"cd /tmp; stress-ng --quiet --timeout {seconds} "
            + " ".join(f"--{name} 1" for name in STRESSORS))
