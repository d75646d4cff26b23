# SPDX-License-Identifier: GPL-2.0
"""The module proves its hooks when it loads, and switches off what fails."""

import re

import pytest

from gate_kit import CLEAN, COMMAND, INCONCLUSIVE, gate
from machine import FILES, SETTINGS
from vm import build
from vm.kernels import ROOT, run
from workload import PAGE, everywhere, made_by, quickly_on_all, route_of
from workload import known_fixture  # noqa: F401

KINDS = {"slab", "page", "vmalloc", "percpu"}
FTRACE = "/proc/sys/kernel/ftrace_enabled"


def out_of_reach(vm):
    """How many hooks have only a stand-in. That of vfree_atomic is on kernels without vrealloc."""
    has_vrealloc = "kvrealloc_n" in (vm.kernel.headers / "Module.symvers").read_text()
    return vm.kernel.has("MIGRATION") + vm.kernel.has("COMPACTION") + (not has_vrealloc)


def failed_kinds(vm):
    stats = vm.stats()
    return {kind for kind in KINDS if stats[f"selftest_failed_{kind}"]}


def assert_no_trace_of_trials(vm):
    assert not vm.sites("run_round")
    stats = vm.stats()
    assert (stats["missed_frees"], stats["dropped"]) == (0, 0)


@everywhere
@quickly_on_all
def test_every_kind_passes(vm):
    vm.load()
    stats = vm.stats()
    print({name: value for name, value in stats.items() if name.startswith("selftest")})
    assert (stats["selftest_failed"], stats["selftest_not_run"]) == (0, out_of_reach(vm)), \
        vm.run("dmesg | tail")
    assert stats["selftest_passed"] >= 17
    assert vm.run(f"cat {SETTINGS}/track") == "slab,page,vmalloc,percpu\n"
    assert_no_trace_of_trials(vm)
    assert vm.facts()["gaps"] == "0"


@pytest.mark.kernels("6.12")
@pytest.mark.parametrize("name, value", [
    ("sample", "524288"), ("track", "user"), ("filter_size", "1-2"), ("depth", "1")])
def test_no_setting_spoils_a_trial_or_is_lost(vm, name, value):
    vm.load(**{name: value})
    stats = vm.stats()
    assert (stats["selftest_failed"], stats["selftest_not_run"]) == (0, out_of_reach(vm))
    assert_no_trace_of_trials(vm)
    facts = vm.facts()
    assert (facts[f"setting_{name}"], facts["gaps"]) == (value, str(int(name == "filter_size")))


def with_hook_on(vm, function, instead):
    """A module that hooks the function `instead`, just as if `function` had been inlined."""
    sound = vm.module("kallsites")
    image = bytearray(sound.read_bytes())
    old, new = (f"\0{name}".encode().ljust(len(function) + 2, b"\0")
                for name in (function, instead))
    for offset, size in re.findall(r" \.rodata\S* +PROGBITS +\w+ (\w+) (\w+)",
                                   run("readelf", "-SW", sound)):
        section = slice(int(offset, 16), int(offset, 16) + int(size, 16))
        image[section] = image[section].replace(old, new)
    assert image != sound.read_bytes()
    (vm.share / "broken.ko").write_bytes(image)
    return "/share/broken.ko"


@pytest.mark.kernels("6.12")
@pytest.mark.parametrize("function, instead, kind, complaint", [
    ("__vmalloc_node_range_noprof", "vmalloc_to_pfn", "vmalloc", "vmalloc was not seen"),
    ("kmem_cache_free_bulk", "kmem_cache_shrink", "slab", "bulk was not seen to be freed"),
    ("mm_filemap_add_to_page_cache", "mm_page_free_batched", "page",
     "a page for the page cache still counted"),
    ("replace_page_cache_folio", "vmalloc_to_pfn", "page",
     "a replacement in the page cache still counted"),
    ("pin_user_pages_remote", "vmalloc_to_pfn", "page", "a remote pin was not seen"),
    # No hook, but a wrapper that stacks must leave out. The kernel's unwinder does no better.
    ("__vmalloc_node", "no_such", "vmalloc", "vmalloc got the wrong stack"),
    ("split_page", "no_such", "page", "cannot attach to no_such")])
