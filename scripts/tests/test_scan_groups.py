# SPDX-License-Identifier: GPL-2.0
"""The scan judges the objects that have no site, and invents no leak among them."""

import re
from collections import Counter

import pytest

from machine import FILES, SETTINGS, total
from planted import SCAN, Findings, plant, start, start_late
from surveys import GROWTH_DRIVERS, HELD_OUT, SURVEY, TUNED, Grower, Survey
from test_scan import WORK as ORDINARY_WORK
from test_scan_subsystems import SET_UP, SILENT_USB_DEVICE, WORK
from workload import everywhere, stress

KMEMLEAK = "/sys/kernel/debug/kmemleak"
SUBSYSTEMS = """
modprobe -a loop ext4 btrfs xfs vfat overlay fuse squashfs nfs nfsd cifs null_blk dm_crypt raid1 \\
    nvme zram bridge 8021q vxlan veth bonding wireguard macvlan tun sch_htb sch_fq_codel cls_u32 \\
    nf_conntrack nf_nat ip_vs sctp xfrm_user af_key vgem snd_dummy uinput vhost_net kvm bluetooth
for fs in ext4 btrfs; do
    truncate -s 200M /tmp/$fs.img; mkdir /tmp/$fs
    /usr/sbin/mkfs.$fs -q /tmp/$fs.img >/dev/null; mount -o loop /tmp/$fs.img /tmp/$fs
    cp -r /usr/lib/python3*/asyncio /usr/lib/python3*/email /tmp/$fs
done
mkdir /tmp/ext4/upper /tmp/ext4/work /tmp/both
mount -t overlay -o lowerdir=/tmp/btrfs,upperdir=/tmp/ext4/upper,workdir=/tmp/ext4/work x /tmp/both
find /tmp/both -name '*.py' | xargs touch
echo 64M >/sys/block/zram0/disksize; mkswap /dev/zram0 >/dev/null; swapon /dev/zram0
echo +memory +cpu +io +pids >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/small; echo 8M >/sys/fs/cgroup/small/memory.high
sh -c 'echo 0 >/sys/fs/cgroup/small/cgroup.procs; seq 2000000 >/tmp/swapped'
/usr/sbin/ip -batch - <<END
link add br0 up type bridge
link add left up master br0 type veth peer name right
link set right up
link add link right name tagged up type vlan id 7
link add tunnel up type vxlan id 7 dstport 4789
link add bond up type bond
link add guard up type wireguard
address add 192.0.2.1/24 dev br0
xfrm policy add src 192.0.2.7 dst 192.0.2.8 dir out
END
/usr/sbin/tc qdisc add dev left root handle 1: htb
/usr/sbin/tc filter add dev left parent 1: u32 match ip dst 192.0.2.9 flowid 1:1
mkdir /sys/kernel/tracing/instances/extra
echo 1 >/sys/kernel/tracing/instances/extra/events/sched/enable
echo 4 >/proc/sys/vm/nr_hugepages
echo 0 >/sys/devices/system/cpu/cpu1/online; echo 1 >/sys/devices/system/cpu/cpu1/online
find /sys /proc/sys >/dev/null
"""


def sessions_and_others(survey):
    assert survey.facts["scan"] == "complete"
    sessions = survey.pointing_to("planted_owned_ops")
    return sessions, [group for group in survey.lost() if group not in sessions]


@pytest.mark.kernels("6.12")
@everywhere
def test_a_drivers_old_lost_objects_are_found(boot):
    vm = boot()
    start_late(vm, session=10_000, request=2000, name=200, front=300)
    survey = Survey(vm, SCAN)
    sessions, others = sessions_and_others(survey)
    assert {group.module for group in sessions} == {"kallsites_planted"}
    assert 9000 <= total(sessions, "lost_objects") <= 10_000
    # These point to no symbol. The names, which a directory's page holds, look much the same.
    assert {group.cache for group in others} == {"kmalloc-128"}
    assert 450 <= total(others, "lost_objects") <= 600
    requests, = survey.pointing_to("planted_request_done")
    assert requests.held_bytes == requests.judged_bytes == requests.bytes

    leaks, most = vm.read("leaks"), max(sessions, key=lambda group: group.lost_objects)
    assert f" in {total(survey.groups, 'lost_objects')} objects of " in leaks
    assert re.search(rf" in {most.lost_objects} lost objects: group {most.id}, slab kmalloc-256\n"
                     r".*\n  They point to planted_owned_ops \[kallsites_planted\]", leaks)
    assert "Most hang from lost objects of group " in leaks and "Nothing is lost" not in leaks
    assert re.search(rf" g{requests.id} +\d+  .*planted_items", vm.read("retainers"))
    assert f"The scan found {most.lost_objects} lost and " in vm.read("survey")

    # A later survey has no verdicts, and the scan keeps its own groups.
    later = Survey(vm, SURVEY)
    assert (later.facts["scan"], later.lost()) == ("none", [])
    assert vm.read("leaks").partition("\n")[2] == leaks.partition("\n")[2]


