# SPDX-License-Identifier: GPL-2.0
"""Machines in trouble, or not, and what the first screen of `kallsites explain` must say.

Each is staged before kallsites is loaded, as a user's would be.
"""

import re
from pathlib import Path
from typing import NamedTuple

from gate_kit import COMMAND
from machine import sizes
from vm import kernels

MIB = 1 << 20
KEEPER = f"/usr/bin/python3 {Path(__file__).with_name('guest')}/keeper.py"
PAGES = "/sys/module/kallsites_pages/parameters/run"
FAULTY = r"\[kallsites_faulty\]"
PROBLEM, FINE = "Kernel memory is a problem", "Kernel memory is fine"
SMALL = "Kernel memory is not a problem now"
STILL, GROWING = "did not grow", r"Growing by .* an hour.*RAM runs out in about \d"


class Expected(NamedTuple):
    """A finding: the range of its MiB, and patterns."""

    low: float
    high: float
    says: list[str]


class Stage(NamedTuple):
    script: str
    headline: str
    findings: list[Expected] = []
    memory_mib: int = 1024
    # It has an empty ext4 file system at /disk.
    disk: bool = False


def commit(fault, count):
    return f"echo {fault} {count} >/sys/module/kallsites_faulty/parameters/commit\n"


def ask(*requests):
    """Of the driver in kunit/drivers/pages, from a process that then ends."""
    return f"({'; '.join(f'echo {request} >{PAGES}' for request in requests)})\n"


def goes_on(script):
    return f"while :; do {script.strip()}; sleep 0.3; done >/dev/null 2>&1 &\n"


def missing_names(count):
    return f"i=0; while [ $((i += 1)) -le {count} ]; do test -e /disk/$RANDOM.$i || :; done\n"


FILL_CACHE = "truncate -s 1500M /disk/big; dd if=/disk/big of=/dev/null bs=1M 2>/dev/null\n"
DYING_CGROUPS = """
    mkdir /spool; mount -t tmpfs spool /spool; cd /sys/fs/cgroup
    echo +memory >cgroup.subtree_control
    for i in $(seq 200); do
        mkdir job$i; sh -c "echo 0 >job$i/cgroup.procs; echo done >/spool/$i"; rmdir job$i
    done\n"""
UNREAD_UDP = f"{KEEPER} collector unread_udp 14000\n"
COLLECTOR = Expected(28, 36, [r"unread network data is kept by the process collector \(PID \d+\)",
                              "Not lost: .*UDP socket", "Restart collector"])
JOBS = ["the module kallsites_faulty", "faulty_job_done|faulty_queue_job", "Not lost",
        "faulty_jobs", "rmmod kallsites_faulty"]

