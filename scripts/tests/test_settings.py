# SPDX-License-Identifier: GPL-2.0
"""Good settings and commands work; bad ones are named and change nothing."""

import shlex

import pytest

from machine import FILES, SETTINGS
from vm.kernels import run
from workload import on_one_kernel

LONG = "x" * 256
MANY = ",".join(f"f{i}" for i in range(17))
# A setting: a good value, then bad ones.
VALUES = {
    "depth": ["7", "0", "65", "-1", "8 9", "deep", ""],
    "track": ["slab,vmalloc", "slab,heap", "sla", ""],
    "sample": ["4096", "-1", "2G", "4X", "99999999999999999999", "17179869184G"],
    "max_memory": ["67108864", "15M", "0", "lots"],
    "interval": ["5", "0", "86401"],
    "min_age": ["3", "0", "3601"],
    "max_retainers": ["4", "0", "33"],
    "listed": ["5", "-1", "1000001"],
    "verify_stacks": ["1", "2", "maybe"],
    "filter_module": ["ext4,nf_*", MANY, LONG],
    "filter_function": ["vfs_read", MANY, LONG],
    "filter_cache": ["dentry", MANY, LONG],
    "filter_size": ["64-128", "128-64", "a-b", "1-2-3"],
    "filter_pid": ["1", "-1", "init", "4294967297"],
    "filter_cgroup": ["/", "/no/such/cgroup", LONG],
    "split": ["task", "user", "task,cgroup"],
    "recursion": ["2", "65", "-1"],
    "depth_rules": ["vfs_read:3", "vfs_read", "vfs_read:0", "vfs_read:65", ":3", "f:x"],
    "recursion_rules": ["vfs_read:1", "vfs_read", "vfs_read:65"],
    "groups": ["[ext4],a+b", "[ext4", "a++b", MANY],
    "pools": ["a:arg1+8:b:arg2", "a:8:b", "a:arg7:b:arg1", "a:8:b:arg1,"],
}
CONTROLS = [f"{FILES}/control", f"{SETTINGS}/control"]


def refusals(vm, writes):
    """For each (file, value): the write's error, and what the kernel logged."""
    out = vm.run("dmesg -c >/dev/null\n" + "\n".join(
        f"{{ echo {shlex.quote(value)} >{file} || :; }} 2>&1; echo @@; dmesg -c; echo @@@@"
        for file, value in writes))
    return [part.split("@@\n") for part in out.split("@@@@\n")[:-1]]


def settings(vm):
    return {name.removeprefix("setting_"): value for name, value in vm.facts().items()
            if name.startswith("setting_")}


@on_one_kernel
def test_bad_settings_are_named_and_change_nothing(vm):
    good = {name: values[0] for name, values in VALUES.items()}
    vm.load(**good)
    assert settings(vm) == good
    bad = [(name, value) for name, values in VALUES.items() for value in values[1:]]
    answers = refusals(vm, [(f"{SETTINGS}/{name}", value) for name, value in bad])
    for (name, value), (error, log) in zip(bad, answers, strict=True):
        assert "Invalid argument" in error, (name, value)
        assert f"kallsites: bad {name}" in log, (name, value)
        assert ("255 bytes" if value == LONG else "expected") in log, (name, value)
    assert settings(vm) == good
    assert vm.run(f"cd {SETTINGS}; cat {' '.join(good)}").splitlines() == list(good.values())


@on_one_kernel
def test_a_bad_setting_stops_the_load(vm):
    result = vm.call(f"{vm.insmod(depth=0)} 2>&1 || dmesg | tail")
    assert 'bad depth "0": expected a number from 1 to 64' in result.out
    assert vm.call(f"test -e {FILES}").status


@on_one_kernel
def test_commands(vm):
    vm.load()
    for control in CONTROLS:
        for ending in ("", r"\n", r"\r\n", "  ", r" \t\n"):
            assert vm.run(f"""
                for command in stop start; do
                    printf "$command{ending}" >{control}
                    grep -Eo 'stopped|recording' {FILES}/control | head -n 1
                done""").split() == ["stopped", "recording"]
    writes = [(control, command) for control in CONTROLS
              for command in ("sto", "stopp", "stop now", "STOP", "", LONG)]
    for write, (error, log) in zip(writes, refusals(vm, writes), strict=True):
        assert "Invalid argument" in error, write
        assert "kallsites: bad command" in log, write
        assert ("255 bytes" if LONG in write else "start, stop, reset") in log, write
    assert vm.facts()["state"] == "recording"
    vm.run(rf"printf ' 9 \r\n' >{SETTINGS}/depth")
    assert settings(vm)["depth"] == "9"


def sign(vm, name):
    """A signed copy of a module, in the guest's /share."""
    keys = vm.kernel.headers / "certs"
    run(vm.kernel.headers / "scripts/sign-file", "sha256", keys / "signing_key.pem",
        keys / "signing_key.x509", vm.module(name), vm.share / f"{name}.ko")
    return f"/share/{name}.ko"


@pytest.mark.kernels("frame-pointer")
def test_under_integrity_lockdown_everything_is_reachable(boot):
    vm = boot(cmdline="lockdown=integrity")
    assert vm.call(vm.insmod()).status
    vm.run(f"insmod {sign(vm, 'kallsites')}; insmod {sign(vm, 'castor')}")
    assert sum(s.live_objects for s in vm.sites("castor_leak")) == 3
    for name in set(vm.run(f"ls {FILES}").split()) - {"control"}:
        assert vm.read(name), name
    assert vm.call(f"echo stop >{FILES}/control").status
    for command in ("baseline", "scan", "stop"):
        vm.run(f"echo {command} >{SETTINGS}/control")
    facts = vm.facts()
    assert (facts["state"], facts["scan"] != "none") == ("stopped", True)
    vm.run(f"echo reset >{SETTINGS}/control; echo start >{SETTINGS}/control")
    vm.set(depth=3)
    assert (vm.facts()["state"], vm.sites("castor_leak")) == ("recording", [])


@pytest.mark.kernels("frame-pointer")
def test_under_confidentiality_lockdown_the_load_is_refused(boot):
    vm = boot(cmdline="lockdown=confidentiality")
    vm.run(f"insmod {sign(vm, 'castor')}")
    assert vm.call(f"insmod {sign(vm, 'kallsites')}").status
    assert "lockdown" in vm.run("dmesg | grep kallsites:").lower()
    assert vm.call("test -e /sys/module/kallsites").status
