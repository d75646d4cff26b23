# SPDX-License-Identifier: GPL-2.0
"""Who holds the memory: processes, variables, mounts, namespaces, queues and dying cgroups."""

import re

import pytest

from holding import Holders, hold
from machine import FILES, sizes, total
from planted import SCAN, plant, start, start_late
from surveys import GROWTH_DRIVERS
from workload import everywhere, on_one_kernel, quickly_on_all

MIB = 1 << 20
OURS = " [kallsites_planted]"
# Run in a guest's own Python, to make what outlives the process.
ATTRIBUTES = """import os
for n in range(2000):
    os.mknod(f"/tmp/mount/{n}"); os.setxattr(f"/tmp/mount/{n}", "trusted.label", bytes(200))"""
MESSAGES = """import ctypes
libc = ctypes.CDLL(None); queue = libc.msgget(0, 0o600); print(queue)
for n in range(2000):
    assert libc.msgsnd(queue, bytes([1]) + bytes(207), 200, 0) == 0"""


def share_of(found, function, holder):
    """The part of the bytes of the sites through `function` that `holder` has."""
    sites = [site for site in found.sites if function in site.functions and site.held_bytes]
    assert total(sites, "held_bytes") > 50_000, function
    rows = [row for row in found.rows if re.fullmatch(holder, row.holder)]
    return sum(size for row in rows for part, size in found.parts(row) if part in sites) \
        / total(sites, "held_bytes")


@everywhere
@quickly_on_all
def test_variables_hold_old_and_new_objects_and_a_leak_reads_as_one(vm):
    start_late(vm, request=2000)
    assert "No scan yet" in vm.read("holders") and Holders(vm, "").facts["holders"] == "none"
    found = Holders(vm, plant(list=2000, shared=5, area_holder=1, in_area=10, front=100) + SCAN)
    assert found.facts["holders"] == "complete"
    found.assert_adds_up()

    requests, = found.survey.pointing_to("planted_request_done")
    assert requests.holder == f"planted_items{OURS}"
    assert requests.path == f"{requests.holder};kmalloc-2k (group {requests.id})"
    assert requests.holder_bytes >= 0.95 * requests.bytes

    def site(name):
        one, = (s for s in found.sites if s.functions[0] == f"planted_{name}" and s.live_objects)
        return one

    def step(name):
        return f"planted_{name}{OURS} (site {site(name).id})"

    assert site("list").path.split(";")[1:] == [step("list")]
    assert site("list").holder_bytes >= 0.95 * site("list").live_bytes
    assert site("shared").holder == "shared"
    assert site("in_area").path == f"planted_table{OURS};{step('area_holder')};{step('in_area')}"
    lost = site("front").lost_objects + site("behind").lost_objects
    text = vm.read("holders")
    under_root = re.search(rf" (\d+)  {re.escape(step('front'))}\n", text)
    assert 0.9 * lost <= int(under_root[1]) <= lost and lost > 150
    assert not re.search("planted-secret|ffff[0-9a-f]{12}", text + vm.read("holders.tsv"))


@on_one_kernel
def test_a_chain_that_grows_at_its_front_during_the_scan_has_its_holder(vm):
    start(vm, plant(**{"global": 2000}))
    one_more = plant(**{"global": 1})
    found = Holders(vm, f"(while :; do {one_more} sleep 0.02; done) &\n{SCAN}; kill $!")
    assert share_of(found, "planted_global", re.escape(f"planted_chain{OURS}")) > 0.9


def test_a_process_holds_its_queues_namespaces_and_mounts(boot):
    vm = boot()
    namespaces = hold(vm, "namespaces", 25)
    vm.load(min_age=1)
    udp, mounts = hold(vm, "udp", 14000), hold(vm, "mounts", 200)
    found = Holders(vm)
    found.assert_adds_up()

    row = found.process(udp)
    assert (row.holder, row.name, row.cgroup) == (f"process udp/{udp}", "udp", "/")
    assert row is found.rows[0] and row.bytes > 30 * MIB
    assert row.path.startswith(f"{row.holder};fd 3 (UDP socket);receive queue;")
    assert share_of(found, "udp_sendmsg", row.holder) > 0.99
    assert max(found.sites, key=lambda site: site.live_bytes).holder == row.holder

    row = found.process(namespaces)
    assert row.unused_namespaces == int(found.facts["unused_namespaces"]) == 25
    assert "(namespace);net namespace;" in row.path and row.bytes > 2 * MIB
    row = found.process(mounts)
    assert row.detached_mounts == int(found.facts["detached_mounts"]) == 200
    assert share_of(found, "shmem_mknod", row.holder) > 0.99

    text = vm.read("holders")
    assert sizes(re.search(r"\n(.*) +1  udp\n", text)[1])[0] > 30 * MIB
    assert f"25 namespaces that no process is in:\n        25  process namespaces/{namespaces}\n" \
        in text


