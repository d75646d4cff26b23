# SPDX-License-Identifier: GPL-2.0
"""kallsites check, and what a failed load says. Each obstacle is real, in a guest."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from command_kit import KALLSITES, unpacked
from gate_kit import COMMAND
from kallsites import check, distribution, requirements
from vm.kernels import ROOT, run

slow = pytest.mark.slow
on_stock = pytest.mark.kernels("6.12")
SECURITYFS = "mount -t securityfs none /sys/kernel/security"


def checked(vm, ko=None, before="", command=COMMAND):
    """Topic: its line. A problem's topic is in capitals."""
    done = vm.call(f"{before}\n{command} check {f'--ko {ko}' if ko else ''}")
    rows = re.findall(r"(?m)^(ok|note|PROBLEM) +(\w+) +(.*)", done.out)
    found = {topic.upper() if level == "PROBLEM" else topic: text for level, topic, text in rows}
    assert len(found) == 11 and done.status == bool(problems(found)), done
    return found


def problems(found):
    return set(filter(str.isupper, found))


def failed_load(vm, ko, before=""):
    done = vm.call(f"{before}\n{COMMAND} run --ko {ko} -- true")
    assert (done.status, done.err.count("\n")) == (1, 1), done
    return done.err


def test_the_requirements_are_those_of_the_build():
    errors = " ".join(re.findall(r"(?m)^#error (.*)",
                                 (ROOT / "module/kernel/compat.h").read_text()))
    assert set(re.findall(r"CONFIG_(\w+)", errors)) == {
        *requirements.FORBIDDEN, *(name for choices in requirements.NEEDED for name in choices)}
    assert f"needs Linux {requirements.dotted(requirements.OLDEST)} or later" in errors
    assert f"checked up to Linux {requirements.dotted(requirements.NEWEST)} " in errors


@pytest.mark.parametrize("release, machine, words", [
    ("4.18.0-553.el8_10.x86_64", "x86_64", "too old"), ("7.10.0", "aarch64", "UNCHECKED=1"),
    ("6.12.0", "riscv64", "needs x86-64 or arm64")])
def test_a_kernel_out_of_range_is_a_problem(monkeypatch, release, machine, words):
    monkeypatch.setattr(os, "uname", lambda: os.uname_result(("", "", release, "", machine)))
    result = check.Check(None).kernel()
    assert result.level == check.PROBLEM and words in str(result)


@pytest.mark.parametrize("os_release, advice", [
    ('ID="rocky"\nID_LIKE="rhel centos fedora"', "'dnf install kernel-devel-9 elfutils-libs'"),
    ("ID=ubuntu\nID_LIKE=debian", "'apt install linux-headers-9 libdw1'"),
    ("ID=arch\nVERSION_ID=fedora", "what Debian calls linux-headers-9 and libdw1")])
def test_advice_is_for_this_distribution(monkeypatch, tmp_path, os_release, advice):
    monkeypatch.setattr(os, "uname", lambda: os.uname_result(("", "", "9", "", "")))
    monkeypatch.setattr(distribution, "OS_RELEASE", tmp_path / "os-release")
    distribution.OS_RELEASE.write_text(os_release)
    assert advice in distribution.install(distribution.headers_package(), "libdw1")


def test_a_missing_library_is_a_note_with_its_package():
    """-S leaves out the folders where they are installed."""
    done = subprocess.run([sys.executable, "-IBS", KALLSITES, "check"], capture_output=True)
    assert re.search(rb"\nnote +libraries .*python3-jinja2.*python3-protobuf", done.stdout)


@on_stock
def test_an_unmounted_debugfs_is_the_one_problem(vm):
    assert problems(checked(vm, vm.module("kallsites"), """
        trap 'mount -t debugfs none /sys/kernel/debug' EXIT
        umount -l /sys/kernel/debug""")) == {"DEBUGFS"}


@slow
@on_stock
@pytest.mark.matrix("5.10")
def test_ftrace_and_debugfs_are_named_until_they_are_mended(vm):
    ko = vm.module("kallsites")
    vm.run("sysctl -w kernel.ftrace_enabled=0; umount -l /sys/kernel/debug")
    try:
        found = checked(vm, ko)
        assert problems(found) == {"FTRACE", "DEBUGFS"}
        assert re.search("sysctl kernel.ftrace_enabled=1.*cannot attach", failed_load(vm, ko))
        for topic in problems(found):
            vm.run("PATH=/usr/sbin:/usr/bin:$PATH; "
                   + re.search("run '(.*)'", found[topic])[1].replace("sysctl", "sysctl -w"))
        vm.load()
        assert problems(found := checked(vm)) == set() and found["module"] == "it is loaded"
    finally:
        vm.run("sysctl -w kernel.ftrace_enabled=1\n"
               "mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug")


