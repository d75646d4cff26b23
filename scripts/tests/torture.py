# SPDX-License-Identifier: GPL-2.0
"""What the tortures share. Each runs as a short slice, and as a heavy run.

The slice uses the shared guest. The heavy run has four CPUs under stress-ng. It is of
full size on the torture's first kernel, and a tenth of that on the others, unless
TORTURE_PERCENT says otherwise. TORTURE_SEED picks other random choices.

A torture that fails allocations also has an exhaustive run, which fails each in turn.
That guest is otherwise idle, as the run would take hours under stress-ng.
"""

import contextlib
import math
import os
import random
import re
import time

import pytest

from machine import FILES, SETTINGS, parse_sites, total
from workload import stress

PARAMETERS = "/sys/module/kallsites_torture/parameters"
SEED = int(os.environ.get("TORTURE_SEED", 1))
PATIENCE = 3600
REPORTS = ["summary", "sites", "sites.tsv", "growth", "leaks", "retainers",
           "holders", "holders.tsv", "survey", "survey.tsv",
           "folded", "callgrind", "frames", "stats"]
SOURCES = ["slab", "bulk", "page", "vmalloc", "percpu"]
X86 = ["6.1", "6.12", "6.12-rt", "debug", "kcsan", "frame-pointer"]
RUNS = ["slice", pytest.param("heavy", marks=pytest.mark.slow)]
# If 6.12 cannot give a new cache its sysfs entry, it loses the entry's name.
SLUB_LEAK = re.compile(r"kobject_set_name_vargs.*\n.*kobject_init_and_add.*\n.*sysfs_slab_add")
TRACES = """
cat /sys/kernel/debug/kprobes/list /sys/kernel/tracing/enabled_functions
ls -d /sys/module/kallsites /sys/kernel/debug/kallsites /sys/kernel/slab/kallsites* || :
grep -w kallsites /proc/modules || :
# An area whose caller has no name was allocated by a module that is gone.
awk '$3 ~ /^0x/ { print $2 }' /proc/vmallocinfo | sort
"""


def torture(quick="6.12", matrix=(*X86, "arm64")):
    """Run a test that takes `rig` on the kernel `quick`, and under --all on `matrix`."""
    def mark(test):
        return pytest.mark.kernels(quick)(pytest.mark.matrix(*matrix)(test))
    return mark


