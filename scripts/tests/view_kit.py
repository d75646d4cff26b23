# SPDX-License-Identifier: GPL-2.0
"""A made-up machine with holders and paths, for the views and exports to follow."""

import io

from command_kit import COLUMNS, FACTS, HOSTILE, groups, site, survey_tsv, table
from kallsites.recording import Capture, Writer

SITE_COLUMNS = dict(holder="", holder_bytes=0, path="", allocated_bytes=0, pool="", taken="",
                    orphaned_bytes=0, unreferenced_bytes=0, page_table_bytes=0) | COLUMNS
HOLDER_COLUMNS = dict(id=0, holder="", kind="process", name="", pid="", cgroup="", bytes=0,
                      reclaimable_bytes=0, objects=0, estimated=0, dying_cgroups=0,
                      unused_namespaces=0, detached_mounts=0, page_bytes=0, parts="", path="")
HOLDER_FACTS = dict(kernel="6.12.0", time=FACTS["time"], scan="complete", holders="complete",
                    held_bytes=0, live_cgroups=5, dying_cgroups=200, unused_namespaces=0,
                    detached_mounts=0)
READER, MOUNT = "process reader/77", f"mount /{HOSTILE[:37]}"
TO_SOCKETS = f"{READER};fd 3;sk_prot_alloc (site 3)"
TO_PACKETS = f"{TO_SOCKETS};kmalloc-2k (group 3);__alloc_skb (site 1)"


def sites_tsv(sites, **facts):
    return table("sites", SITE_COLUMNS, sites, FACTS, facts)


def holders_tsv(holders, **facts):
    return table("holders", HOLDER_COLUMNS, holders, HOLDER_FACTS, facts)


def held_sites(step=3):
    """Packets that grow with `step`, a leak that does too, and two sites that stay."""
    return [
        site("__alloc_skb,udp_sendmsg,do_syscall_64", 8192 * step, 2048, cache="kmalloc-2k",
             holder=READER, holder_bytes=step << 24, path=TO_PACKETS, retainers="group 3",
             allocs=10**5, allocated_bytes=2048 * 10**5),
        site("kmemdup,Nic_Event@nic,worker_thread", 8192 * step, 1024, cache="kmalloc-1k",
             module="nic", lost_objects=8192 * step, lost_bytes=step << 23, holder="shared",
             holder_bytes=1024, path="shared;no holder found"),
        site("sk_prot_alloc,inet_create,do_syscall_64", 1024, 1024, cache="UDP", holder=READER,
             holder_bytes=1 << 20, path=TO_SOCKETS, retainers="MANY"),
        site("mem_cgroup_css_alloc,cgroup_mkdir,do_syscall_64", 200, 2048, cache="kmalloc-2k",
             holder=MOUNT, holder_bytes=409600, path=f"{MOUNT};{HOSTILE}", retainers="untracked")]


def page_sites():
    """Page tables, pages with no reference found, pinned pages, and a pool's."""
    def pages(function, count, **columns):
        return site(function, count, 4096, kind="page", cache="", **columns)

    return [pages("pte_alloc_one", 512, unreferenced_bytes=2 << 20, page_table_bytes=2 << 20),
            pages("fill_ring@nic", 256, unreferenced_bytes=1 << 20),
            pages("map_buffer@gpu", 128, taken="pinned", orphaned_bytes=1 << 19),
            pages("refill", 64, pool="page_frag")]


def holders(step=3):
    return [dict(holder=READER, name="reader", pid=77, cgroup=f"/{HOSTILE}",
                 bytes=(step << 24) + (2 << 20), objects=8192 * step + 1536, path=TO_PACKETS,
                 parts=f"3:1024:{1 << 20};1:{8192 * step}:{step << 24};g3:512:{1 << 20}"),
            dict(holder=MOUNT, kind="mount", name=MOUNT[6:], bytes=409600, objects=200,
                 dying_cgroups=200, page_bytes=800 << 10, parts="4:200:409600",
                 path=f"{MOUNT};{HOSTILE}")]


def write_held(path):
    """A recording of three snapshots, an hour apart, each after a scan."""
    with io.FileIO(path, "w") as file:
        writer = Writer(file)
        for step in (1, 2, 3):
            time = FACTS["time"] + 3600 * step
            writer.add(Capture(
                sites_tsv(held_sites(step), time=time, recorded_seconds=3600 * step), "alpha", {},
                {}, survey_tsv(groups(), time=time), holders_tsv(holders(step), time=time)))
    return path