def test_what_outlives_its_process_is_not_charged_to_a_bystander(boot):
    vm = boot()
    vm.run(f"""{GROWTH_DRIVERS}; {vm.insmod(min_age=1)}
        mkdir -p /tmp/mount /run/netns; mount -t tmpfs none /tmp/mount
        echo {MIB} >/proc/sys/kernel/msgmnb
        /usr/sbin/ip netns add office; /usr/sbin/ip -n office link add wire up type dummy
        seq 2000 | awk '{{ print "route add 10.1." int($1 / 250) "." $1 % 250 "/32 dev wire" }}' |
            /usr/sbin/ip -n office -batch -
        (echo add table ip wall; echo add chain ip wall door
         seq 1000 | sed 's/.*/add rule ip wall door tcp dport & drop/') | nft -f -
        python3 -c '{ATTRIBUTES}'
        cd /tmp/mount; nsenter --net=/run/netns/office sleep 999 <1 >/dev/null 2>&1 &""", 300)
    queue = vm.run(f"python3 -c '{MESSAGES}'").strip()
    office, home = (vm.run(f"stat -Lc %i {path}").strip()
                    for path in ("/run/netns/office", "/proc/self/ns/net"))
    found = Holders(vm)
    assert share_of(found, "fib_table_insert", rf"namespace net:\[{office}\]") > 0.98
    assert share_of(found, "nf_tables_newrule", rf"namespace net:\[{home}\]") > 0.98
    assert share_of(found, "simple_xattr_set", "mount /tmp/mount") > 0.98
    assert share_of(found, "load_msg", rf"queue msqid {queue} in .*") > 0.98


def test_dying_cgroups_are_counted_with_the_mount_that_pins_them(boot):
    vm = boot()
    found = Holders(vm, f"""{vm.insmod(min_age=1)}
        mkdir /tmp/pins /tmp/cgroup; mount -t tmpfs none /tmp/pins
        mount -t cgroup2 none /tmp/cgroup; cd /tmp/cgroup
        echo +memory >cgroup.subtree_control; mkdir live $(seq 200)
        for n in $(seq 200); do echo $$ >$n/cgroup.procs; echo x >/tmp/pins/file$n; done
        echo $$ >cgroup.procs; rmdir $(seq 200)
        sleep 999 >/dev/null 2>&1 & echo $! >live/cgroup.procs
        sleep 2; {SCAN}""")
    assert (found.facts["dying_cgroups"], found.facts["live_cgroups"]) == ("200", "2")
    row = found.named("mount /tmp/pins")
    assert row.dying_cgroups == 200
    assert re.match(r"mount /tmp/pins;tmpfs;pages of files such as file\d+;dying cgroup;", row.path)
    assert share_of(found, "mem_cgroup_css_alloc", row.holder) > 0.9
    assert [row.cgroup for row in found.rows if row.name == "sleep"] == ["/live"]
    assert re.search(r"200 dying cgroups, beside 2 live:\n +200  mount /tmp/pins, by pages of",
                     vm.read("holders"))


@on_one_kernel
def test_names_stay_text_and_paths_follow_an_unloaded_module(vm):
    start(vm, plant(list=100))
    odd = "/tmp/a;b\tc"
    try:
        found = Holders(vm, f"""mkdir '{odd}'; mount -t tmpfs none '{odd}'; touch '{odd}/file'
            {SCAN}; rmmod kallsites_planted""")
    finally:
        vm.run(f"umount '{odd}'; rmdir '{odd}'")
    assert found.named(r"mount /tmp/a\073b\011c").kind == "mount"
    site, = (s for s in found.sites if s.functions[0] == "planted_list" and s.held_bytes)
    assert site.path.endswith(f"planted_list{OURS} (unloaded) (site {site.id})")
    found.assert_adds_up()
    vm.run(f"echo reset >{FILES}/control")
    assert Holders(vm, "").rows == []


@pytest.mark.slow
def test_a_sample_has_its_holder_and_less_room_is_told(boot):
    vm = boot()
    vm.run(f"{vm.insmod('planted')}\n{plant(ticket=1_000_000)}{vm.insmod(max_memory='32M')}", 900)
    found = Holders(vm)
    tickets, = found.survey.pointing_to("planted_ticket_done")
    assert tickets.estimated and tickets.holder == f"planted_items{OURS}"
    assert found.named(tickets.holder).bytes == pytest.approx(1_000_000 * 64, rel=0.05)

    found = Holders(vm, f"rmmod kallsites; {vm.insmod(max_memory='16M')}\n{SCAN}")
    assert found.facts["scan"] == "complete" and vm.stats()["own_bytes"] <= 16 * MIB
    assert found.rows[0].holder == tickets.holder
    assert found.facts["holders"].startswith("partial: ") and "Not whole: " in vm.read("holders")
