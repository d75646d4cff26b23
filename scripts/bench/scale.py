# SPDX-License-Identifier: GPL-2.0
"""What kallsites costs with many objects, many sites and two CPUs."""

from vm.kernels import Kernel

from . import markdown
from .rig import FILES, LOAD, Rig, progress

INSMOD = "insmod /tmp/kallsites.ko max_memory=2G"
MEMORY_MIB = 4096
OBJECT_SIZE = 32
HAMMER_COUNT = 200_000
HAMMER_ROUNDS = 20
TIMES = "/sys/module/kallsites_stopwatch/parameters/times"
# Deep stacks, through file systems, the network and the loading of a module.
REAL_WORK = """ip link set lo up; ping -c1 127.0.0.1; ls -lR /lib/modules/*/kernel/fs/nfs
    mkdir /tmp/m; mount -t tmpfs none /tmp/m; cp /proc/meminfo /tmp/m; umount /tmp/m; rmdir /tmp/m
    unshare -n true; modprobe dummy; rmmod dummy"""


def hold(objects: int, stacks: int) -> str:
    return f"echo {objects} {stacks} {OBJECT_SIZE} >{LOAD}/hold"


def hammer(cpus: int = 1, remote: int = 0) -> str:
    return f"echo {HAMMER_COUNT} {cpus} {remote} >{LOAD}/hammer"


def grow(rig: Rig, objects: int) -> tuple[float, float, int]:
    """Per new object, per pair at a hot site afterwards, and the worst kmalloc."""
    return (rig.instructions(hold(objects, 1000)) / objects,
            rig.instructions(hammer()) / HAMMER_COUNT, int(rig.run(f"cat {LOAD}/worst")))


def objects(kernel: Kernel) -> None:
    rows: list[list[str | float]] = []
    with Rig(kernel, MEMORY_MIB) as rig:
        base_new, base_hot, base_worst = grow(rig, 1_000_000)
        rig.run(f"echo >{LOAD}/release; {INSMOD}")
        held = 0
        for total in (100_000, 1_000_000, 10_000_000):
            progress(f"{kernel.name}: {total:,} objects")
            new, hot, worst = grow(rig, total - held)
            held = total
            rig.run("sleep 5")  # for the last resize to end
            stats = rig.stats()
            rows.append([f"{total:,}", stats["own_bytes"], f"{stats['own_bytes'] / total:.1f}",
                         new - base_new, hot - base_hot, worst, stats["dropped"]])
    markdown.table(f"Growth on {kernel.release}, from 1,000 stacks; costs are guest instructions. "
                   f"With no tool the worst `kmalloc` takes {base_worst:,}.",
                   ["Live objects", "`own_bytes`", "Bytes an object", "Added per new object",
                    "Added per hot allocation and free", "Worst `kmalloc`", "Dropped"], rows)
    slowest_hooks(kernel)


def slowest_hooks(kernel: Kernel) -> None:
    def timed(case: str, command: str) -> list[str | float]:
        progress(f"{kernel.name}: {case}")
        times = rig.run(f"echo >{TIMES}; {{ {command}; }} >/dev/null; cat {TIMES}")
        return [case, *map(int, times.split())]

    with Rig(kernel) as rig:
        rig.run(f"insmod {rig.built}/kunit/kallsites_stopwatch.ko")
        rows = [timed("No tool", REAL_WORK),
                timed("Load, and real work", f"insmod /tmp/kallsites.ko; {REAL_WORK}"),
                timed("The same work again", REAL_WORK),
                timed("100,000 new stacks", hold(100_000, 100_000))]
        rig.run(f"echo >{LOAD}/release; rmmod kallsites; insmod /tmp/kallsites.ko max_memory=16M")
        rows.append(timed("100,000 new stacks, in 16 MiB", hold(100_000, 100_000)))
        rig.run(f"echo >{LOAD}/release")
        rows.append(timed("Real work, with those tables full", REAL_WORK))
    markdown.table(f"Guest instructions in the hook of a slab allocation on {kernel.release}.",
                   ["Case", "Hooks", "Over 5,000", "Worst"], rows)


def cpus(kernel: Kernel) -> None:
    def timings(rig: Rig) -> list[float]:
        """The best round, which the host disturbed least."""
        return [min(int(rig.run(f"{hammer(*case)}; cat {LOAD}/elapsed"))
                    for _ in range(HAMMER_ROUNDS)) / HAMMER_COUNT for case in cases.values()]

    progress(f"{kernel.name}: one CPU and two")
    cases = {"1 CPU": (1, 0), "2 CPUs": (2, 0), "2 CPUs, each freeing for the other": (2, 1)}
    with Rig(kernel, icount=False) as rig:
        bare = timings(rig)
        rig.run("insmod /tmp/kallsites.ko; sleep 2")
        idle = rig.stats()["own_bytes"]
        loaded = timings(rig)
    markdown.table(f"One hot site on {kernel.release}: emulated wall time, not hardware time, in "
                   "nanoseconds per allocation and free on each CPU. "
                   f"Idle on these 2 CPUs, `own_bytes` is {idle:,}.",
                   ["Case", "No tool", "kallsites", "Added"],
                   [[case, a, b, b - a] for case, a, b in zip(cases, bare, loaded)])


def interface_costs(rig: Rig, stacks: int) -> dict[str, int]:
    progress(f"{rig.kernel.name}: every interface at {stacks:,} sites")
    fill = hold(1_000_000, stacks)
    costs = {"load": rig.instructions(f"{INSMOD} listed=0")}
    rig.run(fill)
    dropped = rig.stats()["dropped"]
    for command in ("baseline", "scan"):
        costs[command] = rig.instructions(f"echo {command} >{FILES}/control")
    for name in rig.run(f"ls {FILES}").split():
        costs[f"read `{name}`"] = rig.instructions(f"cat {FILES}/{name} >/dev/null")
    costs["reset"] = rig.instructions(f"echo reset >{FILES}/control")
    rig.run(f"echo >{LOAD}/release; {fill}")
    costs["unload"] = rig.instructions("rmmod kallsites")
    rig.run(f"echo >{LOAD}/release")
    return costs | {"(allocations dropped while filling)": dropped}


def interfaces(kernel: Kernel) -> None:
    with Rig(kernel, MEMORY_MIB) as rig:
        few, many = (interface_costs(rig, stacks) for stacks in (1000, 100_000))
    markdown.table(f"Guest instructions for each interface on {kernel.release}, "
                   "with 1,000,000 objects.", ["Action", "1,000 sites", "100,000 sites"],
                   [[action, few[action], many[action]] for action in few])
