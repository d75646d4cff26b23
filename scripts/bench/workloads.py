# SPDX-License-Identifier: GPL-2.0
"""Build, list and install the program in workloads.c."""

from dataclasses import dataclass
from pathlib import Path

from vm.cache import run
from vm.kernels import Kernel

from .rig import RESULTS, Rig

COMPILERS = {"x86_64": "gcc", "arm64": "aarch64-linux-gnu-gcc"}
# The kernel option that a workload needs, if the small kernels lack it.
NEEDS = {"ext4": "BLK_DEV_RAM", "io_uring": "IO_URING", "inotify": "INOTIFY_USER",
         "xattr": "TMPFS_XATTR"}
TREE = "source/include/uapi/linux/netfilter"


@dataclass(frozen=True)
class Workload:
    name: str
    group: str
    count: int
    description: str

    def runs_on(self, kernel: Kernel) -> bool:
        # ext4 needs the host's programs.
        return (self.name not in NEEDS or kernel.has(NEEDS[self.name])) and \
            (self.name != "ext4" or kernel.arch == "x86_64")

    def command(self, *counts: int) -> str:
        """Prints the instructions that each count of operations took."""
        return f"/tmp/workloads {self.name} {' '.join(map(str, counts))}"


def program(arch: str) -> Path:
    path = RESULTS / f"workloads-{arch}"
    RESULTS.mkdir(parents=True, exist_ok=True)
    run(COMPILERS[arch], "-O2", "-Wall", "-Werror", "-static", "-o", path,
        Path(__file__).with_suffix(".c"))
    return path


def available() -> list[Workload]:
    rows = (line.split("\t") for line in run(program("x86_64"), "list").splitlines())
    return [Workload(name, group, int(count), text) for name, group, count, text in rows]


def install(rig: Rig, workloads: list[Workload]) -> None:
    # A random layout changes the number of page tables from run to run.
    rig.run(f"cp {program(rig.kernel.arch)} /tmp/workloads\n"
            "echo 0 >/proc/sys/kernel/randomize_va_space")
    if any(workload.name == "ext4" for workload in workloads):
        run("tar", "-cf", rig.share / "tree.tar", "-C", rig.kernel.modules / TREE,
            "--transform=s,^,tree/,", ".")
        rig.run("""cp /share/tree.tar /tmp
            /sbin/modprobe brd rd_nr=1 rd_size=32768
            /sbin/modprobe ext4
            # A RAM disk allocates a page when it is first written.
            dd if=/dev/zero of=/dev/ram0 bs=1M count=32 conv=fsync
            /sbin/mke2fs -q -t ext4 -b 4096 -E nodiscard,lazy_itable_init=0 /dev/ram0
            mkdir /ext4
            mount -t ext4 /dev/ram0 /ext4""")
