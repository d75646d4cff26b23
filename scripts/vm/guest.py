# SPDX-License-Identifier: GPL-2.0
"""A QEMU guest that runs shell commands. It needs neither KVM nor a network.

The guest sees the host's programs, the checkout and the kernel cache read-only
at their usual paths, and `Guest.share` writable at /share. Busybox comes first
in its PATH. A kernel complaint, a time-out or a missing status raises
GuestError.
"""

import re
import shlex
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import tools
from .cache import CACHE, run
from .kernels import ROOT, Kernel

DRIVERS = ["virtio_pci", "virtio_console", "9pnet_virtio", "9p"]
# It signs return addresses, by an algorithm that is quick to emulate.
ARM_CPU = "neoverse-v1,pauth-impdef=on"
# The kernel has data races of its own, so whoever switches KCSAN on sifts its reports.
COMPLAINT = re.compile(
    r"\bOops\b|\bBUG\b(?!: KCSAN)|WARNING:|Kernel panic|UBSAN:|general protection|"
    r"INFO: .*(stall|blocked for more|non-static key)|lock(up| held when)|"
    r"unreferenced object|Unable to handle kernel")
# A breakpoint trap, with no breakpoint (cc) before the marked byte of the code.
STALE_BREAKPOINT = re.compile(r"\bint3: 0000 .*\n(?:(?!.*Code: ).*\n){0,8}.*Code: .* (?!cc)\w\w <")


class GuestError(Exception):
    pass


class EmulatorError(GuestError):
    """The guest stalled at boot, or died of a breakpoint that QEMU alone still had."""


@dataclass(frozen=True)
class Result:
    status: int
    out: str
    err: str


def driver_files(kernel: Kernel) -> list[Path]:
    """The modules that the guest needs to reach the host, in load order."""
    plan = run("/sbin/modprobe", "-d", kernel.modules.parents[2],
               "-S", kernel.release, "--show-depends", "-a", *DRIVERS)
    return [Path(p) for p in dict.fromkeys(re.findall(r"insmod (\S+)", plan))]


def write_initramfs(kernel: Kernel, work: Path) -> Path:
    tree = work / "initramfs"
    (tree / "drivers").mkdir(parents=True)
    (tree / "busybox").mkdir()
    shutil.copy(tools.busybox(kernel.arch), tree / "busybox")
    (tree / "busybox/sh").symlink_to("busybox")
    for script in ("init", "jobs"):
        shutil.copy(Path(__file__).with_name(script), tree)
    for order, driver in enumerate(driver_files(kernel)):
        copy = shutil.copy(driver, tree / f"drivers/{order:02}{driver.name}")
        if driver.suffix != ".ko":
            run({".xz": "xz", ".gz": "gzip", ".zst": "zstd"}[driver.suffix], "-d", copy)
    (tree / "paths").write_text("".join(
        f"mkdir -p {shlex.quote(str(at))}\n"
        f"mount --bind {shlex.quote(f'/host{source}')} "
        f"{shlex.quote(str(at))}\n"
        for source, at in [(ROOT, ROOT), (CACHE, CACHE), (
            kernel.modules, Path("/lib/modules", kernel.release))]))
    run("sh", "-c", "find . | cpio -o -H newc -R 0:0 >../initrd",
        cwd=tree)
    return work / "initrd"


