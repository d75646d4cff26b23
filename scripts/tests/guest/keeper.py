# SPDX-License-Identifier: GPL-2.0
"""Runs in a guest: "keeper.py NAME KIND COUNT" keeps memory in a process of that name.

It returns once the process has it all.
"""

import ctypes
import fcntl
import mmap
import os
import signal
import socket
import sys

CLONE_NEWNET, MNT_DETACH, PR_SET_NAME, SO_RCVBUFFORCE = 0x40000000, 2, 15, 33

libc = ctypes.CDLL(None, use_errno=True)


def unread_udp(count):
    receiver = socket.socket(type=socket.SOCK_DGRAM)
    receiver.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 29)
    receiver.bind(("127.0.0.1", 0))
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for _ in range(count):
            sender.sendto(bytes(1400), receiver.getsockname())
    return receiver


def namespaces(count):
    home = os.open("/proc/self/ns/net", os.O_RDONLY)
    for _ in range(count):
        assert libc.unshare(CLONE_NEWNET) == 0
        os.open("/proc/self/ns/net", os.O_RDONLY)
    assert libc.setns(home, CLONE_NEWNET) == 0


def mounts(count):
    os.makedirs("/tmp/detached", exist_ok=True)
    for _ in range(count):
        assert libc.mount(b"none", b"/tmp/detached", b"tmpfs", 0, None) == 0
        os.open("/tmp/detached", os.O_RDONLY)
        assert libc.umount2(b"/tmp/detached", MNT_DETACH) == 0


def unread_pipes(count):
    for _ in range(count):
        end = os.pipe()[1]
        fcntl.fcntl(end, fcntl.F_SETPIPE_SZ, 1 << 20)
        os.write(end, bytes(1 << 20))


def own_mib(count):
    return mmap.mmap(-1, count << 20, mmap.MAP_PRIVATE | mmap.MAP_POPULATE)


name, kind, count = sys.argv[1:]
ready, done = os.pipe()
if os.fork():
    os.close(done)
    sys.exit(os.read(ready, 1) != b"!")
libc.prctl(PR_SET_NAME, name.encode())
kept = globals()[kind](int(count))
os.write(done, b"!")
signal.pause()
