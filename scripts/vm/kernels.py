# SPDX-License-Identifier: GPL-2.0
"""The one list of test kernels, fetched or built into a cache.

Packages are unpacked, never installed, so /boot is left alone. Remove the
cache to move to Debian's latest point releases.
"""

import hashlib
import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from . import debian
from .cache import cached, run

ROOT = Path(__file__).resolve().parents[2]
CONFIGS = Path(__file__).resolve().parent / "config"
JOBS = f"-j{os.cpu_count()}"


@dataclass(frozen=True)
class Stock:
    flavour: str  # the suffix of Debian's metapackages
    arch: str = "x86_64"
    suites: tuple[str, ...] = ()  # of another release, which then also supplies the compiler


@dataclass(frozen=True)
class Built:
    fragments: tuple[str, ...] = ()
    arch: str = "x86_64"
    flags: tuple[str, ...] = ()  # for make


STOCK = {
    "5.10": Stock("amd64", suites=("bullseye", "bullseye-security")),
    "6.1": Stock("amd64"),
    "6.12": Stock("6.12-amd64"),
    "6.12-arm64": Stock("6.12-arm64", "arm64"),
    "6.12-rt": Stock("6.12-rt-amd64"),
    "7.x": Stock("amd64", suites=("trixie", "trixie-backports")),
}
BUILT = {
    "debug": Built(("debug",)),
    "kcsan": Built(("kcsan",)),
    "frame-pointer": Built(("frame-pointer",)),
    "clang": Built(("clang",), flags=("LLVM=-19",)),
    "O3": Built(("profiling",), flags=("KCFLAGS=-O3",)),
    "arm64": Built(arch="arm64"),
}
NAMES = [*STOCK, *BUILT]
# What make takes from the compiler that came with a kernel.
TOOLS = {"CC": "x86_64-linux-gnu-gcc-[0-9]*", "LD": "x86_64-linux-gnu-ld", "PAHOLE": "pahole"}


@dataclass(frozen=True)
class Kernel:
    name: str
    arch: str
    image: Path
    headers: Path
    modules: Path  # what the guest sees as /lib/modules/<release>
    flags: tuple[str, ...] = ()  # for make

    @property
    def release(self) -> str:
        return self.modules.name

    @property
    def version(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.release)[:2]))

    def has(self, option: str) -> bool:
        config = (self.headers / ".config").read_text()
        return re.search(f"^CONFIG_{option}=[ym]$", config, re.M) is not None


def adopt(root: Path) -> None:
    """Make a kernel's packages work where they were unpacked."""
    if not (root / "lib").exists():
        (root / "lib").symlink_to("usr/lib")
    modules, = root.glob("lib/modules/*")
    headers, = root.glob(f"usr/src/**/*{modules.name}/Module.symvers")
    makefile = headers.with_name("Makefile")
    makefile.write_text(re.sub("(?<=[ =])/usr/src/", f"{root}/usr/src/", makefile.read_text()))
    common = next(root.glob("usr/src/linux-headers-*-common*"), headers.parent)
    for link, target in (("build", headers.parent), ("source", common)):
        (modules / link).unlink(missing_ok=True)
        (modules / link).symlink_to(target)
    run("/sbin/depmod", "-b", root, modules.name)


def adopted(name: str, root: Path) -> Kernel:
    modules, = root.glob("lib/modules/*")
    headers = (modules / "build").resolve()
    image, *_ = *root.glob("boot/vmlinuz-*"), modules / "vmlinuz"
    arch = "arm64" if "\nCONFIG_ARM64=y" in (headers / ".config").read_text() else "x86_64"
    tools = tuple(f"{tool}={path}" for tool, program in TOOLS.items()
                  for path in root.glob(f"compiler/usr/bin/{program}"))
    return Kernel(name, arch, image, headers, modules, tools)


