# SPDX-License-Identifier: GPL-2.0
"""Fixtures of the system tests. Each kernel is booted once and shared.

    @pytest.mark.kernels("debug")    run on these, not on 6.1 and 6.12
    @pytest.mark.matrix("arm64")     and on these too, under --all
    @pytest.mark.lacking("5.10")     but not on these, which lack the interface under test
    @pytest.mark.slow                run only under --all

A test that takes `kernel` runs once for each; `boot` starts a guest of its own.
"""

import pytest

import races
from machine import Machine
from vm import kernels

QUICK = ["5.10", "6.1", "6.12", "debug"]


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true",
                     help="run the slow tests and the whole matrix")
    parser.addoption("--kernel", action="append", metavar="KERNEL",
                     help=f"run only tests on this one: {', '.join(kernels.NAMES)}, or a folder "
                     "with an unpacked kernel, which gets those that are not bound to a version")


def kernels_of(node):
    chosen = node.get_closest_marker("kernels")
    names = list(chosen.args) if chosen else ["6.1", "6.12"]
    wider = [name for mark in node.iter_markers("matrix") for name in mark.args]
    asked = node.config.getoption("kernel") or []
    names += [name for name in wider if node.config.getoption("all") or name in asked]
    if set(wider) >= set(kernels.NAMES):
        names += [folder for folder in asked if folder not in kernels.NAMES]
    lacking = [name for mark in node.iter_markers("lacking") for name in mark.args]
    return [name for name in dict.fromkeys(names) if name not in lacking]


def pytest_generate_tests(metafunc):
    if "kernel" in metafunc.fixturenames:
        metafunc.parametrize("kernel", kernels_of(metafunc.definition),
                             indirect=True)


def kernel_of(item):
    return item.callspec.params.get("kernel", "") \
        if hasattr(item, "callspec") else ""


def pytest_collection_modifyitems(config, items):
    def wanted(item):
        only = config.getoption("kernel")
        if only and kernel_of(item) not in only:
            return False
        return config.getoption("all") or (
            not item.get_closest_marker("slow")
            and kernel_of(item) in ["", *QUICK, *(only or [])])

    config.hook.pytest_deselected(items=[i for i in items if not wanted(i)])
    items[:] = sorted(filter(wanted, items), key=kernel_of)


def pytest_collection_finish(session):
    """Fetch and build the kernels now, while their progress is not captured."""
    if not session.config.getoption("collectonly"):
        for name in sorted({kernel_of(item) for item in session.items} - {""}):
            kernels.get(name)


@pytest.fixture
def kernel(request):
    return kernels.get(request.param)


@pytest.fixture(scope="session")
def shared():
    running = []
    yield running
    for machine in running:
        machine.close()


@pytest.fixture
def vm(kernel, shared):
    """The shared guest, with none of our modules loaded."""
    if shared and (shared[0].kernel != kernel or not shared[0].alive):
        shared.pop().close()
    if not shared:
        shared.append(Machine(kernel))
    races.watch(shared[0])
    yield shared[0]
    try:
        if shared[0].alive:
            shared[0].unload_all()
        races.check(shared[0])
    except BaseException:
        shared.pop().close()
        raise


@pytest.fixture
def boot(kernel):
    """Starts a private guest; takes the arguments of Guest."""
    started = []

    def start(**options):
        started.append(Machine(kernel, **options))
        races.watch(started[-1])
        return started[-1]

    yield start
    try:
        for machine in started:
            races.check(machine)
    finally:
        for machine in started:
            machine.close()


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and reporter.stats:
        passed, *bad = (len(reporter.stats.get(outcome, [])) for outcome in
                        ("passed", "failed", "error", "skipped", "xfailed"))
        reporter.write_line(f"{passed} passed, {sum(bad)} failed")
