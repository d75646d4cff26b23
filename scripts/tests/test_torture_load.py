# SPDX-License-Identifier: GPL-2.0
"""Loading and unloading, and the builds and loads that must be refused."""

import pytest

from machine import FILES, SETTINGS
from torture import PARAMETERS, REPORTS, torture
from torture import rig_fixture  # noqa: F401
from vm import build, kernels
from workload import stress

LOADS = [{}, {"verify_stacks": 1}, {"sample": "4K"}, {"split": "task"}, {"split": "cgroup"},
         {"track": "all,user"}, {"track": "slab"}, {"track": "page,vmalloc", "depth": 64},
         {"max_memory": "16M"}, {"filter_module": "kallsites_torture"}]
REFUSED = "if rmmod kallsites 2>/dev/null; then echo unloaded while in use; exit 1; fi"
UNLOAD = "until rmmod kallsites 2>/dev/null; do sleep 0.05; done"
SCANNING = """echo scan >{control} & scan=$!
until [ $(cat /sys/module/kallsites/refcnt) -gt 0 ] || ! kill -0 $scan; do sleep 0.01; done
"""
# What is under way when rmmod comes.
ENDINGS = [
    "",
    f"exec 4<{FILES}/{{report}}; {REFUSED}; exec 4<&-",
    f"exec 4<{FILES}/{{report}}; dd bs={{bytes}} count=1 <&4 >/dev/null; {REFUSED}\n"
    f"echo reset >{FILES}/control; cat <&4 >/dev/null; exec 4<&-",
    SCANNING + "rmmod kallsites || :; wait $scan || [ ! -e /sys/module/kallsites ]",
    SCANNING + "sleep {delay}; kill -9 $scan || :",
]
# These come at any moment of a load or an unload, so they may fail.
MEDDLER = f"""echo 16 >{SETTINGS}/depth || :; echo baseline >{SETTINGS}/control || :
cat {SETTINGS}/track {FILES}/control >/dev/null || :; sleep 0.1"""


@pytest.mark.kmemleak
@torture()
def test_load_and_unload(rig):
    def cycle(number):
        ending = ENDINGS[number % len(ENDINGS)].format(
            report=rig.random.choice(REPORTS), bytes=rig.random.randrange(1, 9000),
            control=f"{rig.random.choice([FILES, SETTINGS])}/control",
            delay=rig.random.randrange(100) / 100)
        return (f"{rig.vm.insmod(min_age=1, **rig.random.choice(LOADS))}\n{ending}\n"
                f"[ ! -e /sys/module/kallsites ] || {UNLOAD}; wait")

    with rig.leaving_nothing():
        rig.start_storm()
        with rig.meanwhile(MEDDLER):
            for number in range(rig.size(len(ENDINGS), 500)):
                rig.run(cycle(number))
        rig.switch(slots=0)
        # Patching again in quiet clears any breakpoint that the emulator has kept.
        rig.run(rig.vm.insmod(), "rmmod kallsites")


@pytest.mark.kmemleak
@torture()
def test_a_hook_that_cannot_be_attached_is_named(rig):
    ftrace = "/proc/sys/kernel/ftrace_enabled"
    with rig.leaving_nothing():
        rig.run(f"echo 0 >{ftrace}")
        try:
            assert rig.vm.call(rig.vm.insmod()).status
            assert "kallsites: cannot attach to kmem_cache_" in rig.run("dmesg | tail")

            # This kind needs only tracepoints.
            rig.vm.load(track="percpu")
            assert rig.vm.call(f"echo page,percpu >{SETTINGS}/track").status
            assert "kallsites: cannot attach to split_page" in rig.run("dmesg | tail")
            assert rig.vm.facts()["setting_track"] == "percpu"
        finally:
            rig.run(f"echo 1 >{ftrace}")
        rig.vm.set(track="all")
        # Frees would go unseen, so this is now refused.
        assert rig.vm.call(f"echo 0 >{ftrace}").status
        rig.run("rmmod kallsites")


@pytest.mark.kernels("6.12")
@pytest.mark.matrix("6.1")
@pytest.mark.parametrize("option", [
    "CONFIG_KRETPROBES",
    *(pytest.param(option, marks=pytest.mark.slow) for option in
      ("CONFIG_SLUB", "CONFIG_DYNAMIC_FTRACE", "CONFIG_DEBUG_FS"))])
def test_the_build_names_a_missing_option(kernel, option, tmp_path):
    (tmp_path / "without.h").write_text(f"#undef {option}\n")
    build.mirror(tmp_path)
    with pytest.raises(RuntimeError, match=f'error: #error "kallsites needs .*{option}'):
        kernels.run("make", "-C", kernel.headers, f"M={tmp_path}",
                    f"KCFLAGS=-include {tmp_path}/without.h", "module/hooks/probes.o")


@pytest.mark.kernels("6.12")
@pytest.mark.matrix("6.1")
def test_the_code_stays_if_ftrace_has_shut_itself_off(boot):
    vm = boot()
    vm.load("torture")
    vm.load()
    flag = vm.run("grep -w ftrace_disabled /proc/kallsyms").split()[0]
    vm.run(f"echo {flag} >{PARAMETERS}/raise\n"
           "rmmod kallsites >/dev/null 2>&1 &\n"
           "until dmesg | grep -q 'ftrace has shut itself off'; do sleep 0.1; done", 30)
    # This calls the functions that are still hooked, and reuses any freed text.
    vm.run(f"{vm.insmod('known')}; rmmod kallsites_known; {stress(2)}")
    assert "Unloading" in vm.run("grep -w ^kallsites /proc/modules")
