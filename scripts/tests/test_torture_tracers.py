# SPDX-License-Identifier: GPL-2.0
"""Other tracers on the traced paths change no stack."""

import collections

import pytest

from machine import built, total
from torture import PARAMETERS, Rig, torture
from torture import rig_fixture  # noqa: F401
from vm import kernels
from workload import PAGE, Known, made_by, stress

TRACING = "/sys/kernel/tracing"
OPERATIONS = [("kmalloc", 100, "kfree"), ("kmalloc", 20000, "kfree"),
              ("kmem_cache_alloc", 200, "kfree"), ("kmem_cache_alloc_bulk", 200, "kfree"),
              ("alloc_pages", PAGE, "free_pages"), ("alloc_pages_bulk_array", PAGE, "free_pages"),
              ("vmalloc", PAGE, "vfree"), ("alloc_percpu", 64, "free_percpu")]
# Callers, the allocators, and the functions that kallsites hooks.
TRACED = ("known_hop_[bv]|known_arrive|known_kmalloc|known_vmalloc|param_attr_store|"
          "(__kmalloc|kmem_cache_alloc|kmem_cache_alloc_bulk|__alloc_pages|alloc_pages|"
          "__alloc_pages_bulk|alloc_pages_bulk|vmalloc|__vmalloc_node_range|pcpu_alloc)(_noprof)?|"
          "kmem_cache_free_bulk|vfree")


def traced_functions(rig):
    return rig.run(f"cut -d' ' -f1 {TRACING}/available_filter_functions |",
                   f"grep -Ex '{TRACED}'").split()


class Witness:
    """Makes the same allocations again and again, and compares their sites."""

    def __init__(self, rig):
        self.rig = rig
        self.known = Known(rig.vm)
        self.known.load()
        self.known.do("create_cache", size=200)
        self.blocks = [(op, self.known.reserve(16, size, free)) for op, size, free in OPERATIONS]
        self.expected = self.observe(verify=1)
        assert len(self.expected) >= len(OPERATIONS)

    def observe(self, verify):
        """Verification turns the quick path off, so both ways are worth a look."""
        self.known.set(verify_stacks=verify)
        self.known.control("reset")
        for op, block in self.blocks:
            self.known.do(op, block, route="avbr")
        self.known.run()
        found = collections.Counter()
        for site in self.rig.vm.sites():
            # Leave out what the allocators took for themselves.
            if site.functions[0].startswith("known_"):
                found[site.kind, site.cache, site.stack] += site.live_objects
        self.known.free()
        self.known.run()
        if verify:
            stats = self.rig.vm.stats()
            assert stats["stacks_verified"] and stats["stack_mismatches"] == 0
        return found

    def check(self):
        for verify in [0, 1] * self.rig.size(1, 5):
            found = self.observe(verify)
            assert found == self.expected, \
                f"{verify=}\nnew: {found - self.expected}\nmissing: {self.expected - found}"


@pytest.fixture
def witness(rig):
    witness = Witness(rig)
    yield witness
    if rig.vm.alive:
        rig.run(f"cd {TRACING}", "echo nop >current_tracer", "echo >set_ftrace_filter",
                "echo 0 >events/enable", "echo >kprobe_events")
        witness.known.close()


def start_return_probes(rig):
    rig.run(f"cd {TRACING}",
            *(f"echo 'r64:torture/{name} {name}' >>kprobe_events"
              for name in traced_functions(rig)),
            "echo 1 >events/torture/enable", "echo 1 >events/kmem/kmalloc/enable")


def start_graph_tracer(rig):
    rig.run(f"cd {TRACING}", f"echo {' '.join(traced_functions(rig))} >set_ftrace_filter",
            "echo function_graph >current_tracer")


def trace_one_request(witness):
    witness.known.do("kmalloc_and_kfree", size=8, route="b")
    witness.known.run(f"echo 0 >{TRACING}/tracing_on")
    return witness.rig.run(f"cd {TRACING}", "grep -c known_hop_b trace", "echo 1 >tracing_on")


@torture()
@pytest.mark.matrix("6.12-arm64", "7.x")
@pytest.mark.parametrize("tracers", [
    pytest.param([start_return_probes], id="kretprobes"),
    pytest.param([start_graph_tracer], id="graph"),
    # The order decides which of the two saves the other's trampoline.
    pytest.param([start_return_probes, start_graph_tracer], id="both", marks=pytest.mark.slow),
    pytest.param([start_graph_tracer, start_return_probes], id="both-reversed",
                 marks=pytest.mark.slow)])
