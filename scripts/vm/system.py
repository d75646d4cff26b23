# SPDX-License-Identifier: GPL-2.0
"""A small Debian on a disk, which boots by its own initramfs and runs systemd.

It is set up in a chroot, inside namespaces of its own, so that takes no privilege and
no emulation. No maintainer script of Debian's packages is run.
"""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from . import debian
from .cache import cached, run
from .guest import DRIVERS
from .kernels import Kernel

PACKAGES = ["base-files", "base-passwd", "bash", "busybox", "coreutils", "dash", "diffutils",
            "dpkg", "findutils", "grep", "gzip", "init-system-helpers", "initramfs-tools", "kmod",
            "libc-bin", "mawk", "mount", "perl-base", "python3", "sed", "systemd-sysv", "udev",
            "util-linux"]
DISK_DRIVERS = ["virtio_pci", "virtio_blk", "ext4", "crc32c_generic"]
CMDLINE = "root=/dev/vda rootfstype=ext4 rw systemd.show_status=no systemd.firstboot=no"
JOBS = f"""
[Unit]
After=multi-user.target
[Service]
ExecStartPre=modprobe -a {" ".join(DRIVERS)}
ExecStartPre=mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000 share /share
ExecStart=/jobs
OOMScoreAdjust=-1000
OOMPolicy=continue
"""


def chroot(root: Path, script: str) -> str:
    return run("unshare", "--map-root-user", "--mount", "sh", "-ec",
               'mount --rbind /dev "$0/dev"\n'
               'exec /usr/sbin/chroot "$0" env -i PATH=/usr/sbin:/usr/bin sh -ec "$1"',
               root, script)


def base() -> Path:
    def fill(path: Path) -> None:
        shutil.rmtree(root := path / "root", ignore_errors=True)
        with debian.archive() as archive:
            archive.unpack(archive.with_dependencies(PACKAGES), root)
        for top in ("bin", "sbin", "lib", "lib64"):
            (root / "usr" / top).mkdir(exist_ok=True)
            run("cp", "-aTn", root / top, root / "usr" / top)
            shutil.rmtree(root / top)
            (root / top).symlink_to(f"usr/{top}")
        chroot(root, """
            rm -r /usr/share/doc /usr/share/locale /usr/share/man
            cp /usr/share/base-passwd/passwd.master /etc/passwd
            cp /usr/share/base-passwd/group.master /etc/group
            ln -s mawk /usr/bin/awk
            mkdir -p /share /var/log/journal /var/lib/dpkg/info /var/lib/dpkg/updates
            touch /var/lib/dpkg/status
            ldconfig
            python3 -m compileall -q /usr/lib/python3.*""")

    return cached("system", fill, " ".join(PACKAGES)) / "root"


class System:
    """Its files are in `root` until they are written to the disk."""

    def __init__(self, kernel: Kernel, work: Path, modules: Iterable[Path]) -> None:
        self.kernel, self.root, self.disk = kernel, work / "root", work / "disk"
        run("cp", "-a", base(), self.root)
        self._add_modules(modules)
        shutil.copy(Path(__file__).with_name("jobs"), self.root)
        shutil.copy(kernel.headers / ".config", self.root / f"boot/config-{kernel.release}")
        units = self.root / "usr/lib/systemd/system"
        (units / "jobs.service").write_text(JOBS)
        (units / "graphical.target.wants/jobs.service").symlink_to("../jobs.service")
        settings = self.root / "etc/initramfs-tools"
        (settings / "conf.d/guest").write_text("MODULES=list\nRESUME=none\nCOMPRESS=gzip\n"
                                               "COMPRESSLEVEL=1\n")
        (settings / "modules").write_text("".join(f"{name}\n" for name in DISK_DRIVERS))

    def _add_modules(self, ours: Iterable[Path]) -> None:
        source, into = self.kernel.modules, self.root / "usr/lib/modules" / self.kernel.release
        (into / "updates").mkdir(parents=True)
        for module in ours:
            run("strip", "--strip-debug", "-o", into / "updates" / module.name, module)
        plan = run("/sbin/modprobe", "-d", source.parents[2], "-S", self.kernel.release,
                   "--show-depends", "-a", *DRIVERS, *DISK_DRIVERS)
        run("cp", "--parents", *set(re.findall(r"insmod \S*/(kernel/\S+)", plan)), "modules.order",
            "modules.builtin", "modules.builtin.modinfo", into, cwd=source)
        self.run(f"depmod {self.kernel.release}")

    def run(self, script: str) -> str:
        return chroot(self.root, script)

    def write_disk(self) -> dict[str, object]:
        """Returns the arguments with which a Guest boots it."""
        self.run(f"mkinitramfs -o /boot/initrd {self.kernel.release}")
        run("unshare", "--map-root-user", "/sbin/mke2fs", "-q", "-t", "ext4", "-d", self.root,
            self.disk, "512M")
        return dict(initramfs=self.root / "boot/initrd", cmdline=CMDLINE,
                    qemu_options=["-drive", f"file={self.disk},format=raw,if=virtio"])
