# SPDX-License-Identifier: GPL-2.0
"""In-tree modules for the gate to judge, each with a little work between load and unload."""


def link(kind, more=""):
    return f"ip link add t0 {kind}; {more}ip link set t0 up; ip link del t0"


def stacked(kind):
    """A link on top of a dummy one."""
    return f"ip link add low type dummy; ip link set low up; {link(kind)}; ip link del low"


def mounted(arguments, work):
    return f"mkdir -p /tmp/mnt; mount {arguments} /tmp/mnt; {work}; umount /tmp/mnt"


def image(mkfs, kind):
    return ("modprobe -a loop crc32c_generic; truncate -s 16M /tmp/image; "
            f"{mkfs} /tmp/image >/dev/null; "
            + mounted(f"-o loop -t {kind} /tmp/image", "echo text >/tmp/mnt/file")
            + "; rm /tmp/image")


def qdisc(kind):
    return f"tc qdisc add dev lo root {kind}; tc qdisc del dev lo root"


def written(device):
    return f"dd if=/dev/urandom of={device} bs=64k count=16 conv=fsync status=none"


# Module: its parameters, and the work.
DRIVERS = {
    "dummy": ("numdummies=2", "ip link set dummy0 up"),
    "veth": ("", "ip link add v0 type veth peer name v1; ip link set v0 up"),
    "vxlan": ("", link("type vxlan id 1 dstport 4789")),
    "geneve": ("", link("type geneve id 1 remote 127.0.0.2")),
    "bridge": ("", "ip link add br0 type bridge; ip link set br0 up"),
    "bonding": ("", link("type bond")),
    "macvlan": ("", stacked("link low type macvlan")),
    "ipvlan": ("", stacked("link low type ipvlan")),
    "8021q": ("", stacked("link low type vlan id 5")),
    "tun": ("", "ip tuntap add t0 mode tap; ip link set t0 up; ip link del t0"),
    "ifb": ("", link("type ifb")),
    "ipip": ("", link("type ipip remote 127.0.0.2")),
    "ip_gre": ("", link("type gre remote 127.0.0.2")),
    "wireguard": ("", link("type wireguard")),
    "vcan": ("", link("type vcan")),
    "sch_htb": ("", qdisc("htb")),
    "sch_netem": ("", qdisc("netem")),
    "nf_conntrack": ("", "cat /proc/sys/net/netfilter/nf_conntrack_count"),
    "openvswitch": ("", "true"),
    "loop": ("", "truncate -s 1M /tmp/disk; losetup /dev/loop0 /tmp/disk; "
                 "cat /dev/loop0 >/dev/null; losetup -d /dev/loop0"),
    "brd": ("rd_nr=1", written("/dev/ram0")),
    "zram": ("", f"echo 64M >/sys/block/zram0/disksize; {written('/dev/zram0')}"),
    "null_blk": ("", written("/dev/nullb0")),
    "nbd": ("nbds_max=2", "true"),
    "scsi_debug": ("", "cat /sys/bus/pseudo/drivers/scsi_debug/add_host"),
    "overlay": ("", "mkdir -p /tmp/lower /tmp/upper /tmp/work; " + mounted(
        "-t overlay -o lowerdir=/tmp/lower,upperdir=/tmp/upper,workdir=/tmp/work none",
        "echo text >/tmp/mnt/file") + "; rm -r /tmp/lower /tmp/upper /tmp/work"),
    "ext4": ("", image("mkfs.ext4 -qF", "ext4")),
    "uinput": ("", "exec 3<>/dev/uinput; exec 3>&-"),
    "binfmt_misc": ("", mounted("-t binfmt_misc none",
                                "echo :t:E::t::/bin/true: >/tmp/mnt/register")),
}


def recipe(driver, more_parameters=""):
    parameters, work = DRIVERS[driver]
    return f"sh -ec 'modprobe {driver} {parameters} {more_parameters}; {work}; rmmod {driver}'"
