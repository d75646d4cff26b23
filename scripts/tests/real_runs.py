# SPDX-License-Identifier: GPL-2.0
"""Recordings of a guest in which a driver leaks and a process hoards, for the views to show.

    PYTHONPATH=scripts python3 scripts/tests/real_runs.py FOLDER

`kallsites report FOLDER/complete` is the page in docs/report.png.
"""

import shutil
import sys
from pathlib import Path

from gate_kit import COMMAND
from machine import FILES, SETTINGS, Machine
from planted import plant
from vm import kernels

NAMES = ("complete", "unscanned", "inconclusive", "sampled")
# For each line that it is sent, it queues more datagrams, and it never reads one.
HOARDER = """
import socket, sys
open("/proc/self/comm", "w").write("collector")
sender, kept = socket.socket(type=socket.SOCK_DGRAM), []
for _ in sys.stdin:
    for _ in range(12):
        kept.append(socket.socket(type=socket.SOCK_DGRAM))
        kept[-1].bind(("127.0.0.1", 0))
        for _ in range(40):
            sender.sendto(bytes(1200), kept[-1].getsockname())
    print(flush=True)
"""
# One round of both. The driver leaks each message that it rejects.
ROUND = """round() {
    for i in $(seq 500); do echo '!oops' || :; done >/dev/leaky 2>/dev/null
    echo >&3; read -r _ <&4
}"""


def record(vm, folder):
    """Writes a recording of each of NAMES."""
    (vm.share / "hoarder.py").write_text(HOARDER)
    vm.run(f"""
        {ROUND}
        save() {{ name=$1; shift; {COMMAND} record --count 1 -o /share/$name "$@"; }}
        ip link set lo up; hostname web1
        {vm.insmod("leaky")}; {vm.insmod("planted")}; {plant(request=1000)}
        mkfifo /tmp/asks /tmp/answers
        /usr/bin/python3 /share/hoarder.py </tmp/asks >/tmp/answers &
        exec 3>/tmp/asks 4</tmp/answers
        {vm.insmod(interval=2, min_age=1, listed=None)}
        {COMMAND} record --interval 2 --scan -o /share/complete 2>/tmp/rounds 3>&- &
        recorder=$!
        for n in $(seq 10); do
            until grep -q ": $n snapshot" /tmp/rounds; do kill -0 $recorder; sleep 0.2; done
            round
        done
        until grep -q ": 11 snapshot" /tmp/rounds; do sleep 0.2; done
        kill $recorder; wait $recorder

        echo reset >{FILES}/control; round; save unscanned

        echo 3600 >{SETTINGS}/min_age
        until grep -q '^# scan inconclusive' {FILES}/sites.tsv; do
            timeout 2 sh -c 'echo scan >{FILES}/control' || :
        done
        save inconclusive

        echo 1 >{SETTINGS}/min_age; echo 16K >{SETTINGS}/sample; echo reset >{FILES}/control
        round; save sampled --scan
        exec 3>&-; wait""", 900)
    for name in NAMES:
        shutil.move(vm.share / name, folder / name)


if __name__ == "__main__":
    with Machine(kernels.get("6.12"), memory_mib=1024) as machine:
        record(machine, Path(sys.argv[1]))