class Guest:
    """With `icount`, one guest nanosecond is one instruction, on one CPU.

    With `terminal`, the guest's /dev/hvc0 is our standard input and output.

    With `initramfs`, the guest is whatever that boots, which must run the script `jobs`.
    """

    def __init__(self, kernel: Kernel, cpus: int = 2, memory_mib: int = 1024,
                 cmdline: str = "", icount: bool = False,
                 qemu_options: Sequence[str] = (), terminal: bool = False,
                 initramfs: Path | None = None) -> None:
        self.kernel = kernel
        self._jobs = 0
        self._checked = 0
        self._work = Path(tempfile.mkdtemp(prefix="kallsites-"))
        self.share = self._work / "share"
        self.share.mkdir()
        self._console = self._work / "console"
        self._console.touch()
        self._port, theirs = socket.socketpair()
        self._answers = self._port.makefile()

        if kernel.arch == "arm64":
            qemu = [*tools.qemu("aarch64"), "-M", "virt", "-cpu", ARM_CPU]
            tty = "ttyAMA0"
        else:
            # The default board computes its interrupt routes in ACPI code,
            # which takes half a minute under KASAN.
            qemu = [*tools.qemu("x86_64"), "-M", "q35"]
            tty = "ttyS0"
        if icount:
            qemu += ["-accel", "tcg", "-icount", "shift=0,sleep=off"]
        else:
            qemu += ["-accel", "tcg,thread=multi", "-smp", str(cpus)]
        qemu += [
            "-m", str(memory_mib), "-nodefaults", "-display", "none",
            "-no-reboot", "-serial", f"file:{self._console}",
            "-kernel", str(kernel.image),
            "-initrd", str(initramfs or write_initramfs(kernel, self._work)),
            "-append", f"console={tty} loglevel=5 oops=panic panic=-1 "
            f"no_timer_check cryptomgr.notests {cmdline}",
            "-virtfs", "local,path=/,mount_tag=host,security_model=none,"
            "readonly=on,multidevs=remap",
            "-virtfs", f"local,path={self.share},mount_tag=share,"
            "security_model=none",
            "-chardev", f"socket,id=jobs,fd={theirs.fileno()}",
            "-device", "virtio-serial-pci",
            "-device", "virtserialport,chardev=jobs,nr=1", *qemu_options]
        if terminal:
            qemu += ["-chardev", "stdio,id=terminal,signal=off",
                     "-device", "virtconsole,chardev=terminal"]
        with theirs:
            self._qemu = subprocess.Popen(qemu, stdin=None if terminal else subprocess.DEVNULL,
                                          pass_fds=[theirs.fileno()])
        try:
            self._wait("boot", "boot", 300)
        except BaseException as error:
            self.close()
            # Now and then an emulated kernel stalls by itself, before any of our code has run.
            if isinstance(error, GuestError) and not initramfs:
                raise EmulatorError(*error.args) from error
            raise

    def __enter__(self) -> "Guest":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _stop(self) -> None:
        self._qemu.kill()
        self._qemu.wait()

    def close(self) -> None:
        self._stop()
        self._answers.close()
        self._port.close()
        shutil.rmtree(self._work)

    @property
    def alive(self) -> bool:
        return self._qemu.poll() is None

    def console(self) -> str:
        return self._console.read_text(errors="replace")

    def _fail(self, why: str, log: str) -> GuestError:
        self._stop()
        return GuestError(f"{self.kernel.name}: {why}\n{log}")

    def _wait(self, job: str, command: str, timeout: float) -> int:
        self._port.settimeout(timeout)
        try:
            answer = self._answers.readline().split()
            trouble = "" if answer[:1] == [job] else "no status from"
        except TimeoutError:
            trouble = f"timed out after {timeout} s in"
        log = self.console()
        complaint = COMPLAINT.search(log, self._checked)
        self._checked = log.rfind("\n") + 1
        if complaint:
            start = max(complaint.start() - 500, 0)
            error = self._fail(f"the kernel complained during: {command}", log[start:start + 8000])
            raise EmulatorError(*error.args) if STALE_BREAKPOINT.search(log) else error
        if trouble:
            raise self._fail(f"{trouble}: {command}", log[-4000:])
        return int(answer[1])

    def _start(self, command: str) -> str:
        self._jobs += 1
        job = f"job{self._jobs}"
        (self.share / f"{job}.sh").write_text(command)
        self._port.sendall(f"{job}\n".encode())
        return job

    def end(self, command: str, timeout: float = 300) -> str:
        """Run a script that panics, reboots or powers off. Returns what the console then got."""
        self._start(command)
        try:
            self._qemu.wait(timeout)
        except subprocess.TimeoutExpired:
            raise self._fail(f"still alive after: {command}", self.console()[-4000:]) from None
        log = self.console()[self._checked:]
        if STALE_BREAKPOINT.search(log):
            raise EmulatorError(log)
        return log

    def call(self, command: str, timeout: float = 300) -> Result:
        """Run a script under `sh -e`, whatever its exit status."""
        job = self._start(command)
        script, out, err = (self.share / f"{job}.{suffix}"
                            for suffix in ("sh", "out", "err"))
        status = self._wait(job, command, timeout)
        result = Result(status, out.read_text(errors="replace"),
                        err.read_text(errors="replace"))
        for path in (script, out, err):
            path.unlink()
        return result

    def run(self, command: str, timeout: float = 300) -> str:
        """The output of a script that must succeed."""
        result = self.call(command, timeout)
        if result.status:
            raise GuestError(f"{self.kernel.name}: status {result.status} "
                             f"from: {command}\n{result.out[-2000:]}"
                             f"{result.err[-2000:]}{self.console()[-1000:]}")
        return result.out
