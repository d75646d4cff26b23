# SPDX-License-Identifier: GPL-2.0
"""The one list of test kernels, fetched or built into a cache.

Packages are unpacked, never installed, so /boot is left alone. Remove the
cache to move to Debian's latest point releases.
"""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CONFIGS = Path(__file__).resolve().parent / "config"
CACHE = Path(os.environ.get("KALLSITES_CACHE",
                            Path.home() / ".cache/kallsites")).resolve()
JOBS = f"-j{os.cpu_count()}"
PROGRESS_SECONDS = 20

# Name: the suffix of Debian's metapackages.
STOCK = {"6.1": "amd64", "6.12": "6.12-amd64", "6.12-rt": "6.12-rt-amd64"}
# Name: the architecture and the configuration fragments.
BUILT: dict[str, tuple[str, list[str]]] = {
    "debug": ("x86_64", ["debug"]),
    "kcsan": ("x86_64", ["kcsan"]),
    "frame-pointer": ("x86_64", ["frame-pointer"]),
    "arm64": ("arm64", []),
}
NAMES = [*STOCK, *BUILT]


@dataclass(frozen=True)
class Kernel:
    name: str
    arch: str
    image: Path
    headers: Path
    modules: Path  # what the guest sees as /lib/modules/<release>

    @property
    def release(self) -> str:
        return self.modules.name

    def has(self, option: str) -> bool:
        config = (self.headers / ".config").read_text()
        return re.search(f"^CONFIG_{option}=[ym]$", config, re.M) is not None


def run(*command: str | Path, cwd: Path | None = None) -> str:
    """Run a command quietly; show its output only if it fails."""
    done = subprocess.run(command, cwd=cwd, text=True, errors="replace",
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n"
                           f"{done.stdout[-8000:]}")
    return done.stdout


@contextmanager
def showing_progress(path: Path) -> Iterator[None]:
    """Says now and then how far the filling of `path` is, so that it does not look like a hang."""
    def report() -> None:
        while not done.wait(PROGRESS_SECONDS):
            compiled = sum(name.endswith(".o") for *_, names in os.walk(path) for name in names)
            print(f"  {path.name}: {time.monotonic() - began:.0f} s"
                  + f", {compiled} files compiled" * bool(compiled), file=sys.stderr, flush=True)

    print(f"preparing {path}", file=sys.stderr, flush=True)
    began, done = time.monotonic(), threading.Event()
    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        done.set()


@contextmanager
def locked(name: str) -> Iterator[None]:
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f".{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name: str, fill: Callable[[Path], None], key: str = "") -> Path:
    """The cache directory `name`, filled unless it is complete for `key`."""
    path = CACHE / name
    stamp = path / ".complete"
    with locked(name):
        if not stamp.exists() or stamp.read_text() != key:
            path.mkdir(exist_ok=True)
            with showing_progress(path):
                fill(path)
            stamp.write_text(key)
    return path


def unpack(packages: list[str], into: Path, *apt_options: str) -> None:
    with tempfile.TemporaryDirectory(dir=CACHE) as debs:
        run("apt-get", *apt_options, "download", *packages, cwd=Path(debs))
        for deb in Path(debs).iterdir():
            run("dpkg-deb", "-x", deb, into)


def kernel_packages(package: str) -> list[str]:
    """The headers, kbuild and image packages that `package` depends on."""
    found = re.findall(r"Depends: (linux-(?:headers|kbuild|image)-\S+)",
                       run("apt-cache", "depends", package))
    return found + [p for f in found for p in kernel_packages(f)]


def stock(name: str) -> Kernel:
    def fill(path: Path) -> None:
        wanted = kernel_packages(f"linux-headers-{STOCK[name]}")
        release = wanted[0].removeprefix("linux-headers-")
        unpack([p for p in wanted if "-image-" not in p]
               + [f"linux-image-{release}"], path)
        makefile = path / f"usr/src/linux-headers-{release}/Makefile"
        makefile.write_text(
            makefile.read_text().replace(" /usr/src/", f" {path}/usr/src/"))
        if not (path / "lib").exists():
            (path / "lib").symlink_to("usr/lib")
        for link, target in (("build", makefile.parent), ("source", next(
                path.glob("usr/src/linux-headers-*-common*")))):
            (path / "lib/modules" / release / link).unlink(missing_ok=True)
            (path / "lib/modules" / release / link).symlink_to(target)
        run("/sbin/depmod", "-b", path, release)

    path = cached(name, fill)
    modules = next(path.glob("lib/modules/*"))
    return Kernel(name, "x86_64", path / f"boot/vmlinuz-{modules.name}",
                  (modules / "build").resolve(), modules)


def source() -> Path:
    """Debian's kernel source, kept clean: all builds go elsewhere."""
    def fill(path: Path) -> None:
        unpack(["linux-source-6.12"], path)
        run("tar", "-xf", path / "usr/src/linux-source-6.12.tar.xz",
            "--strip-components=1", "-C", path)
        shutil.rmtree(path / "usr/src")

    return cached("source", fill)


def make_flags(arch: str) -> list[str]:
    cross = ["CROSS_COMPILE=aarch64-linux-gnu-"] if arch == "arm64" else []
    return [JOBS, f"ARCH={arch}", *cross]


def built(name: str) -> Kernel:
    arch, extra = BUILT[name]
    fragments = [CONFIGS / f"{f}.config" for f in ("base", arch, *extra)]
    image = "arch/arm64/boot/Image" if arch == "arm64" else \
        "arch/x86/boot/bzImage"

    def fill(path: Path) -> None:
        tree = source()
        make = ["make", "-C", str(tree), f"O={path}", *make_flags(arch)]
        run(*make, "tinyconfig")
        run(tree / "scripts/kconfig/merge_config.sh", "-m", ".config",
            *fragments, cwd=path)
        run(*make, "olddefconfig")
        run(*make, Path(image).name, "modules")
        run(*make, f"INSTALL_MOD_PATH={path}/root", "modules_install")

    key = hashlib.sha256(b"".join(f.read_bytes() for f in fragments))
    path = cached(name, fill, key.hexdigest())
    return Kernel(name, arch, path / image, path,
                  next(path.glob("root/lib/modules/*")))


def get(name: str) -> Kernel:
    return stock(name) if name in STOCK else built(name)


if __name__ == "__main__":
    for wanted_name in sys.argv[1:]:
        print(get(wanted_name).headers)
