# SPDX-License-Identifier: GPL-2.0
"""Where a workload's guest instructions go, by function and by line.

QEMU single-steps the guest and logs each address, so the counts are exact and
include code that runs with interrupts off.
"""

import bisect
import os
import re
import socket
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from vm import cache
from vm.kernels import Kernel

from . import markdown, workloads
from .rig import Rig
from .tools import Tool
from .workloads import Workload

SHORTENING = 64
ROWS = 25
OURS = " [kallsites]"


def count_addresses(log: Path, mark: int) -> list[Counter[bytes]]:
    """Hits by address, for each stretch between visits to `mark`."""
    stretches: list[Counter[bytes]] = [Counter()]
    cut = b"%016x" % mark
    address = b""
    with log.open("rb") as lines:
        for line in lines:
            # "Trace CPU: HOST [BASE/ADDRESS/FLAGS/CFLAGS]". Any other line
            # says that the last instruction did not run, and will be retried.
            if line.startswith(b"Trace"):
                stretches[-1][address] += bool(address)
                if address == cut:
                    stretches.append(Counter())
                address = line.split(b"/", 2)[1]
            else:
                address = b""
    return stretches


def text_symbols(rig: Rig) -> list[tuple[int, str]]:
    rows = map(str.split, rig.run("grep -i ' [tw] ' /proc/kallsyms").splitlines())
    return sorted([(0, "(user space)"),
                   *((int(address, 16), " ".join(name)) for address, _, *name in rows)])


def sources(built: Path, text: int, addresses: list[int]) -> dict[int, tuple[str, str]]:
    """The innermost function and line of ours at each address, given that of .text."""
    chains = cache.run("addr2line", "-afi", "-j", ".text", "-e", built / "kallsites.ko",
                       *(hex((address - text) % 2**64) for address in addresses))
    ours = re.compile(rf"(\S+)\n{re.escape(str(built))}/(\S+)")
    return {address: (found[1], os.path.normpath(found[2]))
            for address, chain in zip(addresses, re.split("^0x", chains, flags=re.M)[1:])
            if (found := ours.search(chain))}


def run(kernel: Kernel, tool: Tool, workload: Workload) -> None:
    count = max(workload.count // SHORTENING, 1)
    with tempfile.TemporaryDirectory() as work, ThreadPoolExecutor() as pool, \
            socket.socket(socket.AF_UNIX) as monitor:
        log, path = Path(work, "log"), Path(work, "monitor")
        os.mkfifo(log)
        with Rig(kernel, cmdline=tool.cmdline,
                 qemu_options=["-monitor", f"unix:{path},server=on,wait=off"]) as rig:
            workloads.install(rig, [workload])
            rig.run(f"{tool.attach}\n{workload.command(workload.count)}")
            symbols = text_symbols(rig)
            text = rig.call("cat /sys/module/kallsites/sections/.text").out
            mark = next(address for address, name in symbols if name.startswith("load_busy_mark"))
            monitor.connect(str(path))
            monitor.sendall(f"stop\nlogfile {log}\none-insn-per-tb on\nlog exec,nochain\ncont\n"
                            .encode())
            reader = pool.submit(count_addresses, log, mark)
            rig.run(workload.command(count // 4, 0, count))
        *_, empty, full, _ = reader.result()

    hits_at = {int(digits, 16): hits for digits, hits in (full - empty).items()}
    names = {address: symbols[bisect.bisect(symbols, address, key=lambda s: s[0]) - 1][1]
             for address in hits_at}
    inside = [address for address, name in names.items() if name.endswith(OURS)]
    source = sources(rig.built, int(text, 16), inside) if inside else {}
    ours, lines, others = (Counter[str]() for _ in range(3))
    for address, name in names.items():
        if name.endswith(OURS):
            function, line = source.get(address, (name, name))
            ours[function] += hits_at[address]
            lines[line] += hits_at[address]
        else:
            others[name] += hits_at[address]
    total = ours.total() + others.total()
    for title, part in (("in kallsites.ko, by function, inlined ones apart", ours),
                        ("in kallsites.ko, by line", lines), ("elsewhere", others)):
        if part:
            markdown.table(f"{workload.name} on {kernel.release} with {tool.title}: "
                           f"{part.total() / count:,.0f} instructions per operation {title}.",
                           ["Place", "Per operation", "Share of all"],
                           [[name, f"{hits / count:,.1f}", f"{hits / total:.1%}"]
                            for name, hits in part.most_common(ROWS)])
