# SPDX-License-Identifier: GPL-2.0
"""Times each subcommand on made-up sites; docs/command.md has the results.

    PYTHONPATH=scripts python3 scripts/tests/command_timing.py [SITES...]

A directory of plain files stands in for the module, so the figures are the
command's own cost, without the module's time to print or to scan.
"""

import os
import sys
import tempfile
from pathlib import Path

from command_kit import many_sites, tsv, write_recording

STAND_IN = """
import os, pathlib, sys
from kallsites import cli, live
live.DEBUGFS, live.MODULE = pathlib.Path("."), pathlib.Path("module")
live.require_root = lambda: None
if sys.argv[1] == "run":
    from kallsites import session
    session.LOCK = pathlib.Path("lock")
if sys.argv[1] == "top":
    from kallsites import top
    top.main = lambda name, _, lines: top.View(live.snapshot(), lines, None).details() and None
sys.exit(cli.main())
"""
COMMANDS = ["run -- true", "run --module mod0 -- true", "top", "record --count 1 -o new",
            "diff 10.rec", "report -o out", "report 10.rec -o out", "export -f pprof -o out",
            "export -f prometheus -o out"]
# A snapshot a minute. It is made only up to this many sites.
WEEK, WEEK_SITES = 7 * 24 * 60, 1000


def cost(command):
    """CPU seconds and peak MiB."""
    Path("new").unlink(missing_ok=True)
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]
    _, status, used = os.wait4(os.posix_spawn(
        sys.executable, [sys.executable, "-c", STAND_IN, *command.split()],
        {**os.environ, "PYTHONPATH": SCRIPTS}, file_actions=quiet), 0)
    assert status == 0, command
    return used.ru_utime + used.ru_stime, used.ru_maxrss >> 10


def write_inputs(count):
    sites = many_sites(count)
    Path("kallsites").mkdir()
    Path("module/parameters").mkdir(parents=True)
    for name in ("summary", "growth", "leaks", "retainers"):
        Path("kallsites", name).touch()
    for name in ("control", "depth", "depth_rules", "groups"):
        Path("module/parameters", name).touch()
    Path("kallsites/sites.tsv").write_text(tsv(sites))
    write_recording("10.rec", ([{**s, "live_bytes": s["live_bytes"] * n} for s in sites]
                               for n in range(1, 11)))
    if count <= WEEK_SITES:
        # Each snapshot after the first is repeated for 48 minutes, which is quick to write.
        ends = write_recording("week.rec", ([{**s, "live_bytes": s["live_bytes"] + 64 * n}
                                             for s in sites] for n in range(WEEK // 48 + 1)))
        data = Path("week.rec").read_bytes()
        with open("week.rec", "wb") as file:
            file.write(data[:ends[0]])
            file.writelines(data[start:end] * 48 for start, end in zip(ends, ends[1:]))


SCRIPTS = str(Path(__file__).resolve().parents[1])
for count in map(int, sys.argv[1:] or (1000, 100000)):
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        # In a child, or this process's peak memory would count towards each command's.
        if not os.fork():
            write_inputs(count)
            os._exit(0)
        os.wait()
        print(f"{count} sites: sites.tsv {os.path.getsize('kallsites/sites.tsv') >> 10} KiB, "
              f"10.rec {os.path.getsize('10.rec') >> 10} KiB")
        for command in COMMANDS + ["report week.rec -o out"] * (count <= WEEK_SITES):
            print("  {:30} {:6.2f} s {:5} MiB".format(
                command, *min(cost(command) for _ in range(3))), flush=True)
