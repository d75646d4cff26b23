# SPDX-License-Identifier: GPL-2.0
"""Drives kallsites_pages.ko; kunit/drivers/pages/pages.h describes its requests."""

RUN = "/sys/module/kallsites_pages/parameters/run"
MIB = 1 << 20


def ask(**numbers):
    """The shell commands that call each pages_NAME() with its number."""
    return "".join(f"echo {name} {number} >{RUN}\n" for name, number in numbers.items())


def start(vm, then="", **settings):
    vm.run(f"{vm.insmod('pages')}\n{vm.insmod(**{'min_age': 1, **settings})}\n{then}")


def called(sites, name, kind="page"):
    """Those whose allocator pages_NAME() called itself."""
    return [s for s in sites if s.kind == kind and s.functions[0] == f"pages_{name}"]


def through(sites, name, kind="page"):
    return [s for s in sites if s.kind == kind and f"pages_{name}" in s.functions]