def test_tracers_that_replace_return_addresses(rig, witness, tracers):
    for start in tracers:
        start(rig)
    witness.check()
    assert int(trace_one_request(witness))


@pytest.mark.slow
@pytest.mark.kernels("6.12", "frame-pointer", "6.12-arm64")
@pytest.mark.parametrize("start", [start_return_probes, start_graph_tracer])
def test_a_million_stacks_under_a_tracer(boot, start):
    vm = boot()
    vm.load(verify_stacks=1)
    start(Rig(vm, 100))
    while (stats := vm.stats())["stacks_verified"] < 1_000_000:
        vm.run(stress(15, vm.kernel))
    print({name: stats[name] for name in stats if name.startswith(("walks", "stack"))})
    assert stats["stack_mismatches"] == stats["missed_frees"] == 0


@pytest.mark.slow
@torture(matrix=["6.1", "6.12-rt"])
def test_bpf_programs(rig, witness):
    probes = [f"{kind}:{name}" for name in traced_functions(rig)
              for kind in ("kprobe", "kretprobe")]
    program = (f"{','.join(probes)},tracepoint:kmem:kmalloc,tracepoint:kmem:mm_page_alloc,"
               "kfunc:vfs_write { @hits = count(); } "
               'interval:s:1 { printf("attached\\n"); }')
    rig.run(f"bpftrace -B line -e '{program}' >/tmp/bpf.out 2>&1 & echo $! >/tmp/bpf.pid",
            "until grep -q ^attached /tmp/bpf.out; do",
            "kill -0 $! || { cat /tmp/bpf.out; exit 1; }; sleep 1; done")
    try:
        witness.check()
    finally:
        output = rig.run("pid=$(cat /tmp/bpf.pid); kill -INT $pid",
                         "while grep -qs '^State:.[^Z]' /proc/$pid/status; do sleep 1; done",
                         "cat /tmp/bpf.out")
    assert "@hits: " in output


@pytest.mark.matrix("debug", "frame-pointer")
@pytest.mark.parametrize("context", ["task", "hardirq"])
def test_a_return_caught_inside_another_kprobe_leaves_it_running(vm, context):
    hits, batch = 5, 4
    vm.load("torture", by_interrupt=int(context == "hardirq"))
    vm.load()
    skipped = vm.run(f"cd {PARAMETERS}; echo {hits} >in_kprobe; cat inner_skipped")
    assert int(skipped) == hits
    sites = [s for s in vm.sites() if s.functions[0] == "torture_nested_bulk"]
    # There 6.1's bulk slab allocator would turn interrupts on.
    kinds = ["page"] if (vm.kernel.name, context) == ("6.1", "hardirq") else ["page", "slab"]
    assert {s.context for s in sites} == {context}
    for kind in kinds:
        ours = [s for s in sites if s.kind == kind]
        assert total(ours, "allocs") == total(ours, "frees") == hits * batch
    assert vm.stats()["dropped"] == 0


@pytest.mark.kernels("6.12")
@pytest.mark.matrix("6.1", "frame-pointer", "arm64")
def test_switching_off_all_kprobes_hides_nothing_in_silence(vm):
    switch = "/sys/kernel/debug/kprobes/enabled"
    known = Known(vm)
    known.load()
    vm.run(f"echo 0 >{switch}")
    try:
        known.get("vmalloc", 3, PAGE, "vfree")
        # The module looks once a second.
        known.run("sleep 2")
    finally:
        vm.run(f"echo 1 >{switch}")
    seen = total(made_by(known.sites(), "vmalloc"), "live_objects")
    # Only where ftrace can serve the return probes do they go on.
    assert (seen, vm.facts()["gaps"]) == ((0, "1") if vm.kernel.arch == "arm64" else (3, "0"))
    known.close()


def test_no_symbol_makes_the_name_of_an_exported_function_ambiguous(kernel):
    """A tracer cannot attach to a name that two symbols have."""
    ours = kernels.run("nm", "--defined-only", "-j", built(kernel) / "kallsites.ko").split()
    exported = (kernel.headers / "Module.symvers").read_text().splitlines()
    assert set(ours) & {line.split()[1] for line in exported if "\tvmlinux\t" in line} == set()
