# SPDX-License-Identifier: GPL-2.0
"""What stands between this machine and a load, and what to do about it. It changes nothing."""

from __future__ import annotations

import errno
import os
import re
import shutil
import textwrap
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from . import Error, distribution, kernel, kmod, live, requirements
from .text import counted, escaped

OK, NOTE, PROBLEM = "ok", "note", "PROBLEM"
FTRACE_ENABLED = Path("/proc/sys/kernel/ftrace_enabled")
# The ends of the names that DKMS and Ubuntu give to the keys that they make.
DKMS_KEYS = "DKMS module signing key", "Secure Boot Module Signature key"
BUILD = ("install the kallsites package or run 'make install', "
         "or give --ko the path of a kallsites.ko")
ELSEWHERE = "or build the module on another machine and copy it here"
ANOTHER_KERNEL = "boot another kernel"


class Result(NamedTuple):
    level: str
    fact: str
    advice: str = ""

    def __str__(self) -> str:
        return escaped("; ".join(filter(None, (self.fact, self.advice))))


class Check:
    """Each topic is a method. `ko` is a module's file, or None for the installed one."""

    TOPICS = ("kernel", "options", "module", "headers", "compiler", "loading", "lockdown",
              "signature", "ftrace", "debugfs")

    def __init__(self, ko: Path | None) -> None:
        self._ko = ko
        self._release = os.uname().release
        self._config = kernel.config()
        self._lockdown = kernel.lockdown()
        # Without --ko, a module that is loaded stands for any file.
        self._loaded = live.loaded() and not ko
        self._is_ours = kmod.field(ko, "name") == "kallsites"
        self._built_for = kmod.field(ko, "vermagic").partition(" ")[0]
        self._refusal = kmod.field(ko, "refusal")
        self._built = self._loaded or (self._is_ours and not self._refusal
                                       and self._built_for == self._release)

    def results(self) -> dict[str, Result]:
        return {topic: getattr(self, topic)() for topic in self.TOPICS}

    def _stops_a_build(self, fact: str, advice: str) -> Result:
        if self._built:
            return Result(NOTE, f"{fact}, which matters only for a new build")
        return Result(PROBLEM, fact, advice)

    def kernel(self) -> Result:
        machine, version = os.uname().machine, requirements.version(self._release)
        fact = f"Linux {self._release} on {machine}"
        if machine not in requirements.MACHINES:
            return Result(PROBLEM, f"{fact}, and kallsites needs x86-64 or arm64")
        if version < requirements.OLDEST:
            return Result(PROBLEM, f"{fact} is too old",
                          f"boot Linux {requirements.dotted(requirements.OLDEST)} or later")
        if version > requirements.NEWEST:
            return Result(NOTE if self._built else PROBLEM,
                          f"{fact} is newer than {requirements.dotted(requirements.NEWEST)}, "
                          "the last that was checked, so figures may be wrong",
                          "get a newer kallsites"
                          + ", or build with 'make KALLSITES_UNCHECKED=1'" * (not self._built))
        return Result(OK, fact)

    def options(self) -> Result:
        if not self._config:
            return Result(NOTE, "the kernel's configuration is not in /proc, /boot or "
                          f"{kernel.modules()}, so only a build can check it")
        if unmet := requirements.unmet(self._config):
            return Result(PROBLEM, f"the kernel {' and '.join(unmet)}", ANOTHER_KERNEL)
        if "KALLSYMS_ALL" not in self._config:
            return Result(NOTE, "without CONFIG_KALLSYMS_ALL, a scan cannot name variables")
        return Result(OK, "the kernel has all that kallsites needs")

    def module(self) -> Result:
        if self._loaded:
            return self._selftest()
        if not self._is_ours:
            if self._ko:
                what = "is not the kallsites module" if self._ko.exists() else "does not exist"
                return Result(PROBLEM, f"{self._ko} {what}", "give --ko a kallsites.ko")
            return Result(NOTE, "none is installed for this kernel", BUILD)
        name = self._ko or kmod.field(None, "filename")
        if self._refusal:
            return Result(PROBLEM, f"the module was not built for this kernel: {self._refusal}",
                          f"{name} is only a placeholder")
        if self._built_for != self._release:
            return Result(PROBLEM, f"{name} was built for Linux {self._built_for}",
                          f"build it against the headers of {self._release}")
        return Result(OK, f"{name} was built for this kernel")

    @staticmethod
    def _selftest() -> Result:
        try:
            failure = live.caveats().get("selftest")
        except (Error, OSError):
            return Result(NOTE, "it is loaded, but the result of its self-test cannot be read",
                          "run this with sudo" * bool(os.geteuid()))
        return Result(NOTE, f"it is loaded. {failure}") if failure else Result(OK, "it is loaded")

    def headers(self) -> Result:
        try:
            os.stat(kernel.headers() / "Makefile")
        except PermissionError:
            return Result(NOTE, f"this user cannot read {kernel.headers()}", "run this with sudo")
        except OSError:
            return self._stops_a_build(
                f"there are none in {kernel.headers()}",
                f"{distribution.install(distribution.headers_package())}, {ELSEWHERE}")
        return Result(OK, f"they are in {kernel.headers()}")

    def compiler(self) -> Result:
        # The headers of Debian and Ubuntu call for the kernel's own release of GCC by name.
        named = re.match(r"\S*?(gcc-\d+) ", self._config.get("CC_VERSION_TEXT", ""))
        tools = ["make", "clang" if "CC_IS_CLANG" in self._config else named[1] if named else "gcc"]
        if missing := [tool for tool in tools if not shutil.which(tool)]:
            return self._stops_a_build(
                f"{' and '.join(missing)} {'are' if missing[1:] else 'is'} missing",
                f"{distribution.install(*missing)}, {ELSEWHERE}")
        return Result(OK, f"{' and '.join(tools)} are installed")

    def loading(self) -> Result:
        if not os.path.exists("/proc/modules"):
            return Result(PROBLEM, "this kernel takes no modules", ANOTHER_KERNEL)
        if self._loaded:
            return Result(OK, "the kernel took the module")
        if kernel.value("/proc/sys/kernel/modules_disabled") == "1":
            return Result(PROBLEM, "kernel.modules_disabled is 1, which lasts until a reboot",
                          "reboot, and load kallsites before that is set")
        if "kallsites" in kernel.boot_parameter("module_blacklist").split(","):
            return Result(PROBLEM, "the boot parameter module_blacklist names kallsites",
                          "reboot without that")
        if os.geteuid():
            return Result(NOTE, "only root can load and use the module", "use sudo")
        if not kernel.may_load_modules():
            return Result(PROBLEM, "this process lacks CAP_SYS_MODULE, as in a container",
                          "load the module on the host")
        return Result(OK, "this process may load modules")

    def lockdown(self) -> Result:
        if self._lockdown == "confidentiality":
            return Result(PROBLEM, "lockdown is in confidentiality mode, which forbids tracing",
                          "reboot with lockdown=integrity")
        if self._lockdown == "integrity":
            return Result(NOTE, "it is in integrity mode, so debugfs is read-only",
                          f"write commands to {live.MODULE}/parameters/control")
        if not self._lockdown:
            return Result(NOTE, "its mode is unknown without securityfs",
                          "run 'mount -t securityfs none /sys/kernel/security'")
        return Result(OK, "it is off")

    def _signature_demand(self) -> str:
        """What makes the kernel refuse a module without a trusted signature, if anything."""
        enforced = kernel.value("/sys/module/module/parameters/sig_enforce") == "Y"
        if not enforced and self._lockdown in ("", "none"):
            return ""
        if kernel.secure_boot():
            return "Secure Boot"
        return "module.sig_enforce" if enforced else "lockdown"

    def signature(self) -> Result:
        if not (demand := self._signature_demand()):
            return Result(OK, "none is required" + ", though Secure Boot is on"
                          * kernel.secure_boot())
        fact = f"{demand} requires a signed module"
        if self._loaded:
            return Result(OK, f"{fact}, and the kernel accepted this one")
        if kernel.secure_boot():
            enrol = (f"enrol the key with 'mokutil --import {distribution.signing_certificate()}', "
                     "reboot, and confirm it at the console")
        else:
            enrol = ("without Secure Boot no key can be enrolled, so use one that is built into "
                     f"the kernel, or reboot without {demand}")
        signer = kmod.field(self._ko, "signer") if self._built else ""
        if self._built and not signer:
            return Result(PROBLEM, f"{fact}, and this one is not signed",
                          f"sign it, as DKMS does; {enrol}")
        if os.geteuid():
            return Result(NOTE, f"{fact}, and only root can see which keys are enrolled",
                          "run this with sudo")
        key = f"key named '{signer}'" if signer else "key from DKMS, which would sign it"
        if any(map(kernel.has_key, [signer] if signer else DKMS_KEYS)):
            return Result(OK, f"{fact}, and the kernel has a {key}")
        return Result(PROBLEM, f"{fact}, and the kernel has no {key}", enrol)

    def ftrace(self) -> Result:
        try:
            enabled = FTRACE_ENABLED.read_text().strip() != "0"
        except OSError as error:
            if error.errno == errno.ENODEV:
                return Result(PROBLEM, "ftrace has shut itself off after a fault", "reboot")
            return Result(NOTE, f"cannot read {FTRACE_ENABLED}: {error.strerror}")
        if not enabled:
            return Result(PROBLEM, "kernel.ftrace_enabled is 0, so no hook can be attached",
                          "run 'sysctl kernel.ftrace_enabled=1'")
        if kernel.value(switch := live.DEBUGFS / "kprobes/enabled") == "0":
            return Result(NOTE, "it is on, but kprobes are off, which can leave gaps",
                          f"run 'echo 1 >{switch}'")
        return Result(OK, "it is on")

    def debugfs(self) -> Result:
        if str(live.DEBUGFS) in kernel.mounts("debugfs"):
            return Result(OK, f"it is mounted on {live.DEBUGFS}")
        if not kernel.has_file_system("debugfs"):
            return Result(PROBLEM, "debugfs is switched off, and the reports are files in it",
                          "reboot with debugfs=on")
        return Result(PROBLEM, "debugfs is not mounted, and the reports are files in it",
                      live.MOUNT)


