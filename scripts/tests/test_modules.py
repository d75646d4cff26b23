# SPDX-License-Identifier: GPL-2.0
"""Sites outlive the code that made them, and pass to no other code."""

import re

import pytest

from vm import kernels
from workload import quickly_on_all, everywhere, only, quickly_on_one
from workload import known_fixture  # noqa: F401

# What each leaker leaks from its init text, and again from its ordinary text.
OBJECTS = 3


def leaked(sites, leaker):
    """Live objects by first function, of the sites that start in a leaker."""
    found = {}
    for site in sites:
        if f"[kallsites_{leaker}]" in site.frames[0]:
            assert site.module == f"kallsites_{leaker}"
            assert "do_one_initcall" in site.functions[1:3]
            name = site.functions[0].replace("init_module", "leaker_init")
            found[name] = found.get(name, 0) + site.live_objects
    return found


def cycle(vm, leaker):
    """The shell command that loads a leaker, prints its address and unloads it."""
    return (f"{vm.insmod(leaker)}; grep ^kallsites_{leaker} /proc/modules | grep -o '0x[0-9a-f]*'; "
            f"rmmod kallsites_{leaker}")


@everywhere
def test_leaks_keep_their_names_after_init_and_unload(known):
    known.load()
    known.shell(known.vm.insmod("castor"))
    expected = {"leaker_init": OBJECTS, "castor_leak": OBJECTS}

    def marks(sites):
        return sorted((s.unloaded, s.frames[0].endswith(" (unloaded)"), "_leak" in s.frames[0])
                      for s in sites if "castor" in s.frames[0])

    sites = known.sites("castor")
    assert leaked(sites, "castor") == expected
    assert marks(sites) == [(0, False, True), (0, True, False)]
    assert "castor_leak" in known.vm.read("frames")

    known.shell("rmmod kallsites_castor")
    sites = known.sites("castor")
    assert leaked(sites, "castor") == expected
    assert marks(sites) == [(1, True, False), (1, True, True)]
    assert "castor" not in known.vm.read("frames")
    assert re.search(r"kallsites_castor.*unloaded", known.vm.read("summary"))


@everywhere
@quickly_on_all
def test_a_module_at_the_same_address_inherits_nothing(known):
    known.load(verify_stacks=1)
    rounds, reused = 0, False
    while not reused and rounds < 20:
        first, second = known.run(f"{cycle(known.vm, 'castor')}\n"
                                  f"{cycle(known.vm, 'pollux')}").split()
        rounds, reused = rounds + 1, first == second
    assert reused and int(first, 16)
    sites = known.sites("castor|pollux")
    for leaker in ("castor", "pollux"):
        assert leaked(sites, leaker) == {"leaker_init": rounds * OBJECTS,
                                         f"{leaker}_leak": rounds * OBJECTS}
    assert not [s for s in sites if "castor" in s.stack and "pollux" in s.stack]
    assert known.vm.stats()["stack_mismatches"] == 0


@everywhere
@quickly_on_one
def test_the_innermost_module_is_charged_and_frees_outlive_it(known):
    known.load()
    known.shell(known.vm.insmod("castor"))
    block = known.get("borrow", 50, 1024)
    site = only([s for s in known.sites() if s.functions[0] == "kallsites_leaker_lend"])
    assert (site.module, site.functions[1], site.live_objects) == \
        ("kallsites_castor", "known_borrow", 50)

    known.shell("rmmod kallsites_castor")
    known.free(block.part(0, 20))
    site = only([s for s in known.sites() if s.functions[0] == "kallsites_leaker_lend"])
    assert (site.unloaded, site.live_objects, site.allocs, site.frees) == (1, 30, 50, 20)
    assert not site.frames[1].endswith("(unloaded)")


@pytest.mark.parametrize("settings", [{"filter_module": "kallsites_castor"}, {}],
                         ids=["filtered", "default"])
@pytest.mark.parametrize("loads", [10, pytest.param(1000, marks=pytest.mark.slow)])
@everywhere
@quickly_on_one
def test_reloading_a_driver_does_not_grow_the_tables(known, loads, settings):
    # A filter has the hook name each frame. Otherwise that is left until later.
    known.load(**settings)

    def reload(times):
        # Most of an unload is waiting for grace periods.
        known.run(f"""
            cp {known.vm.module('castor')} /tmp/castor.ko
            echo 1 >/sys/kernel/rcu_expedited
            for i in $(seq {times}); do insmod /tmp/castor.ko; rmmod kallsites_castor; done
            echo 0 >/sys/kernel/rcu_expedited""", timeout=3000)
        return known.vm.stats()

    before, after = reload(3), reload(loads)
    print(f"own bytes: {before['own_bytes']} before, {after['own_bytes']} after {loads} loads")
    sites = known.sites("castor")
    assert leaked(sites, "castor") == dict.fromkeys(["leaker_init", "castor_leak"],
                                                    (loads + 3) * OBJECTS)
    assert len([s for s in sites if "castor" in s.frames[0]]) == 2
    # Without a filter, the rest of the kernel adds sites too.
    for table in ("contexts", "sites") if settings else ():
        assert after[f"{table}_entries"] - before[f"{table}_entries"] < 10
    # Each load outdates the cache of stacks, which is replaced once it is worth the trouble.
    assert after["own_bytes"] - before["own_bytes"] < 8 << 20


@pytest.mark.matrix("6.12-rt", "debug")
def test_a_module_without_unwind_tables_is_marked(known):
    vm = known.vm
    kernels.run("objcopy", "--wildcard", "--remove-section=.orc_unwind*",
                vm.module("castor"), vm.share / "bare.ko")
    known.load()
    known.shell("insmod /share/bare.ko")
    known.get("borrow", 50, 1024)
    sites = [s for s in known.sites("castor") if "castor" in s.frames[0]]
    assert sum(s.live_objects for s in sites) == 2 * OBJECTS + 50
    assert {s.cut_short for s in sites} == {"unwinder"}, sites
    assert "(cut short: unwinder)" in vm.read("sites")
