# SPDX-License-Identifier: GPL-2.0
"""Runs in a guest: holds kernel memory in one way, prints its pid, and waits to be killed.

Its arguments are KIND and COUNT. It takes KIND as its name.
"""

import ctypes
import mmap
import os
import resource
import select
import signal
import socket
import struct
import sys
import threading

CLONE_NEWNET = 0x40000000
PR_SET_NAME = 15
SO_RCVBUFFORCE, SO_SNDBUFFORCE = 33, 32
IN_MODIFY = 2
# On x86-64.
TIMER_CREATE, ADD_KEY, BPF, IO_URING_SETUP, IO_URING_ENTER = 222, 248, 321, 425, 426
FSOPEN, FSCONFIG, FSMOUNT, FSCONFIG_CMD_CREATE = 430, 431, 432, 6
PROCESS_KEYRING = -2
BPF_MAP_CREATE, BPF_MAP_UPDATE_ELEM, BPF_MAP_TYPE_HASH, BPF_F_NO_PREALLOC = 0, 2, 1, 1
IORING_OP_POLL_ADD, IORING_OFF_SQES = 6, 0x10000000

libc = ctypes.CDLL(None, use_errno=True)
kept = []


def call(function, *arguments):
    result = function(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def roomy(sock):
    for option in (SO_RCVBUFFORCE, SO_SNDBUFFORCE):
        sock.setsockopt(socket.SOL_SOCKET, option, 1 << 28)
    kept.append(sock)
    return sock


def udp(count):
    sock = roomy(socket.socket(type=socket.SOCK_DGRAM))
    sock.bind(("127.0.0.1", 0))
    for _ in range(count):
        sock.sendto(bytes(1000), sock.getsockname())


def unix(count):
    sock, _ = map(roomy, socket.socketpair())
    for _ in range(count):
        sock.send(bytes(600))


def tcp(count):
    server = roomy(socket.create_server(("127.0.0.1", 0)))
    for _ in range(count):
        client = socket.create_connection(server.getsockname())
        pair = client, server.accept()[0]
        for sock in pair:
            # Or the connection would outlive the process.
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        client.send(bytes(8000))
        kept.extend(pair)


def pipes(count):
    for _ in range(count):
        os.write(os.pipe()[1], bytes(5000))


def epoll(count):
    events = [os.eventfd(0) for _ in range(200)]
    for _ in range(count // len(events)):
        kept.append(select.epoll())
        for event in events:
            kept[-1].register(event)


def inotify(count):
    name = f"/tmp/watched{os.getpid()}"
    instance = call(libc.inotify_init)
    os.mknod(name)
    call(libc.inotify_add_watch, instance, os.path.dirname(name).encode(), 0xfff)
    for _ in range(count // 2):
        os.close(os.open(name, os.O_RDONLY))


def mappings(count):
    for n in range(count):
        kept.append(mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_WRITE | n % 2 * mmap.PROT_EXEC))
        kept[-1][0] = 1


def namespaces(count):
    home = os.open("/proc/self/ns/net", os.O_RDONLY)
    for _ in range(count):
        call(libc.unshare, CLONE_NEWNET)
        os.open("/proc/self/ns/net", os.O_RDONLY)
    call(libc.setns, home, CLONE_NEWNET)


def mounts(count):
    for _ in range(count):
        context = call(libc.syscall, FSOPEN, b"tmpfs", 0)
        call(libc.syscall, FSCONFIG, context, FSCONFIG_CMD_CREATE, None, None, 0)
        mount = call(libc.syscall, FSMOUNT, context, 0, 0)
        os.close(context)
        for n in range(20):
            os.mknod(f"file{n}", dir_fd=mount)


def io_uring(count):
    entries, event = 64, os.eventfd(0)
    for _ in range(count // entries):
        parameters = ctypes.create_string_buffer(120)
        ring = call(libc.syscall, IO_URING_SETUP, entries, parameters)
        _, tail, _, _, _, _, array = struct.unpack_from("7I", parameters, 40)
        with mmap.mmap(ring, array + 4 * entries) as queue, \
                mmap.mmap(ring, 64 * entries, offset=IORING_OFF_SQES) as requests:
            for n in range(entries):
                struct.pack_into("BBHiQQII", requests, 64 * n, IORING_OP_POLL_ADD, 0, 0, event,
                                 0, 0, 0, select.POLLIN)
                struct.pack_into("I", queue, array + 4 * n, n)
            struct.pack_into("I", queue, tail, entries)
            call(libc.syscall, IO_URING_ENTER, ring, entries, 0, 0, None, 0)


def timerfds(count):
    for _ in range(count):
        timer = call(libc.timerfd_create, 1, 0)
        call(libc.timerfd_settime, timer, 0, struct.pack("4l", 0, 0, 86400, 0), None)


def timers(count):
    for _ in range(count):
        call(libc.syscall, TIMER_CREATE, 1, None, ctypes.create_string_buffer(8))


def keys(count):
    for n in range(count):
        call(libc.syscall, ADD_KEY, b"user", b"token:%d" % n, bytes(900), 900, PROCESS_KEYRING)


def bpf_map(count):
    table = call(libc.syscall, BPF, BPF_MAP_CREATE,
                 struct.pack("5I", BPF_MAP_TYPE_HASH, 4, 400, count, BPF_F_NO_PREALLOC), 20)
    key, value = ctypes.c_uint32(), ctypes.create_string_buffer(400)
    for key.value in range(count):
        call(libc.syscall, BPF, BPF_MAP_UPDATE_ELEM,
             struct.pack("4Q", table, ctypes.addressof(key), ctypes.addressof(value), 0), 32)


def memfds(count):
    for n in range(count):
        os.memfd_create(f"buffer{n}")


def threads(count):
    threading.stack_size(1 << 16)
    for _ in range(count):
        threading.Thread(target=threading.Event().wait, daemon=True).start()


kind, count = sys.argv[1:]
call(libc.prctl, PR_SET_NAME, kind.encode())
resource.setrlimit(resource.RLIMIT_NOFILE, (1 << 16, 1 << 16))
resource.setrlimit(resource.RLIMIT_SIGPENDING, (-1, -1))
globals()[kind](int(count))
print(os.getpid(), flush=True)
signal.pause()