def libraries() -> Result:
    """Of the command, and not of the module, so a lack is never a problem."""
    missing = {}
    for name, (package, user) in distribution.LIBRARIES.items():
        if not (find_spec(name.partition(".")[0]) and find_spec(name)):
            missing[package] = f"'kallsites {user}'"
    if missing:
        return Result(NOTE, f"{' and '.join(missing.values())} will not work",
                      distribution.install(*missing))
    return Result(OK, "the command has those of its report and exports")


def why_not_loaded(ko: Path | None, said: str) -> str:
    """After a load that failed with the message `said`."""
    results = Check(ko).results()
    if results["module"].advice == BUILD:
        return f"it is not installed; {BUILD}. 'kallsites check' tells what that needs"
    found = [str(result) for topic, result in results.items()
             if result.level == PROBLEM and topic not in ("headers", "compiler")]
    return f"{'; also, '.join(found)} ({said})" if found else said


def main(ko: Path | None) -> None:
    results = Check(ko).results() | {"libraries": libraries()}
    for topic, result in results.items():
        label = f"{result.level:9}{topic:11}"
        # In a pipe, each topic is one line. In a terminal, a command may not be broken either.
        rows = [str(result)]
        if os.isatty(1):
            width = max(shutil.get_terminal_size().columns - len(label), 20)
            rows = [*textwrap.wrap(escaped(result.fact), width, break_long_words=False,
                                   break_on_hyphens=False), *filter(None, [escaped(result.advice)])]
        print(label + f"\n{'':{len(label)}}".join(rows))
    if problems := [topic for topic, result in results.items() if result.level == PROBLEM]:
        print(flush=True)
        raise Error(f"{counted(len(problems), 'problem')} to solve: {', '.join(problems)}")
    print("\nNo problem was found.")