@slow
@on_stock
def test_a_machine_without_tools_needs_a_module_built_for_it(boot):
    vm = boot()
    ko = vm.module("kallsites")
    assert problems(found := checked(vm, before=SECURITYFS)) == set()
    assert "make install" in found["module"] and found["lockdown"] == "it is off"
    assert "it is not installed" in vm.call(f"{COMMAND} run -- true").err

    vm.run(f"""mkdir /boot; cp {vm.kernel.headers}/.config /boot/config-$(uname -r)
               mount -t tmpfs none /lib/modules/$(uname -r)""")
    bare = COMMAND.replace(":/usr/bin", "")
    assert problems(found := checked(vm, command=bare)) == {"HEADERS", "COMPILER"}
    assert f"apt install linux-headers-{vm.kernel.release}" in found["HEADERS"]
    assert "apt install make gcc-12" in found["COMPILER"]
    assert problems(checked(vm, ko, command=bare)) == set()

    release = vm.kernel.release.encode()
    (vm.share / "other.ko").write_bytes(ko.read_bytes().replace(release, b"5" + release[1:]))
    assert "was built for Linux 5.12" in checked(vm, "/share/other.ko")["MODULE"]
    assert "is not the kallsites module" in checked(vm, vm.module("gate"))["MODULE"]
    assert "does not exist" in failed_load(vm, "/share/none.ko")
    found = checked(vm, ko, "sed -i '/^CONFIG_KRETPROBES=/d; $aCONFIG_SLUB_TINY=y' /boot/config-*")
    assert "lacks CONFIG_KRETPROBES and has CONFIG_SLUB_TINY" in found["OPTIONS"]


@slow
@on_stock
def test_who_may_load_modules(boot):
    vm = boot()
    ko = vm.module("kallsites")
    vm.run(f"cp -r {ROOT}/scripts/bin {ROOT}/scripts/kallsites {ko} /tmp")
    found = checked(vm, "/tmp/kallsites.ko", command="/usr/bin/setpriv --reuid 65534 "
                    "/usr/bin/env PATH=/usr/bin /tmp/bin/kallsites")
    assert problems(found) == set() and "sudo" in found["loading"]
    assert "CAP_SYS_MODULE" in checked(
        vm, ko, command=f"/usr/bin/setpriv --bounding-set -sys_module {COMMAND}")["LOADING"]
    assert "modules_disabled" in failed_load(vm, ko, "sysctl -w kernel.modules_disabled=1")


@slow
@on_stock
@pytest.mark.parametrize("cmdline, topics, words", [
    ("lockdown=confidentiality", {"LOCKDOWN", "SIGNATURE"}, "reboot with lockdown=integrity"),
    ("lockdown=integrity", {"SIGNATURE"}, "lockdown requires a signed module"),
    ("module.sig_enforce=1", {"SIGNATURE"}, "this one is not signed"),
    ("module_blacklist=nouveau,kallsites", {"LOADING"}, "module_blacklist"),
    ("debugfs=off", {"DEBUGFS"}, "debugfs=on")])
def test_a_boot_parameter_in_the_way(boot, cmdline, topics, words):
    vm = boot(cmdline=cmdline)
    ko = vm.module("kallsites")
    assert words in failed_load(vm, ko)
    assert problems(checked(vm, ko, SECURITYFS)) == topics


@slow
@on_stock
def test_secure_boot_wants_the_key_enrolled(boot, tmp_path):
    firmware = unpacked("ovmf") / "usr/share/OVMF"
    variables = shutil.copy(firmware / "OVMF_VARS_4M.ms.fd", tmp_path)
    vm = boot(qemu_options=[
        "-M", "smm=on", "-global", "driver=cfi.pflash01,property=secure,value=on",
        "-drive", f"if=pflash,format=raw,readonly=on,file={firmware}/OVMF_CODE_4M.secboot.fd",
        "-drive", f"if=pflash,format=raw,file={variables}"])
    found = checked(vm, before="/usr/sbin/modprobe efivarfs\n"
                    f"mount -t efivarfs none /sys/firmware/efi/efivars; {SECURITYFS}")
    assert re.fullmatch("Secure Boot requires .* no key from DKMS.*mokutil --import.*reboot.*",
                        found["SIGNATURE"])

    def signed_by(name):
        ko = shutil.copy(vm.module("kallsites"), vm.share / "signed.ko")
        run("openssl", "req", "-x509", "-nodes", "-newkey", "rsa", "-subj", f"/CN={name}",
            "-keyout", "key", "-out", "certificate", cwd=tmp_path)
        run(vm.kernel.headers / "scripts/sign-file", "sha256", "key", "certificate", ko,
            cwd=tmp_path)
        return "/share/signed.ko"

    assert "has no key named 'Ours'; enrol" in failed_load(vm, signed_by("Ours"))
    # Keys are known by their names alone.
    debians = vm.run("/usr/sbin/modinfo -F signer dummy").strip()
    assert f"has a key named '{debians}'" in checked(vm, signed_by(debians))["signature"]
