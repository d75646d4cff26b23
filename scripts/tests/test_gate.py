# SPDX-License-Identifier: GPL-2.0
"""The leak gate with the module, in guests."""

import re

import pytest

from gate_kit import (CLEAN, FAILED, IN_LIST, IN_TABLE, INCONCLUSIVE, LEAK, NOTHING, OURS, PACKET,
                      POINTER, REFERENCE, REGISTERED, SERVE, cycle, gate, gate_line, line_of,
                      loaded)
from machine import FILES, SETTINGS

pytestmark = pytest.mark.kernels("6.12")
slow = pytest.mark.slow
SERVE_OFTEN = f"sh -c 'for i in $(seq 20); do \"$@\"; done' - {SERVE}"


@pytest.mark.matrix("6.1")
def test_gate_waits_for_rcu_and_passes_a_clean_driver(vm):
    done = gate(vm, OURS, cycle(vm, NOTHING))
    assert done.status == CLEAN and "left nothing" in done.err, done
    assert re.search(r"judged [1-9][\d.]* \w+ of kernel memory, and did not judge [1-9]", done.err)
    assert not loaded(vm)


@pytest.mark.matrix("6.1")
@pytest.mark.parametrize("forget", [POINTER, pytest.param(IN_LIST, marks=slow)])
def test_gate_fails_one_forgotten_object_and_names_its_line(vm, forget):
    done = gate(vm, f"{OURS} --settle 7 --debug-info {vm.module('gate')}", cycle(vm, forget))
    assert done.status == LEAK and "1 object at 1 site, +2.0 KiB" in done.err, done
    assert re.search(rf"gate_new_request \(inlined\)  \S+driver.c:{line_of('kzalloc')}\n"
                     rf" +gate_serve_one\S+ \[kallsites_gate\] \(unloaded\)  "
                     rf"\S+driver.c:{line_of('= gate_new_request')}\n", done.out), done
    assert not loaded(vm)


@slow
def test_gate_fails_what_the_kernel_allocated_for_the_driver(vm):
    done = gate(vm, OURS, cycle(vm, PACKET))
    assert done.status == LEAK and "2 objects at 2 sites" in done.err, done
    assert "__alloc_skb" in done.out


@slow
def test_gate_lists_lost_data_under_its_lost_packet(vm):
    vm.load("gate", forget=PACKET)
    done = gate(vm, f"{OURS} --settle 7", SERVE_OFTEN)
    assert done.status == LEAK, done
    assert re.search(r"\n    __alloc_skb.*\n +and under it [^\n]*\n +kmalloc_reserve", done.out,
                     re.S)


@slow
def test_gate_without_a_module_judges_only_what_this_run_lost(vm):
    vm.load()
    vm.load("gate", forget=POINTER)
    done = gate(vm, "", SERVE_OFTEN)
    assert done.status == LEAK and "gate_serve_one" in done.out.split("Left behind")[1], done
    vm.run("echo 0 >/sys/module/kallsites_gate/parameters/forget")
    done = gate(vm, "", SERVE)
    assert done.status == CLEAN and "gate_serve_one" in done.out, done


@slow
@pytest.mark.parametrize("options", [OURS, ""])
@pytest.mark.parametrize("forget, status", [(NOTHING, CLEAN), (IN_LIST, LEAK)])
def test_gate_judges_growth_by_round(vm, options, forget, status):
    vm.load("gate", forget=forget)
    done = gate(vm, f"{options} --repeat 3 --settle 8", SERVE)
    assert done.status == status, done
    assert status == CLEAN or "3 objects at 1 site" in done.err, done


def test_gate_puts_a_loaded_module_back_when_the_command_fails(vm):
    vm.load(min_age=1, depth=20)
    vm.control("stop")
    done = gate(vm, "--set depth=40", f"sh -c 'cat {SETTINGS}/depth; exit 7'")
    assert (done.status, done.out) == (FAILED, "40\n") and "status 7" in done.err, done
    assert (vm.facts()["state"], vm.facts()["setting_depth"]) == ("stopped", "20")


@slow
def test_gate_unloads_when_it_is_terminated(vm):
    assert gate(vm, "", "sh -c 'kill $PPID; exec sleep 60'").status == 143
    assert not loaded(vm)


@slow
@pytest.mark.parametrize("options, cause", [
    ("--module nonesuch", "no allocation was seen from nonesuch"),
    ("--set sample=4096", "sampled")])
def test_gate_is_inconclusive(vm, options, cause):
    done = gate(vm, options, "true")
    assert done.status == INCONCLUSIVE and cause in done.err, done


@slow
@pytest.mark.parametrize("commands", ["stop start", "reset"])
def test_gate_is_inconclusive_after_a_gap(vm, commands):
    vm.load()
    # An earlier gap neither spoils a run nor hides a gap in it.
    vm.control("stop")
    vm.control("start")
    done = gate(vm, OURS, cycle(vm, NOTHING))
    assert done.status == CLEAN, done
    done = gate(vm, "", f"sh -c 'for word in {commands}; do echo $word >{SETTINGS}/control; done'")
    assert done.status == INCONCLUSIVE and "for a part of the run" in done.err, done


