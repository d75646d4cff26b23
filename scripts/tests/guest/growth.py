# SPDX-License-Identifier: GPL-2.0
"""Runs in a guest: makes kernel memory grow through ordinary system calls and tools.

Each line of its input is "COUNT KIND...", and is answered with "done". It has namespaces
of its own, so that all it has made goes when it ends.
"""

import ctypes
import itertools
import os
import random
import resource
import select
import socket
import string
import struct
import subprocess
import sys
import tempfile

CLONE_NEWNS, CLONE_NEWIPC, CLONE_NEWNET = 0x20000, 0x8000000, 0x40000000
MS_BIND = 0x1000
ADD_KEY, PROCESS_KEYRING = 248, -2  # on x86-64
SO_RCVBUFFORCE, SO_SNDBUFFORCE = 33, 32
IN_MODIFY = 2
PAYLOAD = 200

libc = ctypes.CDLL(None, use_errno=True)
numbers = itertools.count(1)
kept = []


def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def feed(command, lines):
    subprocess.run(f"/usr/sbin/{command}".split(), input="\n".join(lines) + "\n", text=True,
                   check=True)


def address(n):
    return f"10.{n >> 16 & 255}.{n >> 8 & 255}.{n & 255}"


def text():
    return "".join(random.choices(string.ascii_letters, k=PAYLOAD))


def new_file(n):
    os.mknod(f"file{n}")
    return f"file{n}"


def attributes(ns):
    for n in ns:
        os.setxattr(new_file(n), f"trusted.label{n}", random.randbytes(PAYLOAD))


def symlinks(ns):
    for n in ns:
        os.symlink(text(), f"link{n}")


def routes(ns):
    feed("ip -batch -", (f"route add {address(n)}/32 dev wire" for n in ns))


def routes6(ns):
    feed("ip -batch -", (f"route add 2001:db8:{n >> 16:x}:{n & 0xffff:x}::/64 dev wire"
                         for n in ns))


def policy_rules(ns):
    feed("ip -batch -", (f"rule add from {address(n)} table 7 priority 100" for n in ns))


def neighbours(ns):
    feed("ip -batch -", (f"neighbour add {address(n)} lladdr 2:0:0:0:0:1 dev wire" for n in ns))


def firewall_rules(ns):
    feed("nft -f -", (f"add rule ip wall door ip saddr {address(n)} counter drop" for n in ns))


def firewall_elements(ns):
    feed("nft -f -", (f"add element ip wall guests {{ {address(n)} }}" for n in ns))


def ip_sets(ns):
    feed("ipset restore", (f"add banned {address(n)}" for n in ns))


def udp_queue(ns):
    for n in ns:
        udp.sendto(random.randbytes(2 * PAYLOAD if n % 2 else 40), udp.getsockname())


def unix_queue(ns):
    for _ in ns:
        unix[0].send(text().encode() * 3)


def keys(ns):
    for n in ns:
        checked(libc.syscall(ADD_KEY, b"user", b"token:%d" % n, random.randbytes(PAYLOAD),
                             ctypes.c_size_t(PAYLOAD), PROCESS_KEYRING))


def messages(ns):
    for _ in ns:
        checked(libc.msgsnd(queue, struct.pack("l", 1) + text().encode(), PAYLOAD, 0))


def posix_messages(ns):
    for _ in ns:
        checked(libc.mq_send(posix_queue, random.randbytes(PAYLOAD), PAYLOAD, 0))


def watches(ns):
    for n in ns:
        checked(libc.inotify_add_watch(inotify, new_file(n).encode(), IN_MODIFY))


def mounts(ns):
    for n in ns:
        checked(libc.mount(b"file0", new_file(n).encode(), None, MS_BIND, None))


def epoll_items(ns):
    for _ in ns:
        epoll.register(os.eventfd(0))


def timers(ns):
    for _ in ns:
        checked(libc.timerfd_create(0, 0))


def pipes(ns):
    kept.extend(os.pipe() for _ in ns)


checked(libc.unshare(CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWNET))
resource.setrlimit(resource.RLIMIT_NOFILE, (1 << 16, 1 << 16))
resource.setrlimit(resource.RLIMIT_MSGQUEUE, (-1, -1))
home = tempfile.mkdtemp()
checked(libc.mount(b"growth", home.encode(), b"tmpfs", 0, None))
os.chdir(home)
new_file(0)
for setting in ("kernel/msgmnb", "fs/inotify/max_user_watches"):
    with open(f"/proc/sys/{setting}", "w") as file:
        file.write(str(1 << 24))
feed("ip -batch -", ["link set lo up", "link add wire up type dummy"])
feed("nft -f -", ["add table ip wall", "add chain ip wall door",
                  "add set ip wall guests { type ipv4_addr; }"])
feed("ipset restore", ["create banned hash:ip"])
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 28)
udp.bind(("127.0.0.1", 0))
unix = socket.socketpair()
unix[0].setsockopt(socket.SOL_SOCKET, SO_SNDBUFFORCE, 1 << 28)
queue = checked(libc.msgget(0, 0o600))
posix_queue = checked(libc.mq_open(b"/growth", os.O_CREAT | os.O_RDWR, 0o600,
                                   struct.pack("8l", 0, 1 << 15, PAYLOAD, *[0] * 5)))
inotify = checked(libc.inotify_init())
epoll = select.epoll()

for line in sys.stdin:
    count, *kinds = line.split()
    for kind in kinds:
        globals()[kind](list(itertools.islice(numbers, int(count))))
    print("done", flush=True)