def stock(name: str) -> Kernel:
    kernel = STOCK[name]

    def fill(path: Path) -> None:
        with debian.archive(kernel.suites, kernel.arch) as archive:
            headers = archive.depends(f"linux-headers-{kernel.flavour}",
                                      r"linux-(?:headers|kbuild)-\S+")
            image = headers[0].replace("-headers-", "-image-")
            kbuild = [package for package in headers if "-kbuild-" in package]
            archive.unpack([*set(headers) - set(kbuild), image,
                            *archive.depends(image, r"linux-(?:base|binary|modules)-\S+")], path)
            if kernel.suites:
                compiler = archive.depends(headers[0], r"\S*gcc-\d+\S*")[0]
                archive.unpack(archive.with_dependencies([compiler, *kbuild]), path / "compiler")
                debian.relocate(path / "compiler")
                for tools in path.glob("compiler/usr/lib/linux-kbuild-*"):
                    (path / "usr/lib").mkdir(exist_ok=True)
                    (path / "usr/lib" / tools.name).symlink_to(tools)
            else:
                # These run here, whatever the kernel's architecture.
                debian.Archive().unpack(kbuild, path)
        adopt(path)

    return adopted(name, cached(name, fill))


def unpacked(root: Path) -> Kernel:
    """A kernel whose image, modules and headers a user has unpacked under `root`."""
    def fill(path: Path) -> None:
        run("cp", "-aT", root, path)
        adopt(path)

    releases = [*root.glob("lib/modules/*"), *root.glob("usr/lib/modules/*")]
    if len({release.name for release in releases}) != 1:
        raise ValueError(f"{root} is none of {', '.join(NAMES)}, and no folder that has "
                         "one kernel in lib/modules")
    name = f"unpacked-{releases[0].name}"
    return adopted(name, cached(name, fill, str(root.resolve())))


def source() -> Path:
    """Debian's kernel source, kept clean: all builds go elsewhere."""
    def fill(path: Path) -> None:
        debian.Archive().unpack(["linux-source-6.12"], path)
        run("tar", "-xf", path / "usr/src/linux-source-6.12.tar.xz",
            "--strip-components=1", "-C", path)
        shutil.rmtree(path / "usr/src")

    return cached("source", fill)


def make_flags(arch: str) -> list[str]:
    cross = ["CROSS_COMPILE=aarch64-linux-gnu-"] if arch == "arm64" else []
    return [JOBS, f"ARCH={arch}", *cross]


def built(name: str) -> Kernel:
    kernel = BUILT[name]
    fragments = [CONFIGS / f"{f}.config" for f in ("base", kernel.arch, *kernel.fragments)]
    image = "arch/arm64/boot/Image" if kernel.arch == "arm64" else "arch/x86/boot/bzImage"

    def fill(path: Path) -> None:
        tree = source()
        make = ["make", "-C", str(tree), f"O={path}", *make_flags(kernel.arch), *kernel.flags]
        run(*make, "tinyconfig")
        run(tree / "scripts/kconfig/merge_config.sh", "-m", ".config",
            *fragments, cwd=path)
        run(*make, "olddefconfig")
        run(*make, Path(image).name, "modules")
        run(*make, f"INSTALL_MOD_PATH={path}/root", "modules_install")
        # bcc looks for this.
        link = next(path.glob("root/lib/modules/*")) / "source"
        link.unlink(missing_ok=True)
        link.symlink_to(tree)

    key = hashlib.sha256(b"".join(f.read_bytes() for f in fragments))
    path = cached(name, fill, key.hexdigest())
    return Kernel(name, kernel.arch, path / image, path, next(path.glob("root/lib/modules/*")),
                  kernel.flags)


def get(name: str) -> Kernel:
    """Takes one of NAMES, or a folder."""
    if name in STOCK:
        return stock(name)
    return built(name) if name in BUILT else unpacked(Path(name))


if __name__ == "__main__":
    for wanted_name in sys.argv[1:]:
        print(get(wanted_name).headers)