@slow
def test_gate_is_inconclusive_after_a_kind_is_dropped(vm):
    done = gate(vm, "--set track=slab,percpu", f"sh -c 'echo percpu >{SETTINGS}/track'")
    assert done.status == INCONCLUSIVE and "for a part of the run" in done.err, done


@slow
def test_gate_is_inconclusive_after_room_ran_short(vm):
    vm.load("load")
    knobs = "/sys/module/kallsites_load/parameters"
    done = gate(vm, "--set max_memory=16M --settle 0",
                f"sh -c 'echo 600000 1 16 >{knobs}/hold; echo >{knobs}/release; "
                f"echo 128M >{SETTINGS}/max_memory'")
    assert done.status == INCONCLUSIVE and "raise max_memory" in done.err, done


@slow
def test_gate_finds_a_leak_in_spite_of_sampling(vm):
    done = gate(vm, f"{OURS} --set sample=1024 --settle 7", cycle(vm, POINTER))
    assert done.status == LEAK and "leak: ~1 object" in done.err, done
    assert "there may be more: allocations are sampled" in done.err and "reset" not in done.err


@slow
@pytest.mark.matrix("6.1")
def test_gate_passes_the_page_that_a_fragment_cache_keeps(boot):
    vm = boot()  # In a used guest, the cache has a page already.
    done = gate(vm, OURS, cycle(vm, f"{NOTHING} fragments=1"))
    assert done.status == CLEAN and "kept as one-time caches" in done.err, done
    assert "page_frag" in done.out


@slow
def test_gate_fails_an_entry_left_on_a_list_of_other_code(vm):
    done = gate(vm, f"{OURS} --settle 7", cycle(vm, REGISTERED))
    assert done.status == LEAK and "wakeup_source_register" in done.out, done


@slow
def test_gate_decides_about_an_entry_in_a_table_by_repeating(vm):
    done = gate(vm, f"{OURS} --settle 7", cycle(vm, IN_TABLE))
    assert done.status == INCONCLUSIVE and "--repeat" in done.err, done
    done = gate(vm, f"{OURS} --settle 4 --repeat 2", cycle(vm, IN_TABLE))
    assert done.status == LEAK and "held by chrdevs" in done.out, done
    assert "\n  path: chrdevs\n" in done.out, done


@slow
def test_gate_fails_a_reference_to_what_other_code_allocated(vm):
    vm.load("gate", forget=REFERENCE)
    done = gate(vm, OURS, SERVE_OFTEN)
    assert done.status == LEAK and re.search(r"unreachable.*\n +alloc_pid", done.out), done


@slow
def test_gate_sees_the_driver_beyond_a_small_depth(vm):
    vm.load(depth=1, depth_rules="__alloc_skb:1")
    done = gate(vm, f"{OURS} --settle 7", cycle(vm, REGISTERED))
    assert done.status == LEAK and "[kallsites_gate]" in done.out, done
    facts = vm.facts()
    assert (facts["setting_depth"], facts["setting_depth_rules"]) == ("1", "__alloc_skb:1")


@slow
def test_gate_is_inconclusive_when_it_is_told_to_cut_stacks(vm):
    done = gate(vm, f"{OURS} --set depth=1", cycle(vm, IN_TABLE))
    assert done.status == INCONCLUSIVE and "cut short" in done.err, done


@slow
def test_gate_passes_a_suppressed_leak(vm):
    (vm.share / "known").write_text("gate_serve_* [kallsites-gate]  # known\nnonesuch\n")
    done = gate(vm, f"{OURS} --settle 7 --suppress /share/known", cycle(vm, POINTER))
    assert done.status == CLEAN and "+2.0 KiB, suppressed" in done.err, done
    assert "known:2: this suppression matched nothing" in done.err


@slow
def test_gate_keeps_its_verdict_when_a_report_is_held_open(vm):
    holder = f"sh -c 'exec 4<{FILES}/stats; sleep 900 & echo $! >/tmp/holder; exec \"$@\"' -"
    done = gate(vm, f"{OURS} --settle 7", f"{holder} {cycle(vm, POINTER)}")
    vm.run("kill $(cat /tmp/holder); until rmmod kallsites; do sleep 0.2; done")
    assert done.status == LEAK and "once its reports are closed" in done.err, done


@slow
def test_gate_lets_the_command_clean_up_after_a_signal(vm):
    done = gate(vm, "", """sh -c 'trap "sleep 2; echo tidied; exit" TERM; kill $PPID
                                 while sleep 0.1; do :; done'""")
    assert (done.status, done.out) == (143, "tidied\n"), done
    assert not loaded(vm)


@slow
def test_gate_leaves_nothing_loaded_after_a_signal_during_the_load(vm):
    done = vm.call(f"""{gate_line(vm, "", "echo ran")} &
                       until [ -e /sys/module/kallsites ]; do :; done
                       kill $!; read state </sys/module/kallsites/initstate; echo $state
                       wait $!""")
    assert (done.status, done.out) == (143, "coming\n"), done
    assert not loaded(vm)
