# SPDX-License-Identifier: GPL-2.0
"""A guest with the modules built, and the ways that tests talk to them."""

import functools
import re
import shlex

from vm import build
from vm.guest import Guest

FILES = "/sys/kernel/debug/kallsites"
SETTINGS = "/sys/module/kallsites/parameters"
TEXT_COLUMNS = {"kind", "cache", "module", "context", "owner", "ages",
                "lifetimes", "retainers", "stack", "cut_short", "cache_title", "lost_under",
                "title", "holder", "path", "pool", "taken"}


@functools.cache
def try_to_build(kernel):
    try:
        return build.modules(kernel)
    except RuntimeError as error:
        return error


def built(kernel):
    """Each kernel's modules are built once, also if that fails."""
    if isinstance(result := try_to_build(kernel), RuntimeError):
        raise result
    return result


class Site:
    """A row of sites.tsv, with the columns as attributes."""

    def __init__(self, columns, line):
        for name, value in zip(columns, line.split("\t"), strict=True):
            setattr(self, name, value if name in TEXT_COLUMNS else int(value))
        self.frames = self.stack.split(";")
        # Without the suffixes that the compiler adds, such as ".isra.0".
        self.functions = [f.split("+")[0].split(".")[0] for f in self.frames]

    def __repr__(self):
        return (f"<{self.kind} {self.cache} {self.live_bytes} bytes in "
                f"{self.live_objects}: {self.stack}>")


def parse_sites(text):
    header, *rows = (line for line in text.splitlines()
                     if not line.startswith("#"))
    return [Site(header.split("\t"), row) for row in rows]


def total(sites, column="live_bytes"):
    return sum(getattr(site, column) for site in sites)


def sizes(text):
    """The bytes of each size in a report's text."""
    return [float(number) * 1024 ** "BKMG".index(unit[0])
            for number, unit in re.findall(r"([-+]?[\d.]+) (B|KiB|MiB|GiB)", text)]


class Machine(Guest):
    def __init__(self, kernel, memory_mib=2048, **options):
        self.built = built(kernel)
        super().__init__(kernel, memory_mib=memory_mib, **options)

    def module(self, name):
        """The path of kallsites.ko, or of a test module such as "known"."""
        if name == "kallsites":
            return self.built / "kallsites.ko"
        return self.built / f"kunit/kallsites_{name}.ko"

    def insmod(self, name="kallsites", **settings):
        """The shell command that loads a module. Reports are whole, unless `listed` is None."""
        if name == "kallsites":
            settings.setdefault("listed", 0)
        words = " ".join(shlex.quote(f"{k}={v}") for k, v in settings.items() if v is not None)
        return f"insmod {self.module(name)} {words}"

    def load(self, name="kallsites", **settings):
        self.run(self.insmod(name, **settings))

    def unload_all(self):
        self.run("for m in $(grep -o '^kallsites[a-z_]*' /proc/modules); do "
                 "rmmod $m; done")

    def read(self, name):
        return self.run(f"cat {FILES}/{name}")

    def control(self, command):
        self.run(f"echo {command} >{FILES}/control")

    def set(self, **settings):
        self.run("\n".join(f"echo {shlex.quote(str(v))} >{SETTINGS}/{k}"
                           for k, v in settings.items()))

    def stats(self):
        return {name: int(value) for name, value in
                map(str.split, self.read("stats").splitlines())}

    def facts(self):
        lines = self.run(f"grep '^#' {FILES}/sites.tsv").splitlines()[1:]
        return dict(line[2:].partition(" ")[::2] for line in lines)

    def sites(self, through=None):
        """All sites, or those with the function `through` on their stack."""
        sites = parse_sites(self.read("sites.tsv"))
        return [s for s in sites if not through or through in s.functions]