class Rig:
    def __init__(self, vm, percent, kmemleak=False, exhaustive=False):
        self.vm = vm
        self.percent = percent
        self.heavy = percent > 0
        self.kmemleak = kmemleak and vm.kernel.has("DEBUG_KMEMLEAK")
        self.exhaustive = exhaustive
        self.random = random.Random(SEED)
        self._jobs = 0
        vm.load("torture")

    def size(self, quick, full):
        return max(quick, full * self.percent // 100)

    def run(self, *commands):
        return self.vm.run("\n".join(commands), PATIENCE)

    def switch(self, **parameters):
        self.run(*(f"echo {value} >{PARAMETERS}/{name}" for name, value in parameters.items()))

    def number(self, parameter):
        return int(self.run(f"cat {PARAMETERS}/{parameter}"))

    @contextlib.contextmanager
    def meanwhile(self, *scripts):
        """Repeat each script in the background. Every round must succeed."""
        self._jobs += 1
        jobs = [f"/tmp/torture.{self._jobs}.{number}" for number in range(len(scripts))]
        for job, script in zip(jobs, scripts):
            self.run(f"rm -f {job}.*", f"""(set +e; (set -e; while :; do
                {script}
                [ ! -e {job}.stop ] || break; done); echo $? >{job}.end) >{job}.log 2>&1 &""")
        try:
            yield
        finally:
            if self.vm.alive:
                self.run(*(f": >{job}.stop" for job in jobs),
                         *(f"until [ -s {job}.end ]; do sleep 0.2; done" for job in jobs))
        if self.vm.alive:
            self.run(*(f"grep -qx 0 {job}.end || {{ tail {job}.log; exit 1; }}" for job in jobs))

    def counts(self):
        return {name: int(value) for name, value in
                map(str.split, self.run(f"cat {PARAMETERS}/counts").splitlines())}

    def start_storm(self, slots=3000):
        self.switch(slots=slots, storm=self.random.randrange(1, 1 << 31))

    def await_turns(self, turns):
        self.run(f"goal=$(($(awk '/^turns/ {{ print $2 }}' {PARAMETERS}/counts) + {turns}))",
                 f"until read -r _ now <{PARAMETERS}/counts; [ $now -ge $goal ]; do",
                 "sleep 0.2; done")

    def storm_sites(self):
        """The storm's sites by source, once no deferred vfree() is under way."""
        def read():
            sites = parse_sites(self.run(f"grep -E 'live_bytes|torture_get_' {FILES}/sites.tsv"))
            return {source: [s for s in sites if s.functions[0] == f"torture_get_{source}"]
                    for source in SOURCES}

        counts = self.counts()
        for _ in range(20):
            sites = read()
            if total(sites["vmalloc"], "live_objects") <= \
                    counts["made_vmalloc"] - counts["freed_vmalloc"]:
                break
            time.sleep(0.5)
        return sites

    def audit(self):
        """End the storm, all of which was recorded, and hold the report to its counts.

        Only what is counted as dropped may be missing, and every free must be seen. The
        live objects of a site that was thinned out are an estimate, but not its allocations.
        Returns the number of missing allocations.
        """
        self.switch(storm=0)
        counts, sites, stats = self.counts(), self.storm_sites(), self.vm.stats()
        missing = 0
        for source in SOURCES:
            made, freed = counts[f"made_{source}"], counts[f"freed_{source}"]
            unseen = made - total(sites[source], "allocs")
            live = total(sites[source], "live_objects")
            assert made and unseen >= 0, (source, counts)
            # Five standard deviations.
            weight = max((site.thinned for site in sites[source]), default=0)
            error = 5 * math.sqrt(weight * max(made - freed, weight))
            assert made - freed - unseen - error <= live <= made - freed + error, \
                (source, live, unseen, counts)
            missing += unseen
        print(f"{counts['turns']} turns, {missing} missing;",
              {name: value for name, value in stats.items() if value and "dropped" in name})
        assert missing <= stats["dropped"], stats
        assert stats["missed_frees"] == 0, stats
        if self.run(f"cat {SETTINGS}/verify_stacks").strip() == "1":
            assert stats["stacks_verified"] and not stats["stack_mismatches"], stats

        self.switch(slots=0)
        left = [s for sites in self.storm_sites().values() for s in sites
                if s.live_objects or s.live_bytes]
        assert not left, left
        return missing

    def assert_recovered(self):
        """After a reset, a storm that the tables have room for is recorded in full."""
        self.switch(slots=0)
        self.vm.control("reset")
        self.start_storm()
        self.await_turns(10000)
        assert self.audit() == 0

    def assert_reports_show_losses(self):
        self.assert_reports_show(r"\bdropped [1-9]|\b[1-9]\d* allocations (were )?dropped")

    def assert_reports_show_estimates(self):
        self.assert_reports_show(r"large sites? are estimates|\[estimate\]|thinned_sites [1-9]")

    def assert_reports_show(self, pattern):
        """In each report that has the figures of sites."""
        for name in (name for name in REPORTS if not name.startswith("survey")):
            assert re.search(pattern, self.run(f"head -n 60 {FILES}/{name}")), name

    @contextlib.contextmanager
    def leaving_nothing(self):
        before = self.run(TRACES)
        yield
        after = self.run(TRACES)
        assert after == before, set(after.splitlines()) ^ set(before.splitlines())
        if self.kmemleak:
            # It reports an object that is five seconds old and unchanged since a scan.
            leaks = self.run("cd /sys/kernel/debug", "echo scan >kmemleak", "sleep 6",
                             "echo scan >kmemleak", "cat kmemleak")
            ours = [leak for leak in leaks.split("unreferenced object")[1:]
                    if not SLUB_LEAK.search(leak)]
            assert not ours, "".join(ours)


@pytest.fixture(name="rig", params=RUNS)
def rig_fixture(request, kernel, boot):
    if request.param == "slice":
        rig, load = Rig(request.getfixturevalue("vm"), percent=0), []
    elif request.param == "exhaustive":
        rig, load = Rig(boot(cmdline="kmemleak=on"), 100, kmemleak=True, exhaustive=True), []
    else:
        first = kernel.name in request.node.get_closest_marker("kernels").args
        kmemleak = bool(request.node.get_closest_marker("kmemleak"))
        # The log must hold every report of an out-of-memory storm.
        rig = Rig(boot(cpus=4, cmdline="log_buf_len=32M" + " kmemleak=on" * kmemleak),
                  int(os.environ.get("TORTURE_PERCENT", 100 if first else 10)), kmemleak)
        # The host's stress-ng cannot run on another architecture.
        load = ["ls -lR /sys/devices | gzip >/tmp/listing" if kernel.arch == "arm64" else
                # A shortage may fail a stressor, but stress-ng itself must run.
                f"nice sh -c '{stress(5)}' || stress-ng --version"]
    with rig.meanwhile(*load):
        yield rig
