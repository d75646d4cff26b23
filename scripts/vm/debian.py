# SPDX-License-Identifier: GPL-2.0
"""Debian's packages, of any release and architecture, unpacked and never installed."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .cache import CACHE, run

ARCHITECTURES = {"x86_64": "amd64", "arm64": "arm64"}


class Archive:
    """Without options, the packages that this machine's apt knows."""

    def __init__(self, *options: str) -> None:
        self.options = options

    def depends(self, package: str, pattern: str) -> list[str]:
        """The packages matching `pattern` that `package` needs, and those that they need."""
        found = re.findall(f"Depends: ({pattern})$",
                           run("apt-cache", *self.options, "depends", package), re.M)
        return found + [p for f in found for p in self.depends(f, pattern)]

    def with_dependencies(self, packages: list[str]) -> list[str]:
        return re.findall(r"^Inst (\S+)", run("apt-get", *self.options, "--no-install-recommends",
                                              "--simulate", "install", *packages), re.M)

    def unpack(self, packages: list[str], into: Path) -> None:
        with tempfile.TemporaryDirectory(dir=CACHE) as debs:
            run("apt-get", *self.options, "download", *packages, cwd=Path(debs))
            for deb in Path(debs).iterdir():
                run("dpkg-deb", "-x", deb, into)


def mirror(suite: str) -> str:
    label = "Debian-Security" if suite.endswith("-security") else "Debian"
    return run("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Label: {label}").split()[0]


@contextmanager
def archive(suites: Sequence[str] = (), arch: str = "x86_64") -> Iterator[Archive]:
    """The newest packages of `suites`, or else of this machine's, as if none were installed."""
    with tempfile.TemporaryDirectory(dir=CACHE) as state:
        options = [f"-oDir::State::Lists={state}", f"-oDir::Cache={state}",
                   "-oDir::State::status=/dev/null", f"-oAPT::Architecture={ARCHITECTURES[arch]}",
                   f"-oAPT::Architectures={ARCHITECTURES[arch]}"]
        if suites:
            # apt-get update deletes the files beside its lists.
            own = Path(state, "etc")
            own.mkdir()
            (own / "sources.list").write_text(
                "".join(f"deb {mirror(suite)} {suite} main\n" for suite in suites))
            (own / "preferences").write_text("Package: *\nPin: release n=*\nPin-Priority: 500\n")
            options.append(f"-oDir::Etc::SourceList={own}/sources.list")
            options += ["-oDir::Etc::SourceParts=-", f"-oDir::Etc::Preferences={own}/preferences"]
        run("apt-get", *options, "update")
        yield Archive(*options)


def relocate(root: Path) -> None:
    """Make the programs in `root` use the libraries there, which may be newer than ours."""
    libraries = [path for top in ("usr/lib", "lib")
                 if (path := root / top / "x86_64-linux-gnu").exists()]
    loader = next(path for folder in libraries for path in folder.glob("ld-linux-x86-64.so.2"))
    for path in (root / "usr").rglob("*"):
        if path.is_symlink() or not path.is_file() or not path.stat().st_mode & 0o100 or \
                ".so" in path.name:
            continue
        with path.open("rb") as file:
            if file.read(4) != b"\x7fELF" or "INTERP" not in run("readelf", "-lW", path):
                continue
        run("patchelf", "--set-interpreter", loader, path)
        run("patchelf", "--force-rpath", "--set-rpath", ":".join(map(str, libraries)), path)
