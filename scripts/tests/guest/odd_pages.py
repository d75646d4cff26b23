# SPDX-License-Identifier: GPL-2.0
"""Runs in a guest: holds MIB each of user, pinned and orphaned pages, until it is killed."""

import ctypes
import fcntl
import mmap
import os
import signal
import struct
import sys

IO_URING_SETUP, IO_URING_REGISTER, REGISTER_BUFFERS = 425, 427, 0
SIZE = int(sys.argv[1]) << 20
libc = ctypes.CDLL(None)


def filled():
    """An area of pages, and its iovec."""
    area = mmap.mmap(-1, SIZE, mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
    return area, struct.pack("PN", ctypes.addressof(ctypes.c_char.from_buffer(area)), SIZE)


plain, _ = filled()
pinned, vector = filled()
ring = libc.syscall(IO_URING_SETUP, 1, ctypes.create_string_buffer(120))
assert libc.syscall(IO_URING_REGISTER, ring, REGISTER_BUFFERS, vector, 1) == 0

# A pipe keeps the pages of a file that is gone.
_, pipe = os.pipe()
fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, SIZE)
with open("/tmp/orphans", "w+b", buffering=0) as file:
    file.write(plain)
    assert os.splice(file.fileno(), pipe, SIZE, offset_src=0) == SIZE
os.unlink("/tmp/orphans")
print("ready", flush=True)
signal.pause()