STAGES = {
    "idle": Stage("", FINE),
    "full_of_cache_and_busy": Stage(
        FILL_CACHE + missing_names(20000) + goes_on(missing_names(100))
        + "stress-ng -q --temp-path /disk --open 1 --open-max 64 --sock 1 --fork 1 &\n"
        + "sleep 5",
        f"{FINE}.*RAM only looks full", disk=True),
    "a_program_has_it_all": Stage(
        f"{KEEPER} database own_mib 780", "Memory is short, but the kernel is not the cause.*ps "),
    "a_full_tmpfs": Stage(
        "mkdir /spool; mount -t tmpfs -o size=1g spool /spool; fallocate -l 780M /spool/log",
        "Memory is short, but not through the kernel",
        [Expected(780, 790, ["tmpfs files", "df -t tmpfs"])]),
    "an_old_leak_that_has_stopped": Stage(
        commit("reply", 80000), PROBLEM,
        [Expected(74, 79, ["was leaked", STILL, "Lost: nothing points", "Reboot"])]),
    "a_leak_through_three_wrappers_under_cache": Stage(
        commit("reply", 80000) + FILL_CACHE + goes_on(commit("reply", 100)), PROBLEM,
        [Expected(76, 140, ["leaked, likely by the module kallsites_faulty", GROWING,
                            f"by faulty_send_reply {FAULTY}", "Lost", "inferred"])], disk=True),
    "one_leak_at_many_sites": Stage(
        commit("session", 10000) + goes_on(commit("session", 10)), PROBLEM,
        [Expected(34, 70, ["leaked, likely by the module kallsites_faulty", GROWING,
                           f"faulty_open_session {FAULTY}", "Lost"])]),
    "a_slow_leak_among_dentries": Stage(
        missing_names(20000) + goes_on(missing_names(200) + commit("event", 10).strip()),
        # By whether the emulator is fast enough for RAM to run out within a week.
        f"{PROBLEM}.*leaked|{SMALL}",
        [Expected(0, 1, ["leaked", "Growing", f"faulty_note_event {FAULTY}", "Lost"])], disk=True),
    "millions_of_small_objects": Stage(
        commit("event", 6000000) + goes_on(commit("event", 100)), PROBLEM,
        [Expected(340, 400, ["leaked", f"faulty_note_event {FAULTY}", "Lost"])], memory_mib=2048),
    "a_drivers_list": Stage(commit("job", 102400), PROBLEM, [Expected(395, 405, [*JOBS, STILL])]),
    "a_driver_drops_pages": Stage(
        commit("page", 50000) + goes_on(commit("page", 50)), PROBLEM,
        [Expected(195, 300, ["the module kallsites_faulty", GROWING,
                             f"faulty_refill_ring {FAULTY}", "Lost", "older"])]),
    "pages_that_went_before_the_load": Stage(
        commit("page", 80000), PROBLEM,
        [Expected(310, 345, ["pages that a driver took", "Unknown code", "guess", "--watch"])]),
    "unread_udp": Stage(UNREAD_UDP, SMALL, [COLLECTOR]),
    "unread_pipes_in_several_processes": Stage(
        3 * f"{KEEPER} logger unread_pipes 50\n", PROBLEM,
        [Expected(150, 160, ["is kept by 3 processes named logger", "Restart logger"])]),
    "pins_that_outlive_their_process": Stage(
        ask("map 64", "pin 64") + goes_on(ask("map 1", "pin 1")), PROBLEM,
        [Expected(64, 200, ["never given back", "the module kallsites_pages", GROWING,
                            r"pages_pin \[kallsites_pages\]", "its file or process is gone"])]),
    "pages_that_outlive_their_file": Stage(
        ask("shmem_pages 128"), PROBLEM,
        [Expected(127, 130, ["a driver has not let go", "Unknown code", "GPU"])]),
    "packets_that_pin_a_pools_pages": Stage(
        ask("packets 40000") + goes_on(ask("packets 400")), PROBLEM,
        [Expected(55, 120, ["kept by the module kallsites_pages", "pages_backlog", GROWING,
                            r"by pages_keep_packet \[kallsites_pages\]\."])]),
    "namespaces": Stage(
        f"{KEEPER} runtime namespaces 25", SMALL,
        [Expected(1, 16, ["25 unused namespaces is kept by the process runtime",
                          "Restart runtime"])]),
    "detached_mounts": Stage(
        f"{KEEPER} backup mounts 200", SMALL,
        [Expected(0.1, 8, ["200 detached mounts is kept by the process backup",
                           "Restart backup"])]),
    "dying_cgroups": Stage(
        DYING_CGROUPS, SMALL,
        [Expected(0.5, 8, ["200 removed cgroups is kept by the mount /spool",
                           "Delete the files in /spool"])]),
    "three_at_once": Stage(
        commit("job", 40000) + commit("reply", 60000) + UNREAD_UDP + goes_on(commit("reply", 5)),
        PROBLEM, [Expected(150, 160, JOBS),
                  Expected(55, 65, ["leaked", "Growing", "faulty_send_reply", "Reboot"]),
                  COLLECTOR]),
}


def start(boot, stage, folder):
    options = []
    if stage.disk:
        kernels.run("/sbin/mkfs.ext4", "-q", "-O", "^has_journal", folder / "disk", "2G")
        options = ["-drive", f"file={folder}/disk,format=raw,if=virtio"]
    vm = boot(memory_mib=stage.memory_mib, qemu_options=options)
    if stage.disk:
        vm.run("/sbin/modprobe -a virtio_blk crc32c_generic ext4\n"
               "mkdir /disk; mount -t ext4 /dev/vda /disk")
    vm.load("pages" if PAGES in stage.script else "faulty")
    vm.run(stage.script)
    return vm


def explain(vm, options=""):
    return f"{COMMAND} explain --ko {vm.module('kallsites')} {options}"


def check(text, stage):
    """Judges by the first screen alone."""
    screen, found, _ = "\n".join(text.splitlines()[:24]).partition("\nNot covered: ")
    assert max(map(len, screen.splitlines())) <= 80, text
    head, *findings = (" ".join(part.split()) for part in re.split(r"\n\d\. ", screen))
    assert found and re.match(stage.headline, head), text
    assert re.search(r"The kernel keeps [\d.]+ .iB of ", head), text
    assert len(findings) == len(stage.findings) and "more finding" not in screen, text
    for finding, expected in zip(findings, stage.findings):
        amount, = sizes(re.match(r"~?\S+ \w+", finding)[0])
        assert expected.low * MIB <= amount <= expected.high * MIB, text
        assert [says for says in expected.says if not re.search(says, finding)] == [], text
    assert not re.search(r"slab|kmalloc|folio|dentr", screen), text