def test_a_hook_that_never_fires_switches_its_kind_off(known, function, instead, kind, complaint):
    vm = known.vm
    vm.run(f"dmesg -c; {vm.insmod('known')}; insmod {with_hook_on(vm, function, instead)}")
    log = vm.run("dmesg")
    assert complaint in log and f"{kind} memory is not recorded" in log
    assert "unwinder" not in log
    assert vm.stats()["selftest_failed"] == 1 and failed_kinds(vm) == {kind}
    assert_no_trace_of_trials(vm)
    assert vm.facts()["caveat_selftest"].endswith(f": {kind}.")
    for report in set(vm.run(f"ls {FILES}").split()) - {"control", "stats"}:
        line = vm.run(f"grep -m1 'failed the self-test' {FILES}/{report}")
        assert re.findall("|".join(KINDS), line) == [kind], report

    known.set(track="all")
    known.get("kmalloc", 3, 100)
    known.get("alloc_pages", 3, PAGE, "free_pages")
    known.get("vmalloc", 3, PAGE)
    known.get("alloc_percpu", 3, 64, "free_percpu")
    assert {s.kind for s in known.sites() if s.functions[0].startswith("known_")} == \
        KINDS - {kind}


@pytest.mark.kernels("7.x")
def test_a_shrink_that_is_not_seen_switches_vmalloc_off(vm):
    vm.run(f"dmesg -c; insmod {with_hook_on(vm, 'vrealloc_node_align_noprof', 'vmalloc_to_pfn')}")
    assert "a vrealloc that shrinks got the wrong size" in vm.run("dmesg")
    assert failed_kinds(vm) == {"vmalloc"}


@pytest.mark.kernels("6.12")
@pytest.mark.matrix("debug")
@pytest.mark.parametrize("broken", [set(), {"slab"}], ids=["sound", "broken"])
def test_a_kind_that_could_not_be_attached_is_tried_when_it_is_added(known, broken):
    vm = known.vm
    module = with_hook_on(vm, "kmem_cache_free_bulk", "kmem_cache_shrink") if broken else \
        vm.module("kallsites")
    # Only per-CPU memory needs no ftrace.
    vm.run(f"{vm.insmod('known')}; echo 0 >{FTRACE}")
    try:
        vm.run(f"insmod {module} track=percpu depth=9")
        assert vm.call(f"echo all >{SETTINGS}/track").status
    finally:
        vm.run(f"echo 1 >{FTRACE}")
    assert vm.stats()["selftest_passed"] == 1 and not failed_kinds(vm)
    known.get("alloc_percpu", 3, 64, "free_percpu")

    known.set(track="all")
    known.get("kmalloc", 3, 100)
    known.get("alloc_pages", 3, PAGE, "free_pages")
    known.get("vmalloc", 3, PAGE)
    assert {s.kind: s.live_objects for s in known.sites()
            if s.functions[0].startswith("known_")} == dict.fromkeys(KINDS - broken, 3)
    assert failed_kinds(vm) == broken
    assert broken or vm.stats()["selftest_not_run"] == out_of_reach(vm)
    assert_no_trace_of_trials(vm)
    facts = vm.facts()
    assert (facts["setting_depth"], facts["gaps"]) == ("9", "1")


@pytest.mark.slow
@pytest.mark.kernels("6.12")
def test_a_walk_that_is_wrong_gives_way_to_the_kernels(known):
    tree = ROOT / "build/wrong-walk"
    build.mirror(tree)
    walk = tree / "module/stack/walk.c"
    right = "\tstack->frames[stack->count++] = frame;\n"
    text = walk.read_text()
    assert right in text
    walk.unlink()
    twice = f"{right}if (stack->own_walk && stack->count == 4)\n{right}"
    walk.write_text(text.replace(right, twice))
    run("make", "-j2", "-C", known.vm.kernel.headers, f"M={tree}", "modules")
    known.vm.run(f"dmesg -c; {known.vm.insmod('known')}; insmod {tree}/kallsites.ko")
    assert "the kernel's unwinder does every walk" in known.vm.run("dmesg")
    known.get("kmalloc", 5, 100, route="abc")
    assert [(route_of(s), s.functions[1], s.live_objects)
            for s in made_by(known.sites(), "kmalloc")] == [("abc", "known_arrive", 5)]
    stats = known.vm.stats()
    assert stats["selftest_failed"] == 1 and stats["walks_fallback"] == stats["walks"]
    assert "caveat_selftest" not in known.vm.facts()


@pytest.mark.slow
@pytest.mark.kernels("6.12")
def test_the_command_names_a_kind_that_failed(vm):
    vm.run(f"insmod {with_hook_on(vm, 'split_page', 'no_such')} min_age=1")
    sentence = vm.facts()["caveat_selftest"].rstrip(".")
    assert sentence in vm.run(f"{COMMAND} check")
    for options, status in (("", INCONCLUSIVE), ("--set track=slab,vmalloc,percpu", CLEAN)):
        done = gate(vm, options, "true")
        assert done.status == status and done.err.endswith(f"{sentence}\n"), done
        assert "undo that" not in done.err
