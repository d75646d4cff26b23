# SPDX-License-Identifier: GPL-2.0
"""An independent oracle: the kernel's own allocation profiling.

/proc/allocinfo has a line for each allocating statement in the source, while
kallsites sees compiled functions. A module's code holds the address of each tag
that it uses, so its relocations say which lines belong to which function.
"""

import collections
import re

import pytest

from machine import FILES, parse_sites
from vm.kernels import run
from workload import Known

MODULES = ["loop", "mbcache", "jbd2", "ext4", "dummy", "veth"]
WORK = """
    modprobe -a crc32c_generic loop ext4 dummy veth
    truncate -s 64M /tmp/disk
    /sbin/mkfs.ext4 -q -I 128 /tmp/disk
    mkdir /tmp/mnt
    mount -t ext4 -o loop /tmp/disk /tmp/mnt
    for d in $(seq 20); do
        mkdir /tmp/mnt/$d
        for f in $(seq 20); do echo $f >/tmp/mnt/$d/$f; done
    done
    dd if=/dev/zero of=/tmp/mnt/large bs=1M count=8
    ls -lR /tmp/mnt
    rm -r /tmp/mnt/1?
    sleep 1000 </tmp/mnt/1 >/dev/null 2>&1 &
    sync
    for n in 1 2 3; do
        /bin/ip link add d$n up type dummy
        /bin/ip link add v$n up type veth peer name w$n
        /bin/ip link set w$n up
        /bin/ip address add 192.0.2.$n/32 dev d$n
    done
    /bin/ip link del v2
"""


def users_of_tags(path):
    """For each tag of a module, in the order of /proc/allocinfo: its functions."""
    offsets = re.findall(r": (\w+) .* _alloc_tag\.\d+$", run("readelf", "-sW", path), re.M)
    users = {int(at, 16): set() for at in sorted(offsets)}
    function = None
    for line in run("objdump", "-dr", path).splitlines():
        if found := re.match(r"\w+ <(\w+).*>:$", line):
            function = found[1]
        elif found := re.search(r"R_X86_64_32S\t\.data(?:\+(\w+))?$", line):
            users.get(int(found[1] or "0", 16), set()).add(function)
    return list(users.values())


def families(users):
    """Maps each function to all that share a tag with it, through inlining."""
    family = {}
    for functions in users:
        joined = frozenset(functions).union(*(family.get(f, ()) for f in functions))
        family |= dict.fromkeys(joined, joined)
    return family


def quiet_snapshot(vm):
    """The two reports, taken while the modules' tags stood still."""
    lines = f"grep -E ' .({'|'.join(MODULES)}). ' /proc/allocinfo"
    vm.run(f"""
        for try in $(seq 20); do
            {lines} >/share/allocinfo
            sleep 6
            cat {FILES}/sites.tsv >/share/sites
            {lines} | cmp - /share/allocinfo && exit 0
        done
        exit 1""")
    return (vm.share / "allocinfo").read_text(), (vm.share / "sites").read_text()


@pytest.mark.kernels("O3")
def test_allocinfo_agrees_on_in_tree_modules(boot):
    vm = boot()
    known = Known(vm)
    known.load()
    # The kernel keeps no tags for its first per-CPU chunk, so fill that.
    known.get("alloc_percpu", 8000, 16)
    known.run(WORK)
    allocinfo, text = quiet_snapshot(vm)
    assert "\n# dropped 0\n" in text and "\n# missed_frees 0\n" in text
    cpus = known.possible_cpus()
    theirs, ours = collections.Counter(), collections.Counter()
    for module in MODULES:
        users = users_of_tags(next(vm.kernel.modules.rglob(f"{module}.ko")))
        family = families(users)
        tags = [line.split() for line in allocinfo.splitlines() if f" [{module}] " in line]
        for functions, tag in zip(users, tags, strict=True):
            if int(tag[0]):
                theirs[module, *sorted(family[min(functions)])] += int(tag[0])
        for site in parse_sites(text):
            # The kernel charges a memory pool to its creator, all but the array of elements.
            at = next((i for i, f in enumerate(site.functions) if not f.startswith("mempool_")), 0)
            if (site.functions[0], site.cache[:7]) == ("mempool_init_node", "kmalloc") or (
                    at and not site.functions[at - 1].startswith("mempool_create")):
                continue
            if site.live_bytes and f" [{module}]" in site.frames[at]:
                function = site.functions[at]
                # The kernel adds 8 bytes of cgroup pointers to each 4 of per-CPU memory.
                extra = 2 * site.live_bytes // cpus if site.kind == "percpu" else 0
                ours[module, *sorted(family.get(function, [function]))] += site.live_bytes + extra
    print(f"{len(theirs)} functions, {theirs.total()} bytes")
    assert len(theirs) > 20
    assert {key: (ours[key], theirs[key]) for key in ours | theirs
            if ours[key] != theirs[key]} == {}