@pytest.mark.slow
def test_an_old_leak_of_a_fifth_of_ram_is_found_and_named(boot):
    """So many suspects that some number in memory always passes for the address of one."""
    vm = boot()
    vm.run(f"""{vm.insmod('leaky')}
        python3 -c "import ctypes, os; device = os.open('/dev/leaky', os.O_WRONLY); \
            write = ctypes.CDLL(None).write; [write(device, b'!oops', 5) for _ in range(100000)]"
        {vm.insmod(min_age=1)}
        ! printf '!oops' >/dev/leaky""")
    survey = Survey(vm, SCAN)
    assert survey.facts["scan"] == "complete"
    group, = survey.lost()
    assert group.likely_function == "leaky_new_message [kallsites_leaky]"
    assert 99_000 <= group.lost_objects <= 100_000


@pytest.mark.slow
def test_objects_that_were_filtered_or_find_no_room_are_judged_too(boot):
    vm = boot()
    start(vm, plant(session=1) + f"echo 4K- >{SETTINGS}/filter_size\n" + plant(session=2000))
    sessions, others = sessions_and_others(Survey(vm, SCAN))
    assert 1800 <= total(sessions, "lost_objects") <= 2000 and others == []
    assert "\tplanted_session+" in vm.read("survey.tsv")

    # Those that are left out are roots, so a list that runs through them is still held.
    vm.run(plant(session=198_000, ticket=400_000) + f"echo 20M >{SETTINGS}/max_memory")
    survey = Survey(vm, SCAN)
    sessions, others = sessions_and_others(survey)
    assert total(sessions, "lost_objects") == pytest.approx(200_000, rel=0.05) and others == []
    assert 0 < total(sessions, "judged_bytes") < total(sessions, "bytes") / 2
    assert "\nLost, by estimate: " in vm.read("leaks")


@pytest.mark.slow
@pytest.mark.parametrize("zeroed", [1, 0])
def test_a_long_used_machine_has_lost_only_what_was_planted(boot, zeroed):
    vm = boot(cmdline=f"init_on_alloc={zeroed}", qemu_options=SILENT_USB_DEVICE)
    keeper = Grower("keeper")
    vm.run(f"{GROWTH_DRIVERS}\n{SUBSYSTEMS}", 1800)
    vm.run(f"{ORDINARY_WORK}\nwork 0; work 1; work 2\n{stress(10)}", 900)
    vm.run(keeper.start() + keeper.grow(300, TUNED + HELD_OUT) + SET_UP + WORK, 900)
    start_late(vm, session=10_000)
    # With the recording stopped, all that the busy machine allocates is in groups too.
    for first in (SCAN, f"echo stop >{FILES}/control; ({stress(900)} &); sleep 5; {SCAN}"):
        survey = Survey(vm, first)
        sessions, others = sessions_and_others(survey)
        print(vm.read("leaks"))
        assert others == [] and Findings(vm, "").lost_sites() == []
        assert 9000 <= total(sessions, "lost_objects") <= 10_000
        slab = [group for group in survey.groups if group.kind == "slab"]
        assert total(slab, "judged_bytes") > 0.95 * total(slab, "bytes") > 20 << 20


@pytest.mark.slow
@pytest.mark.kernels("debug")
def test_no_old_object_is_lost_that_kmemleak_finds_held(boot):
    """kmemleak reads less memory, so fewer stale pointers hide a leak from it."""
    vm = boot(cmdline="kmemleak=on")
    vm.run(f"{ORDINARY_WORK}\nwork 0; work 1; work 2\n{stress(10)}", 900)
    start_late(vm, session=1000, request=100)
    sessions, others = sessions_and_others(Survey(vm, SCAN))
    report = vm.run(f"sleep 6; echo scan >{KMEMLEAK}; echo scan >{KMEMLEAK}; cat {KMEMLEAK}", 900)
    entries = report.split("unreferenced object")[1:]
    theirs = Counter("planted_session" in entry for entry in entries)
    ours = total(sessions, "lost_objects")
    print(f"sessions: kmemleak {theirs[True]}, kallsites {ours}; "
          f"others: {theirs[False]}, {[(g.cache, g.lost_objects) for g in others]}")
    assert total(others, "lost_objects") <= theirs[False]
    assert 0 < ours <= 1000 and theirs[True] >= 900
